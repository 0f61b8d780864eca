//! What can go wrong between Fitout and its hub.

use fitout_core::diagnostic::Diagnostic;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the hub's API server: {}", gist(.0))]
    Api(Box<kube::Error>),
    #[error("a watch on the hub is behind")]
    Behind,
    #[error(transparent)]
    Engine(#[from] fitout_engine::Error),
    #[error(transparent)]
    Disk(#[from] std::io::Error),
}

/// kube's own text has the whole answer to a refusal in it, and nothing of why a connection failed.
fn gist(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) if !status.message.is_empty() => status.message.clone(),
        kube::Error::Service(_) | kube::Error::HyperError(_) => {
            let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
            format!("it cannot be reached: {}", causes.last().unwrap_or(error))
        }
        other => other.to_string(),
    }
}

impl Error {
    /// For a request that went to a member, and not to the hub.
    pub fn on_member(self) -> Self {
        let Self::Api(error) = &self else { return self };
        let problem = Diagnostic::new(format!("the member's API server: {}", gist(error)));
        let problem = problem.hint("the context for the member needs the rights of `cluster-admin`");
        Self::Engine(fitout_engine::Error::Unavailable(vec![problem]))
    }

    /// The HTTP status with which the API server refused.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Api(error) if let kube::Error::Api(status) = &**error => Some(status.code),
            Self::Behind => Some(409),
            _ => None,
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Api(Box::new(error))
    }
}

impl From<Diagnostic> for Error {
    fn from(problem: Diagnostic) -> Self {
        Self::Engine(problem.into())
    }
}

impl From<fitout_engine::ClusterError> for Error {
    fn from(error: fitout_engine::ClusterError) -> Self {
        Self::Engine(error.into())
    }
}
