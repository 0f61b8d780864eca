use clap::{ArgGroup, Args, ValueEnum};
use fitout_engine::ApplyOptions;
use fitout_hub::client::{Action, ClusterPlan, PushOptions};
use serde_json::{Value, json};

use super::apply::Request;
use super::push;
use crate::Exit;
use crate::app::App;
use crate::options::{OnHub, label};
use crate::output::{self, print, print_json, printable, say};

#[derive(Args)]
// A hub takes these from each Addon, or has no use for them.
#[command(group(ArgGroup::new("across").args(["hub", "given"]).multiple(true).conflicts_with_all([
    "sandbox", "only", "update", "locked", "adopt", "refresh", "resolve_conflicts", "purge", "accept_data_loss",
])))]
pub(crate) struct Plan {
    #[command(flatten)]
    request: Request,
    #[command(flatten)]
    on_hub: OnHub,
    /// With --hub, as for `push`: the labels of the Clusters for the Addons that name none
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label, requires = "across")]
    selector: Vec<(String, String)>,
    /// Exit with 3 if anything would change
    #[arg(long)]
    exit_code: bool,
    /// List the objects without their fields
    #[arg(long)]
    summary: bool,
    /// How to print the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// For a pull request
    Markdown,
}

impl Plan {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        if self.on_hub.is_given() {
            return app.stoppable(self.across_hub(app)).await;
        }
        let (loaded, connection) = self.request.connect(app).await?;
        let session = &connection.session;
        let mut plan =
            app.stoppable(fitout_engine::plan(session, &app.workshop, &loaded, &self.request.options())).await?;
        app.display.finish();
        self.shorten(&mut plan);
        match self.output {
            Format::Text => print(&output::plan::text(&plan, session.context()))?,
            Format::Markdown => print(&output::plan::markdown(&plan, session.context()))?,
            Format::Json => print_json(&output::plan::json(&plan))?,
        }
        Ok(if self.exit_code && plan.has_changes() { Exit::Changes } else { Exit::Done })
    }

    fn shorten(&self, plan: &mut fitout_core::plan::Plan) {
        if self.summary {
            plan.addons.iter_mut().flat_map(|addon| &mut addon.steps).for_each(|step| step.changes.clear());
        }
    }

    async fn across_hub(&self, app: &App) -> anyhow::Result<Exit> {
        let (files, ApplyOptions { stack, prune, take_over, .. }) = (&self.request.files, self.request.options());
        let (target, lock_file) = (push::target(&files.cluster, &self.selector), files.resolve_options().lock_file);
        let options = PushOptions { stack, prune, take_over, target, lock_file };
        let (hub, pushed) =
            push::rehearse(app, (&files.paths, &files.catalogs), &self.on_hub.namespace, &options).await?;
        let open = async |link: &_, hosts| app.open_member(link, hosts).await;
        let mut plans = hub.plan(&pushed, files.cluster.as_deref(), (&app.workshop, &app.access()), open).await?;
        app.display.finish();
        plans.iter_mut().flat_map(|it| &mut it.plan).for_each(|plan| self.shorten(plan));
        // A cluster with an agent cannot be looked at, so whatever the push changes may change it.
        let may_change = |it: &ClusterPlan| it.is_pulled && pushed.changes.iter().any(|it| it.action != Action::None);
        let has_changes = plans.iter().any(|it| it.plan.as_ref().map_or(may_change(it), |plan| plan.has_changes()));
        let as_json = |ClusterPlan { cluster, plan, .. }: &ClusterPlan| {
            let mut json = plan.as_ref().map_or_else(|_| json!({"hasChanges": null, "addons": []}), output::plan::json);
            let errors = plan.as_ref().err().into_iter().flat_map(output::errors::problems);
            (json["name"], json["errors"]) =
                (json!(cluster), errors.map(|it| json!({"message": it.message, "hint": it.hint})).collect());
            json
        };
        let as_text = |ClusterPlan { cluster, plan, is_pulled }: &ClusterPlan| match (plan, self.output) {
            _ if *is_pulled => {
                printable(&format!("There is no plan for {cluster}: only its agent can reach it.")) + "\n"
            }
            (Ok(plan), Format::Markdown) => output::plan::markdown(plan, cluster),
            (Ok(plan), _) if !plan.has_changes() => output::plan::text(plan, cluster),
            (Ok(plan), _) => {
                let heading = console::style(printable(&format!("On {cluster}"))).bold().underlined();
                format!("{heading}\n\n{}", output::plan::text(plan, cluster))
            }
            (Err(error), format) => {
                output::plan::failure(&output::errors::problems(error), cluster, matches!(format, Format::Markdown))
            }
        };
        match self.output {
            Format::Json => print_json(
                &json!({"hasChanges": has_changes, "clusters": Value::from_iter(plans.iter().map(as_json))}),
            )?,
            _ if plans.is_empty() => say(&format!("The files concern no Cluster in {}.", hub.namespace)),
            _ => print(&plans.iter().map(as_text).collect::<Vec<_>>().join("\n"))?,
        }
        let failed: Vec<_> =
            plans.iter().filter(|it| it.plan.is_err() && !it.is_pulled).map(|it| &it.cluster).collect();
        if !failed.is_empty() {
            say(&format!("There is no plan for {}.", output::few(&failed)));
        }
        let is_invalid =
            |it: &ClusterPlan| matches!(it.plan, Err(fitout_hub::Error::Engine(fitout_engine::Error::Invalid(_))));
        Ok(match () {
            () if plans.iter().any(is_invalid) => Exit::InvalidInput,
            () if !failed.is_empty() => Exit::Failed,
            () if self.exit_code && has_changes => Exit::Changes,
            () => Exit::Done,
        })
    }
}
