use clap::Args;
use fitout_core::addon::AddonName;

use crate::Exit;
use crate::app::App;
use crate::options::{Change, Output};
use crate::output::summary;

#[derive(Args)]
pub(crate) struct Rollback {
    /// The add-on to roll back
    name: AddonName,
    /// The revision to restore; by default the last healthy one before the current
    revision: Option<u32>,
    #[command(flatten)]
    change: Change,
    #[command(flatten)]
    output: Output,
}

impl Rollback {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let session = app.session().await?;
        let report =
            fitout_engine::rollback(&session, &app.workshop, &self.name, self.revision, &self.change.options()).await?;
        summary::conclude(app, &session, &report, self.output.output)
    }
}
