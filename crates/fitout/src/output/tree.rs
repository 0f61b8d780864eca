//! A graph laid out as a tree, each add-on beneath the one that it waits for longest.

use std::collections::BTreeMap;

use fitout_core::addon::AddonName;
use fitout_core::graph::Graph;

/// Deeper levels are drawn at this one, to leave room for the text.
const DEEPEST: usize = 12;

pub(crate) struct Row {
    pub name: AddonName,
    /// The branches and the name, padded to the width of the widest.
    pub label: String,
}

pub(crate) fn in_start_order(graph: &Graph) -> Vec<&AddonName> {
    graph.start_order().into_iter().map(|(name, _)| name).collect()
}

pub(crate) fn layout(graph: &Graph) -> Vec<Row> {
    let mut children: BTreeMap<Option<&AddonName>, Vec<&AddonName>> = BTreeMap::new();
    graph.start_order().into_iter().for_each(|(name, parent)| children.entry(parent).or_default().push(name));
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
