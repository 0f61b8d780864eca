//! The ways in which a request fails, told apart by what the user or a retry can do about them.

use std::time::Duration;

use fitout_core::eks::EksError;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::object::ObjectId;
use kube::client::AuthError;
use serde_json::Value;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("{0}")]
    Config(String),
    #[error("the kubeconfig has no context named `{0}`")]
    NoContext(String),
    #[error("the cluster at {server} is unreachable: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("the hosting cluster {host} cannot be reached: {cause}")]
    HostUnreachable { host: String, cause: String },
    #[error("authentication failed: {0}")]
    Unauthenticated(String),
    #[error("permission denied: {0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    /// A stale precondition, a name that is taken, or a field that another manager owns.
    #[error("{0}")]
    Conflict(String),
    /// A watch or a list was too far behind.
    #[error("{0}")]
    Expired(String),
    #[error("{0}")]
    WebhookUnavailable(String),
    /// An admission webhook or policy said no.
    #[error("{0}")]
    Denied(String),
    /// Nothing is wrong with the object but that these fields cannot change.
    #[error("{} cannot be changed", .0.join(", "))]
    Immutable(Vec<String>),
    #[error("{0}")]
    Invalid(String),
    #[error("the API server answered {code}: {message}")]
    Server { code: u16, message: String, retry_after: Duration },
    #[error("the API server's answer is not what Kubernetes sends: {0}")]
    Garbled(String),
    #[error("another run has taken the lock")]
    LockLost,
    #[error(transparent)]
    Eks(EksError),
}

impl ClusterError {
    pub(super) fn of_response(head: &http::response::Parts, body: &[u8]) -> Self {
        let code = head.status.as_u16();
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = match status["message"].as_str() {
            Some(message) => message.to_owned(),
            None => String::from_utf8_lossy(body).trim().chars().take(200).collect(),
        };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        let causes = status["details"]["causes"].items();
        match code {
            401 => Self::Unauthenticated("the cluster rejects the credentials, which may have expired".to_owned()),
            _ if says(&["denied the request", "denied request"]) => Self::Denied(message),
            _ if says(&["failed calling webhook", "conversion webhook for"]) => Self::WebhookUnavailable(message),
            403 if says(&[" cannot ", "RBAC permissions not currently held"]) => Self::Forbidden(message),
            403 => Self::Denied(message),
            404 => Self::NotFound(message),
            409 => Self::Conflict(message),
            410 => Self::Expired(message),
            422 if !causes.is_empty() && causes.iter().all(is_about_immutability) => {
                Self::Immutable(causes.iter().map(|cause| format!(".{}", cause["field"].text())).collect())
            }
            // Server-side apply reports an object that does not fit the schema as its own fault.
            500 if says(&[
                "typed patch object",
                "failed to create manager",
                "field not declared",
                "request is too large",
            ]) =>
            {
                Self::Invalid(message)
            }
            408 | 429 | 500.. => {
                let seconds = head.headers.get(http::header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
                Self::Server { code, message, retry_after: Duration::from_secs(seconds.unwrap_or(0)) }
            }
            _ => Self::Invalid(message),
        }
    }

    pub(super) fn of_transport(server: &str, error: &kube::Error) -> Self {
        let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        if let Some(auth) = chain.clone().find_map(|error| error.downcast_ref::<AuthError>()) {
            return Self::Unauthenticated(match auth {
                // What a plugin prints on stdout is a credential.
                AuthError::AuthExecRun { out, .. } => {
                    format!(
                        "the credential plugin ended with {}. {}",
                        out.status,
                        String::from_utf8_lossy(&out.stderr).trim()
                    )
                }
                other => other.to_string(),
            });
        }
        Self::Unreachable {
            server: server.to_owned(),
            cause: chain.last().map(ToString::to_string).unwrap_or_default(),
        }
    }

    /// How long the server asks to be left alone.
    pub(super) fn retry_after(&self) -> Duration {
        match self {
            Self::Server { retry_after, .. } => *retry_after,
            _ => Duration::ZERO,
        }
    }

    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::Config(_) | Self::NoContext(_) => "pass --kubeconfig or --context, or rehearse with --sandbox",
            Self::Unreachable { .. } => "check the context's server address, and the network or proxy on the way",
            Self::HostUnreachable { .. } => {
                "on the command line, `--hosting-context CLUSTER=CONTEXT` says how to reach it"
            }
            Self::Unauthenticated(_) => "log in to the cluster again, then repeat the command",
            Self::Forbidden(_) => "ask for that permission, or use another context",
            Self::WebhookUnavailable(_) => "if another add-on runs that webhook, list it in `requires`",
            Self::Denied(_) => "change the object or the policy that refuses it",
            Self::Immutable(_) => "to delete the object and create it anew, set `onImmutableChange: Replace`",
            Self::Invalid(_) => "correct the object; `fitout render` shows it",
            Self::LockLost | Self::Server { .. } => "repeat the command: it goes on where this run stopped",
            Self::NotFound(_) | Self::Conflict(_) | Self::Expired(_) | Self::Garbled(_) => return None,
            Self::Eks(error) => return error.hint(),
        })
    }

    fn code(&self) -> IssueCode {
        match self {
            Self::Unauthenticated(_) | Self::Forbidden(_) => IssueCode::AccessDenied,
            Self::Config(_) | Self::NoContext(_) | Self::Unreachable { .. } => IssueCode::ClusterUnreachable,
            Self::HostUnreachable { .. } => IssueCode::HostUnreachable,
            Self::NotFound(_) => IssueCode::K8sResourceNotFound,
            Self::Conflict(_) => IssueCode::ConfigurationConflict,
            Self::WebhookUnavailable(_) => IssueCode::WebhookUnavailable,
            Self::Denied(_) => IssueCode::AdmissionRequestDenied,
            Self::Immutable(_) => IssueCode::UnsupportedAddonModification,
            Self::Invalid(_) => IssueCode::InvalidObject,
            Self::Eks(error) => error.code(),
            Self::LockLost => IssueCode::Interrupted,
            Self::Expired(_) | Self::Server { .. } | Self::Garbled(_) => IssueCode::InternalFailure,
        }
    }

    pub fn issue(&self) -> Issue {
        Issue::new(self.code(), self.to_string()).hint(self.hint().map(str::to_owned))
    }

    pub(crate) fn about(&self, id: &ObjectId) -> Issue {
        Issue::about(id, self.code(), self).hint(self.hint().map(str::to_owned))
    }
}

/// Matches narrowly, since a match may lead to deleting the object.
fn is_about_immutability(cause: &Value) -> bool {
    const PHRASES: [&str; 8] = [
        "is immutable",
        "updates to statefulset spec for fields other than",
        "cannot change roleRef",
        "may not change once set",
        "may not be changed in an update",
        "pod updates may not change fields",
        "Forbidden: updates to ",
        "Forbidden: update to ",
    ];
    PHRASES.iter().any(|phrase| cause["message"].text().contains(phrase))
}

/// Turns "not found" into `None`.
pub(crate) fn found<T>(result: Result<T, ClusterError>) -> Result<Option<T>, ClusterError> {
    match result {
        Err(ClusterError::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// Turns "forbidden" into `None`, for what is nice to know.
pub(crate) fn permitted<T>(result: Result<T, ClusterError>) -> Result<Option<T>, ClusterError> {
    match result {
        Err(ClusterError::Forbidden(_)) => Ok(None),
        other => other.map(Some),
    }
}
