//! One add-on on one cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::addon::{AddonName, Tags};
use crate::catalog::{Marketplace, Origin, Publication};
use crate::conflict::{Drift, Mode};
use crate::eks::{Managed, Summary};
use crate::fleet::{InstallationSpec, InstallationStatus, Needed};
use crate::issue::{Issue, IssueCode};
use crate::object::ObjectId;
use crate::record::{Outcome, Owner, Revision, State, Status, Timing};
use crate::selector::Labels;
use crate::steps::Operation;
use crate::version::Version;

/// It serialises to an entry of `status -o json`, and holds no values.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub name: AddonName,
    /// On a hub, a row with none is about the Addon itself.
    pub cluster: Option<String>,
    pub namespace: Option<String>,
    pub version: Option<Version>,
    pub revision: u32,
    pub status: Status,
    pub hosting_cluster: Option<String>,
    #[serde(skip)]
    pub hosting_namespace: Option<String>,
    pub stack: Option<String>,
    pub managed_by: Option<Owner>,
    pub labels: Labels,
    pub tags: Tags,
    pub source: Option<String>,
    pub catalog: Option<CatalogEntry>,
    pub eks: Option<Summary>,
    pub owner: Option<String>,
    pub publisher: Option<String>,
    pub marketplace_information: Option<Marketplace>,
    pub created_at: Option<Timestamp>,
    pub modified_at: Option<Timestamp>,
    pub issues: Vec<Issue>,
    pub needs: Vec<Needed>,
    pub timing: Option<Timing>,
    /// These five are in the cluster's own record, and empty on a hub.
    pub resolve_conflicts: Option<Mode>,
    pub drift: Vec<Drifted>,
    pub unreadable: Vec<String>,
    pub objects: Vec<ObjectHealth>,
    pub history: Vec<Past>,
    /// The add-ons whose trouble would explain its own.
    #[serde(skip)]
    pub suspects: Vec<AddonName>,
    /// The add-ons that kept the last run from starting it.
    #[serde(skip)]
    pub waiting_for: Vec<AddonName>,
    /// Whether others can build on it, as far as its own status goes.
    #[serde(skip)]
    pub is_ready: bool,
    /// Whether a live run has yet to finish with it.
    #[serde(skip)]
    pub is_in_run: bool,
    #[serde(skip)]
    pub held: Held,
}

/// Why a hub leaves an add-on as it is on a cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Held {
    /// Its rollout has yet to give it a first turn.
    pub awaits_turn: bool,
    pub is_suspended: bool,
    pub is_unselected: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CatalogEntry {
    pub name: AddonName,
    pub version: Version,
}

/// A field that another manager has changed, or with none, that was removed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Drifted {
    pub resource: String,
    pub field: String,
    pub manager: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ObjectHealth {
    pub resource: String,
    pub health: Fitness,
}

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Fitness {
    /// It has failed, or one of its pods cannot start.
    Failing,
    Missing,
    Progressing,
    /// It cannot be read.
    Unknown,
    /// A Job that has cleaned itself up, or an object whose turn has not come.
    Absent,
    Healthy,
}

/// What a look at an add-on's objects has found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub objects: Vec<ObjectHealth>,
    pub drift: Vec<Drifted>,
    /// Objects that this user may not read, or whose API is down.
    pub unreadable: Vec<String>,
    /// Whether a run holds the lock.
    pub is_running: bool,
}

/// A revision, as `history` lists it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Past {
    pub revision: u32,
    pub version: Option<Version>,
    pub operation: &'static str,
    pub restores: Option<u32>,
    pub outcome: Outcome,
    pub started_at: Timestamp,
    pub waited_millis: u64,
    pub took_millis: Option<u64>,
}

/// How much a row calls for attention. The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Failed,
    /// Degraded, or at work and not getting on.
    Ailing,
    Unreachable,
    Busy,
    Waiting,
    Good,
}

/// Whether `wanted`, a key or `key=value`, is among the pairs. A key may itself hold `=`.
pub fn has_pair(pairs: &BTreeMap<String, String>, wanted: &str) -> bool {
    let is_it = |(key, value): (&String, &String)| {
        wanted.strip_prefix(key.as_str()).is_some_and(|rest| rest.is_empty() || rest.strip_prefix('=') == Some(value))
    };
    pairs.iter().any(is_it)
}

impl Drifted {
    pub fn new(id: &ObjectId, Drift { path, manager }: Drift) -> Self {
        Self { resource: id.to_string(), field: path.to_string(), manager }
    }
}

impl From<&Revision> for Past {
    fn from(revision: &Revision) -> Self {
        let operation = match revision.operation {
            _ if revision.is_from_helm => "Helm",
            _ if revision.restores.is_some() => "Rollback",
            Operation::Install => "Install",
            Operation::Upgrade | Operation::Rollback | Operation::Repair => "Upgrade",
        };
        let &Revision { number, restores, outcome, started_at, waited_millis, took_millis, .. } = revision;
        let version = revision.version.clone();
        Self { revision: number, version, operation, restores, outcome, started_at, waited_millis, took_millis }
    }
}

impl Past {
    /// "Upgrade", "Rollback to 2"
    pub fn what(&self) -> String {
        self.restores.map_or_else(|| self.operation.to_owned(), |number| format!("{} to {number}", self.operation))
    }
}

impl Row {
    /// One of which nothing is known yet.
    pub fn new(name: AddonName, cluster: Option<String>) -> Self {
        Self {
            name,
            cluster,
            namespace: None,
            version: None,
            revision: 0,
            status: Status::Waiting,
            hosting_cluster: None,
            hosting_namespace: None,
            stack: None,
            managed_by: None,
            labels: Labels::new(),
            tags: Tags::new(),
            source: None,
            catalog: None,
            eks: None,
            owner: None,
            publisher: None,
            marketplace_information: None,
            created_at: None,
            modified_at: None,
            issues: Vec::new(),
            needs: Vec::new(),
            timing: None,
            resolve_conflicts: None,
            drift: Vec::new(),
            unreadable: Vec::new(),
            objects: Vec::new(),
            history: Vec::new(),
            suspects: Vec::new(),
            waiting_for: Vec::new(),
            is_ready: false,
            is_in_run: false,
            held: Held::default(),
        }
    }

    fn published(self, origin: Option<Origin>, publication: Option<Publication>) -> Self {
        let Publication { owner, publisher, marketplace_information } = publication.unwrap_or_default();
        let catalog = origin.map(|Origin { name, version, .. }| CatalogEntry { name, version });
        Self { catalog, owner, publisher, marketplace_information, ..self }
    }

    /// Without what only the other records can tell.
    pub(super) fn of_record(state: &State, findings: &Findings) -> Self {
        let Findings { objects, drift, unreadable, is_running } = findings.clone();
        let row = Self {
            namespace: Some(state.namespace.clone()),
            version: state.profile.version.clone(),
            revision: state.revision().map_or(0, |revision| revision.number),
            status: state.status,
            hosting_cluster: state.host.as_ref().map(|host| host.name.clone()),
            hosting_namespace: state.host.as_ref().map(|host| host.namespace.clone()),
            stack: state.stack.clone(),
            managed_by: Some(state.owner.clone()),
            labels: state.profile.labels.clone(),
            tags: state.tags.clone(),
            source: state.source.clone(),
            eks: state.eks.as_ref().map(Managed::summary),
            created_at: Some(state.created_at),
            modified_at: Some(state.modified_at),
            issues: state.issues.clone(),
            timing: state.timing.clone(),
            resolve_conflicts: Some(state.resolve_conflicts),
            history: state.history.iter().map(Past::from).collect(),
            waiting_for: state.waiting_for.clone(),
            is_ready: state.is_ready(),
            is_in_run: is_running && state.timing.as_ref().is_some_and(Timing::is_open),
            objects,
            drift,
            unreadable,
            ..Self::new(state.name().clone(), None)
        };
        row.published(state.origin.clone(), state.publication().cloned())
    }

    /// `namespace` is the Installation's own, on the hub.
    pub fn of_installation(spec: InstallationSpec, status: InstallationStatus, namespace: &str) -> Self {
        let needed = || status.needs.iter().map(|need| need.name.clone()).collect();
        let publication = status.catalog.as_ref().map(|origin| origin.publication.clone());
        let row = Self {
            suspects: if status.waiting_for.is_empty() { needed() } else { status.waiting_for.clone() },
            is_ready: status.status == Some(Status::Active) && status.issues.is_empty(),
            is_in_run: status.status.is_some_and(Status::is_transient)
                && status.timing.as_ref().is_some_and(Timing::is_open),
            held: Held {
                awaits_turn: spec.assignment.goal.is_none(),
                is_suspended: spec.suspend,
                is_unselected: spec.unselected,
            },
            namespace: status.namespace,
            version: status.version,
            revision: status.revision,
            status: status.status.unwrap_or(Status::Waiting),
            hosting_cluster: status.hosting_cluster,
            managed_by: status.owned.then(|| Owner::Hub(namespace.to_owned())),
            tags: status.tags,
            source: status.source,
            eks: status.eks,
            created_at: status.created_at,
            modified_at: status.modified_at,
            issues: status.issues,
            needs: status.needs,
            timing: status.timing,
            waiting_for: status.waiting_for,
            ..Self::new(spec.addon, Some(spec.cluster))
        };
        row.published(status.catalog, publication)
    }

    pub fn is_healthy(&self) -> bool {
        self.status == Status::Active && self.issues.is_empty()
    }

    pub fn has_issue(&self, code: IssueCode) -> bool {
        self.issues.iter().any(|issue| issue.code == code)
    }

    /// Whether its hub cannot reach its cluster, so that the rest is what was last seen.
    pub fn is_unreachable(&self) -> bool {
        self.cluster.is_some() && self.has_issue(IssueCode::ClusterUnreachable)
    }

    /// Whether it has trouble that no add-on which it needs would explain.
    pub(crate) fn has_own_trouble(&self) -> bool {
        self.issues.iter().any(|issue| !issue.code.can_follow_from_a_dependency())
    }

    /// Whether it runs as it should, and its upgrade waits for something.
    pub fn is_held_back(&self) -> bool {
        self.status == Status::Active && self.has_issue(IssueCode::DependencyNotReady)
    }

    /// Whether an apply will leave that field as it is.
    pub fn preserves(&self, drifted: &Drifted) -> bool {
        self.resolve_conflicts == Some(Mode::Preserve) && drifted.manager.is_some()
    }

    pub fn tone(&self) -> Tone {
        // A hub tells of no issue while things are merely slow.
        let is_stuck = match self.cluster {
            Some(_) => !self.issues.is_empty(),
            None => {
                self.has_issue(IssueCode::Interrupted) || self.objects.iter().any(|it| it.health == Fitness::Failing)
            }
        };
        match self.status {
            _ if self.is_unreachable() => Tone::Unreachable,
            Status::CreateFailed | Status::UpdateFailed | Status::DeleteFailed => Tone::Failed,
            Status::Degraded => Tone::Ailing,
            Status::Creating | Status::Updating | Status::Deleting if is_stuck => Tone::Ailing,
            Status::Creating | Status::Updating | Status::Deleting => Tone::Busy,
            Status::Waiting if self.has_own_trouble() => Tone::Ailing,
            Status::Waiting => Tone::Waiting,
            Status::Active if self.is_held_back() && !self.has_own_trouble() => Tone::Waiting,
            Status::Active if self.is_ready && !self.has_own_trouble() => Tone::Good,
            Status::Active => Tone::Ailing,
        }
    }

    /// What is to be said beside its status.
    pub fn remarks(&self) -> impl Iterator<Item = &'static str> + use<> {
        let remarks = [
            (self.is_unreachable(), "unreachable"),
            (self.held.is_suspended, "suspended"),
            (self.held.is_unselected, "no longer selected"),
            (!self.drift.is_empty(), "drifted"),
        ];
        remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark))
    }
}
