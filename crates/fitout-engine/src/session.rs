//! One command's connection to a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::conflict::{Drift, Policy, replicas};
use fitout_core::fields::FieldSet;
use fitout_core::json::Lenient;
use fitout_core::object::ObjectId;
use fitout_core::version::Version;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};
use tokio_util::sync::CancellationToken;

use crate::cluster::{Call, Cluster, ClusterError, Discovery, Live, Stores, View, call, decode, permitted};
use crate::error::Error;
use crate::event::Events;
use crate::link::Link;
use crate::record::Records;

/// A sandbox announces itself with this ConfigMap.
const SANDBOX_MARK: &str = "/api/v1/namespaces/kube-public/configmaps/fitout-sandbox";

#[derive(Clone, Debug)]
pub struct SessionOptions {
    /// Where records and the lock are kept.
    pub state_namespace: String,
    pub lock_timeout: Duration,
    /// Cancelling this stops the work and frees the lock.
    pub stop: CancellationToken,
}

pub struct Session {
    link: Arc<Link>,
    pub(crate) cluster: Cluster,
    pub(crate) kubernetes: Kubernetes,
    pub(crate) discovery: Discovery,
    pub(crate) stores: Stores,
    pub(crate) records: Records,
    pub(crate) events: Events,
    /// The namespaces that this run has made sure of.
    pub(crate) namespaces: Mutex<BTreeMap<String, Arc<OnceCell<()>>>>,
    is_sandbox: bool,
    options: SessionOptions,
}

#[derive(Clone)]
pub(crate) struct Kubernetes {
    /// As the server states it, vendor suffix and all.
    pub reported: String,
    pub version: Version,
}

impl Session {
    pub async fn open(link: &Arc<Link>, options: SessionOptions, events: Events) -> Result<Arc<Self>, Error> {
        let cluster = link.cluster.clone();
        // The first request is not retried: a wrong address should be reported at once.
        let answer = match cluster.send_once(&Call::get("/version")).await {
            Err(ClusterError::Server { .. }) => cluster.send(Call::get("/version")).await,
            first => first,
        };
        let reported = decode::<Value>(&answer?)?["gitVersion"].text().to_owned();
        let version = Version::of_cluster(&reported).map_err(|_| ClusterError::Garbled("it has no version".into()))?;
        let mark = async { permitted(cluster.get(SANDBOX_MARK.to_owned()).await) };
        let (discovery, mark) = tokio::try_join!(Discovery::new(&cluster), mark)?;
        let is_sandbox = mark.flatten().is_some();
        if !is_sandbox {
            for api in discovery.apis().unavailable() {
                events.note(None, format!("the API {api} does not answer; what does not use it goes ahead"));
            }
        }
        Ok(Arc::new(Self {
            kubernetes: Kubernetes { reported, version },
            stores: Stores::new(&cluster),
            records: Records::new(&cluster, &options.state_namespace),
            namespaces: Mutex::default(),
            link: link.clone(),
            cluster,
            discovery,
            events,
            is_sandbox,
            options,
        }))
    }

    pub fn context(&self) -> &str {
        self.cluster.context()
    }

    /// Whether the cluster is a sandbox, where no container runs.
    pub fn is_sandbox(&self) -> bool {
        self.is_sandbox
    }

    pub(crate) async fn stoppable<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.options.stop.run_until_cancelled(work).await.unwrap_or(Err(Error::Interrupted))
    }

    /// Does `work` while holding the cluster's lock.
    pub(crate) async fn exclusively<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let SessionOptions { state_namespace, lock_timeout, .. } = &self.options;
        let mut joined = false;
        let guarded = async {
            self.link.enter(state_namespace, *lock_timeout, &self.events, &mut joined).await?;
            tokio::select! {
                biased;
                result = work => result,
                () = self.cluster.fence_closed() => Err(ClusterError::LockLost.into()),
            }
        };
        let result = self.stoppable(guarded).await;
        if joined {
            self.link.leave().await;
        }
        result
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
