//! The hub's objects of one kind, kept current by a watch and by this process's own writes.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use fitout_core::hosting::OCM;
use fitout_core::selector::Labels;
use futures::StreamExt;
use jiff::Timestamp;
use kube::api::{ObjectMeta, PartialObjectMeta};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::{broadcast, watch};

const UNREAD_CHANGES: usize = 4096;

pub(crate) struct Object<T> {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub labels: Labels,
    /// Only Fitout's own, and Open Cluster Management's.
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub created_at: Option<Timestamp>,
    pub is_deleted: bool,
    pub body: T,
}

pub(crate) type Objects<T> = BTreeMap<String, Arc<Object<T>>>;

pub(crate) struct Cache<T> {
    shelves: RwLock<Shelves<T>>,
    group_of: fn(&T) -> Option<&str>,
    is_filled: watch::Sender<bool>,
    /// Each object that has changed or gone, as it was last seen.
    changes: broadcast::Sender<Arc<Object<T>>>,
}

struct Shelves<T> {
    by_namespace: BTreeMap<String, Objects<T>>,
    /// Names, by namespace and group.
    groups: BTreeMap<(String, String), BTreeSet<String>>,
    /// The newest version that the watch has brought.
    watermark: u64,
}

impl<T> Object<T> {
    pub(crate) fn new(metadata: &ObjectMeta, body: T) -> Self {
        let mut annotations = metadata.annotations.clone().unwrap_or_default();
        annotations.retain(|key, _| key.starts_with("fitout.dev/") || key.contains(OCM));
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            resource_version: metadata.resource_version.clone().unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            labels: metadata.labels.clone().unwrap_or_default(),
            annotations,
            finalizers: metadata.finalizers.clone().unwrap_or_default(),
            created_at: metadata.creation_timestamp.as_ref().map(|time| time.0),
            is_deleted: metadata.deletion_timestamp.is_some(),
            body,
        }
    }

    /// Versions of one kind are numbers that only grow.
    fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or_default()
    }
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self {
            shelves: RwLock::new(Shelves { by_namespace: BTreeMap::new(), groups: BTreeMap::new(), watermark: 0 }),
            group_of: |_| None,
            is_filled: watch::Sender::new(false),
            changes: broadcast::Sender::new(UNREAD_CHANGES),
        }
    }
}

impl Cache<()> {
    /// Of the objects in all namespaces, or of those that have `label`.
    pub(crate) async fn follow_metadata<K>(&self, client: &Client, label: Option<&str>)
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        self.follow(&K::kind(&()), Api::<PartialObjectMeta<K>>::all(client.clone()), label, |_| Some(())).await;
    }
}

impl<T> Cache<T> {
    pub(crate) fn grouped_by(group_of: fn(&T) -> Option<&str>) -> Self {
        Self { group_of, ..Self::default() }
    }

    pub(crate) fn group(&self, namespace: &str, group: &str) -> Vec<Arc<Object<T>>> {
        let shelves = self.read();
        let names = shelves.groups.get(&(namespace.to_owned(), group.to_owned())).into_iter().flatten();
        names.filter_map(|name| shelves.by_namespace.get(namespace)?.get(name).cloned()).collect()
    }

    fn group_key(&self, object: &Object<T>) -> Option<(String, String)> {
        Some((object.namespace.clone(), (self.group_of)(&object.body)?.to_owned()))
    }

    fn read(&self) -> RwLockReadGuard<'_, Shelves<T>> {
        self.shelves.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Shelves<T>> {
        self.shelves.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get(&self, namespace: &str, name: &str) -> Option<Arc<Object<T>>> {
        self.read().by_namespace.get(namespace)?.get(name).cloned()
    }

    pub(crate) fn within(&self, namespace: &str) -> Objects<T> {
        self.read().by_namespace.get(namespace).cloned().unwrap_or_default()
    }

    pub(crate) fn count(&self, namespace: &str) -> usize {
        self.read().by_namespace.get(namespace).map_or(0, BTreeMap::len)
    }

    pub(crate) fn matching(&self, namespace: Option<&str>, wanted: impl Fn(&Object<T>) -> bool) -> Vec<Arc<Object<T>>> {
        let shelves = self.read();
        let chosen = shelves.by_namespace.iter().filter(|(name, _)| namespace.is_none_or(|wanted| wanted == *name));
        chosen.flat_map(|(_, objects)| objects.values()).filter(|object| wanted(object)).cloned().collect()
    }

    pub(crate) fn namespaces(&self) -> Vec<String> {
        self.read().by_namespace.keys().cloned().collect()
    }

    pub(crate) fn subscribe(&self) -> broadcast::Receiver<Arc<Object<T>>> {
        self.changes.subscribe()
    }

    /// An empty cache would pass for a hub with no objects.
    pub(crate) async fn filled(&self) {
        let _ = self.is_filled.subscribe().wait_for(|is_filled| *is_filled).await;
    }

    /// Takes the answer to a write, unless the watch is past it, so that no decision rests on what was before.
    pub(crate) fn written(&self, object: Object<T>) {
        let mut shelves = self.write();
        if object.version() > shelves.watermark {
            self.insert(&mut shelves, object);
        }
    }

    pub(crate) fn forget(&self, gone: &Object<T>) {
        let mut shelves = self.write();
        let Some(objects) = shelves.by_namespace.get_mut(&gone.namespace) else { return };
        let Some(known) = objects.get(&gone.name).filter(|known| known.uid == gone.uid).cloned() else { return };
        objects.remove(&gone.name);
        if objects.is_empty() {
            shelves.by_namespace.remove(&gone.namespace);
        }
        if let Some(Entry::Occupied(mut group)) = self.group_key(gone).map(|key| shelves.groups.entry(key)) {
            group.get_mut().remove(&gone.name);
            if group.get().is_empty() {
                group.remove();
            }
        }
        let _ = self.changes.send(known);
    }

    fn insert(&self, shelves: &mut Shelves<T>, object: Object<T>) {
        if let Some(key) = self.group_key(&object) {
            shelves.groups.entry(key).or_default().insert(object.name.clone());
        }
        let objects = shelves.by_namespace.entry(object.namespace.clone()).or_default();
        if objects.get(&object.name).is_none_or(|known| known.version() < object.version() || known.version() == 0) {
            let object = Arc::new(object);
            objects.insert(object.name.clone(), object.clone());
            let _ = self.changes.send(object);
        }
    }

    /// Puts a fresh list in the place of all that was known up to `known_up_to`.
    fn replace(&self, listed: Vec<Object<T>>, known_up_to: u64) {
        let mut shelves = self.write();
        let before = std::mem::take(&mut shelves.by_namespace);
        shelves.watermark = listed.iter().map(Object::version).max().unwrap_or_default();
        listed.into_iter().for_each(|object| self.insert(&mut shelves, object));
        for old in before.into_values().flat_map(BTreeMap::into_values) {
            let objects = shelves.by_namespace.entry(old.namespace.clone()).or_default();
            if old.version() > known_up_to && objects.get(&old.name).is_none_or(|it| it.version() < old.version()) {
                objects.insert(old.name.clone(), old.clone());
            }
            let _ = self.changes.send(old);
        }
        shelves.by_namespace.retain(|_, objects| !objects.is_empty());
        self.is_filled.send_replace(true);
    }

    /// Never returns. An object that `parse` cannot read counts as absent.
    pub(crate) async fn follow<K>(&self, kind: &str, api: Api<K>, label: Option<&str>, parse: impl Fn(&K) -> Option<T>)
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let config = watcher::Config { label_selector: label.map(str::to_owned), ..crate::api::watching() };
        let mut events = std::pin::pin!(watcher(api, config).backoff(crate::api::Pauses::default()));
        let read = |object: &K| Some(Object::new(object.meta(), parse(object)?));
        let (mut listed, mut known_up_to) = (Vec::new(), 0);
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Init) => {
                    let all = self.matching(None, |_| true);
                    (listed, known_up_to) = (Vec::new(), all.iter().map(|it| it.version()).max().unwrap_or_default());
                }
                Ok(watcher::Event::InitApply(object)) => listed.extend(read(&object)),
                Ok(watcher::Event::InitDone) => self.replace(std::mem::take(&mut listed), known_up_to),
                Ok(watcher::Event::Apply(object)) if let Some(object) = read(&object) => {
                    let mut shelves = self.write();
                    shelves.watermark = object.version();
                    self.insert(&mut shelves, object);
                }
                Ok(watcher::Event::Apply(object) | watcher::Event::Delete(object)) => {
                    let gone = Object::new(object.meta(), ());
                    self.write().watermark = gone.version();
                    self.get(&gone.namespace, &gone.name).filter(|it| it.uid == gone.uid).inspect(|it| self.forget(it));
                }
                Err(error) => tracing::warn!(kind, %error, "a watch on the hub failed, and is tried again"),
            }
        }
    }
}
