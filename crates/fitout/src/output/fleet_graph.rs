//! The graph of a hub's add-ons, with the versions and clusters of each.

use std::collections::BTreeSet;

use fitout_core::addon::AddonName;
use fitout_core::drawing::Drawing;
use fitout_core::graph::{Edge, Graph};
use fitout_core::survey::Survey;
use fitout_core::version::Version;
use serde_json::{Value, json};

pub(crate) fn json(survey: &Survey, order: &Graph, edges: &[Edge]) -> Value {
    let addon = |name| {
        let (versions, clusters) = spread(survey, name);
        json!({"name": name, "version": versions.last(), "versions": versions, "clusters": clusters})
    };
    let addons: Vec<_> = order.needs.keys().map(addon).collect();
    json!({"addons": addons, "edges": edges, "criticalPath": order.critical_path()})
}

pub(crate) fn drawing<'a>(survey: &Survey, order: &'a Graph, edges: &[Edge]) -> Drawing<'a> {
    Drawing::of(order, edges, |name| {
        let (versions, clusters) = spread(survey, name);
        let spread = (!clusters.is_empty()).then(|| format!("on {}", super::counted(clusters.len(), "cluster")));
        Some(versions.iter().map(ToString::to_string).chain(spread).collect())
    })
}

fn spread<'a>(survey: &'a Survey, name: &AddonName) -> (BTreeSet<&'a Version>, Vec<&'a String>) {
    let rows = survey.rows_of(name.as_str());
    (rows.iter().flat_map(|row| &row.version).collect(), rows.iter().flat_map(|row| &row.cluster).collect())
}
