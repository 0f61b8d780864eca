//! `fitout hub run`: watch the hub, and plan or work on clusters while this process leads.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::config::images::Image;
use fitout_core::eks::Allowance;
use fitout_engine::{Access, Aws, Foundry};
use kube::Client;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::hub::Hub;
use crate::leader::{self, Elector};
use crate::metrics::{Metrics, Role};
use crate::{Error, api, capi, janitor, member, planner};

const PLANNER_LEASE: &str = "fitout-hub";

pub struct Options {
    /// The hub's own cluster.
    pub access: Access,
    /// Where its Leases are, and the Addons that may install on its own cluster.
    pub namespace: String,
    /// Where each member keeps its records and its lock.
    pub state_namespace: String,
    /// It works on the Clusters with this `fitout.dev/shard` label, or on those with none.
    pub shard: Option<String>,
    /// The address by which other clusters reach it.
    pub server: Option<String>,
    /// For its agents, unless an image manifest names one.
    pub agent_image: Option<Image>,
    pub aws: Arc<dyn Aws>,
    /// The IAM roles that each namespace's Clusters may name.
    pub aws_roles: Vec<Allowance>,
    pub foundry: Arc<Foundry>,
    /// A folder for unpacked files.
    pub scratch: PathBuf,
    pub metrics: Arc<Metrics>,
}

impl Options {
    pub(crate) fn shard_lease(&self) -> String {
        format!("{PLANNER_LEASE}-shard{}", self.shard.as_ref().map(|name| format!("-{name}")).unwrap_or_default())
    }
}

/// Returns once `stop` is cancelled and every lock has been freed.
pub async fn run(options: Options, stop: CancellationToken) -> Result<(), Error> {
    fs_err::create_dir_all(&options.scratch)?;
    let hub = Hub::new(api::connect(&options.access).await?, options, leader::identity());
    // A renewal must not queue behind the work.
    let for_leases = api::connect(&hub.options.access).await?;
    let watcher = hub.clone();
    let _watching =
        AbortOnDropHandle::new(tokio::spawn(async move { tokio::join!(watcher.follow(), tally(&watcher)) }));
    if stop.run_until_cancelled(hub.filled()).await.is_none() {
        return Ok(());
    }
    hub.options.metrics.set_ready(true);
    tracing::info!(identity = hub.identity, shard = hub.options.shard, "the hub's objects have been read");
    let plan = |term: CancellationToken| {
        let hub = hub.clone();
        async move {
            term.run_until_cancelled(async {
                tokio::join!(planner::run(&hub), janitor::run(&hub), capi::follow(hub.client.clone()))
            })
            .await;
        }
    };
    let shard_lease = hub.options.shard_lease();
    tokio::join!(
        lead((&hub, &for_leases), Role::Planner, PLANNER_LEASE, &stop, plan),
        lead((&hub, &for_leases), Role::Shard, &shard_lease, &stop, |term| member::run(hub.clone(), term)),
    );
    Ok(())
}

async fn lead<W: Future<Output = ()>>(
    (hub, client): (&Hub, &Client),
    role: Role,
    lease: &str,
    stop: &CancellationToken,
    work: impl Fn(CancellationToken) -> W,
) {
    let elector = Elector::new(client.clone(), &hub.options.namespace, lease, &hub.identity);
    elector.lead(stop, |is_leading| hub.options.metrics.set_leading(role, is_leading), work).await;
}

/// Keeps the gauges current.
async fn tally(hub: &Hub) {
    fn count<T>(items: Vec<T>, word: impl Fn(&T) -> String) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        items.iter().for_each(|item| *counts.entry(word(item)).or_default() += 1);
        counts
    }
    let metrics = &hub.options.metrics;
    loop {
        let installations = hub.installations.matching(None, |_| true);
        metrics.set_installations(count(installations, |it| {
            it.body.status.status.map_or("Waiting".to_owned(), |it| it.to_string())
        }));
        metrics.set_rollouts(count(hub.addons.matching(None, |_| true), |it| {
            format!("{:?}", it.body.status.rollout.phase)
        }));
        let [ready, not_ready] =
            [true, false].map(|wanted| hub.clusters.matching(None, |it| it.body.status.is_ready() == wanted).len());
        metrics.set_clusters(ready, not_ready);
        let (done, shared) = hub.options.foundry.renders();
        metrics.set_renders(done, shared);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
