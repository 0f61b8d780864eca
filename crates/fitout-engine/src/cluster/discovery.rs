//! What the cluster serves, kept current as add-ons bring new kinds.

use std::sync::{Arc, LazyLock};

use fitout_core::apis::{Apis, Resource, Scope};
use fitout_core::digest::Digest;
use fitout_core::json::Lenient;
use fitout_core::object::{ApiName, GroupKind};
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::{Backoff, Call, Cluster, ClusterError, decode};
use crate::in_use::InUse;

/// Aggregated discovery takes two requests, and a dead API shows as stale where it would fail one.
pub(crate) const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

pub(crate) struct Discovery {
    cluster: Cluster,
    apis: watch::Sender<Arc<Apis>>,
    /// When the last refresh began.
    refreshed: Mutex<Instant>,
}

impl Discovery {
    pub(crate) async fn new(cluster: &Cluster) -> Result<Self, ClusterError> {
        let refreshed = Mutex::new(Instant::now());
        Ok(Self { cluster: cluster.clone(), apis: watch::Sender::new(discover(cluster).await?), refreshed })
    }

    pub(crate) fn apis(&self) -> Arc<Apis> {
        self.apis.borrow().clone()
    }

    /// Asks the cluster again. Those who ask at the same time share one answer.
    pub(crate) async fn refresh(&self) -> Result<Arc<Apis>, ClusterError> {
        let asked = Instant::now();
        let mut refreshed = self.refreshed.lock().await;
        if *refreshed < asked {
            let began = Instant::now();
            self.apis.send_replace(discover(&self.cluster).await?);
            *refreshed = began;
        }
        Ok(self.apis())
    }

    /// Discovery cannot be watched, so this asks again with backoff.
    pub(crate) async fn until_served(&self, api: &ApiName) -> Result<Arc<Apis>, ClusterError> {
        let (mut apis, mut backoff) = (self.apis(), None::<Backoff>);
        while !apis.serves(api) {
            match &mut backoff {
                Some(backoff) => backoff.pause().await,
                None => backoff = Some(Backoff::default()),
            }
            apis = self.refresh().await?;
        }
        Ok(apis)
    }
}

async fn discover(cluster: &Cluster) -> Result<Arc<Apis>, ClusterError> {
    /// Most clusters of a fleet give the same answers.
    static BY_ANSWERS: LazyLock<InUse<[Digest; 2], Apis>> = LazyLock::new(InUse::default);
    let list = |path| cluster.send(Call::get(path).accept(AGGREGATED));
    let (core, groups) = tokio::try_join!(list("/api"), list("/apis"))?;
    let answers = [Digest::of_bytes(&core), Digest::of_bytes(&groups)];
    if let Some(known) = BY_ANSWERS.find(&answers) {
        return Ok(known);
    }
    let apis = read(&decode(&core)?, &decode(&groups)?)?;
    Ok(BY_ANSWERS.get(answers, || apis))
}

fn read(core: &Value, groups: &Value) -> Result<Apis, ClusterError> {
    if groups["kind"] != "APIGroupDiscoveryList" {
        return Err(ClusterError::Garbled("it has no aggregated discovery; Kubernetes 1.30 or later is needed".into()));
    }
    let mut apis = Apis::default();
    for group in core["items"].items().iter().chain(groups["items"].items()) {
        let name = group["metadata"]["name"].text();
        for version in group["versions"].items() {
            let api_version = format!("{name}/{}", version["version"].text()).trim_start_matches('/').to_owned();
            if version["freshness"] == "Stale" {
                apis.mark_unavailable(api_version);
                continue;
            }
            let with_kind =
                version["resources"].items().iter().filter(|it| !it["responseKind"]["kind"].text().is_empty());
            apis.extend(with_kind.map(|resource| Resource {
                kind: GroupKind::new(name, resource["responseKind"]["kind"].text()),
                api_version: api_version.clone(),
                plural: resource["resource"].text().to_owned(),
                scope: if resource["scope"] == "Cluster" { Scope::Cluster } else { Scope::Namespaced },
                has_status: resource["subresources"].items().iter().any(|sub| sub["subresource"] == "status"),
            }));
        }
    }
    Ok(apis)
}
