//! Errors that end a command, and the exit code of each.

use console::{StyledObject, style};
use fitout_core::diagnostic::{BULLET, Diagnostic};
use fitout_engine::Error;

use super::{counted, hint, printable, say};
use crate::Exit;

/// Past this many, the rest are most likely the same mistake.
const SHOWN: usize = 100;

pub(crate) fn report(error: &anyhow::Error) -> Exit {
    list(&diagnose(error));
    if matches!(of_engine(error), Some(Error::Invalid(_))) { Exit::InvalidInput } else { Exit::Failed }
}

fn of_engine(error: &anyhow::Error) -> Option<&Error> {
    error.downcast_ref().or_else(|| match error.downcast_ref()? {
        fitout_hub::Error::Engine(error) => Some(error),
        _ => None,
    })
}

pub(crate) fn diagnose(error: &anyhow::Error) -> Vec<Diagnostic> {
    match (of_engine(error), error.downcast_ref()) {
        (Some(error), _) => error.problems(),
        (None, Some(fitout_hub::Error::Api(cause)))
            if matches!(**cause, kube::Error::Service(_) | kube::Error::HyperError(_)) =>
        {
            // The outer messages only say that it was a request which failed.
            let causes = std::iter::successors(Some(&**cause as &dyn std::error::Error), |cause| cause.source());
            let root = causes.last().map(ToString::to_string).unwrap_or_default();
            let hint = "check that it runs, and that --kubeconfig and --context name it";
            vec![Diagnostic::new(format!("cannot reach the hub: {root}")).hint(hint)]
        }
        (None, Some(refusal)) if refusal.code() == Some(403) => {
            vec![
                Diagnostic::new(format!("{error:#}"))
                    .hint("ask for that permission, or use another context or namespace"),
            ]
        }
        (None, _) => vec![Diagnostic::new(format!("{error:#}"))],
    }
}

/// An error that ends only one cluster's part in a command.
pub(crate) fn problems(error: &fitout_hub::Error) -> Vec<Diagnostic> {
    match error {
        fitout_hub::Error::Engine(error) => error.problems(),
        error => vec![Diagnostic::new(error.to_string())],
    }
}

fn list(problems: &[Diagnostic]) {
    problems.iter().take(SHOWN).for_each(show);
    match problems.len() {
        0 | 1 => {}
        count @ ..=SHOWN => say(&format!("{}. Nothing was changed.", counted(count, "error"))),
        count => say(&format!("{count} errors; `fitout check -o json` lists them all. Nothing was changed.")),
    }
}

/// What does not end the command.
pub(crate) fn note(note: &Diagnostic) {
    labelled(style("note:").yellow(), note);
}

fn show(problem: &Diagnostic) {
    labelled(style("error:").red(), problem);
}

fn labelled(label: StyledObject<&str>, problem: &Diagnostic) {
    let place = problem.place.as_ref().map(|place| format!("{}: ", printable(&place.to_string()))).unwrap_or_default();
    let (label, place) = (label.for_stderr().bold(), style(place).for_stderr().bold());
    let hint = problem.hint.as_ref().map(|text| hint(text, "  ")).unwrap_or_default();
    let message: Vec<_> = problem.message.split(BULLET).map(printable).collect();
    say(format!("{label} {place}{}\n{hint}", message.join(BULLET)).trim_end());
}
