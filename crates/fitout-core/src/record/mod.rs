//! What Fitout stores in a cluster about each add-on. docs/record.md describes the format.

mod inventory;
mod owner;
mod present;
mod timing;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::inventory::{Entry, Inventory, Role, removal_batches};
pub use self::owner::Owner;
pub use self::timing::{Activity, Mark, Timing};
use crate::addon::{Addon, AddonName, HealthRule, Tags};
use crate::catalog::{Origin, Publication};
use crate::config::Configured;
use crate::conflict::Mode;
use crate::diagnostic::Place;
use crate::digest::Digest;
use crate::eks::{Managed, Settings};
use crate::graph::{Footprint, Profile};
use crate::hosting::Host;
use crate::issue::Issue;
use crate::object::{GroupKind, Object};
use crate::redact::{Redactor, is_secret};
use crate::steps::Operation;
use crate::version::Version;

/// The format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;
pub(crate) const KEPT_REVISIONS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Status {
    Waiting,
    Creating,
    Active,
    Updating,
    Degraded,
    CreateFailed,
    UpdateFailed,
    Deleting,
    DeleteFailed,
}

impl Status {
    pub const ALL: [Self; 9] = [
        Self::Waiting,
        Self::Creating,
        Self::Active,
        Self::Updating,
        Self::Degraded,
        Self::CreateFailed,
        Self::UpdateFailed,
        Self::Deleting,
        Self::DeleteFailed,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::Waiting => "Waiting",
            Self::Creating => "Creating",
            Self::Active => "Active",
            Self::Updating => "Updating",
            Self::Degraded => "Degraded",
            Self::CreateFailed => "CreateFailed",
            Self::UpdateFailed => "UpdateFailed",
            Self::Deleting => "Deleting",
            Self::DeleteFailed => "DeleteFailed",
        }
    }

    /// Whether a run set this status while it worked, meaning to replace it.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Creating | Self::Updating | Self::Deleting)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

/// The part of an add-on's record that holds nothing secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub profile: Profile,
    pub namespace: String,
    /// The release name, if its source is a chart.
    pub release: Option<String>,
    pub stack: Option<String>,
    #[serde(default)]
    pub owner: Owner,
    #[serde(default)]
    pub tags: Tags,
    #[serde(default)]
    pub origin: Option<Origin>,
    /// Where it is from, in words and without any login.
    #[serde(default)]
    pub source: Option<String>,
    /// What an update does about others' edits.
    #[serde(default)]
    pub resolve_conflicts: Mode,
    /// Whether its snapshot lists values that no message about it may quote.
    #[serde(default)]
    pub has_private_values: bool,
    /// Of the last run that had more to do for it than a repair.
    #[serde(default)]
    pub timing: Option<Timing>,
    /// The hosting cluster of its pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<Host>,
    /// Those that it is leaving, until it is healthy elsewhere.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_hosts: Vec<Host>,
    /// Its counterpart, if Amazon EKS manages it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub eks: Option<Managed>,
    pub status: Status,
    pub issues: Vec<Issue>,
    /// The add-ons that kept the last run from starting it.
    pub waiting_for: Vec<AddonName>,
    pub health: Vec<HealthRule>,
    /// What ties it to other add-ons, so that `why --impact` and `delete` need no Secret.
    #[serde(default)]
    pub footprint: Footprint,
    pub created_at: Timestamp,
    pub modified_at: Timestamp,
    /// Oldest first.
    pub history: Vec<Revision>,
    /// Whether it has been healthy once, or ran before Fitout took it over.
    pub installed: bool,
    /// Set from the first write that takes a Helm release over until the add-on is healthy.
    pub is_adopting: bool,
    /// Set once its pre-delete hooks have run, since a second attempt may lack what they need.
    pub deletion_begun: bool,
    #[serde(skip)]
    pub inventory: Inventory,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub number: u32,
    pub version: Option<Version>,
    pub operation: Operation,
    pub outcome: Outcome,
    pub started_at: Timestamp,
    /// How long it waited for its needs, and how long it then took.
    pub waited_millis: u64,
    pub took_millis: Option<u64>,
    /// The revision that a rollback restored.
    pub restores: Option<u32>,
    /// Whether it is the adopted release, as Helm had stored it.
    pub is_from_helm: bool,
    /// How many Secrets hold its `Snapshot`.
    pub chunks: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// Being applied, or interrupted.
    Pending,
    Healthy,
    Failed,
}

impl State {
    pub fn new(profile: Profile, namespace: &str, now: Timestamp) -> Self {
        Self {
            profile,
            namespace: namespace.to_owned(),
            stack: None,
            owner: Owner::CommandLine,
            tags: Tags::new(),
            origin: None,
            source: None,
            resolve_conflicts: Mode::None,
            has_private_values: false,
            timing: None,
            host: None,
            former_hosts: Vec::new(),
            eks: None,
            status: Status::Waiting,
            issues: Vec::new(),
            waiting_for: Vec::new(),
            release: None,
            is_adopting: false,
            health: Vec::new(),
            footprint: Footprint::default(),
            created_at: now,
            modified_at: now,
            history: Vec::new(),
            installed: false,
            deletion_begun: false,
            inventory: Inventory::default(),
        }
    }

    pub fn name(&self) -> &AddonName {
        &self.profile.name
    }

    /// With what its document says about it.
    #[must_use]
    pub fn described_by(self, Snapshot { addon, rendering, .. }: &Snapshot) -> Self {
        Self {
            tags: addon.spec.tags.clone(),
            origin: addon.origin.clone(),
            source: Some(addon.spec.source.to_string()),
            resolve_conflicts: addon.spec.resolve_conflicts.unwrap_or_default().on_update,
            has_private_values: !(rendering.secrets.is_empty() && rendering.borrowed.is_empty())
                || rendering.objects().any(|object| is_secret(&object.id().kind)),
            ..self
        }
    }

    /// Who publishes it, by its catalog entry or by EKS.
    pub fn publication(&self) -> Option<&Publication> {
        self.origin.as_ref().map(|it| &it.publication).or(self.eks.as_ref().map(|it| &it.publication))
    }

    /// Every hosting cluster that may have something of it.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.host.iter().chain(&self.former_hosts)
    }

    /// With its pods on `host` from now on.
    #[must_use]
    pub fn moved_to(mut self, host: Option<Host>) -> Self {
        self.former_hosts.extend(std::mem::replace(&mut self.host, host));
        self.former_hosts.retain(|former| self.host.as_ref().is_none_or(|host| host.name != former.name));
        self
    }

    /// What was kept there leaves the record, so that those clusters need not be reached again.
    pub fn forget_former_hosts(&mut self) {
        for former in std::mem::take(&mut self.former_hosts) {
            self.inventory.0.retain(|id, _| id.host.as_ref() != Some(&former.name));
        }
    }

    pub fn revision(&self) -> Option<&Revision> {
        self.history.last()
    }

    /// Whether the current revision was applied to the end, hooks included, and not taken apart since.
    pub fn is_complete(&self) -> bool {
        !self.deletion_begun && self.revision().is_some_and(|revision| revision.outcome == Outcome::Healthy)
    }

    /// Whether others can build on it. A change that was refused before it began has done no harm.
    pub fn is_ready(&self) -> bool {
        self.status == Status::Active || (self.status == Status::UpdateFailed && self.is_complete())
    }

    /// Whether Fitout itself has brought it to health before.
    pub fn has_been_applied(&self) -> bool {
        !self.is_adopting && !self.deletion_begun && self.history.iter().any(|it| it.outcome == Outcome::Healthy)
    }

    /// The last healthy revision before the current one.
    pub fn fallback(&self) -> Option<&Revision> {
        self.history.iter().rev().skip(1).find(|revision| revision.outcome == Outcome::Healthy)
    }

    /// Appends a revision. Returns whether an old one had to go; the last healthy one never does.
    pub fn push(&mut self, revision: Revision) -> bool {
        self.history.push(revision);
        let is_full = self.history.len() > KEPT_REVISIONS;
        if is_full {
            let spared = self.fallback().map(|revision| revision.number);
            self.history.remove(usize::from(spared == Some(self.history[0].number)));
        }
        is_full
    }
}

/// All that is needed to apply a revision again. It holds Secrets and values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub addon: Addon,
    pub profile: Profile,
    pub rendering: Arc<Rendering>,
}

impl Snapshot {
    /// Whether applying one after the other leaves the same objects.
    pub fn has_objects_of(&self, other: &Self) -> bool {
        self.addon.namespace() == other.addon.namespace()
            && self.addon.setting.host_name() == other.addon.setting.host_name()
            && (self.addon.setting.host.is_none() || self.addon.setting.server == other.addon.setting.server)
            && self.addon.spec.namespace_metadata == other.addon.spec.namespace_metadata
            && self.rendering.objects().eq(other.rendering.objects())
            && self.rendering.eks == other.rendering.eks
    }

    pub fn is_same_revision(&self, other: &Self) -> bool {
        self.addon == other.addon
            && self.profile == other.profile
            && self.rendering.inputs == other.rendering.inputs
            && self.has_objects_of(other)
    }
}

/// A source's objects, and what they were made from.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendering {
    /// Covers the source, the values, the names and the cluster's minor version.
    pub inputs: Digest,
    /// Covers which of the APIs that the chart names were said to be served.
    pub apis: Option<Digest>,
    /// Kinds that the chart defines only while it is told that they are not served.
    pub hidden_kinds: BTreeSet<GroupKind>,
    /// What the chart looked up and does not own, by request path. `None` is "not found".
    pub lookups: BTreeMap<String, Option<Digest>>,
    pub placed: Vec<(Object, Place)>,
    /// Values that came from Secrets or encrypted files, to be masked wherever they have landed.
    pub secrets: BTreeSet<String>,
    /// Every value from `valuesFrom`, however short, and a ConfigMap's too. No status or page shows them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub borrowed: BTreeSet<String>,
    #[serde(default)]
    pub configured: Configured,
    /// In place of objects, if Amazon EKS manages the add-on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub eks: Option<Settings>,
}

impl Rendering {
    /// Objects that came from no source of ours, and so match no inputs.
    pub fn of(placed: Vec<(Object, Place)>) -> Self {
        let (hidden_kinds, lookups, secrets, borrowed, configured) = Default::default();
        let inputs = Digest::of(&());
        Self { inputs, apis: None, hidden_kinds, lookups, placed, secrets, borrowed, configured, eks: None }
    }

    pub fn is_imported(&self) -> bool {
        self.inputs == Digest::of(&())
    }

    pub fn teach(&self, redactor: &mut Redactor) {
        self.secrets.iter().for_each(|secret| redactor.learn(secret));
        self.objects().for_each(|object| redactor.learn_from(object));
    }

    /// As `teach`, for what others than the add-on's author may read.
    pub fn teach_all(&self, redactor: &mut Redactor) {
        self.teach(redactor);
        self.borrowed.iter().for_each(|value| redactor.learn_exactly(value));
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.placed.iter().map(|(object, _)| object)
    }
}
