//! Who may change an add-on.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::addon::AddonName;
use crate::diagnostic::{Cause, Diagnostic};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Owner {
    #[default]
    CommandLine,
    /// An Addon in this namespace of a hub.
    Hub(String),
}

impl Owner {
    /// Refuses `claimant` an add-on that is this one's.
    pub fn refuse(&self, addon: &AddonName, claimant: &Self) -> Option<Diagnostic> {
        let hint = match claimant {
            _ if self == claimant => return None,
            Self::CommandLine => "change it on the hub, or take it from there with --take-over",
            Self::Hub(_) => {
                "send it with `fitout push --take-over`, or set `takeOver: true`; if the hub has had it before, delete its Installation too"
            }
        };
        Some(Diagnostic::new(format!("{addon} belongs to {self}")).hint(hint).because(Cause::Owner).about(addon))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => f.write_str("the command line"),
            Self::Hub(namespace) => write!(f, "a hub, in its namespace {namespace}"),
        }
    }
}
