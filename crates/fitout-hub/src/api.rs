//! The hub's kinds, as its API server serves them.

use std::time::Duration;

use fitout_core::fleet::{GROUP, VERSION};
use fitout_engine::Access;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use serde::de::DeserializeOwned;

use crate::Error;

/// The field manager of what the hub itself writes there.
pub const MANAGER: &str = "fitout-hub";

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
    Ok(Client::try_from(config)?)
}

/// An object's `spec` or `status`. One that is missing or malformed counts as empty.
pub fn section<T: DeserializeOwned + Default>(object: &DynamicObject, name: &str) -> T {
    T::deserialize(&object.data[name]).unwrap_or_default()
}

/// Each watch ends before the client's patience does, and before a load balancer drops it for being quiet.
pub(crate) fn watching() -> kube::runtime::watcher::Config {
    kube::runtime::watcher::Config::default().timeout(60)
}
