//! `fitout agent`: for a cluster that the hub cannot reach.

mod install;
mod run;

use clap::Subcommand;

use crate::Exit;
use crate::app::App;

#[derive(Subcommand)]
pub(crate) enum Agent {
    /// Deploy the agent that an invitation from `fitout cluster invite` is for
    Install(install::Install),
    /// Run the agent until SIGTERM or Ctrl-C
    Run(run::Run),
}

impl Agent {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        match self {
            Self::Install(command) => command.run(app).await,
            Self::Run(command) => command.run(app).await,
        }
    }
}
