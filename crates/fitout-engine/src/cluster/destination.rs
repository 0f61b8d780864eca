//! A cluster that objects go to, with what one session knows of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::conflict::{Drift, Policy, replicas};
use fitout_core::fields::FieldSet;
use fitout_core::json::Lenient;
use fitout_core::object::ObjectId;
use fitout_core::version::Version;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use super::{Call, Cluster, ClusterError, Discovery, Live, Stores, View, call, decode, permitted};

/// A sandbox announces itself with this ConfigMap.
const SANDBOX_MARK: &str = "/api/v1/namespaces/kube-public/configmaps/fitout-sandbox";

pub(crate) struct Destination {
    pub cluster: Cluster,
    pub kubernetes: Kubernetes,
    pub discovery: Discovery,
    pub stores: Stores,
    /// The namespaces that this run has made sure of.
    pub namespaces: Mutex<BTreeMap<String, Arc<OnceCell<()>>>>,
    /// No container runs there.
    pub is_sandbox: bool,
}

#[derive(Clone)]
pub(crate) struct Kubernetes {
    /// As the server states it, vendor suffix and all.
    pub reported: String,
    pub version: Version,
}

impl Destination {
    pub(crate) async fn open(cluster: Cluster, stores: Stores) -> Result<Arc<Self>, ClusterError> {
        // The first request is not retried: a wrong address should be reported at once.
        let answer = match cluster.send_once(&Call::get("/version")).await {
            Err(ClusterError::Server { .. }) => cluster.send(Call::get("/version")).await,
            first => first,
        };
        let reported = decode::<Value>(&answer?)?["gitVersion"].text().to_owned();
        let version = Version::of_cluster(&reported).map_err(|_| ClusterError::Garbled("it has no version".into()))?;
        let mark = async { permitted(cluster.get(SANDBOX_MARK.to_owned()).await) };
        let (discovery, mark) = tokio::try_join!(Discovery::new(&cluster), mark)?;
        let (kubernetes, is_sandbox) = (Kubernetes { reported, version }, mark.flatten().is_some());
        Ok(Arc::new(Self { cluster, kubernetes, discovery, stores, namespaces: Mutex::default(), is_sandbox }))
    }

    /// Drops what was read before another run changed the cluster.
    pub(crate) async fn look_again(&self) -> Result<(), ClusterError> {
        self.stores.clear().await;
        self.discovery.refresh().await.map(drop)
    }

    /// Whether a namespace was there, and not being deleted, when the run looked. `None` for a user who
    /// may not list namespaces.
    pub(crate) async fn has_namespace(&self, name: &str) -> Result<Option<bool>, ClusterError> {
        let store = self.stores.all("/api/v1/namespaces".to_owned(), View::Metadata).await?;
        let id = ObjectId::of_namespace(name);
        Ok(store.map(|store| {
            store.read(|listing| listing.get(&id).is_some_and(|live| live.identity().deletion_timestamp.is_none()))
        }))
    }

    /// The fields of `wanted` that others have changed in `live`, but for an autoscaled count.
    pub(crate) async fn drift(
        &self,
        policy: Policy<'_>,
        id: &ObjectId,
        wanted: &FieldSet,
        live: &Value,
    ) -> Result<Vec<Drift>, ClusterError> {
        let mut drift = policy.drift(wanted, live);
        if drift.iter().any(|drift| drift.path == replicas()) && self.is_autoscaled(id).await? {
            drift.retain(|drift| drift.path != replicas());
        }
        Ok(drift)
    }

    /// Whether a HorizontalPodAutoscaler targets the object.
    pub(crate) async fn is_autoscaled(&self, id: &ObjectId) -> Result<bool, ClusterError> {
        let Some(namespace) = &id.namespace else { return Ok(false) };
        let collection =
            format!("{}/horizontalpodautoscalers", call::member("/apis/autoscaling/v2/namespaces", namespace));
        let targets = |scaler: &Live| {
            let target = &scaler.value()["spec"]["scaleTargetRef"];
            target["kind"] == id.kind.kind && target["name"] == id.name
        };
        let store = self.stores.all(collection, View::Whole).await?;
        Ok(store.is_some_and(|store| store.read(|listing| listing.iter().any(targets))))
    }
}
