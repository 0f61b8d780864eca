use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use fitout_core::config::images::Image;
use fitout_core::eks::Allowance;
use fitout_core::fleet::HUB_NAMESPACE;
use fitout_engine::{Access, server_of};
use fitout_hub::api::{self, Kind};
use kube::api::ListParams;

use super::objects::shard_name;
use crate::Exit;
use crate::app::App;
use crate::daemon::{Daemon, Means};
use crate::options::{dns_label, https};

/// For the first answer of the API server.
const PATIENCE: Duration = Duration::from_secs(60);
const IMAGE_VARIABLE: &str = "OPERAND_IMAGE_FITOUT_AGENT";

#[derive(Args)]
pub(crate) struct Run {
    /// Work on the clusters labelled fitout.dev/shard=NAME, in place of those with no such label
    #[arg(long, value_name = "NAME", value_parser = shard_name)]
    shard: Option<String>,
    /// Where the hub keeps its Leases
    #[arg(short, long, value_name = "NAME", default_value = HUB_NAMESPACE, value_parser = dns_label)]
    namespace: String,
    /// The agents' image, unless an image manifest or $OPERAND_IMAGE_FITOUT_AGENT names one
    #[arg(long, value_name = "REF")]
    agent_image: Option<Image>,
    /// The address by which add-ons with `hubAccess` reach the hub, if that is not the kubeconfig's
    #[arg(long, value_name = "URL", value_parser = https)]
    server: Option<String>,
    /// An IAM role that the Clusters of a namespace may name in `spec.eks.roleARN`; can be repeated
    #[arg(long, value_name = "NAMESPACE=ARN")]
    aws_role: Vec<Allowance>,
    #[command(flatten)]
    daemon: Daemon,
}

impl Run {
    pub(super) async fn run(self, app: &App) -> Result<Exit> {
        self.daemon.run(app, "hub", async |means| self.serve(app, means).await).await
    }

    async fn serve(&self, app: &App, Means { foundry, scratch, metrics, stop }: Means) -> Result<()> {
        let (namespace, shard, access) = (self.namespace.clone(), self.shard.clone(), app.access());
        tracing::info!(version = env!("CARGO_PKG_VERSION"), namespace, shard, "starting");
        let of_environment = std::env::var(IMAGE_VARIABLE).ok().filter(|text| !text.trim().is_empty());
        let of_environment = of_environment.map(|text| text.trim().parse()).transpose();
        let agent_image = of_environment.with_context(|| format!("${IMAGE_VARIABLE}"))?.or(self.agent_image.clone());
        match stop.run_until_cancelled(tokio::time::timeout(PATIENCE, check_kinds(&access))).await {
            Some(checked) => checked.context("the hub's API server does not answer")??,
            None => return Ok(()),
        }
        // The address that a pod has for its own cluster leads elsewhere on any other.
        let own = Some(server_of(&access.config().await?));
        let in_pod = kube::Config::incluster().ok().map(|config| server_of(&config));
        let server = self.server.clone().or(own.filter(|own| in_pod.as_ref() != Some(own)));
        let state_namespace = app.state_namespace().to_owned();
        let options = fitout_hub::Options {
            access,
            namespace,
            state_namespace,
            shard,
            server,
            agent_image,
            aws: Arc::new(fitout_eks::Sdk::default()),
            aws_roles: self.aws_role.clone(),
            foundry,
            scratch,
            metrics,
        };
        Ok(fitout_hub::run(options, stop).await?)
    }
}

/// Watches would retry these mistakes for ever.
async fn check_kinds(access: &Access) -> Result<()> {
    let client = api::connect(access).await?;
    for kind in Kind::ALL {
        let listed = kind.api(&client, None).list_metadata(&ListParams::default().limit(1)).await;
        match listed.map_err(fitout_hub::Error::from) {
            Ok(_) => {}
            Err(error) if error.code() == Some(404) => bail!(
                "the CRD of {kind:?} is not installed; run `fitout hub crds | kubectl apply --server-side -f -`, \
                 or `fitout hub install`"
            ),
            Err(error) => bail!("{error}"),
        }
    }
    Ok(())
}
