use std::fmt::Write;

use clap::Args;
use fitout_core::addon::AddonName;
use fitout_core::graph::{Casualty, impact};
use fitout_core::record::Status;
use fitout_core::survey::Step;
use serde_json::json;

use super::status::find;
use crate::Exit;
use crate::app::App;
use crate::options::{Format, OnHub, Output};
use crate::output::{self, counted, print, print_json, printable, titles};

#[derive(Args)]
pub(crate) struct Why {
    /// The add-on to explain
    name: AddonName,
    /// List what would break without it
    #[arg(long, conflicts_with_all = ["hub", "given", "cluster"])]
    impact: bool,
    #[command(flatten)]
    on_hub: OnHub,
    /// Only this Cluster of the hub; it implies --hub
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Why {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        if self.on_hub.is_given() || self.cluster.is_some() {
            return self.across_hub(app).await;
        }
        let all = fitout_engine::status(&*app.session().await?).await?;
        let survey = fitout_engine::survey(&all);
        let addon = find(&survey, &self.name)?;
        if self.impact {
            return self.show_impact(&impact(all.values().map(|addon| &addon.state), &self.name));
        }
        let chain = survey.chain(addon);
        let roots = chain.iter().filter(|step| step.is_root && step.row.status != Status::Active);
        let roots: Vec<_> = roots.map(|step| step.row.name.as_str()).collect();
        if self.output.output == Format::Json {
            let addons: Vec<_> = chain.iter().map(|step| step.row).collect();
            print_json(&json!({"name": self.name, "rootCauses": roots, "addons": addons}))?;
            return Ok(Exit::Done);
        }
        let mut text = String::new();
        for Step { row, depth, is_root } in &chain {
            let indent = "   ".repeat(*depth);
            let branch = if *depth == 0 { String::new() } else { format!("{}└─ ", &indent[3..]) };
            let revision = if row.revision > 0 { format!(" (revision {})", row.revision) } else { String::new() };
            writeln!(
                text,
                "{branch}{} is {}{revision}",
                console::style(&row.name).bold(),
                output::status::word(row.status)
            )?;
            text += &output::status::details(row, &format!("{indent}   "), *is_root);
            if *is_root && row.status == Status::Waiting && !row.waiting_for.is_empty() {
                writeln!(text, "{indent}   Nothing that it waited for is in trouble now: `fitout apply` starts it.")?;
            }
        }
        if chain.len() > 1 {
            writeln!(text, "\nRoot cause: {}", roots.join(", "))?;
        }
        print(&text)?;
        Ok(Exit::Done)
    }

    async fn across_hub(&self, app: &App) -> anyhow::Result<Exit> {
        let hub = app.hub(&self.on_hub.namespace).await?;
        let survey = hub.survey(self.cluster.as_deref(), std::slice::from_ref(&self.name)).await?;
        let explanation = survey.explain(&self.name);
        match self.output.output {
            Format::Json => print_json(&output::fleet::why_json(&self.name, &explanation))?,
            Format::Text => print(&output::fleet::why(&self.name, &explanation))?,
        }
        Ok(Exit::Done)
    }

    fn show_impact(&self, casualties: &[Casualty]) -> anyhow::Result<Exit> {
        let name = &self.name;
        if self.output.output == Format::Json {
            print_json(&json!({"name": name, "addons": casualties}))?;
        } else if casualties.is_empty() {
            print(&format!("No other add-on would break without {name}.\n"))?;
        } else {
            let row = |Casualty { name, needs, reason, inferred }: &Casualty| {
                let mark = if *inferred { " (inferred)" } else { "" };
                vec![name.to_string(), needs.to_string(), printable(reason) + mark]
            };
            let head = titles(["ADD-ON", "NEEDS", "WHY"]);
            let rows: Vec<_> = std::iter::once(head).chain(casualties.iter().map(row)).collect();
            print(&format!("Without {name}, {} would break:\n\n", counted(casualties.len(), "add-on")))?;
            print(&output::table(&rows))?;
        }
        Ok(Exit::Done)
    }
}
