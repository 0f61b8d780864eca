use clap::{Args, ValueEnum};
use console::Style;
use fitout_core::graph::Need;
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::Offline;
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
}

impl Graph {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let set = app.prepare(&self.input).await?;
        let graph = set.graph();
        match self.output {
            Format::Json => {
                let addons: Vec<_> = set.profiles().map(|it| json!({"name": it.name, "version": it.version})).collect();
                print_json(&json!({"addons": addons, "edges": graph.edges()}))?;
            }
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

fn describe(need: &Need) -> String {
    match need {
        Need::Addon { any_of, requirement }
            if !matches!(requirement.target, fitout_core::addon::Target::Name { .. }) =>
        {
            format!("{} ({})", need.reason(), any_of.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" or "))
        }
        Need::Inferred { .. } => format!("uses {need}"),
        _ => need.reason(),
    }
}
