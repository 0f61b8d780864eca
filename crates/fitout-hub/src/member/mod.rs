//! The workers: one for each Cluster of this shard, so that none waits for another.

mod accounts;
mod connection;
mod dispatch;
mod gate;
mod hosts;
pub(crate) mod mailbox;
mod needs;
mod post;
mod publisher;
mod pulse;
mod relay;
mod standing;
mod testimony;

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::fleet::{Holder, SHARD_LABEL};
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use tokio::sync::{Mutex, Notify, OnceCell, Semaphore};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::mailbox::Mailbox;
use self::needs::Remembered;
use crate::blobs::{SHELF, Shelf};
use crate::hub::{ClusterObject, Hub};
use crate::unpacked::Folders;
use crate::worker::{Materials, Queues, Station};
use crate::{Error, mail};

/// What all workers share.
pub(crate) struct Shard {
    hub: Arc<Hub>,
    folders: Arc<Folders>,
    materials: Arc<Materials>,
    /// Held while a cluster's identity is checked and recorded, so that two Clusters cannot both have it.
    registration: Mutex<()>,
    /// Each blob on its way to a mailbox is held in memory.
    copies: Semaphore,
    /// While the hub is slow, a cluster that waits for one of these finds fewer statuses to write.
    publishers: Semaphore,
    queues: Queues,
    hub_id: OnceCell<String>,
}

pub(crate) struct Member {
    shard: Arc<Shard>,
    namespace: String,
    name: String,
    uid: String,
    /// It is woken when its Cluster, its Secret, its mailbox or one of its Installations has changed.
    station: Station,
    /// As its station's `wake`, for what goes on beside the work.
    chores: Notify,
    mailbox: Mailbox,
    needs: Remembered,
    stop: CancellationToken,
}

/// Returns once `term` is cancelled and every worker has ended.
pub(crate) async fn run(hub: Arc<Hub>, term: CancellationToken) {
    let (mut clusters, mut installations, mut secrets) =
        (hub.clusters.subscribe(), hub.installations.subscribe(), hub.secrets.subscribe());
    let (folders, materials, registration, queues, hub_id) = Default::default();
    let (copies, publishers) = (Semaphore::new(8), Semaphore::new(4));
    let shard =
        Arc::new(Shard { hub: hub.clone(), folders, materials, registration, copies, publishers, queues, hub_id });
    let (mut reports, mut accounts, mut heartbeats, mut mailboxes) =
        (hub.config_maps.subscribe(), hub.accounts.subscribe(), hub.heartbeats.subscribe(), hub.mailboxes.subscribe());
    let (members, tasks, keys, addresses) = Default::default();
    let mut crew = Crew { shard, term: term.clone(), members, tasks, keys, addresses };
    crew.review_all();
    loop {
        tokio::select! {
            () = term.cancelled() => break,
            Some(ended) = crew.tasks.join_next_with_id() => {
                let id = ended.map_or_else(|error| { tracing::error!(%error, "a worker crashed"); error.id() }, |(id, ())| id);
                let Some((namespace, name)) = crew.keys.remove(&id) else { continue };
                let member = crew.members.remove(&(namespace.clone(), name.clone()));
                member.map(|member| crew.addresses.remove(&member.mailbox.name));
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
                Ok(secret) if let Some(member) = crew.addresses.get(&secret.namespace) => member.stir(),
                Ok(secret) if secret.labels.contains_key(SHELF) => {}
                Ok(secret) => {
                    // Any may be a login that an agent needs.
                    let may_read = |it: &ClusterObject| it.is_pulled() || it.secret_name() == secret.name || crate::eks::secret_name(&it.body.spec) == Some(&secret.name);
                    let readers = hub.clusters.matching(Some(&secret.namespace), may_read);
                    readers.iter().for_each(|cluster| crew.review(&cluster.namespace, &cluster.name));
                }
                Err(_) => crew.review_all(),
            },
            change = reports.recv() => crew.deliver(change.ok().as_ref().map(|it| &it.namespace)),
            change = accounts.recv() => match change.as_ref().ok().and_then(|it| it.annotations.get(mail::CLUSTER)) {
                // It is that of the invitations, beside the Cluster.
                Some(title) if let Some((namespace, name)) = title.split_once('/') => crew.review(namespace, name),
                _ => crew.deliver(change.ok().as_ref().map(|it| &it.namespace)),
            },
            change = mailboxes.recv() => crew.deliver(change.ok().as_ref().map(|it| &it.name)),
            Ok(beat) = heartbeats.recv() => {
                // Any other looks by itself, when the next is due.
                let is_missed = |member: &&Arc<Member>| member.cluster().is_some_and(|it| !it.body.status.is_ready());
                crew.addresses.get(&beat.namespace).filter(is_missed).inspect(|member| member.stir());
            }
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
    /// By the name of its mailbox.
    addresses: BTreeMap<String, Arc<Member>>,
}

impl Crew {
    /// With no namespace, some changes have been missed.
    fn deliver(&mut self, namespace: Option<&String>) {
        match namespace {
            Some(namespace) => self.addresses.get(namespace).into_iter().for_each(|member| member.stir()),
            None => self.review_all(),
        }
    }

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
            (Some(member), Some(cluster)) if member.uid == cluster.uid && self.shard.is_for(&cluster) => member.stir(),
            (Some(member), _) => member.stop.cancel(),
            (None, Some(cluster)) => {
                let stop = self.term.child_token();
                // It then only lets go of the cluster.
                if !self.shard.is_for(&cluster) {
                    stop.cancel();
                }
                let member = Arc::new(Member::new(&self.shard, &cluster, stop));
                self.addresses.insert(member.mailbox.name.clone(), member.clone());
                self.keys.insert(self.tasks.spawn(member.clone().run()).id(), key.clone());
                self.members.insert(key, member);
            }
            (None, None) => {}
        }
    }
}

impl Shard {
    /// The UID of its own `kube-system`.
    async fn hub_id(&self) -> Result<&str, Error> {
        let read = async {
            let namespace = Api::<Namespace>::all(self.hub.client.clone()).get_metadata("kube-system").await?;
            Ok::<_, Error>(namespace.metadata.uid.unwrap_or_default())
        };
        Ok(self.hub_id.get_or_try_init(|| read).await?)
    }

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
    fn new(shard: &Arc<Shard>, cluster: &ClusterObject, stop: CancellationToken) -> Self {
        let (hub, namespace, name) = (&shard.hub, cluster.namespace.clone(), cluster.name.clone());
        let station = Station {
            namespace: namespace.clone(),
            name: name.clone(),
            state_namespace: hub.options.state_namespace.clone(),
            store: Shelf::Work.at(&hub.client, &namespace),
            folders: shard.folders.clone(),
            materials: shard.materials.clone(),
            scratch: hub.options.scratch.clone(),
            foundry: hub.options.foundry.clone(),
            metrics: hub.options.metrics.clone(),
            trickles: true,
            queue: shard.queues.of(&namespace),
            wake: Notify::new(),
        };
        let (mailbox, uid, (chores, needs)) = (Mailbox::of(hub, cluster), cluster.uid.clone(), Default::default());
        Self { shard: shard.clone(), namespace, name, uid, station, chores, mailbox, needs, stop }
    }

    fn stir(&self) {
        self.station.wake.notify_one();
        self.chores.notify_one();
    }

    fn hub(&self) -> &Arc<Hub> {
        &self.shard.hub
    }

    fn cluster(&self) -> Option<Arc<ClusterObject>> {
        self.hub().clusters.get(&self.namespace, &self.name).filter(|cluster| cluster.uid == self.uid)
    }
}
