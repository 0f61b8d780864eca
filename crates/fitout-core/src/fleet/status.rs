//! What the hub says of an Addon and of a Cluster, in the conventions of Kubernetes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AgentStatus;
use crate::catalog::Architecture;
use crate::config::images::Image;
use crate::issue::Issue;
use crate::lock::Pin;
use crate::record::Status;
use crate::version::Version;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    /// `True` or `False`.
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    #[schemars(with = "String")]
    pub last_transition_time: Timestamp,
}

/// What `kubectl wait`, Flux and Argo CD go by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Reconciling,
    /// Not ready, and not about to be.
    Stalled,
}

impl Readiness {
    /// `Ready`, and `Reconciling` or `Stalled` while that holds. Times are kept from `before`.
    pub fn conditions(
        self,
        reason: &str,
        message: &str,
        generation: i64,
        before: &[Condition],
        now: Timestamp,
    ) -> Vec<Condition> {
        let condition = |kind: &str, holds: bool| {
            let status = if holds { "True" } else { "False" };
            let since =
                before.iter().find(|it| it.r#type == kind && it.status == status).map(|it| it.last_transition_time);
            Condition {
                r#type: kind.to_owned(),
                status: status.to_owned(),
                reason: reason.to_owned(),
                message: message.to_owned(),
                observed_generation: generation,
                last_transition_time: since.unwrap_or_else(|| Timestamp::from_second(now.as_second()).unwrap_or(now)),
            }
        };
        match self {
            Self::Ready => vec![condition("Ready", true)],
            Self::Reconciling => vec![condition("Ready", false), condition("Reconciling", true)],
            Self::Stalled => vec![condition("Ready", false), condition("Stalled", true)],
        }
    }
}

impl Condition {
    pub fn ready(conditions: &[Self]) -> Option<&Self> {
        conditions.iter().find(|condition| condition.r#type == "Ready")
    }

    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AddonStatus {
    pub observed_generation: i64,
    /// That of the cluster which is worst off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// The first twenty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub issues: Vec<ClusterIssue>,
    pub clusters: Counts,
    /// The first twenty clusters that it no longer selects, and that keep it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unselected: Vec<String>,
    /// The versions that its clusters have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<Version>,
    pub rollout: RolloutStatus,
    /// What its floating sources came to, for all clusters.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<Pin>,
    /// For the Addon `fitout-agent`: the image that the hub has for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub agent_image: Option<Image>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub created_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub modified_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterIssue {
    /// Absent for an issue of the Addon itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(flatten)]
    pub issue: Issue,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counts {
    /// Those that are to have it, or to lose it.
    pub total: usize,
    /// Healthy, on the revision that is wanted.
    pub ready: usize,
    /// Healthy, on whichever revision they have been given.
    pub healthy: usize,
    /// Given the revision that is wanted.
    pub updated: usize,
    pub failed: usize,
    pub unreachable: usize,
    pub unselected: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutStatus {
    pub phase: Phase,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStatus>,
    /// The last `fitout.dev/order` that was carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_order: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Progressing,
    Paused,
    RolledBack,
    Complete,
}

/// Each of its clusters is in one count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StageStatus {
    pub name: String,
    pub pending: usize,
    pub underway: usize,
    pub soaking: usize,
    pub done: usize,
    pub failed: usize,
    /// Unreachable, suspended, or with no valid revision.
    pub hindered: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterStatus {
    pub observed_generation: i64,
    /// The UID of its `kube-system` namespace, by which it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub architectures: BTreeSet<Architecture>,
    /// The one process that may work on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<Holder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Holder {
    /// The name of its shard's Lease, in the hub's namespace.
    pub lease: String,
    pub identity: String,
}

impl ClusterStatus {
    pub fn is_ready(&self) -> bool {
        Condition::ready(&self.conditions).is_some_and(Condition::holds)
    }
}
