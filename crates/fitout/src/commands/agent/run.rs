use anyhow::Result;
use clap::Args;
use fitout_core::addon::AddonName;
use fitout_engine::Access;
use fitout_hub::agent::{self, Options};

use crate::Exit;
use crate::app::App;
use crate::daemon::{Daemon, Means};

#[derive(Args)]
pub(crate) struct Run {
    /// It runs on this Cluster, which it reaches as a pod does, and --kubeconfig leads to its own
    #[arg(long, value_name = "CLUSTER", requires = "kubeconfig")]
    hosted_on: Option<String>,
    /// Reach the hub at its own cluster's address, in place of the invitation's
    #[arg(long)]
    on_hub_cluster: bool,
    /// Leave this add-on running even when the hub deletes it; can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    keep: Vec<AddonName>,
    #[command(flatten)]
    daemon: Daemon,
}

impl Run {
    pub(super) async fn run(self, app: &App) -> Result<Exit> {
        let work = async |Means { foundry, scratch, metrics, stop }| {
            tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");
            let options = Options {
                access: app.access(),
                state_namespace: app.state_namespace().to_owned(),
                hosted_on: self.hosted_on.clone().map(|name| (name, Access::default())),
                on_hub_cluster: self.on_hub_cluster,
                keep: self.keep.iter().cloned().collect(),
                foundry,
                scratch,
                metrics,
            };
            Ok(agent::run(options, stop).await?)
        };
        self.daemon.run(app, "agent", work).await
    }
}
