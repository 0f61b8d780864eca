//! Finding the add-ons that could never start.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use petgraph::graphmap::{DiGraphMap, NodeTrait};

use super::Need;
use crate::addon::AddonName;

/// A shortest cycle through the first node of a strongly connected `component`, with that node at
/// both ends. A lone node with no edge to itself has none.
pub(crate) fn cycle_within<N: NodeTrait>(graph: &DiGraphMap<N, ()>, component: &[N]) -> Option<Vec<N>> {
    let members: BTreeSet<N> = component.iter().copied().collect();
    cycle_from(graph, &members, *members.first()?, |_| true)
}

/// A shortest cycle among `members` that leaves `start` for a node that `may_follow`.
fn cycle_from<N: NodeTrait>(
    graph: &DiGraphMap<N, ()>,
    members: &BTreeSet<N>,
    start: N,
    may_follow: impl Fn(N) -> bool,
) -> Option<Vec<N>> {
    let mut came_from = BTreeMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        for next in graph.neighbors(node).filter(|&next| members.contains(&next) && (node != start || may_follow(next)))
        {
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

/// One need on a cycle.
pub(crate) struct Link {
    pub addon: AddonName,
    /// Its place among the add-on's needs.
    pub index: usize,
    /// The cycle, which starts and ends at `addon`.
    pub cycle: Vec<AddonName>,
}

/// For each group of add-ons that wait for each other through the needs that `count`, a link that is
/// `wanted`, if the group has one. A need with several candidates blocks only if all of them are stuck.
pub(crate) fn deadlocks(
    needs: &BTreeMap<AddonName, Vec<Need>>,
    counts: impl Fn(&Need) -> bool,
    wanted: impl Fn(&AddonName, &Need) -> bool,
) -> Vec<Link> {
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
    for (&name, blocking) in &open {
        for candidate in blocking.iter().flat_map(|&index| needs[name][index].awaited_addons()) {
            stuck.add_edge(name, candidate, ());
        }
    }
    let link_within = |component: Vec<&AddonName>| {
        let members: BTreeSet<_> = component.into_iter().collect();
        let mut blocking = members.iter().flat_map(|&name| open[name].iter().map(move |&index| (name, index)));
        blocking.find_map(|(name, index)| {
            let need = Some(&needs[name][index]).filter(|need| wanted(name, need))?;
            let cycle = cycle_from(&stuck, &members, name, |next| need.awaited_addons().contains(next))?;
            Some(Link { addon: name.clone(), index, cycle: cycle.into_iter().cloned().collect() })
        })
    };
    petgraph::algo::kosaraju_scc(&stuck).into_iter().filter_map(link_within).collect()
}

pub(super) fn describe(cycle: &[AddonName]) -> String {
    cycle.iter().map(AddonName::as_str).collect::<Vec<_>>().join(" -> ")
}
