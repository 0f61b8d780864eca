//! The planner: from each namespace's Addons and Clusters to the Installations that workers carry out.

mod addon;
mod desire;
mod image;
mod pins;
mod reading;
mod status;
mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use fitout_core::config::images::Image;
use fitout_core::fleet::{AGENT, ORDER, OWN_CLUSTER};
use futures::StreamExt;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::addon::Pass;
use self::desire::Desires;
use self::reading::Reading;
use crate::api::Kind;
use crate::hub::Hub;
use crate::pacing::{Burst, backoff, until};
use crate::{Error, cache};

const ADDONS_AT_ONCE: usize = 32;
const PAUSE_PER_INSTALLATION: Duration = Duration::from_micros(50);

/// How the dispatcher reaches one namespace's task.
#[derive(Default)]
struct Inbox {
    wake: Notify,
    /// The Secrets and ConfigMaps that its Addons read.
    interests: Mutex<BTreeSet<String>>,
}

type AgentImage = watch::Receiver<Option<Image>>;

/// Never returns.
pub(crate) async fn run(hub: &Arc<Hub>) {
    let (sender, agent_image) = watch::channel(image::find(hub).await);
    tokio::join!(image::follow(hub, sender), dispatch(hub, agent_image));
}

/// Each namespace has a task of its own, so that none waits for another.
async fn dispatch(hub: &Arc<Hub>, mut agent_image: AgentImage) {
    fn at<T>(change: Result<Arc<cache::Object<T>>, RecvError>) -> Option<(String, String)> {
        change.ok().map(|object| (object.namespace.clone(), object.name.clone()))
    }
    let (mut addons, mut clusters, mut installations) =
        (hub.addons.subscribe(), hub.clusters.subscribe(), hub.installations.subscribe());
    let (mut entries, mut configs) = (hub.entries.subscribe(), hub.configs.subscribe());
    let (mut secrets, mut config_maps) = (hub.secrets.subscribe(), hub.config_maps.subscribe());
    let mut tenants = BTreeMap::<String, (Arc<Inbox>, AbortOnDropHandle<()>)>::new();
    // With no change, some have been missed, so all are looked at.
    let (mut change, mut is_data) = (None::<(String, String)>, false);
    loop {
        let namespaces = match &change {
            Some((namespace, _)) => vec![namespace.clone()],
            None => {
                [hub.addons.namespaces(), hub.installations.namespaces(), tenants.keys().cloned().collect()].concat()
            }
        };
        for namespace in namespaces {
            let is_read = |inbox: &Inbox, name: &str| name.starts_with("fitout-") || inbox.interests().contains(name);
            match (tenants.get(&namespace), &change) {
                (Some((inbox, _)), Some((_, name))) if is_data && !is_read(inbox, name) => {}
                (Some((inbox, task)), _) if !task.is_finished() => inbox.wake.notify_one(),
                (None, Some(_)) if is_data => {}
                _ => {
                    let inbox = Arc::new(Inbox::default());
                    let task = tokio::spawn(Tenant::new(hub, &namespace, &inbox, &agent_image).run());
                    tenants.insert(namespace, (inbox, AbortOnDropHandle::new(task)));
                }
            }
        }
        (change, is_data) = tokio::select! {
            it = addons.recv() => (at(it), false),
            it = clusters.recv() => (at(it), false),
            it = installations.recv() => (at(it), false),
            it = entries.recv() => (at(it), false),
            it = configs.recv() => (at(it), false),
            it = secrets.recv() => (at(it), true),
            it = config_maps.recv() => (at(it), true),
            Ok(()) = agent_image.changed() => (None, false),
        };
    }
}

impl Inbox {
    fn interests(&self) -> std::sync::MutexGuard<'_, BTreeSet<String>> {
        self.interests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Tenant {
    hub: Arc<Hub>,
    namespace: String,
    inbox: Arc<Inbox>,
    reading: Option<Arc<Reading>>,
    desires: Desires,
    agent_image: AgentImage,
    /// When it next has something to do, if nothing changes.
    wake_at: Option<Timestamp>,
    since: Timestamp,
    /// The open orders that the caches are known to have caught up with.
    orders: BTreeSet<String>,
}

impl Tenant {
    fn new(hub: &Arc<Hub>, namespace: &str, inbox: &Arc<Inbox>, agent_image: &AgentImage) -> Self {
        Self {
            hub: hub.clone(),
            namespace: namespace.to_owned(),
            inbox: inbox.clone(),
            reading: None,
            wake_at: None,
            since: Timestamp::now(),
            orders: BTreeSet::new(),
            agent_image: agent_image.clone(),
            desires: Desires::new(hub, namespace, inbox),
        }
    }

    async fn run(mut self) {
        let (mut failures, mut seen) = (0, None);
        loop {
            let mut burst = Burst::default();
            loop {
                let edition = Some(Reading::edition(&self.hub, &self.namespace));
                if std::mem::replace(&mut seen, edition.clone()) != edition {
                    burst.note(Instant::now());
                }
                let Some(end) = burst.ends_at(Instant::now()) else { break };
                tokio::time::sleep_until(end).await;
            }
            let began = Instant::now();
            let retry = match self.pass().await {
                Ok(()) => {
                    failures = 0;
                    None
                }
                Err(error) => {
                    // A conflict only says that the cache was a moment behind.
                    if error.code() != Some(409) {
                        tracing::warn!(namespace = self.namespace, %error, "planning failed, and is tried again");
                    }
                    failures += 1;
                    Some(backoff(failures, Duration::from_millis(50), Duration::from_secs(30)))
                }
            };
            let due = self.wake_at.take().map(|at| Timestamp::now().duration_until(at).try_into().unwrap_or_default());
            let wait = retry.into_iter().chain(due).min();
            self.hub.options.metrics.planned(began.elapsed());
            // While statuses pour in, passes must leave most of the time to the workers.
            let pause = began.elapsed().clamp(Duration::from_millis(10), Duration::from_millis(250));
            let size = u32::try_from(self.hub.installations.count(&self.namespace)).unwrap_or(u32::MAX);
            tokio::time::sleep(pause.max(PAUSE_PER_INSTALLATION * size)).await;
            tokio::select! {
                () = self.inbox.wake.notified() => {}
                () = until(wait.and_then(|wait| Instant::now().checked_add(wait))) => {}
            }
        }
    }

    /// Whoever gives an order takes its acknowledgement to cover all that they wrote before, of any kind.
    async fn catch_up_with_orders(&mut self) -> Result<(), Error> {
        let addons = self.hub.addons.within(&self.namespace).into_values();
        let open = addons.filter_map(|it| {
            it.annotations.get(ORDER).filter(|order| it.body.status.rollout.last_order.as_ref() != Some(order)).cloned()
        });
        let open: BTreeSet<_> = open.collect();
        if !open.is_subset(&self.orders) {
            self.hub.confirm_inputs(&self.namespace).await?;
        }
        self.orders = open;
        Ok(())
    }

    async fn pass(&mut self) -> Result<(), Error> {
        self.catch_up_with_orders().await?;
        let (hub, namespace) = (&self.hub, self.namespace.as_str());
        let reading = Reading::of(hub, namespace, self.reading.clone()).await?;
        self.reading = Some(reading.clone());
        if reading.wants_own_cluster && hub.clusters.get(namespace, OWN_CLUSTER).is_none() {
            return hub
                .create(
                    Kind::Cluster,
                    &hub.clusters,
                    namespace,
                    json!({"name": OWN_CLUSTER, "labels": {fitout_core::hosting::LOCAL_CLUSTER: "true"}}),
                    json!({}),
                )
                .await;
        }
        let clusters = reading.current_clusters(hub);
        // Shards are upgraded one by one, and the agents must not follow whichever happens to plan.
        let (manifested, given) = (self.agent_image.borrow().clone(), hub.options.agent_image.clone());
        let kept = hub.addons.get(namespace, AGENT).and_then(|it| it.body.status.agent_image.clone());
        self.desires.agent_image = manifested.or(kept.filter(|_| hub.options.shard.is_some())).or(given);
        let retry_at = self.desires.refresh(&reading, &clusters).await?;
        let mut installations = BTreeMap::<_, BTreeMap<_, _>>::new();
        for object in hub.installations.within(namespace).into_values() {
            installations
                .entry(object.body.spec.addon.to_string())
                .or_default()
                .insert(object.body.spec.cluster.clone(), object);
        }
        let passes = reading.addons.values().filter_map(|known| {
            let installations = installations.remove(&known.object.name).unwrap_or_default();
            // Its status and annotations may be newer than the reading. If its spec is, another pass follows.
            let object = hub
                .addons
                .get(namespace, &known.object.name)
                .filter(|it| it.uid == known.object.uid && it.generation == known.object.generation)?;
            Some(
                Pass {
                    hub,
                    known,
                    object,
                    clusters: &clusters,
                    desires: &self.desires,
                    since: self.since,
                    orders: &self.orders,
                    installations,
                }
                .run(),
            )
        });
        let passes: Vec<_> = passes.collect();
        let results: Vec<_> = futures::stream::iter(passes).buffer_unordered(ADDONS_AT_ONCE).collect().await;
        // Their Addon went without its finalizer, which is no order to uninstall.
        for orphan in installations.values().flat_map(BTreeMap::values) {
            if hub.addons.get(namespace, orphan.body.spec.addon.as_str()).is_none() {
                storage::discard(hub, orphan).await?;
            }
        }
        self.wake_at = results.iter().flatten().flatten().copied().chain(retry_at).min();
        storage::sweep(hub, namespace).await?;
        results.into_iter().try_for_each(|result| result.map(drop))
    }
}
