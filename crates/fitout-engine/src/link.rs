//! A connection to one cluster that outlasts its sessions, which share the cluster's lock.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use fitout_core::catalog::Architecture;
use fitout_core::json::Lenient;
use fitout_core::version::Version;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::cluster::{Access, Call, Cluster, ClusterError, decode};
use crate::eks::Directory;
use crate::error::Error;
use crate::event::Events;
use crate::record::lock::Lock;

pub struct Link {
    pub(crate) cluster: Cluster,
    pub(crate) eks: Directory,
    lock: Mutex<Option<Lock>>,
    /// How many rely on the lock, or wait for it.
    runs: AtomicUsize,
}

impl Link {
    /// Sends no request to the API server.
    pub async fn new(access: &Access) -> Result<Arc<Self>, ClusterError> {
        let (cluster, eks) = (Cluster::new(access).await?, Directory::new(&access.eks));
        Ok(Arc::new(Self { cluster, eks, lock: Mutex::default(), runs: AtomicUsize::new(0) }))
    }

    pub fn context(&self) -> &str {
        self.cluster.context()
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

    /// A large run opens dozens, which on a thousand clusters would be most of a hub's memory.
    pub async fn close_idle_connections(&self) {
        self.cluster.replace_client().await;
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
        let began = Instant::now();
        self.runs.fetch_add(1, Ordering::SeqCst);
        *joined = true;
        let mut shared = self.lock.lock().await;
        let lock = shared.get_or_insert_with(|| Lock::new(&self.cluster, namespace));
        if lock.was_acquired() { Ok(()) } else { lock.acquire(patience.saturating_sub(began.elapsed()), events).await }
    }

    /// Only the last to leave waits for its turn, so no run's end is held up by those that wait for the lock.
    pub(crate) async fn leave(&self) {
        if self.runs.fetch_sub(1, Ordering::SeqCst) > 1 {
            return;
        }
        let mut shared = self.lock.lock().await;
        if let Some(lock) = shared.take_if(|_| self.runs.load(Ordering::SeqCst) == 0) {
            lock.release().await;
        }
    }
}
