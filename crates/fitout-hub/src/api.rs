//! The hub's kinds, as its API server serves them.

use std::time::Duration;

use fitout_core::fleet::{GROUP, VERSION};
use fitout_engine::Access;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::client::ClientBuilder;
use kube::runtime::utils::Backoff;
use kube::{Api, Client};
use serde::de::DeserializeOwned;
use tower::limit::ConcurrencyLimitLayer;

use crate::Error;

/// The field manager of what the hub itself writes there.
pub const MANAGER: &str = "fitout-hub";
/// Each takes a connection. A watch gives its place up once it has begun.
const CONCURRENT_REQUESTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Addon,
    AddonVersion,
    Cluster,
    DeploymentConfig,
    Installation,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Addon, Self::AddonVersion, Self::Cluster, Self::DeploymentConfig, Self::Installation];

    pub fn resource(self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, VERSION, &format!("{self:?}")))
    }

    /// In one namespace, or in all.
    pub fn api(self, client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource()),
            None => Api::all_with(client.clone(), &self.resource()),
        }
    }
}

/// A client for the hub, found as kubectl finds it. Its default namespace is the context's.
pub async fn connect(access: &Access) -> Result<Client, Error> {
    let mut config = access.config().await?;
    // Longer than a watch lasts, and so only for a connection that has died without a sign.
    config.read_timeout = Some(Duration::from_secs(75));
    Ok(ClientBuilder::try_from(config)?.with_layer(&ConcurrencyLimitLayer::new(CONCURRENT_REQUESTS)).build())
}

/// An object's `spec` or `status`. One that is missing or malformed counts as empty.
pub fn section<T: DeserializeOwned + Default>(object: &DynamicObject, name: &str) -> T {
    T::deserialize(&object.data[name]).unwrap_or_default()
}

/// Each watch ends before the client's patience does, and before a load balancer drops it for being quiet.
pub(crate) fn watching() -> kube::runtime::watcher::Config {
    kube::runtime::watcher::Config::default().timeout(60)
}

/// The pauses of a watch that has failed. Those of kube grow to half a minute, and so would a return.
#[derive(Default)]
pub(crate) struct Pauses(u32);

impl Iterator for Pauses {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.0 = self.0.saturating_add(1);
        Some(crate::pacing::backoff(self.0, Duration::from_millis(200), Duration::from_secs(3)))
    }
}

impl Backoff for Pauses {
    fn reset(&mut self) {
        self.0 = 0;
    }
}
