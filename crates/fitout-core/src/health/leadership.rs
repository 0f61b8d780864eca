//! Whether one of a workload's pods leads. That shows in a Lease's `renewTime` changing, and never in
//! what it says: the clock that wrote it may be anywhere.

use std::time::Duration;

use serde_json::Value;

use super::pod_selector;
use crate::addon::is_dns_label;
use crate::json::Lenient;
use crate::object::{GroupKind, ObjectId};
use crate::selector::Selector;

/// A workload's annotation: the `namespace/name` of the Lease that it must hold, on the managed cluster.
pub const LEADER_LEASE: &str = "fitout.dev/leader-lease";

pub(crate) fn lease_named(text: &str) -> Option<ObjectId> {
    let (namespace, name) = text.split_once('/')?;
    (is_dns_label(namespace) && name.split('.').all(is_dns_label))
        .then(|| ObjectId::new(GroupKind::new("coordination.k8s.io", "Lease"), Some(namespace), name))
}

/// A workload that is healthy only while it leads.
#[derive(Clone, Debug)]
pub struct Contender {
    pub workload: ObjectId,
    pub lease: ObjectId,
    selector: Selector,
}

impl Contender {
    /// `None` if it names no Lease, or is to have no pod.
    pub fn of(id: &ObjectId, live: &Value) -> Option<Self> {
        let lease = lease_named(live["metadata"]["annotations"][LEADER_LEASE].as_str()?)?;
        let selector = pod_selector(&id.kind, live).filter(|_| live["spec"]["replicas"] != 0)?;
        Some(Self { workload: id.clone(), lease, selector })
    }

    /// The pod that a holder would be. Leader election names one by its host name, `_` and a suffix.
    pub fn pod_of(&self, holder: &str) -> Option<ObjectId> {
        let name = holder.split('_').next()?.to_ascii_lowercase();
        let kind = GroupKind::new("", "Pod");
        name.split('.').all(is_dns_label).then(|| ObjectId { kind, name, ..self.workload.clone() })
    }

    /// Needs only the pod's metadata. Labels alone would not tell two workloads with one selector apart.
    pub fn has_pod(&self, pod: &Value) -> bool {
        let (metadata, ObjectId { kind, name, .. }) = (&pod["metadata"], &self.workload);
        let (kind, name) = match kind.kind.as_str() {
            "Deployment" => ("ReplicaSet", format!("{name}-{}", metadata["labels"]["pod-template-hash"].text())),
            kind => (kind, name.clone()),
        };
        metadata["deletionTimestamp"].is_null()
            && self.selector.matches(&metadata["labels"].text_map())
            && metadata["ownerReferences"].items().iter().any(|it| it["kind"] == kind && it["name"] == name)
    }
}

/// What has been seen of a Lease.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub holder: Option<String>,
    /// Whether that holder goes on renewing it. `None` while it is too early to say.
    pub is_renewed: Option<bool>,
}

/// Follows the states of one Lease, each of which is null if it does not exist.
pub struct Renewals {
    pub sighting: Sighting,
    /// How long it may stay as it is, as the holder's rivals count too.
    pub patience: Duration,
    renew_time: Value,
}

impl Renewals {
    pub fn starting_with(lease: &Value) -> Self {
        const USUAL_SECONDS: u64 = 15;
        const MOST_SECONDS: u64 = 60;
        let spec = &lease["spec"];
        let holder = spec["holderIdentity"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let seconds = spec["leaseDurationSeconds"].as_u64().unwrap_or(USUAL_SECONDS).clamp(1, MOST_SECONDS);
        Self {
            sighting: Sighting { is_renewed: holder.is_none().then_some(false), holder },
            patience: Duration::from_secs(seconds),
            renew_time: spec["renewTime"].clone(),
        }
    }

    /// Returns whether it is news, with which the patience starts anew. Taking a Lease is not yet renewing it.
    pub fn see(&mut self, lease: &Value) -> bool {
        let mut next = Self::starting_with(lease);
        let is_same_holder = next.sighting.holder == self.sighting.holder;
        if is_same_holder && next.renew_time == self.renew_time {
            return false;
        }
        next.sighting.is_renewed = Some(is_same_holder && next.sighting.holder.is_some());
        *self = next;
        true
    }

    /// The patience has run out with no news.
    pub fn lapse(&mut self) {
        self.sighting.is_renewed = Some(false);
    }
}
