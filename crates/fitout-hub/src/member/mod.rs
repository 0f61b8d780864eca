//! The workers: one for each Cluster of this shard, so that none waits for another.

mod connection;
mod hosts;
mod monitor;
mod publisher;
mod runs;
mod task;
mod tending;

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::fleet::{Holder, SHARD_LABEL};
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::hub::{ClusterObject, Hub};
use crate::unpacked::Folders;

/// What all workers share.
pub(crate) struct Shard {
    hub: Arc<Hub>,
    folders: Folders,
    /// Held while a cluster's identity is checked and recorded, so that two Clusters cannot both have it.
    registration: Mutex<()>,
}

pub(crate) struct Member {
    shard: Arc<Shard>,
    namespace: String,
    name: String,
    uid: String,
    /// Its Cluster, its Secret or one of its Installations has changed.
    wake: Notify,
    stop: CancellationToken,
}

/// Returns once `term` is cancelled and every worker has ended.
pub(crate) async fn run(hub: Arc<Hub>, term: CancellationToken) {
    let (mut clusters, mut installations, mut secrets) =
        (hub.clusters.subscribe(), hub.installations.subscribe(), hub.secrets.subscribe());
    let shard = Arc::new(Shard { hub: hub.clone(), folders: Folders::default(), registration: Mutex::default() });
    let mut crew =
        Crew { shard, term: term.clone(), members: BTreeMap::new(), tasks: JoinSet::new(), keys: BTreeMap::new() };
    crew.review_all();
    loop {
        tokio::select! {
            () = term.cancelled() => break,
            Some(ended) = crew.tasks.join_next_with_id() => {
                let id = ended.map_or_else(|error| { tracing::error!(%error, "a worker crashed"); error.id() }, |(id, ())| id);
                let Some((namespace, name)) = crew.keys.remove(&id) else { continue };
                crew.members.remove(&(namespace.clone(), name.clone()));
                crew.review(&namespace, &name);
            }
            change = clusters.recv() => match change {
                Ok(cluster) => crew.review(&cluster.namespace, &cluster.name),
                Err(_) => crew.review_all(),
            },
            change = installations.recv() => match change {
                Ok(installation) => crew.review(&installation.namespace, &installation.body.spec.cluster),
                Err(_) => crew.review_all(),
            },
            change = secrets.recv() => match change {
                Ok(secret) if secret.labels.contains_key(crate::blobs::SHELF) => {}
                Ok(secret) => {
                    let readers = hub.clusters.matching(Some(&secret.namespace), |it| it.secret_name() == secret.name);
                    readers.iter().for_each(|cluster| crew.review(&cluster.namespace, &cluster.name));
                }
                Err(_) => crew.review_all(),
            },
        }
    }
    while crew.tasks.join_next().await.is_some() {}
}

type Key = (String, String);

struct Crew {
    shard: Arc<Shard>,
    term: CancellationToken,
    members: BTreeMap<Key, Arc<Member>>,
    tasks: JoinSet<()>,
    keys: BTreeMap<tokio::task::Id, Key>,
}

impl Crew {
    fn review_all(&mut self) {
        let known = self
            .shard
            .hub
            .clusters
            .matching(None, |_| true)
            .into_iter()
            .map(|it| (it.namespace.clone(), it.name.clone()));
        let keys: std::collections::BTreeSet<_> = known.chain(self.members.keys().cloned()).collect();
        keys.iter().for_each(|(namespace, name)| self.review(namespace, name));
    }

    /// A worker that has been stopped is replaced only once it has ended.
    fn review(&mut self, namespace: &str, name: &str) {
        let key = (namespace.to_owned(), name.to_owned());
        let cluster =
            self.shard.hub.clusters.get(namespace, name).filter(|it| self.shard.is_for(it) || self.shard.owes(it));
        match (self.members.get(&key), cluster) {
            (Some(member), Some(cluster)) if member.uid == cluster.uid && self.shard.is_for(&cluster) => {
                member.wake.notify_one()
            }
            (Some(member), _) => member.stop.cancel(),
            (None, Some(cluster)) => {
                let (namespace, name, uid) = (key.0.clone(), key.1.clone(), cluster.uid.clone());
                let (wake, stop) = (Notify::new(), self.term.child_token());
                // It then only lets go of the cluster.
                if !self.shard.is_for(&cluster) {
                    stop.cancel();
                }
                let member = Arc::new(Member { shard: self.shard.clone(), namespace, name, uid, wake, stop });
                self.keys.insert(self.tasks.spawn(member.clone().run()).id(), key.clone());
                self.members.insert(key, member);
            }
            (None, None) => {}
        }
    }
}

impl Shard {
    fn holder(&self) -> Holder {
        Holder { lease: self.hub.options.shard_lease(), identity: self.hub.identity.clone() }
    }

    /// Whether another shard waits for this process to let go of the cluster.
    fn owes(&self, cluster: &ClusterObject) -> bool {
        !self.is_for(cluster) && cluster.body.status.held_by == Some(self.holder())
    }

    fn is_for(&self, cluster: &ClusterObject) -> bool {
        !cluster.is_deleted
            && cluster.labels.get(SHARD_LABEL).filter(|it| !it.is_empty()) == self.hub.options.shard.as_ref()
    }
}

impl Member {
    fn hub(&self) -> &Arc<Hub> {
        &self.shard.hub
    }

    fn cluster(&self) -> Option<Arc<ClusterObject>> {
        self.hub().clusters.get(&self.namespace, &self.name).filter(|cluster| cluster.uid == self.uid)
    }
}
