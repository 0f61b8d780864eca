use std::io::IsTerminal;

use clap::Args;
use fitout_core::addon::{AddonName, Timeout};
use fitout_core::diagnostic::Diagnostic;
use fitout_core::removal::Reach;
use fitout_engine::{DeleteOptions, Error, Selection};

use crate::Exit;
use crate::app::App;
use crate::options::Output;
use crate::output::{say, summary, tree};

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
    /// Also delete CRDs with all their objects, namespaces, volume claims and objects marked keep
    #[arg(long)]
    purge: bool,
    /// Skip pre-delete and post-delete hooks
    #[arg(long)]
    no_hooks: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// How long an add-on's removal may take, unless it states a timeout
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    #[command(flatten)]
    output: Output,
}

impl Delete {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let session = app.session().await?;
        let mut selection =
            if self.all { Selection::All } else { Selection::Named(self.names.iter().cloned().collect()) };
        let reach = Reach { cascade: self.cascade, purge: self.purge };
        let mut options = DeleteOptions { reach, run_hooks: !self.no_hooks, timeout: self.timeout.0 };
        let graph = app.stoppable(fitout_engine::deletion_order(&session, &selection, &options)).await?;
        if !self.yes && !graph.needs.is_empty() {
            let names: Vec<_> = tree::in_start_order(&graph).into_iter().map(AddonName::as_str).collect();
            let question = format!("This removes from {}, in this order: {}", session.context(), names.join(", "));
            if !app.stoppable(confirm(question)).await? {
                say("Nothing was removed.");
                return Ok(Exit::Failed);
            }
            // What was installed while the question stood was not agreed to.
            (selection, options.reach.cascade) = (Selection::Named(graph.needs.into_keys().collect()), false);
        }
        let report = fitout_engine::delete(&session, &selection, &options).await?;
        summary::conclude(app, &session, &report, self.output.output)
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
