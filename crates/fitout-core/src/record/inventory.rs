//! The objects that an add-on may have put in the cluster.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::addon::NamespaceMetadata;
use crate::apis::Apis;
use crate::bundle::{Item, Position, Rank, is_marked_keep, rank};
use crate::digest::Digest;
use crate::fields::{FieldSet, PackedFields};
use crate::marks;
use crate::object::ObjectId;
use crate::workload;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(ObjectId, Entry)>", into = "Vec<(ObjectId, Entry)>")]
pub struct Inventory(pub BTreeMap<ObjectId, Entry>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// An ordinary object of the current revision.
    Current,
    /// A hook, which may or may not exist.
    Hook,
    /// A namespace that the add-on's objects are in and that it does not describe.
    Home,
    /// A copy of the pull secret, which other add-ons may use too.
    Copy,
    /// From an earlier revision, and due to be pruned.
    Dropped,
    /// From an earlier revision, and left in place.
    Kept,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub role: Role,
    pub position: Position,
    pub deletion_phase: i64,
    pub keep: bool,
    pub transient: bool,
    /// A workload that has moved to another cluster, and must be gone before its successor starts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub must_stop: bool,
    /// The adopted Helm release that it came with, until it has our marks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm_release: Option<String>,
    /// A CRD's digest, which tells whether another add-on may share it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<Digest>,
    /// For a copy of the pull secret, the source's `namespace/name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<String>,
    /// What this add-on asks of a namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<NamespaceMetadata>,
    /// The fields that applying the object gave us. Any edit by others takes one of them away.
    #[serde(default, skip_serializing_if = "PackedFields::is_empty")]
    pub fields: PackedFields,
}

impl Entry {
    pub fn of(item: &Item, role: Role) -> Self {
        Self {
            position: item.position,
            deletion_phase: item.deletion_phase,
            keep: is_marked_keep(|key| item.object.annotation(key)),
            transient: item.transient,
            definition: item.id().kind.is_crd().then(|| item.digest.clone()),
            ..Self::bare(item.id(), role)
        }
    }

    pub fn bare(id: &ObjectId, role: Role) -> Self {
        Self {
            role,
            position: Position { phase: 0, wave: 0, depth: 0, rank: rank(&id.kind).0 },
            deletion_phase: 0,
            keep: false,
            transient: false,
            must_stop: false,
            helm_release: None,
            definition: None,
            copy_of: None,
            claim: None,
            fields: PackedFields::default(),
        }
    }

    /// Whether the current revision has a use for the object.
    pub fn is_wanted(&self) -> bool {
        matches!(self.role, Role::Current | Role::Hook | Role::Home | Role::Copy)
    }

    /// Holds the object to `fields` from now on; a namespace, only to this add-on's part of them.
    pub fn hold_to(&mut self, id: &ObjectId, mut fields: FieldSet) {
        if id.kind.is_namespace() {
            let is_claimed =
                |key: &str| self.claim.iter().any(|it| it.labels.contains_key(key) || it.annotations.contains_key(key));
            let others = fields
                .leaves()
                .into_iter()
                .filter(|leaf| leaf.field().is_none_or(|key| key != marks::DIGEST && !is_claimed(key)));
            others.for_each(|leaf| fields.remove(&leaf));
        }
        (self.fields, self.helm_release) = (PackedFields::new(&fields), None);
    }

    /// Whether pruning looks at the object.
    pub fn is_due(&self, purge: bool) -> bool {
        self.role == Role::Dropped || (purge && self.role == Role::Kept)
    }

    /// Whether only `--purge` deletes it.
    pub fn is_protected(&self, id: &ObjectId) -> bool {
        self.keep
            || self.position.rank == Rank::Definition
            || matches!(id.kind.parts(), ("", "PersistentVolume" | "PersistentVolumeClaim"))
    }
}

impl Inventory {
    /// `wanted`, plus what `self` lists beyond it, which is now to be pruned.
    pub fn succeeded_by(&self, mut wanted: Self, apis: &Apis) -> Self {
        for (id, old) in &self.0 {
            let id = apis.canonical(id);
            match wanted.0.get_mut(&id) {
                Some(entry) => (entry.fields, entry.helm_release) = (old.fields.clone(), old.helm_release.clone()),
                None => {
                    // A chart may render an install hook's Secret only once, and rely on it for good.
                    let is_relied_on =
                        old.role == Role::Hook && matches!(id.kind.kind.as_str(), "ConfigMap" | "Secret");
                    let role = if old.role == Role::Kept || is_relied_on { old.role } else { Role::Dropped };
                    wanted.0.insert(id, Entry { role, claim: None, fields: PackedFields::default(), ..old.clone() });
                }
            }
        }
        wanted
    }

    /// Marks the dropped workloads that would run beside their successors: all, if the add-on `is_moving`.
    pub fn mark_moved(&mut self, is_moving: bool) {
        let workloads = self.with_role(Role::Current).map(|(id, _)| id).filter(|id| workload::runs_pods(&id.kind));
        let hosts: BTreeMap<_, _> = workloads.map(|id| ((id.kind.clone(), id.name.clone()), id.host.clone())).collect();
        for (id, entry) in
            self.0.iter_mut().filter(|(id, it)| it.role == Role::Dropped && workload::runs_pods(&id.kind))
        {
            let has_twin = hosts.get(&(id.kind.clone(), id.name.clone())).is_some_and(|host| *host != id.host);
            entry.must_stop |= is_moving || has_twin;
        }
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = (&ObjectId, &Entry)> {
        self.0.iter().filter(move |(_, entry)| entry.role == role)
    }
}

/// Groups objects for deletion: by KOTS's deletion phase, then against the order of creation. Each
/// group must be gone before the next is deleted, so custom resources go before their controller.
pub fn removal_batches<'a>(entries: impl Iterator<Item = (&'a ObjectId, &'a Entry)>) -> Vec<Vec<&'a ObjectId>> {
    let order = |entry: &Entry| (entry.deletion_phase, Reverse(entry.position));
    let (mut crds, mut batches) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (id, entry) in entries {
        // A pod holds its claim and the claim its volume, and a namespace takes everything along.
        let last = ["PersistentVolumeClaim", "PersistentVolume", "Namespace"]
            .iter()
            .position(|kind| id.kind.parts() == ("", *kind));
        match id.kind.is_crd() {
            true => crds.push(id),
            false => batches.entry((last, order(entry))).or_default().push(id),
        }
    }
    // A CRD takes everybody's objects of its kind along, whose finalizers need the controller too.
    let is_custom = |(_, (_, Reverse(position))): &(_, (_, Reverse<Position>))| position.rank == Rank::Custom;
    let after_custom = batches.keys().rposition(is_custom).map_or(0, |last| last + 1);
    let mut batches: Vec<_> = batches.into_values().collect();
    batches.splice(after_custom..after_custom, (!crds.is_empty()).then_some(crds));
    batches
}

impl From<Vec<(ObjectId, Entry)>> for Inventory {
    fn from(entries: Vec<(ObjectId, Entry)>) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl From<Inventory> for Vec<(ObjectId, Entry)> {
    fn from(inventory: Inventory) -> Self {
        inventory.0.into_iter().collect()
    }
}
