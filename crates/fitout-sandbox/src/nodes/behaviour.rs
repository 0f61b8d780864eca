//! The annotations by which a pod or a Service says how it is to start.

use std::{collections::BTreeMap, time::Duration};

use super::watch::Next;

const READY_AFTER: &str = "sandbox.fitout.dev/ready-after";
const FAIL: &str = "sandbox.fitout.dev/fail";

/// Where an object should be by now.
pub(super) enum Stage {
    Starting {
        remaining: Duration,
    },
    Started,
    Failed(Problem),
    /// It cannot start: an annotation is malformed, or its node has no network.
    Unfit(Problem),
}

pub(super) struct Problem {
    pub(super) reason: String,
    pub(super) message: String,
}

impl Stage {
    pub(super) fn of(annotations: &BTreeMap<String, String>, age: Duration) -> Self {
        let malformed = |key: &str, value: &str, expected: &str| {
            Self::Unfit(Problem {
                reason: "InvalidSandboxAnnotation".into(),
                message: format!("the annotation {key} is {value:?}; expected {expected}"),
            })
        };
        let delay = match annotations.get(READY_AFTER).map(|value| (value, humantime::parse_duration(value))) {
            None => Duration::ZERO,
            Some((_, Ok(delay))) => delay,
            Some((value, Err(_))) => return malformed(READY_AFTER, value, "a duration such as 2s or 1500ms"),
        };
        match annotations.get(FAIL) {
            Some(reason) if !is_reason(reason) => malformed(FAIL, reason, "one word such as ImagePullBackOff"),
            _ if age < delay => Self::Starting { remaining: delay - age },
            Some(reason) => {
                Self::Failed(Problem { reason: reason.clone(), message: format!("simulated by the annotation {FAIL}") })
            }
            None => Self::Started,
        }
    }

    pub(super) fn next(&self) -> Next {
        match self {
            Self::Starting { remaining } => Next::After(*remaining),
            _ => Next::AwaitChange,
        }
    }
}

/// Whether the API server accepts this as a condition's reason.
fn is_reason(text: &str) -> bool {
    text.len() <= 1024
        && text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|character| character.is_ascii_alphanumeric())
}
