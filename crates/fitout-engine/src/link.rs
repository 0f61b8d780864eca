//! A connection to one cluster that outlasts its sessions, which share the cluster's lock.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::catalog::Architecture;
use fitout_core::json::Lenient;
use fitout_core::version::Version;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::cluster::{Access, Call, Cluster, ClusterError, decode};
use crate::error::Error;
use crate::event::Events;
use crate::record::lock::Lock;

pub struct Link {
    pub(crate) cluster: Cluster,
    /// The lock, with the number of runs that rely on it.
    lock: Mutex<Option<(Lock, usize)>>,
}

impl Link {
    /// Sends no request.
    pub async fn new(access: &Access) -> Result<Arc<Self>, ClusterError> {
        Ok(Arc::new(Self { cluster: Cluster::new(access).await?, lock: Mutex::default() }))
    }

    /// Asks once, for a caller that wants to hear at once that the cluster is away.
    pub async fn version(&self) -> Result<Version, ClusterError> {
        let reported = self.ask("/version").await?;
        Version::of_cluster(reported["gitVersion"].text())
            .map_err(|_| ClusterError::Garbled("it has no version".into()))
    }

    /// The UID of `kube-system`, which no other cluster has. Asks once.
    pub async fn identity(&self) -> Result<String, ClusterError> {
        let uid = self.ask("/api/v1/namespaces/kube-system").await?["metadata"]["uid"].text().to_owned();
        Some(uid).filter(|uid| !uid.is_empty()).ok_or_else(|| ClusterError::Garbled("kube-system has no UID".into()))
    }

    /// Of its nodes, unless they may not be listed.
    pub async fn architectures(&self) -> Result<Option<BTreeSet<Architecture>>, ClusterError> {
        crate::resolve::platform::architectures(&self.cluster).await
    }

    async fn ask(&self, path: &str) -> Result<Value, ClusterError> {
        decode(&self.cluster.send_once(&Call::get(path).for_lock()).await?)
    }

    /// Takes the lock, or joins the runs that have it. `joined` is set as soon as `leave` is owed.
    pub(crate) async fn enter(
        &self,
        namespace: &str,
        patience: Duration,
        events: &Events,
        joined: &mut bool,
    ) -> Result<(), Error> {
        let mut shared = self.lock.lock().await;
        let (lock, runs) = shared.get_or_insert_with(|| (Lock::new(&self.cluster, namespace), 0));
        (*runs, *joined) = (*runs + 1, true);
        if lock.was_acquired() { Ok(()) } else { lock.acquire(patience, events).await }
    }

    pub(crate) async fn leave(&self) {
        let mut shared = self.lock.lock().await;
        shared.iter_mut().for_each(|(_, runs)| *runs -= 1);
        if let Some((lock, _)) = shared.take_if(|(_, runs)| *runs == 0) {
            lock.release().await;
        }
    }
}
