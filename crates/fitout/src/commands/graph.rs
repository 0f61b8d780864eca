use clap::{Args, ValueEnum};
use console::Style;
use fitout_core::addon::AddonName;
use fitout_core::graph::{Need, Service};
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::Offline;
use crate::output::drawing::Drawing;
use crate::output::{print, print_json, printable, tree};

#[derive(Args)]
pub(crate) struct Graph {
    #[command(flatten)]
    input: Offline,
    /// How to draw it
    #[arg(short, long, value_name = "FORMAT", default_value = "tree")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Each add-on beneath the one that it waits for longest
    Tree,
    Json,
    /// For Graphviz
    Dot,
    /// For Markdown pages
    Mermaid,
    /// A picture that needs no other program
    Svg,
}

impl Graph {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let set = app.prepare(&self.input).await?;
        let graph = set.graph();
        match self.output {
            Format::Json => {
                let addons: Vec<_> = set.profiles().map(|it| json!({"name": it.name, "version": it.version})).collect();
                print_json(&json!({"addons": addons, "edges": graph.edges(), "criticalPath": graph.critical_path()}))?;
            }
            Format::Dot => print(&Drawing::new(graph, set.profiles()).dot())?,
            Format::Mermaid => print(&Drawing::new(graph, set.profiles()).mermaid())?,
            Format::Svg => print(&Drawing::new(graph, set.profiles()).svg()?)?,
            Format::Tree => {
                for row in tree::layout(graph) {
                    let reasons: Vec<_> = graph.needs[&row.name].iter().map(describe).collect();
                    let line =
                        format!("{}  {}", row.label, Style::new().dim().apply_to(printable(&reasons.join("; "))));
                    print(&format!("{}\n", if reasons.is_empty() { row.label.trim_end() } else { &line }))?;
                }
            }
        }
        Ok(Exit::Done)
    }
}

fn either(names: &[AddonName]) -> String {
    names.iter().map(AddonName::as_str).collect::<Vec<_>>().join(" or ")
}

fn describe(need: &Need) -> String {
    match need {
        Need::Addon { any_of, requirement }
            if !matches!(requirement.target, fitout_core::addon::Target::Name { .. }) =>
        {
            format!("{} ({})", need.reason(), either(any_of))
        }
        Need::Inferred { .. } => format!("uses {need}"),
        Need::Running { service: Service::Network, .. } => format!("uses {need}"),
        Need::Running { any_of, .. } => format!("{} ({})", need.reason(), either(any_of)),
        _ => need.reason(),
    }
}
