//! The hosting clusters of one session.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fitout_core::hosting::Host;
use futures::future::{BoxFuture, join_all};
use futures::stream::{FuturesUnordered, StreamExt};
use tokio::time::{Instant, timeout};

use crate::cluster::{Access, Call, Cluster, ClusterError, Destination, Stores, permitted};

pub(crate) const PATIENCE: Duration = Duration::from_secs(10);
pub(crate) const SILENT: &str = "it does not answer";
/// A host that could not be reached is left alone for this long.
pub(crate) const RETRY: Duration = Duration::from_secs(5);

/// Finds the way to a hosting cluster.
pub trait Hosts: Send + Sync {
    /// The error says why there is none.
    fn access<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Access, String>>;

    /// Whether it makes sure by itself that a name leads to the right cluster.
    fn checks_identity(&self) -> bool;
}

#[derive(Default)]
pub(crate) struct Reached(Mutex<BTreeMap<String, Attempt>>);

#[derive(Clone)]
enum Attempt {
    /// With the UID of its `kube-system`, if that may be read.
    Open(Arc<Destination>, Option<String>),
    Failed(Instant, String),
}

impl Reached {
    /// Of several with one name, the first says how to get there, and any may say what it is.
    pub(crate) async fn reach(&self, hosts: Vec<Host>, finder: &dyn Hosts, home: &Destination) {
        let is_due = |host: &Host| match self.attempts().get(&host.name) {
            Some(Attempt::Open(..)) => false,
            Some(Attempt::Failed(at, _)) => at.elapsed() >= RETRY,
            None => true,
        };
        let mut due = BTreeMap::<String, Host>::new();
        for host in hosts.into_iter().filter(is_due) {
            let first = due.entry(host.name.clone()).or_insert_with(|| host.clone());
            first.id = first.id.take().or(host.id);
        }
        let attempt = |host: Host| async move {
            let silent = |_| Err(SILENT.to_owned());
            let opened = timeout(PATIENCE, open(&host, finder, home)).await.unwrap_or_else(silent);
            self.attempts().insert(host.name, opened.unwrap_or_else(|cause| Attempt::Failed(Instant::now(), cause)));
        };
        join_all(due.into_values().map(attempt).collect::<Vec<_>>()).await;
    }

    pub(crate) fn get(&self, name: &str) -> Result<Arc<Destination>, ClusterError> {
        let cause = match self.attempts().get(name) {
            Some(Attempt::Open(destination, _)) => return Ok(destination.clone()),
            Some(Attempt::Failed(_, cause)) => cause.clone(),
            None => "the add-on's record does not say how".to_owned(),
        };
        Err(ClusterError::HostUnreachable { host: name.to_owned(), cause })
    }

    /// `host` as a record is to have it.
    pub(crate) fn identified(&self, host: &Host) -> Host {
        match self.attempts().get(&host.name) {
            Some(Attempt::Open(_, id)) => Host { id: id.clone(), ..host.clone() },
            _ => host.clone(),
        }
    }

    /// Has a later `reach` connect anew. Returns why it cannot be asked, as that was first noticed.
    pub(crate) fn give_up(&self, name: &str, cause: String) -> ClusterError {
        self.get(name).err().unwrap_or_else(|| {
            self.attempts().insert(name.to_owned(), Attempt::Failed(Instant::now(), cause.clone()));
            ClusterError::HostUnreachable { host: name.to_owned(), cause }
        })
    }

    /// Returns once a host has missed two heartbeats, and has been given up. Its watches would take minutes to tell.
    pub(crate) async fn one_falls_silent(&self) {
        let listen = |(name, host): (String, Arc<Destination>)| async move {
            let mut has_missed = false;
            loop {
                tokio::time::sleep(RETRY).await;
                let answer = timeout(PATIENCE, host.cluster.send_once(&Call::get("/version").for_lock())).await;
                let cause = answer.map_or_else(|_| Some(SILENT.to_owned()), |it| it.err().map(|it| it.to_string()));
                match (std::mem::replace(&mut has_missed, cause.is_some()), cause) {
                    (true, Some(cause)) => return drop(self.give_up(&name, cause)),
                    _ => continue,
                }
            }
        };
        let mut listeners: FuturesUnordered<_> = self.all().into_iter().map(listen).collect();
        if listeners.next().await.is_none() {
            std::future::pending().await
        }
    }

    pub(crate) fn all(&self) -> Vec<(String, Arc<Destination>)> {
        let names: Vec<_> = self.attempts().keys().cloned().collect();
        names.into_iter().filter_map(|name| self.get(&name).ok().map(|host| (name, host))).collect()
    }

    fn attempts(&self) -> MutexGuard<'_, BTreeMap<String, Attempt>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn open(host: &Host, finder: &dyn Hosts, home: &Destination) -> Result<Attempt, String> {
    let access = finder.access(host).await?;
    let connect = async {
        let cluster = home.cluster.under_same_lock(&access).await?;
        // Many clusters may share a host, and each has a use for its own namespace alone.
        let destination = Destination::open(cluster.clone(), Stores::by_namespace(&cluster)).await?;
        let (id, own) = tokio::try_join!(identity(&cluster), identity(&home.cluster))?;
        Ok::<_, ClusterError>((destination, id, own))
    };
    let (destination, id, own) = connect.await.map_err(|error| error.to_string())?;
    let context = destination.cluster.context();
    match (&id, &host.id) {
        (Some(_), _) if id == own => Err(format!("the context `{context}` leads to the managed cluster itself")),
        (Some(found), Some(known)) if found != known && !finder.checks_identity() => Err(format!(
            "the context `{context}` leads to another cluster than last time; if that one is gone, pass --take-over"
        )),
        _ => Ok(Attempt::Open(destination, id)),
    }
}

async fn identity(cluster: &Cluster) -> Result<Option<String>, ClusterError> {
    let namespace = permitted(cluster.get("/api/v1/namespaces/kube-system".to_owned()).await)?.flatten();
    Ok(namespace.and_then(|it| Some(it["metadata"]["uid"].as_str()?.to_owned())))
}
