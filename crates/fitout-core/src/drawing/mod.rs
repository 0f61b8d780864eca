//! A graph as boxes and arrows, in no format yet. An arrow points from an add-on to what it needs.

mod layout;
mod picture;

use std::collections::{BTreeMap, BTreeSet};

pub use self::layout::BOX_HEIGHT;
pub use self::picture::{ARROWHEAD, Frame, Line, Picture};
use crate::addon::AddonName;
use crate::graph::{Edge, Graph, Profile};
use crate::words::printable;

pub struct Drawing<'a> {
    /// In the order in which they can start.
    pub nodes: Vec<Node<'a>>,
    pub arrows: Vec<Arrow>,
}

pub struct Node<'a> {
    pub name: &'a AddonName,
    /// What stands beneath the name.
    pub detail: String,
    pub is_critical: bool,
}

/// A character's width at 13 pixels, as in a name, and at 11, as beneath it. The font is monospaced.
const LARGE: f64 = 7.9;
pub const SMALL: f64 = 6.7;

impl Node<'_> {
    /// In pixels, with room for a detail of this many columns.
    pub fn text_width(&self, detail: usize) -> f64 {
        (self.name.as_str().len() as f64 * LARGE).max(detail as f64 * SMALL).ceil()
    }
}

/// All edges from one add-on to another.
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub reasons: Vec<String>,
    pub style: Style,
}

/// Ordered as they are painted, so that the critical path is on top.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Style {
    pub is_critical: bool,
    /// Whether none of the edges is declared.
    pub is_inferred: bool,
}

impl<'a> Drawing<'a> {
    /// With each add-on's version and capabilities.
    pub fn new(graph: &'a Graph, profiles: impl Iterator<Item = &'a Profile>) -> Self {
        let profiles: BTreeMap<_, _> = profiles.map(|profile| (&profile.name, profile)).collect();
        Self::of(graph, &graph.edges(), |name| {
            let Profile { version, provides, .. } = profiles.get(name)?;
            let provides = (!provides.is_empty()).then(|| format!("provides {}", provides.join(", ")));
            Some(version.iter().map(ToString::to_string).chain(provides).collect())
        })
    }

    /// `graph` gives the order, and `details` what stands beneath a name. `edges` are sorted.
    pub fn of(graph: &'a Graph, edges: &[Edge], details: impl Fn(&AddonName) -> Option<Vec<String>>) -> Self {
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

    /// "traefik needs cert-manager"
    pub fn ends(&self, arrow: &Arrow) -> String {
        format!("{} needs {}", self.nodes[arrow.from].name, self.nodes[arrow.to].name)
    }
}

impl Arrow {
    /// The first reason, and how many follow.
    pub fn caption(&self) -> String {
        match &self.reasons[..] {
            [first, rest @ ..] if !rest.is_empty() => format!("{first} (and {} more)", rest.len()),
            all => all.concat(),
        }
    }
}
