//! An object's place in its add-on's order.

use std::collections::BTreeMap;

use petgraph::graphmap::DiGraphMap;
use serde::{Deserialize, Serialize};

use super::Item;
use super::annotations::DEPENDS_ON;
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::graph::cycles::cycle_within;
use crate::object::GroupKind;

/// Objects are applied in ascending order, and those with equal positions together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// KOTS's creation phase.
    pub phase: i64,
    /// Argo CD's wave.
    pub wave: i64,
    /// The length of the longest `depends-on` chain beneath the object.
    pub depth: u32,
    pub rank: Rank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rank {
    Definition,
    Policy,
    Data,
    Binding,
    Workload,
    Route,
    Admission,
    Custom,
}

/// Helm's install order, cut wherever a kind can need an earlier one.
const KINDS: [(Rank, &str); 6] = [
    (
        Rank::Policy,
        "PriorityClass RuntimeClass NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount",
    ),
    (Rank::Data, "Secret ConfigMap CSIDriver StorageClass PersistentVolume ClusterRole Role"),
    (Rank::Binding, "PersistentVolumeClaim ClusterRoleBinding RoleBinding Service"),
    (
        Rank::Workload,
        "DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob \
         IngressClass",
    ),
    (Rank::Route, "Ingress APIService"),
    (
        Rank::Admission,
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicy \
         ValidatingAdmissionPolicyBinding",
    ),
];

/// A kind's rank, and its place within the rank.
pub fn rank(kind: &GroupKind) -> (Rank, usize) {
    if kind.is_crd() || kind.is_namespace() {
        return (Rank::Definition, usize::from(kind.is_crd()));
    }
    let listed = |(rank, kinds): &(Rank, &str)| Some((*rank, kinds.split(' ').position(|name| name == kind.kind)?));
    let built_in = crate::apis::is_built_in(&kind.group);
    KINDS.iter().find_map(listed).filter(|_| built_in).unwrap_or((Rank::Custom, 0))
}

/// Moves each item behind those that it depends on.
pub(super) fn follow_dependencies(items: &mut [Item]) -> Vec<Diagnostic> {
    if items.iter().all(|item| item.depends_on.is_empty()) {
        return Vec::new();
    }
    let index: BTreeMap<_, _> = items.iter().enumerate().map(|(at, item)| (item.id(), at)).collect();
    let mut problems = Vec::new();
    let mut graph = DiGraphMap::<usize, ()>::new();
    for (at, item) in items.iter().enumerate() {
        for target in &item.depends_on {
            if let Some(&target) = index.get(target) {
                graph.add_edge(at, target, ());
                continue;
            }
            let names = index.keys().filter(|id| id.kind == target.kind && id.name != target.name);
            let hint = did_you_mean(&target.name, names.map(|id| id.name.as_str()));
            problems.push(
                item.problem(format!("`{DEPENDS_ON}` names {target}, which is not in this add-on"))
                    .hint(hint.unwrap_or_else(|| "use `requires` for what another add-on installs".to_owned())),
            );
        }
    }
    // Components come dependencies first.
    for component in petgraph::algo::kosaraju_scc(&graph) {
        if let Some(cycle) = cycle_within(&graph, &component) {
            let names: Vec<_> = cycle.iter().map(|&at| items[at].id().to_string()).collect();
            let message = format!("`{DEPENDS_ON}` forms a cycle: {}", names.join(" -> "));
            problems.push(items[cycle[0]].problem(message).hint("remove one of these annotations"));
            continue;
        }
        let at = component[0];
        for target in graph.neighbors(at) {
            let (before, own) = (items[target].position, items[at].position);
            if before.rank != Rank::Definition {
                items[at].position = own.max(Position { depth: before.depth + 1, rank: own.rank, ..before });
            }
        }
    }
    problems
}
