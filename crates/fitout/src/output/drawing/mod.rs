//! A graph as a picture. In every format an arrow points from an add-on to what it needs.

mod layout;
mod svg;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::AddonName;
use fitout_core::graph::{Edge, Graph, Profile};

use super::printable;

const INK: &str = "#57606a";
const INFERRED: &str = "#0969da";
const CRITICAL: &str = "#cf4a00";

pub(crate) struct Drawing<'a> {
    /// In the order in which they can start.
    nodes: Vec<Node<'a>>,
    arrows: Vec<Arrow>,
}

struct Node<'a> {
    name: &'a AddonName,
    /// Its version and capabilities.
    detail: String,
    is_critical: bool,
}

/// All edges from one add-on to another.
struct Arrow {
    from: usize,
    to: usize,
    reasons: Vec<String>,
    style: Style,
}

/// Ordered as they are painted, so that the critical path is on top.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Style {
    is_critical: bool,
    /// Whether none of the edges is declared.
    is_inferred: bool,
}

impl Style {
    fn colour(self) -> &'static str {
        match self {
            Self { is_critical: true, .. } => CRITICAL,
            Self { is_inferred: true, .. } => INFERRED,
            Self { .. } => INK,
        }
    }
}

impl<'a> Drawing<'a> {
    pub(crate) fn new(graph: &'a Graph, profiles: impl Iterator<Item = &'a Profile>) -> Self {
        let profiles: BTreeMap<_, _> = profiles.map(|profile| (&profile.name, profile)).collect();
        Self::of(graph, &graph.edges(), |name| {
            let Profile { version, provides, .. } = profiles.get(name)?;
            let provides = (!provides.is_empty()).then(|| format!("provides {}", provides.join(", ")));
            Some(version.iter().map(ToString::to_string).chain(provides).collect())
        })
    }

    /// `graph` gives the order, and `details` what stands beneath a name. `edges` are sorted.
    pub(crate) fn of(graph: &'a Graph, edges: &[Edge], details: impl Fn(&AddonName) -> Option<Vec<String>>) -> Self {
        let critical: BTreeSet<_> = graph.critical_path().into_iter().collect();
        let node = |(name, _): (&'a AddonName, _)| {
            Some(Node { name, detail: printable(&details(name)?.join(", ")), is_critical: critical.contains(name) })
        };
        let nodes: Vec<_> = graph.start_order().into_iter().filter_map(node).collect();
        let places: BTreeMap<_, _> = nodes.iter().enumerate().map(|(at, node)| (node.name, at)).collect();
        let arrows = edges.chunk_by(|a, b| (&a.from, &a.to) == (&b.from, &b.to)).filter_map(|edges| {
            Some(Arrow {
                from: *places.get(&edges[0].from)?,
                to: *places.get(&edges[0].to)?,
                reasons: edges.iter().map(|edge| printable(&edge.reason)).collect(),
                style: Style {
                    is_critical: edges.iter().any(|edge| edge.critical),
                    is_inferred: edges.iter().all(|edge| edge.inferred),
                },
            })
        });
        Self { arrows: arrows.collect(), nodes }
    }
}

impl Arrow {
    /// The first reason, and how many follow.
    fn caption(&self) -> String {
        match &self.reasons[..] {
            [first, rest @ ..] if !rest.is_empty() => format!("{first} (and {} more)", rest.len()),
            all => all.concat(),
        }
    }
}
