//! The `Installation` object: one add-on on one cluster. The hub's planner writes its spec, and the
//! cluster's worker its status.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;
use crate::addon::{AddonName, Tags};
use crate::catalog::Origin;
use crate::digest::Digest;
use crate::eks::Summary;
use crate::issue::Issue;
use crate::record::{Status, Timing};
use crate::version::Version;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installation {
    pub spec: InstallationSpec,
    #[serde(default)]
    pub status: InstallationStatus,
}

/// The digest of a revision, `Delete` or `Retain`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Goal {
    /// All that the add-on is rendered from, on this cluster.
    Revision(Digest),
    Delete,
    /// Leave it running, for the command line to manage.
    Retain,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallationSpec {
    pub addon: AddonName,
    pub cluster: String,
    /// A Cluster that is made anew under the same name inherits no goal.
    #[serde(default, rename = "clusterUID")]
    pub cluster_uid: String,
    #[serde(flatten)]
    pub assignment: Assignment,
    /// Hands off: nothing is applied, repaired or removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// Its first apply may take it from the command line.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub take_over: bool,
    /// The Addon no longer selects the cluster, which keeps what it has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unselected: bool,
}

/// Where one cluster stands in its add-on's rollouts. These are all of a rollout's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Assignment {
    /// What the cluster is to have now. Absent until its first turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<Goal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub assigned_at: Option<Timestamp>,
    /// The revision of the last rollout that was completed, which a rollback returns to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stable: Option<Goal>,
    /// What undoing the last completed rollout returns to: `stable` if that missed it, and nothing once undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<Goal>,
    /// Counts the add-on's completed rollouts, up to the last that was meant for this cluster.
    #[serde(skip_serializing_if = "is_zero")]
    pub round: u32,
    /// What was rolled back, and is not tried again unless the rollout is resumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<Goal>,
    /// Resuming has told the rollout to go on without this cluster, until it takes a revision.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub excused: bool,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct InstallationStatus {
    pub observed_generation: i64,
    /// The goal that `progress` is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<Goal>,
    pub progress: Progress,
    /// Since when `progress` has been `Reached` without a break.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub reached_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub issues: Vec<Issue>,
    /// The add-on's own `onFailure` has undone the goal, which is therefore not tried again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub given_up: bool,
    /// Whether the hub has ever owned the add-on there.
    pub owned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The Cluster that its pods are on, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosting_cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// The number in the cluster's own record, as `fitout history` has it.
    pub revision: u32,
    #[serde(skip_serializing_if = "Tags::is_empty")]
    pub tags: Tags,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Where the time went in its last run, repairs aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog: Option<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eks: Option<Summary>,
    /// The add-ons that it needs on this cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Needed>,
    /// Those of them that keep it from starting.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<AddonName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub created_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub modified_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Progress {
    #[default]
    Underway,
    Reached,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Needed {
    pub name: AddonName,
    pub reason: String,
    pub inferred: bool,
}

impl Installation {
    /// An add-on's name has no dot, so no two pairs give one name.
    pub fn name(addon: &AddonName, cluster: &str) -> String {
        const LONGEST: usize = 253;
        let name = format!("{addon}.{cluster}");
        if name.len() <= LONGEST { name } else { format!("{addon}.{}", Digest::of(&cluster).as_str()) }
    }
}

impl InstallationStatus {
    /// What it says of `goal`. The health of another revision says nothing.
    pub fn progress_towards(&self, goal: Option<&Goal>) -> Progress {
        if goal.is_some() && self.goal.as_ref() == goal { self.progress } else { Progress::Underway }
    }
}

impl Goal {
    pub fn digest(&self) -> Option<&Digest> {
        match self {
            Self::Revision(digest) => Some(digest),
            Self::Delete | Self::Retain => None,
        }
    }
}

impl FromStr for Goal {
    type Err = crate::digest::InvalidDigest;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "Delete" => Ok(Self::Delete),
            "Retain" => Ok(Self::Retain),
            digest => digest.parse().map(Self::Revision),
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Revision(digest) => digest.as_str(),
            Self::Delete => "Delete",
            Self::Retain => "Retain",
        })
    }
}

crate::written_as_text!(Goal);
