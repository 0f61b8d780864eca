//! A Placement as label selectors.

use std::collections::BTreeSet;

use super::{CLUSTER, Hub};
use crate::import::{Field, Record, selector};
use crate::selector::{Operator, Selector};
use crate::site::NAME_LABEL;

const SET_LABEL: &str = "cluster.open-cluster-management.io/clusterset";
const PLACEMENT_LABEL: &str = "cluster.open-cluster-management.io/placement";

/// Selects exactly these clusters.
pub(super) fn by_name(names: BTreeSet<String>) -> Selector {
    match names.is_empty() {
        // Every cluster has that label.
        true => selector::of(NAME_LABEL, Operator::DoesNotExist, Vec::new()),
        false => selector::one_of(NAME_LABEL, names.into_iter().collect()),
    }
}

/// A cluster is placed if any of them matches. `None` if it takes more than labels to tell.
pub(super) fn selectors<'a>(placement: &'a Record, hub: &Hub<'a>) -> Option<Vec<Selector>> {
    let predicates = placement.items_at("spec.predicates");
    let required: Vec<_> = predicates.iter().map(|it| it.get("requiredClusterSelector")).collect();
    let mut beyond: Vec<_> = required.iter().flatten().flat_map(beyond_labels).collect();
    beyond.extend(placement.get("spec.numberOfClusters"));
    if !beyond.is_empty() {
        for field in beyond {
            let hint = "label those clusters, and change the Addon's `clusters.selector`";
            field.note("is no label selector, so the clusters that are placed now are listed by name", hint);
        }
        ["spec.predicates", "spec.clusterSets"].iter().filter_map(|it| placement.get(it)).for_each(|it| it.take());
        return None;
    }
    let mut predicates: Vec<_> = required.iter().map(|it| it.as_ref().map(labels).unwrap_or_default()).collect();
    if predicates.is_empty() {
        predicates.push(Selector::default());
    }
    let sets = sets(placement, hub);
    Some(sets.iter().flat_map(|set| predicates.iter().map(|it| selector::both(it.clone(), set))).collect())
}

/// The `labelSelector` of a cluster selector.
pub(super) fn labels(field: &Field) -> Selector {
    field.get("labelSelector").map(|it| selector::read(&it)).unwrap_or_default()
}

/// The parts of a cluster selector that look at more than labels.
pub(super) fn beyond_labels(field: &Field) -> Vec<Field> {
    let lists = ["claimSelector.matchExpressions", "celSelector.celExpressions"].map(|path| field.get(path));
    lists.into_iter().flatten().filter(|list| !list.items().is_empty()).collect()
}

/// The cluster sets that it names and that are bound to its namespace, or all that are bound.
fn sets<'a>(placement: &'a Record, hub: &Hub<'a>) -> Vec<Selector> {
    let named: BTreeSet<_> = placement.items_at("spec.clusterSets").iter().filter_map(Field::text).collect();
    let bindings = hub.within(CLUSTER, "ManagedClusterSetBinding", placement.id().0).inspect(|it| it.take());
    let bound: BTreeSet<_> = bindings.filter_map(|binding| binding.text_at("spec.clusterSet")).collect();
    let names = match (named.is_empty(), bound.is_empty()) {
        (true, true) => {
            let hint = "to narrow it, give the ManagedClusterSetBindings of its namespace too";
            placement.remark("names no cluster set, so it is taken to select among all clusters", hint);
            return vec![Selector::default()];
        }
        (true, false) => bound,
        (false, true) => named,
        (false, false) => &named & &bound,
    };
    let (mut selectors, mut exclusive) = (Vec::new(), Vec::new());
    for name in names {
        match hub.find(CLUSTER, "ManagedClusterSet", "", &name).map(|set| set.get("spec.clusterSelector")) {
            Some(Some(own)) if own.text_at("selectorType").is_some_and(|it| it == "LabelSelector") => {
                // In Kubernetes an empty selector matches everything, and an absent one nothing.
                selectors.extend(own.get("labelSelector").map(|it| selector::read(&it)));
            }
            None if name == "global" => selectors.push(Selector::default()),
            _ => exclusive.push(name),
        }
    }
    if selectors.contains(&Selector::default()) {
        return vec![Selector::default()];
    }
    selectors.extend((!exclusive.is_empty()).then(|| selector::one_of(SET_LABEL, exclusive)));
    selectors
}

/// The clusters in its PlacementDecisions, if there are any.
pub(super) fn decisions<'a>(placement: &'a Record, hub: &Hub<'a>) -> Option<BTreeSet<String>> {
    let (namespace, name) = placement.id();
    let is_its = |decision: &&Record| {
        let labels = decision.node.get("metadata").and_then(|metadata| metadata.get("labels"));
        labels.and_then(|labels| labels.get(PLACEMENT_LABEL)?.text()) == Some(name)
    };
    let all: Vec<_> = hub.within(CLUSTER, "PlacementDecision", namespace).filter(is_its).collect();
    let clusters = all.iter().inspect(|it| it.take()).flat_map(|decision| decision.items_at("status.decisions"));
    (!all.is_empty()).then(|| clusters.filter_map(|cluster| cluster.text_at("clusterName")).collect())
}
