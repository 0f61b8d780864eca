//! Errors, as the issues of a status.

use fitout_core::diagnostic::{Cause, Diagnostic};
use fitout_core::issue::{Issue, IssueCode};
use fitout_engine::Error as Engine;

use crate::Error;

const MOST: usize = 20;
const LONGEST: usize = 1000;

pub(crate) fn of_problem(problem: &Diagnostic) -> Issue {
    let code = match problem.cause {
        Cause::Input => IssueCode::InvalidInput,
        Cause::Dependency => IssueCode::DependencyNotReady,
        Cause::Slowness => IssueCode::RenderFailed,
        Cause::Owner => IssueCode::ConfigurationConflict,
    };
    // An object has no lines, and the folder that its files were unpacked in would mean nothing.
    let place = problem.place.as_ref().filter(|place| !place.file.contains(' ')).map(|place| format!("{place}: "));
    let text = format!("{}{}", place.unwrap_or_default(), problem.message);
    Issue::new(code, crate::unpacked::without_folders(&text)).hint(problem.hint.clone())
}

pub(crate) fn of_error(error: &Error) -> Vec<Issue> {
    match error {
        Error::Engine(Engine::Invalid(problems) | Engine::Unavailable(problems)) => {
            problems.iter().map(of_problem).collect()
        }
        Error::Engine(Engine::Cluster(error)) => vec![error.issue().hint(None)],
        Error::Engine(error @ (Engine::Locked { .. } | Engine::Interrupted)) => {
            vec![Issue::new(IssueCode::Interrupted, error.to_string())]
        }
        Error::Engine(error) => {
            vec![Issue::new(IssueCode::InternalFailure, error.to_string()).hint(error.hint().map(str::to_owned))]
        }
        _ => vec![Issue::new(IssueCode::Interrupted, error.to_string())],
    }
}

/// As many, and as much of each, as a status has room for.
pub(crate) fn trimmed(mut issues: Vec<Issue>) -> Vec<Issue> {
    issues.truncate(MOST);
    for Issue { message, resources, hint, .. } in &mut issues {
        resources.truncate(MOST);
        let texts = [message].into_iter().chain(hint).chain(resources);
        texts.for_each(|text| text.truncate(text.floor_char_boundary(LONGEST)));
    }
    issues
}

pub(crate) fn first_few<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().take(MOST).collect()
}
