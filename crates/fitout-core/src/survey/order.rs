//! The graph of the add-ons, from what each has been found to need.

use std::collections::BTreeSet;

use super::{Row, Survey};
use crate::addon::AddonName;
use crate::graph::{Edge, Graph, Need};
use crate::issue::IssueCode;

impl Survey {
    /// The order, and every edge that holds on any cluster, sorted.
    pub fn graph(&self) -> (Graph, Vec<Edge>) {
        let mut all = self.edges(|_, _| true);
        // What is needed may be an add-on that the command line has installed, of which a hub has no row.
        let names = self.by_addon().map(|rows| &rows[0].name).chain(all.iter().map(|edge| &edge.to));
        let order = order(names, &all);
        let critical: BTreeSet<_> = order.critical_path().windows(2).map(|pair| (pair[1], pair[0])).collect();
        all.iter_mut().for_each(|edge| edge.critical = critical.contains(&(&edge.from, &edge.to)));
        (order, all)
    }

    /// Those from one add-on, and those to it.
    pub fn edges_of(&self, name: &AddonName) -> Vec<Edge> {
        self.edges(|from, to| from == name || to == name)
    }

    fn edges(&self, is_wanted: impl Fn(&AddonName, &AddonName) -> bool) -> Vec<Edge> {
        let all = self.rows.iter().flat_map(|row| needs(row).map(|need| (&row.name, need)));
        let mut distinct = BTreeSet::new();
        distinct.extend(all.filter(|(from, (to, ..))| is_wanted(from, to)));
        let edge = |(from, (to, reason, inferred)): (&AddonName, (&AddonName, &str, bool))| Edge {
            from: from.clone(),
            to: to.clone(),
            reason: reason.to_owned(),
            inferred,
            critical: false,
        };
        distinct.into_iter().map(edge).collect()
    }
}

/// An add-on that has not started has no objects to infer from, but its issues say what it waits for.
fn needs(row: &Row) -> impl Iterator<Item = (&AddonName, &str, bool)> {
    let known = row.needs.iter().map(|need| (&need.name, need.reason.as_str(), need.inferred));
    let others = row.waiting_for.iter().filter(|name| row.needs.iter().all(|need| need.name != **name));
    known.chain(others.map(|name| {
        let waits = row.issues.iter().filter(|issue| issue.code == IssueCode::DependencyNotReady);
        let mut messages = waits.map(|issue| issue.message.as_str());
        let inferred = messages.find(|message| message.split(" from ").skip(1).any(|rest| names(rest, name)));
        (name, inferred.unwrap_or("waits for it"), inferred.is_some())
    }))
}

fn names(text: &str, name: &AddonName) -> bool {
    text.split([' ', ',']).any(|word| word == name.as_str())
}

/// Add-ons can use each other's CRDs, and two clusters can disagree. Such edges do not count for the order.
fn order<'a>(names: impl Iterator<Item = &'a AddonName>, edges: &[Edge]) -> Graph {
    let mut graph = Graph { needs: names.map(|name| (name.clone(), Vec::new())).collect(), ..Graph::default() };
    let mut kept: Vec<_> = edges.iter().collect();
    for spares_declared in [true, false, false] {
        graph.needs.values_mut().for_each(Vec::clear);
        for Edge { from, to, .. } in &kept {
            graph.needs.entry(from.clone()).or_default().push(Need::on(to.clone()));
        }
        let ordered: BTreeSet<_> = graph.start_order().into_iter().map(|(name, _)| name).collect();
        kept.retain(|edge| ordered.contains(&edge.to) || (spares_declared && !edge.inferred));
    }
    graph
}
