//! Watches one kind, and gives each object a task that reacts to its latest state.

use std::{
    collections::{HashMap, HashSet},
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
    core::NamespaceResourceScope,
    runtime::{watcher, watcher::Event},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};

/// Short and fixed: the server is on loopback, and a test that restarts it waits for us.
const RETRY_DELAY: Duration = Duration::from_millis(250);
/// Each request in flight takes a connection.
const CONCURRENCY: usize = 16;

pub(super) enum Next {
    AwaitChange,
    /// Look again after this long, or sooner if the object changes.
    After(Duration),
}

pub(super) trait Simulate: Send + Sync + 'static {
    type Object: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static;

    /// Takes the object's next step, if it has one. `age` counts from when the object was first seen, since
    /// `creationTimestamp` has whole seconds only.
    fn step(
        &self,
        client: &Client,
        object: &Self::Object,
        age: Duration,
    ) -> impl Future<Output = kube::Result<Next>> + Send;
}

struct Shared<S> {
    client: Client,
    simulation: S,
    slots: Semaphore,
}

pub(super) async fn run<S: Simulate>(client: Client, simulation: S) {
    let mut events = watcher(Api::<S::Object>::all(client.clone()), watcher::Config::default()).boxed();
    let shared = Arc::new(Shared { client, simulation, slots: Semaphore::new(CONCURRENCY) });
    // By UID. Removing an entry ends its task.
    let mut objects = HashMap::<Option<String>, watch::Sender<Arc<S::Object>>>::new();
    let mut listed = HashSet::new();
    while let Some(event) = events.next().await {
        let object = match event {
            Ok(Event::Apply(object)) => object,
            Ok(Event::InitApply(object)) => {
                listed.insert(object.uid());
                object
            }
            Ok(Event::Init) => {
                listed.clear();
                continue;
            }
            Ok(Event::InitDone) => {
                objects.retain(|uid, _| listed.contains(uid));
                continue;
            }
            Ok(Event::Delete(object)) => {
                objects.remove(&object.uid());
                continue;
            }
            Err(_) => {
                sleep(RETRY_DELAY).await;
                continue;
            }
        };
        let object = Arc::new(object);
        if let Some(sender) = objects.get(&object.uid()) {
            sender.send_replace(object);
        } else {
            let (sender, receiver) = watch::channel(object.clone());
            objects.insert(object.uid(), sender);
            tokio::spawn(follow(shared.clone(), receiver));
        }
    }
}

async fn follow<S: Simulate>(shared: Arc<Shared<S>>, mut latest: watch::Receiver<Arc<S::Object>>) {
    let first_seen = Instant::now();
    loop {
        let slot = shared.slots.acquire().await;
        let object = latest.borrow_and_update().clone();
        let next = shared.simulation.step(&shared.client, &object, first_seen.elapsed()).await;
        drop(slot);
        let change = match next.unwrap_or(Next::After(RETRY_DELAY)) {
            Next::AwaitChange => latest.changed().await,
            Next::After(delay) => timeout(delay, latest.changed()).await.unwrap_or(Ok(())),
        };
        if change.is_err() {
            return;
        }
    }
}

/// The API for the namespace that the object is in.
pub(super) fn api_of<K>(client: &Client, object: &K) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    Api::namespaced(client.clone(), &object.namespace().unwrap_or_default())
}

/// Merges into the object's status, unless the object has changed since it was seen.
pub(super) async fn patch_status<K>(client: &Client, object: &K, status: Value) -> kube::Result<()>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + DeserializeOwned,
{
    let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
    let params = PatchParams { field_manager: Some("fitout-sandbox".into()), ..PatchParams::default() };
    api_of(client, object).patch_status(&object.name_any(), &params, &Patch::Merge(patch)).await.map(drop)
}
