//! A graph laid out as a tree, each add-on beneath the one that it waits for longest.

use std::collections::{BTreeMap, VecDeque};

use fitout_core::addon::AddonName;
use fitout_core::graph::{Graph, Need};

/// Deeper levels are drawn at this one, to leave room for the text.
const DEEPEST: usize = 12;

pub(crate) struct Row {
    pub name: AddonName,
    /// The branches and the name, padded to the width of the widest.
    pub label: String,
}

/// Each add-on with the one that lets it start, in the order in which they can start.
fn with_parents(graph: &Graph) -> Vec<(&AddonName, Option<&AddonName>)> {
    let is_inside =
        |need: &&Need| !need.awaited_addons().is_empty() && need.addons().iter().all(|it| graph.needs.contains_key(it));
    let mut open: BTreeMap<_, Vec<_>> =
        graph.needs.iter().map(|(name, needs)| (name, needs.iter().filter(is_inside).collect())).collect();
    let mut waiters: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, needs) in &open {
        needs.iter().flat_map(|need| need.addons()).for_each(|needed| waiters.entry(needed).or_default().push(*name));
    }
    let mut ready: VecDeque<_> =
        open.extract_if(.., |_, needs| needs.is_empty()).map(|(name, _)| (name, None)).collect();
    let mut order = Vec::new();
    while let Some((name, parent)) = ready.pop_front() {
        order.push((name, parent));
        for waiter in waiters.remove(name).unwrap_or_default() {
            let Some(needs) = open.get_mut(waiter) else { continue };
            needs.retain(|need| !need.addons().contains(name));
            if needs.is_empty() {
                open.remove(waiter);
                ready.push_back((waiter, Some(name)));
            }
        }
    }
    order
}

pub(crate) fn in_start_order(graph: &Graph) -> Vec<&AddonName> {
    with_parents(graph).into_iter().map(|(name, _)| name).collect()
}

pub(crate) fn layout(graph: &Graph) -> Vec<Row> {
    let mut children: BTreeMap<Option<&AddonName>, Vec<&AddonName>> = BTreeMap::new();
    with_parents(graph).into_iter().for_each(|(name, parent)| children.entry(parent).or_default().push(name));
    let roots = children.remove(&None).unwrap_or_default();
    let mut stack: Vec<_> = roots.into_iter().rev().map(|name| (name, String::new(), "", "")).collect();
    let mut rows = Vec::new();
    while let Some((name, trunk, branch, beneath)) = stack.pop() {
        rows.push(Row { name: name.clone(), label: format!("{trunk}{branch}{name}") });
        let trunk = if trunk.chars().count() < DEEPEST * 3 { trunk + beneath } else { trunk };
        for (from_end, child) in children.remove(&Some(name)).unwrap_or_default().into_iter().rev().enumerate() {
            let (branch, beneath) = if from_end == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            stack.push((child, trunk.clone(), branch, beneath));
        }
    }
    let width = rows.iter().map(|row| row.label.chars().count()).max().unwrap_or_default();
    rows.into_iter().map(|row| Row { label: format!("{:width$}", row.label), ..row }).collect()
}
