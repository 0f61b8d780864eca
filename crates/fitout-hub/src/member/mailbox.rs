//! A cluster's own namespace on the hub, and the ways to write there.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::fleet::HUB;
use fitout_core::rbac::binding;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::{Api, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::Error;
use crate::api::MANAGER;
use crate::cache::{Cache, Object};
use crate::hub::{ClusterObject, Hub};
use crate::mail::{self, MAILBOX, MAILBOX_ROLE};
use crate::pacing::backoff;

pub(crate) trait Thing: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned> Thing for K {}

pub(super) struct Mailbox {
    hub: Arc<Hub>,
    pub name: String,
    /// The Cluster's namespace and name, with a slash between them.
    title: String,
    uid: String,
    /// The UID of the namespace, once this process has made sure of its own rights there.
    opened: Mutex<Option<String>>,
}

impl Mailbox {
    pub(super) fn of(hub: &Arc<Hub>, cluster: &ClusterObject) -> Self {
        Self {
            hub: hub.clone(),
            name: mail::mailbox(&cluster.namespace, &cluster.name, &cluster.uid),
            title: format!("{}/{}", cluster.namespace, cluster.name),
            uid: cluster.uid.clone(),
            opened: Mutex::default(),
        }
    }

    /// Creates it if need be, and returns its UID.
    pub(super) async fn open(&self) -> Result<String, Error> {
        let (hub, mut opened) = (&self.hub, self.opened.lock().await);
        let known = hub.mailboxes.get("", &self.name);
        if let Some(uid) = opened.clone().filter(|uid| known.as_ref().is_some_and(|it| it.uid == *uid)) {
            return Ok(uid);
        }
        let metadata = json!({"annotations": {mail::CLUSTER: self.title}});
        let namespaces = Api::<Namespace>::all(hub.client.clone());
        let namespace = self.create(namespaces, &hub.mailboxes, &self.name, json!({"metadata": metadata})).await?;
        claim(hub, &self.name).await?;
        Ok(opened.insert(namespace.uid.clone()).clone())
    }

    /// Has the next `open` make sure of the hub's rights again.
    pub(super) async fn doubt(&self) {
        *self.opened.lock().await = None;
    }

    pub(super) fn api<K: Thing<Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.hub.client.clone(), &self.name)
    }

    fn object<K: Thing>(&self, name: &str, mut body: Value) -> Result<K, Error> {
        (body["apiVersion"], body["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        body["metadata"]["name"] = name.into();
        body["metadata"]["labels"][MAILBOX] = self.uid.as_str().into();
        Ok(serde_json::from_value(body).map_err(std::io::Error::other)?)
    }

    async fn create<K: Thing>(
        &self,
        api: Api<K>,
        cache: &Cache<()>,
        name: &str,
        body: Value,
    ) -> Result<Arc<Object<()>>, Error> {
        let (object, params) = (self.object::<K>(name, body)?, PostParams::default());
        let metadata = match patiently(|| api.create(&params, &object)).await {
            Err(error) if error.code() == Some(409) => api.get_metadata(name).await?.metadata,
            created => created?.meta().clone(),
        };
        cache.written(Object::new(&metadata, ()));
        Ok(Arc::new(Object::new(&metadata, ())))
    }

    /// Leaves one that is there as it is.
    pub(super) async fn provide<K: Thing<Scope = NamespaceResourceScope>>(
        &self,
        cache: &Cache<()>,
        name: &str,
        body: Value,
    ) -> Result<Arc<Object<()>>, Error> {
        match cache.get(&self.name, name) {
            Some(known) => Ok(known),
            None => self.create(self.api::<K>(), cache, name, body).await,
        }
    }

    pub(super) async fn apply<K: Thing<Scope = NamespaceResourceScope>>(
        &self,
        name: &str,
        body: Value,
    ) -> Result<Object<()>, Error> {
        let (api, params) = (self.api::<K>(), PatchParams::apply(MANAGER).force());
        let patch = Patch::Apply(self.object::<K>(name, body)?);
        Ok(Object::new(patiently(|| api.patch(name, &params, &patch)).await?.meta(), ()))
    }

    pub(super) async fn remove<K: Thing<Scope = NamespaceResourceScope>>(
        &self,
        cache: Option<&Cache<()>>,
        name: &str,
    ) -> Result<(), Error> {
        let known = cache.and_then(|cache| cache.get(&self.name, name));
        unpin(&self.api::<K>(), known.as_deref()).await?;
        self.api::<K>().delete_opt(name, &DeleteParams::default()).await?;
        cache.zip(known).inspect(|(cache, gone)| cache.forget(gone));
        Ok(())
    }
}

/// Gives the hub its rights in a mailbox. It asks for them nowhere else, so no slip deletes another namespace.
pub(crate) async fn claim(hub: &Hub, mailbox: &str) -> Result<(), Error> {
    let mut body = binding(("ClusterRole", MAILBOX_ROLE), &hub.options.namespace, HUB);
    body["metadata"] = json!({"name": HUB});
    let body: RoleBinding = serde_json::from_value(body).map_err(std::io::Error::other)?;
    crate::api::create_unless_there(&Api::namespaced(hub.client.clone(), mailbox), &body).await
}

/// Whoever may write an object could keep it, and its namespace, from being deleted.
pub(crate) async fn unpin<K: Thing>(api: &Api<K>, known: Option<&Object<()>>) -> Result<(), Error> {
    let Some(known) = known.filter(|known| !known.finalizers.is_empty()) else { return Ok(()) };
    let patch = Patch::Merge(json!({"metadata": {"finalizers": null}}));
    match api.patch_metadata(&known.name, &PatchParams::default(), &patch).await.map_err(Error::from) {
        Err(error) if error.code() != Some(404) => Err(error),
        _ => Ok(()),
    }
}

/// The API server heeds a new binding a moment after it has stored it.
async fn patiently<T, F: Future<Output = kube::Result<T>>>(request: impl Fn() -> F) -> Result<T, Error> {
    let mut attempts = 0;
    loop {
        match request().await.map_err(Error::from) {
            Err(error) if error.code() == Some(403) && attempts < 6 => attempts += 1,
            answer => return answer,
        }
        tokio::time::sleep(backoff(attempts, Duration::from_millis(10), Duration::from_secs(1))).await;
    }
}
