//! Finding the add-ons that could never start.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use petgraph::graphmap::{DiGraphMap, NodeTrait};

use super::Need;
use crate::addon::AddonName;

/// A shortest cycle through the first node of a strongly connected `component`, with that node at
/// both ends. A lone node with no edge to itself has none.
pub(crate) fn cycle_within<N: NodeTrait>(graph: &DiGraphMap<N, ()>, component: &[N]) -> Option<Vec<N>> {
    let members: BTreeSet<N> = component.iter().copied().collect();
    let start = *members.first()?;
    let mut came_from = BTreeMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        for next in graph.neighbors(node).filter(|next| members.contains(next)) {
            if next == start {
                let back = std::iter::successors(Some(node), |node| came_from.get(node).copied());
                let mut cycle: Vec<N> = std::iter::once(start).chain(back).collect();
                cycle.reverse();
                return Some(cycle);
            }
            if let std::collections::btree_map::Entry::Vacant(entry) = came_from.entry(next) {
                entry.insert(node);
                queue.push_back(next);
            }
        }
    }
    None
}

/// One cycle for each group of add-ons that wait for each other through the needs that `count`. A
/// need with several candidates blocks only if all of them are stuck.
pub(super) fn deadlocks(needs: &BTreeMap<AddonName, Vec<Need>>, counts: impl Fn(&Need) -> bool) -> Vec<Vec<AddonName>> {
    let mut open: BTreeMap<&AddonName, BTreeSet<usize>> = BTreeMap::new();
    let mut waiters: BTreeMap<&AddonName, Vec<(&AddonName, usize)>> = BTreeMap::new();
    for (name, own) in needs {
        let blocking = open.entry(name).or_default();
        for (index, need) in own.iter().enumerate().filter(|(_, need)| counts(need)) {
            let candidates = need.awaited_addons();
            if !candidates.is_empty() && candidates.iter().all(|candidate| needs.contains_key(candidate)) {
                blocking.insert(index);
                candidates.iter().for_each(|candidate| waiters.entry(candidate).or_default().push((name, index)));
            }
        }
    }
    let mut free: Vec<_> = open.iter().filter(|(_, blocking)| blocking.is_empty()).map(|(name, _)| *name).collect();
    while let Some(name) = free.pop() {
        for (waiter, index) in waiters.remove(name).unwrap_or_default() {
            if open.get_mut(waiter).is_some_and(|blocking| blocking.remove(&index) && blocking.is_empty()) {
                free.push(waiter);
            }
        }
    }
    let mut stuck = DiGraphMap::new();
    for (name, blocking) in open {
        for candidate in blocking.into_iter().flat_map(|index| needs[name][index].awaited_addons()) {
            stuck.add_edge(name, candidate, ());
        }
    }
    let components = petgraph::algo::kosaraju_scc(&stuck);
    let cycles = components.iter().filter_map(|component| cycle_within(&stuck, component));
    cycles.map(|cycle| cycle.into_iter().cloned().collect()).collect()
}

pub(super) fn describe(cycle: &[AddonName]) -> String {
    cycle.iter().map(AddonName::as_str).collect::<Vec<_>>().join(" -> ")
}
