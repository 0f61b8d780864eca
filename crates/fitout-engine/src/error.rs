//! Why a command could not do its job at all. What fails one add-on is an `Issue` in the report.

use std::fmt::Display;

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::record::FORMAT;
use fitout_sources::FetchError;

use crate::cluster::ClusterError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is wrong, and nothing was written.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// The input may be right, but a source or a program could not be had. Nothing was written.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Unavailable(Vec<Diagnostic>),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("another run holds this cluster's lock: {holder}")]
    Locked { holder: String },
    #[error("the record {record} is damaged: {what}")]
    Damaged { part: Part, record: String, what: String },
    #[error("the record {record} has format {format}, and this Fitout reads up to {FORMAT}")]
    NewerFormat { record: String, format: u32 },
    #[error("{0} has no revision on record that can be used")]
    NoRevision(AddonName),
    #[error("interrupted")]
    Interrupted,
}

/// The parts of what Fitout stores.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    State,
    Snapshot,
    Request,
}

impl Error {
    pub(crate) fn of_fetch(error: &FetchError, subject: impl Display, place: Option<Place>) -> Self {
        let problems = vec![Diagnostic { place, hint: error.hint(), ..Diagnostic::new(format!("{subject}: {error}")) }];
        if error.is_invalid_input() { Self::Invalid(problems) } else { Self::Unavailable(problems) }
    }

    /// Each thing that is wrong, with its hint.
    pub fn problems(&self) -> Vec<Diagnostic> {
        match self {
            Self::Invalid(problems) | Self::Unavailable(problems) => problems.clone(),
            _ => vec![Diagnostic { hint: self.hint().map(str::to_owned), ..Diagnostic::new(self.to_string()) }],
        }
    }

    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Invalid(_) | Self::Unavailable(_) => None,
            Self::Cluster(error) => error.hint(),
            Self::Locked { .. } => Some("wait for it, or raise --lock-timeout; a dead run's lock expires by itself"),
            Self::Damaged { part: Part::Snapshot, .. } => {
                Some("restore it from a backup, or go on without it: `apply --refresh` or `delete --no-hooks`")
            }
            Self::Damaged { part: Part::State, .. } => {
                Some("restore it from a backup, or delete it and apply the add-on's files again with --take-over")
            }
            Self::Damaged { part: Part::Request, .. } => Some("use another request token"),
            Self::NewerFormat { .. } => Some("upgrade Fitout"),
            Self::NoRevision(_) => Some("`fitout history` lists its revisions"),
            Self::Interrupted => Some("repeat the command: it goes on where this run stopped"),
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(problem: Diagnostic) -> Self {
        Self::Invalid(vec![problem])
    }
}
