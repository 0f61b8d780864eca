//! The graph as charts, with the files that give them to Fitout and to Helmfile.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::graph::{Graph, Need, Node};
use crate::documents;
use crate::rig::Rig;

/// Writes `charts/` and `addons.yaml`, and returns Helmfile's releases. The add-on `changed` gets another value.
pub(super) fn write(rig: &Rig, graph: &Graph, changed: Option<&str>) -> Result<Vec<Value>> {
    for node in &graph.nodes {
        write_chart(&rig.path(&chart_path(node)), &node.name, &format!("{}ms", node.ready_after.as_millis()))?;
    }
    let values = |node: &Node| json!({"setting": if changed == Some(&node.name) { "second" } else { "first" }});
    documents::write(&rig.path("addons.yaml"), graph.nodes.iter().map(|node| addon(node, values(node))))?;
    Ok(graph.nodes.iter().map(|node| release(graph, node, values(node))).collect())
}

fn chart_path(node: &Node) -> String {
    format!("./charts/{}", node.name)
}

pub(super) fn write_chart(folder: &Path, name: &str, ready_after: &str) -> Result<()> {
    fs_err::create_dir_all(folder.join("templates"))?;
    fs_err::write(folder.join("templates/all.yaml"), include_str!("template.yaml"))?;
    documents::write(&folder.join("values.yaml"), [json!({"readyAfter": ready_after})])?;
    documents::write(&folder.join("Chart.yaml"), [json!({"apiVersion": "v2", "name": name, "version": "1.0.0"})])
}

fn addon(node: &Node, values: Value) -> Value {
    let requirement = |need: &Need| match need {
        Need::Addon(name) => json!({"name": name}),
        Need::Capability(name) => json!({"provides": name}),
    };
    let spec = json!({
        "source": {"chart": {"path": chart_path(node)}},
        "values": values,
        "provides": node.provides,
        "requires": node.requires.iter().map(requirement).collect::<Vec<_>>(),
    });
    documents::addon(&node.name, spec)
}

/// Helmfile has no capabilities, so a release needs the first provider that the graph lists.
fn release(graph: &Graph, node: &Node, values: Value) -> Value {
    let providers = node.requires.iter().filter_map(|need| graph.nodes.iter().find(|other| need.is_met_by(other)));
    json!({
        "name": node.name,
        "namespace": node.name,
        "chart": chart_path(node),
        "values": [values],
        "wait": true,
        "needs": providers.map(|provider| format!("{0}/{0}", provider.name)).collect::<Vec<_>>(),
    })
}
