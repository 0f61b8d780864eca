//! The graph of a hub's add-ons, from what each has been found to need on its clusters.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::{AddonName, Requirement, Target};
use fitout_core::graph::{Edge, Graph, Need};
use fitout_core::version::Version;
use fitout_hub::client::Row;
use serde_json::{Value, json};

use super::drawing::Drawing;

pub(crate) struct FleetGraph {
    /// Only for the order.
    pub order: Graph,
    /// Each that holds on any cluster.
    pub edges: Vec<Edge>,
    addons: BTreeMap<AddonName, Spread>,
}

#[derive(Default)]
struct Spread {
    versions: BTreeSet<Version>,
    clusters: Vec<String>,
}

impl FleetGraph {
    pub(crate) fn new(rows: &[Row]) -> Self {
        let (mut addons, mut edges) = (BTreeMap::<_, Spread>::new(), BTreeSet::new());
        for Row { name, cluster, status, .. } in rows {
            let spread = addons.entry(name.clone()).or_default();
            spread.versions.extend(status.version.clone());
            spread.clusters.extend(cluster.clone());
            for need in &status.needs {
                // It may be one that the command line has installed.
                addons.entry(need.name.clone()).or_default();
                let (from, to, reason) = (name.clone(), need.name.clone(), need.reason.clone());
                edges.insert(Edge { from, to, reason, inferred: need.inferred, critical: false });
            }
        }
        let mut edges = Vec::from_iter(edges);
        let order = order(addons.keys(), &edges);
        let critical: BTreeSet<_> = order.critical_path().windows(2).map(|pair| (pair[1], pair[0])).collect();
        edges.iter_mut().for_each(|edge| edge.critical = critical.contains(&(&edge.from, &edge.to)));
        Self { order, edges, addons }
    }

    pub(crate) fn json(&self) -> Value {
        let addon = |(name, Spread { versions, clusters }): (_, &Spread)| json!({"name": name, "version": versions.last(), "versions": versions, "clusters": clusters});
        let addons: Vec<_> = self.addons.iter().map(addon).collect();
        json!({"addons": addons, "edges": self.edges, "criticalPath": self.order.critical_path()})
    }

    pub(crate) fn drawing(&self) -> Drawing<'_> {
        Drawing::of(&self.order, &self.edges, |name| {
            let Spread { versions, clusters } = self.addons.get(name)?;
            let spread = (!clusters.is_empty()).then(|| format!("on {}", super::counted(clusters.len(), "cluster")));
            Some(versions.iter().map(ToString::to_string).chain(spread).collect())
        })
    }
}

/// Add-ons can use each other's CRDs, and two clusters can disagree. Such edges do not count for the order.
fn order<'a>(names: impl Iterator<Item = &'a AddonName>, edges: &[Edge]) -> Graph {
    let mut graph = Graph { needs: names.map(|name| (name.clone(), Vec::new())).collect(), ..Graph::default() };
    let mut kept: Vec<_> = edges.iter().collect();
    for spares_declared in [true, false, false] {
        graph.needs.values_mut().for_each(Vec::clear);
        for Edge { from, to, .. } in &kept {
            let requirement = Requirement { target: Target::Name { name: to.clone() }, version: None, optional: false };
            graph.needs.entry(from.clone()).or_default().push(Need::Addon { any_of: vec![to.clone()], requirement });
        }
        let ordered: BTreeSet<_> = graph.start_order().into_iter().map(|(name, _)| name).collect();
        kept.retain(|edge| ordered.contains(&edge.to) || (spares_declared && !edge.inferred));
    }
    graph
}
