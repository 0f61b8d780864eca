use clap::{ArgGroup, Args, ValueEnum};
use console::Style;
use fitout_core::addon::AddonName;
use fitout_core::drawing::Drawing;
use fitout_core::graph::{Edge, Need, Service};
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::{Offline, OnHub};
use crate::output::drawing::{dot, mermaid, svg};
use crate::output::{fleet_graph, print, print_json, printable, tree};

#[derive(Args)]
#[command(mut_arg("paths", |paths| {
    paths.required(false).required_unless_present_any(["hub", "given"]).conflicts_with_all(["hub", "given"])
}))]
#[command(group(ArgGroup::new("across").args(["hub", "given"]).multiple(true).conflicts_with_all([
    "only", "update", "locked", "kube_version", "arch",
])))]
pub(crate) struct Graph {
    #[command(flatten)]
    input: Offline,
    #[command(flatten)]
    on_hub: OnHub,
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
        if self.on_hub.is_given() {
            return app.stoppable(self.across_hub(app)).await;
        }
        let set = app.prepare(&self.input).await?;
        let graph = set.graph();
        match self.output {
            Format::Json => {
                let addons: Vec<_> = set.profiles().map(|it| json!({"name": it.name, "version": it.version})).collect();
                print_json(&json!({"addons": addons, "edges": graph.edges(), "criticalPath": graph.critical_path()}))?;
            }
            Format::Dot => print(&dot(&Drawing::new(graph, set.profiles())))?,
            Format::Mermaid => print(&mermaid(&Drawing::new(graph, set.profiles())))?,
            Format::Svg => print(&svg(&Drawing::new(graph, set.profiles()))?)?,
            Format::Tree => print_tree(graph, |name| graph.needs[name].iter().map(describe).collect())?,
        }
        Ok(Exit::Done)
    }

    async fn across_hub(&self, app: &App) -> anyhow::Result<Exit> {
        let hub = app.hub(&self.on_hub.namespace).await?;
        let survey = hub.survey(self.input.files.cluster.as_deref(), &[]).await?;
        let (order, edges) = survey.graph();
        let drawing = || fleet_graph::drawing(&survey, &order, &edges);
        match self.output {
            Format::Json => print_json(&fleet_graph::json(&survey, &order, &edges))?,
            Format::Dot => print(&dot(&drawing()))?,
            Format::Mermaid => print(&mermaid(&drawing()))?,
            Format::Svg => print(&svg(&drawing())?)?,
            Format::Tree => print_tree(&order, |name| {
                let own = edges[edges.partition_point(|edge| edge.from < *name)..].iter();
                let describe = |Edge { to, reason, .. }: &Edge| match reason.split(' ').any(|word| word == to.as_str())
                {
                    true => reason.clone(),
                    false => format!("{reason} ({to})"),
                };
                own.take_while(|edge| edge.from == *name).map(describe).collect()
            })?,
        }
        Ok(Exit::Done)
    }
}

fn print_tree(graph: &fitout_core::graph::Graph, reasons: impl Fn(&AddonName) -> Vec<String>) -> std::io::Result<()> {
    tree::layout(graph).iter().try_for_each(|row| {
        let reasons = reasons(&row.name);
        let line = format!("{}  {}", row.label, Style::new().dim().apply_to(printable(&reasons.join("; "))));
        print(&format!("{}\n", if reasons.is_empty() { row.label.trim_end() } else { &line }))
    })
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
