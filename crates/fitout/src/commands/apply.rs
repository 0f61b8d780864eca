use clap::Args;
use fitout_core::addon::Timeout;
use fitout_core::conflict::Mode;
use fitout_engine::ApplyOptions;

use crate::Exit;
use crate::app::App;
use crate::options::{Files, Output};
use crate::output::summary;

#[derive(Args)]
pub(crate) struct Apply {
    #[command(flatten)]
    files: Files,
    /// Rehearse on a throwaway cluster: a real control plane with simulated nodes
    #[arg(long)]
    sandbox: bool,
    /// How long an add-on may take from its own start, unless it states a timeout
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    /// Render again even where no input has changed; random values change
    #[arg(long)]
    refresh: bool,
    /// None, Overwrite or Preserve, in place of each add-on's own mode
    #[arg(long, value_name = "MODE")]
    resolve_conflicts: Option<Mode>,
    /// Let pruning delete CRDs, namespaces, volume claims and objects marked keep
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    output: Output,
}

impl Apply {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let loaded = app.load(&self.files).await?;
        let connection = app.connect(&self.files, &loaded, self.sandbox).await?;
        let options = ApplyOptions {
            only: self.files.only,
            timeout: self.timeout.0,
            refresh: self.refresh,
            resolve_conflicts: self.resolve_conflicts,
            purge: self.purge,
            stack: None,
        };
        let report = fitout_engine::apply(&connection.session, &app.workshop, &loaded, &options).await?;
        summary::conclude(app, &connection.session, &report, self.output.output)
    }
}
