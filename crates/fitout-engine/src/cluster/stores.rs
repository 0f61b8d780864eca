//! The stores that all add-ons of a run share: one for each kind.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use fitout_core::apis::{Resource, Scope};
use fitout_core::marks;
use tokio::sync::{Mutex, OnceCell};

use super::{Cluster, ClusterError, Query, Store, View, call, permitted};

/// `None` where listing is forbidden.
type Slot = Arc<OnceCell<Option<Arc<Store>>>>;

pub(crate) struct Stores {
    cluster: Cluster,
    is_by_namespace: bool,
    by_collection: Mutex<BTreeMap<(String, bool), Slot>>,
    /// By collection, or by the path of their one object.
    while_held: Mutex<BTreeMap<String, Arc<Mutex<Weak<Store>>>>>,
}

impl Stores {
    pub(crate) fn new(cluster: &Cluster) -> Self {
        Self {
            cluster: cluster.clone(),
            is_by_namespace: false,
            by_collection: Mutex::default(),
            while_held: Mutex::default(),
        }
    }

    /// For a cluster where few of the managed objects are of interest.
    pub(crate) fn by_namespace(cluster: &Cluster) -> Self {
        Self { is_by_namespace: true, ..Self::new(cluster) }
    }

    /// Forgets what was listed, for a run that has waited for another.
    pub(crate) async fn clear(&self) {
        self.by_collection.lock().await.clear();
    }

    /// The managed objects of a kind: in the whole cluster if the user may list them there, or else in
    /// `namespace`. All namespaces are listed, managed or not.
    pub(crate) async fn managed(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> Result<Arc<Store>, ClusterError> {
        let by_label = !resource.kind.is_namespace();
        let view = View::for_health(&resource.kind);
        let widest = call::collection(resource, namespace.filter(|_| self.is_by_namespace));
        let mut store = self.shared(widest, view, by_label).await?;
        if store.is_none() && resource.scope == Scope::Namespaced {
            store = self.shared(call::collection(resource, namespace), view, by_label).await?;
        }
        let within = namespace.map(|name| format!(" in the namespace {name}")).unwrap_or_default();
        store.ok_or_else(|| ClusterError::Forbidden(format!("the user cannot list {}{within}", resource.plural)))
    }

    /// Everything in a collection, unless the user may not list it.
    pub(crate) async fn all(&self, collection: String, view: View) -> Result<Option<Arc<Store>>, ClusterError> {
        self.shared(collection, view, false).await
    }

    async fn shared(&self, collection: String, view: View, by_label: bool) -> Result<Option<Arc<Store>>, ClusterError> {
        let slot = self.by_collection.lock().await.entry((collection.clone(), by_label)).or_default().clone();
        let query = Query::new(collection, view).labels(if by_label { marks::MANAGED } else { "" });
        slot.get_or_try_init(async || permitted(Store::open_known(&self.cluster, query).await)).await.cloned()
    }

    /// A namespace's pods, watched only for as long as somebody holds the store.
    pub(crate) async fn pods(&self, namespace: &str) -> Option<Arc<Store>> {
        let collection = format!("{}/pods", call::member("/api/v1/namespaces", namespace));
        self.while_held(collection.clone(), Query::new(collection, View::Status)).await.ok()
    }

    /// One object, whoever's it is, likewise.
    pub(crate) async fn named(&self, collection: String, name: &str) -> Result<Arc<Store>, ClusterError> {
        let path = call::member(&collection, name);
        self.while_held(path, Query::new(collection, View::Whole).field("metadata.name", name)).await
    }

    async fn while_held(&self, key: String, query: Query) -> Result<Arc<Store>, ClusterError> {
        let slot = self.while_held.lock().await.entry(key).or_default().clone();
        let mut held = slot.lock().await;
        if let Some(store) = held.upgrade() {
            return Ok(store);
        }
        let store = Store::open(&self.cluster, query).await?;
        *held = Arc::downgrade(&store);
        Ok(store)
    }
}
