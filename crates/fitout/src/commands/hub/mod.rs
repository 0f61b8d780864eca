//! `fitout hub`: the controller, and what it takes to run one.

mod install;
mod objects;
mod run;

use clap::Subcommand;

use crate::Exit;
use crate::app::App;
use crate::output::print;

#[derive(Subcommand)]
pub(crate) enum Hub {
    /// Print the CustomResourceDefinitions of the hub's kinds
    Crds,
    /// Deploy the hub on a cluster, as an add-on
    Install(install::Install),
    /// Run the controller until SIGTERM or Ctrl-C
    Run(run::Run),
}

impl Hub {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        match self {
            Self::Crds => Ok(print(&fitout_hub::crds::as_yaml()).map(|()| Exit::Done)?),
            Self::Install(command) => command.run(app).await,
            Self::Run(command) => command.run(app).await,
        }
    }
}
