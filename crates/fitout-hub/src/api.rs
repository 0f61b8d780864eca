//! The hub's kinds, as its API server serves them.

use std::time::Duration;

use fitout_core::fleet::{GROUP, VERSION};
use fitout_core::json::Lenient;
use fitout_engine::Access;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use kube::client::ClientBuilder;
use kube::runtime::utils::Backoff;
use kube::{Api, Client};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tower::limit::ConcurrencyLimitLayer;

use crate::Error;

/// The field manager of what the hub itself writes there.
pub(crate) const MANAGER: &str = "fitout-hub";
/// Each takes a connection. A watch gives its place up once it has begun.
const CONCURRENT_REQUESTS: usize = 16;

/// Leaves an object of that name as it is.
pub(crate) async fn create_unless_there<K>(api: &Api<K>, object: &K) -> Result<(), Error>
where
    K: Clone + DeserializeOwned + serde::Serialize + std::fmt::Debug,
{
    match api.create(&PostParams::default(), object).await.map_err(Error::from) {
        Err(error) if error.code() != Some(409) => Err(error),
        _ => Ok(()),
    }
}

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
    client(access.config().await?)
}

pub(crate) fn client(mut config: kube::Config) -> Result<Client, Error> {
    // Longer than a watch lasts, and so only for a connection that has died without a sign.
    config.read_timeout = Some(Duration::from_secs(75));
    Ok(ClientBuilder::try_from(config)?.with_layer(&ConcurrencyLimitLayer::new(CONCURRENT_REQUESTS)).build())
}

/// A token of a ServiceAccount. The API server may give it a shorter life than was asked for.
pub(crate) struct Token {
    pub text: String,
    pub expires_at: Timestamp,
    /// By the server's clock alone.
    pub lifetime: SignedDuration,
}

pub(crate) async fn token(client: &Client, namespace: &str, account: &str, life: Duration) -> Result<Token, Error> {
    let spec = json!({"audiences": [], "expirationSeconds": life.as_secs()});
    let request = TokenRequest::deserialize(json!({"metadata": {}, "spec": spec})).map_err(std::io::Error::other)?;
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), namespace);
    let answer = json!(accounts.create_token_request(account, &PostParams::default(), &request).await?);
    let time = |value: &Value| value.text().parse::<Timestamp>().map_err(std::io::Error::other);
    let expires_at = time(&answer["status"]["expirationTimestamp"])?;
    let issued_at = time(&answer["metadata"]["creationTimestamp"]).unwrap_or_else(|_| Timestamp::now());
    let text = answer["status"]["token"].text().to_owned();
    Ok(Token { text, expires_at, lifetime: expires_at.duration_since(issued_at) })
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
