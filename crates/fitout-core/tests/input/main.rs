//! Reading input: versions, YAML, manifests, values and Addon documents.

#![allow(clippy::unwrap_used)]

mod catalog;
mod documents;
mod kinds;
mod manifests;
mod patches;
mod properties;
mod readiness;
mod schemas;
mod secrets;
mod versions;
mod yaml;

use fitout_core::diagnostic::Diagnostic;

/// Checks that `problem` is at `place` (`line:column`), and holds these words in its message and hint.
#[track_caller]
fn assert_problem(problem: &Diagnostic, place: &str, message: &str, hint: &str) {
    let placed = problem.place.as_ref().is_some_and(|at| at.to_string() == format!("f:{place}"));
    let hinted = problem.hint.as_ref().is_some_and(|text| text.contains(hint));
    assert!(placed && problem.message.contains(message) && hinted, "wanted {place}, {message}, {hint}; got {problem}");
}
