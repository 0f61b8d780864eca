//! Gives the dashboard and the report a cluster or a hub to look at.

mod cluster;
mod hub;
mod report_file;

use std::time::Duration;

use fitout_engine::{Error, Link, Session};
use fitout_hub::client::Hub;
use fitout_web::Problem;

pub(crate) use self::cluster::ClusterSource;
pub(crate) use self::hub::HubSource;
pub(crate) use self::report_file::ReportFile;
use crate::output::errors;

/// A watch is silent both when nothing changes and when its server has gone, so the server is asked this often.
const PULSE: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) fn title(session: &Session) -> String {
    format!("{}{}", session.context(), if session.is_sandbox() { " (a sandbox, where no container runs)" } else { "" })
}

pub(crate) fn hub_title(link: &Link, hub: &Hub) -> String {
    format!("{}, hub namespace {}", link.context(), hub.namespace)
}

pub(crate) fn problems(error: &anyhow::Error) -> Vec<Problem> {
    let problem = |mut found: fitout_core::diagnostic::Diagnostic| Problem {
        hint: found.hint.take(),
        message: found.to_string(),
    };
    errors::diagnose(error).into_iter().map(problem).collect()
}

fn problem(error: impl Into<anyhow::Error>) -> Problem {
    first_problem(&error.into())
}

pub(crate) fn first_problem(error: &anyhow::Error) -> Problem {
    problems(error).into_iter().next().unwrap_or_else(|| Problem { message: error.to_string(), hint: None })
}

/// Returns once the API server has failed to answer twice in a row.
async fn until_silent(link: &Link) -> Problem {
    let mut has_failed = false;
    loop {
        tokio::time::sleep(if has_failed { PULSE / 10 } else { PULSE }).await;
        let failure = match tokio::time::timeout(PATIENCE, link.version()).await {
            Ok(answer) => answer.err().map(|error| problem(Error::from(error))),
            Err(_) => Some(Problem::new("the API server does not answer", "check the network or proxy on the way")),
        };
        match failure {
            Some(problem) if has_failed => return problem,
            failure => has_failed = failure.is_some(),
        }
    }
}
