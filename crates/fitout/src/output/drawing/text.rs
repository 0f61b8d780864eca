//! The formats that another program lays out.

use fitout_core::drawing::Drawing;

use super::{CRITICAL, colour};

const LEGEND: &str = "An arrow points to what is needed. Dashed: inferred. Bold: the critical path.";

pub(crate) fn dot(drawing: &Drawing) -> String {
    let mut text = format!("digraph addons {{\n  rankdir=RL;\n  label={};\n", quoted(LEGEND));
    text += "  node [shape=box, style=rounded];\n  edge [fontsize=10];\n";
    for node in &drawing.nodes {
        let mark = if node.is_critical { format!(", color=\"{CRITICAL}\", penwidth=2.5") } else { String::new() };
        text += &format!("  {} [tooltip={}{mark}];\n", quoted(node.name.as_str()), quoted(&node.detail));
    }
    for arrow in &drawing.arrows {
        let [from, to] = [arrow.from, arrow.to].map(|at| quoted(drawing.nodes[at].name.as_str()));
        let dashed = if arrow.style.is_inferred { ", style=dashed" } else { "" };
        let bold = if arrow.style.is_critical { ", penwidth=2.5" } else { "" };
        let (label, colour) = (quoted(&arrow.caption()), colour(arrow.style));
        text += &format!("  {from} -> {to} [label={label}, color=\"{colour}\"{dashed}{bold}];\n");
    }
    text + "}\n"
}

/// Nodes go by number, since a name such as `end` is a keyword.
pub(crate) fn mermaid(drawing: &Drawing) -> String {
    let mut text = format!("flowchart RL\n  %% {LEGEND}\n");
    for (at, node) in drawing.nodes.iter().enumerate() {
        text += &format!("  n{at}[\"{}\"]{}\n", node.name, if node.is_critical { ":::critical" } else { "" });
    }
    for arrow in &drawing.arrows {
        let line = match (arrow.style.is_inferred, arrow.style.is_critical) {
            (true, _) => "-.->",
            (false, true) => "==>",
            (false, false) => "-->",
        };
        text += &format!("  n{} {line}|\"{}\"| n{}\n", arrow.from, with_entities(&arrow.caption()), arrow.to);
    }
    let style = format!("stroke:{CRITICAL},stroke-width:3px");
    let critical = drawing.arrows.iter().enumerate().filter(|(_, arrow)| arrow.style.is_critical);
    let critical: Vec<_> = critical.map(|(at, _)| at.to_string()).collect();
    if !critical.is_empty() {
        text += &format!("  classDef critical {style}\n  linkStyle {} {style}\n", critical.join(","));
    }
    text
}

/// Graphviz reads backslash escapes and entities in a label.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

/// Mermaid reads HTML, Markdown, icons and formulas in a label.
fn with_entities(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " -./,=()".contains(c);
    text.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
