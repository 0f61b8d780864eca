use std::io::IsTerminal;

use clap::Args;
use fitout_core::addon::{AddonName, Timeout};
use fitout_core::diagnostic::Diagnostic;
use fitout_core::fleet::AGENT;
use fitout_core::object::ObjectId;
use fitout_core::plan::{ObjectAction, Plan};
use fitout_core::record::Owner;
use fitout_core::removal::Reach;
use fitout_core::report::Ending;
use fitout_engine::{DeleteOptions, Error, Manner, Selection};
use fitout_hub::{agent, api};

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Output};
use crate::output::{self, print, print_json, printable, say, summary};

#[derive(Args)]
pub(crate) struct Delete {
    /// The add-ons to remove
    #[arg(value_name = "NAME", required_unless_present = "all", conflicts_with = "all")]
    names: Vec<AddonName>,
    /// Remove every add-on
    #[arg(long)]
    all: bool,
    /// Also remove the add-ons that need these
    #[arg(long)]
    cascade: bool,
    /// Remove them although other add-ons need them
    #[arg(long, conflicts_with = "cascade")]
    force: bool,
    /// Also delete CRDs with all their objects, namespaces, volume claims and objects marked keep
    #[arg(long)]
    purge: bool,
    /// Delete nothing: stop managing the add-ons and leave them running, for Helm or kubectl to take
    #[arg(long, conflicts_with = "purge")]
    preserve: bool,
    /// Show what would be deleted, and stop
    #[arg(long)]
    dry_run: bool,
    /// Skip pre-delete and post-delete hooks
    #[arg(long)]
    no_hooks: bool,
    /// Remove add-ons that belong to a hub, too
    #[arg(long)]
    take_over: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// How long an add-on's removal may take, unless it states a timeout [default: 5m, or its component's]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Timeout>,
    #[command(flatten)]
    output: Output,
}

impl Delete {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let session = app.session().await?;
        let mut selection =
            if self.all { Selection::All } else { Selection::Named(self.names.iter().cloned().collect()) };
        let reach = Reach { cascade: self.cascade, force: self.force };
        let manner = match (self.preserve, self.no_hooks) {
            (true, _) => Manner::Preserve,
            (false, true) => Manner::WithoutHooks,
            (false, false) => Manner::WithHooks,
        };
        let owner = (!self.take_over).then_some(Owner::CommandLine);
        let mut options =
            DeleteOptions { reach, purge: self.purge, manner, timeout: self.timeout.map(|it| it.0), owner };
        if self.dry_run || !self.yes {
            let plan = app.stoppable(fitout_engine::plan_deletion(&session, &selection, &options)).await?;
            match self.output.output {
                Format::Text if self.dry_run => print(&output::plan::text(&plan, session.context()))?,
                Format::Json if self.dry_run => print_json(&output::plan::json(&plan))?,
                _ => {}
            }
            if self.dry_run {
                return Ok(Exit::Done);
            }
            if plan.has_changes() && !app.stoppable(confirm(self.question(&plan, session.context()))).await? {
                say("Nothing was removed.");
                return Ok(Exit::Failed);
            }
            // What was installed while the question stood was not agreed to.
            selection = Selection::Named(plan.addons.into_iter().map(|addon| addon.name).collect());
            options.reach.cascade = false;
        }
        let report = fitout_engine::delete(&session, &selection, &options).await?;
        // Its token and its orders are no objects of its add-on, and would outlast it.
        if report.addons.iter().any(|addon| addon.name.as_str() == AGENT && addon.result == Ending::Deleted) {
            agent::dismiss(api::connect(&app.access()).await?, app.state_namespace(), None)
                .await
                .map_err(fitout_hub::Error::on_member)?;
        }
        summary::conclude(app, &session, &report, self.output.output)
    }

    fn question(&self, plan: &Plan, context: &str) -> String {
        let names: Vec<_> = plan.addons.iter().map(|addon| addon.name.as_str()).collect();
        let verb = if self.preserve { "stops managing, on" } else { "removes from" };
        let mut question = format!("This {verb} {}, in this order: {}.", printable(context), names.join(", "));
        let steps = plan.addons.iter().flat_map(|addon| &addon.steps);
        let holds_data = |id: &ObjectId| id.kind.is_namespace() || id.kind.kind.starts_with("PersistentVolume");
        for step in steps.filter(|step| step.action == ObjectAction::Prune) {
            if holds_data(&step.id) || (step.id.kind.is_crd() && step.reason.is_some()) {
                let reason = step.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
                question += &format!("\n  {}", printable(&format!("{} goes{reason}", step.id)));
            }
        }
        question
    }
}

async fn confirm(question: String) -> anyhow::Result<bool> {
    if !std::io::stdin().is_terminal() {
        let problem =
            Diagnostic::new(format!("there is no terminal to ask on. {question}")).hint("pass --yes to go ahead");
        return Err(Error::from(problem).into());
    }
    say(&question);
    console::Term::stderr().write_str("Go ahead? [y/N] ")?;
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next().transpose()).await??;
    Ok(matches!(answer.unwrap_or_default().trim().to_lowercase().as_str(), "y" | "yes"))
}
