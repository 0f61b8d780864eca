//! What the planner and the workers share: the hub's objects, and the ways to write them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::fleet::{
    AddonStatus, AgentSpec, ClusterStatus, GROUP, HUB_NAMESPACE, Installation, InstallationSpec, OWN_CLUSTER, VERSION,
};
use fitout_core::hosting::OCM;
use fitout_core::source::Source;
use fitout_engine::load::SecretData;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret, ServiceAccount};
use kube::api::{DynamicObject, ListParams, PartialObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::announcer::Announcer;
use crate::api::{Kind, MANAGER, section};
use crate::cache::{Cache, Object};
use crate::mail::MAILBOX;
use crate::{Error, Options};

/// An object that users write. Its spec goes through the readers, as a file would.
pub(crate) struct Written<S> {
    pub spec: Value,
    pub status: S,
}

pub(crate) type AddonObject = Object<Written<AddonStatus>>;
pub(crate) type ClusterObject = Object<Written<ClusterStatus>>;

pub(crate) struct Hub {
    pub client: Client,
    pub options: Options,
    pub identity: String,
    pub addons: Cache<Written<AddonStatus>>,
    pub clusters: Cache<Written<ClusterStatus>>,
    pub entries: Cache<Written<()>>,
    pub configs: Cache<Written<()>>,
    pub installations: Cache<Installation>,
    /// Only their metadata, which tells when one has changed.
    pub secrets: Cache<()>,
    pub config_maps: Cache<()>,
    /// The metadata of the clusters' own namespaces, and of the accounts and Leases in those.
    pub mailboxes: Cache<()>,
    pub accounts: Cache<()>,
    pub heartbeats: Cache<()>,
    pub announcer: Announcer,
}

/// A kind's cache entry, from the object as the API server has it.
pub(crate) trait Cached: Sized {
    fn parse(object: &DynamicObject) -> Option<Self>;
}

impl<S: serde::de::DeserializeOwned + Default> Cached for Written<S> {
    fn parse(object: &DynamicObject) -> Option<Self> {
        Some(Self { spec: object.data["spec"].clone(), status: section(object, "status") })
    }
}

impl Cached for Installation {
    fn parse(object: &DynamicObject) -> Option<Self> {
        let spec = Deserialize::deserialize(&object.data["spec"]).ok()?;
        let installation = Self { spec, status: section(object, "status") };
        let name = Self::name(&installation.spec.addon, &installation.spec.cluster);
        (object.metadata.name.as_ref() == Some(&name)).then_some(installation)
    }
}

impl Hub {
    pub(crate) fn new(client: Client, options: Options, identity: String) -> Arc<Self> {
        let (addons, clusters, entries, configs, secrets, config_maps) = Default::default();
        let (mailboxes, accounts, heartbeats) = Default::default();
        let installations = Cache::grouped_by(|it: &Installation| Some(it.spec.cluster.as_str()));
        let announcer = Announcer::new(&client, &identity);
        Arc::new(Self {
            client,
            options,
            identity,
            addons,
            clusters,
            entries,
            configs,
            installations,
            secrets,
            config_maps,
            mailboxes,
            accounts,
            heartbeats,
            announcer,
        })
    }

    /// Never returns.
    pub(crate) async fn follow(&self) {
        let all = |kind: Kind| kind.api(&self.client, None);
        tokio::join!(
            self.addons.follow("Addon", all(Kind::Addon), None, Cached::parse),
            self.clusters.follow("Cluster", all(Kind::Cluster), None, Cached::parse),
            self.entries.follow("AddonVersion", all(Kind::AddonVersion), None, Cached::parse),
            self.configs.follow("DeploymentConfig", all(Kind::DeploymentConfig), None, Cached::parse),
            self.installations.follow("Installation", all(Kind::Installation), None, Cached::parse),
            self.secrets.follow_metadata::<Secret>(&self.client, None),
            self.config_maps.follow_metadata::<ConfigMap>(&self.client, None),
            self.mailboxes.follow_metadata::<Namespace>(&self.client, Some(MAILBOX)),
            self.accounts.follow_metadata::<ServiceAccount>(&self.client, Some(MAILBOX)),
            self.heartbeats.follow_metadata::<Lease>(&self.client, Some(MAILBOX)),
        );
    }

    pub(crate) async fn filled(&self) {
        tokio::join!(
            self.addons.filled(),
            self.clusters.filled(),
            self.entries.filled(),
            self.configs.filled(),
            self.installations.filled(),
            self.secrets.filled(),
            self.config_maps.filled(),
            self.mailboxes.filled(),
            self.accounts.filled(),
            self.heartbeats.filled(),
        );
    }

    pub(crate) fn is_own(&self, cluster: &ClusterObject) -> bool {
        (cluster.namespace.as_str(), cluster.name.as_str()) == (HUB_NAMESPACE, OWN_CLUSTER)
            && cluster.body.spec["kubeconfigSecretRef"].is_null()
            && !cluster.is_pulled()
    }

    /// Fails with a conflict if the object is there, and the cache behind.
    pub(crate) async fn create<T: Cached>(
        &self,
        kind: Kind,
        cache: &Cache<T>,
        namespace: &str,
        metadata: Value,
        spec: impl Serialize,
    ) -> Result<(), Error> {
        let object = DynamicObject::deserialize(typed(kind, json!({"metadata": metadata, "spec": spec})))
            .map_err(std::io::Error::other)?;
        let params = PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() };
        remember(cache, &kind.api(&self.client, Some(namespace)).create(&params, &object).await?);
        Ok(())
    }

    /// Fails with a conflict if the object has changed since `known`.
    pub(crate) async fn set_spec(&self, known: &Object<Installation>, spec: &InstallationSpec) -> Result<(), Error> {
        // In a merge patch, only a null removes a field.
        let mut fields: Map<_, _> = json!(known.body.spec)
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| (key.clone(), Value::Null))
            .collect();
        fields.extend(json!(spec).as_object().cloned().unwrap_or_default());
        let patch = json!({"metadata": {"resourceVersion": known.resource_version}, "spec": fields});
        let api = Kind::Installation.api(&self.client, Some(&known.namespace));
        remember(&self.installations, &api.patch(&known.name, &merging(), &Patch::Merge(patch)).await?);
        Ok(())
    }

    /// After an outage the watches come back one by one, and no add-on may be removed for labels that are out of date.
    pub(crate) async fn confirm(&self, cluster: &ClusterObject) -> Result<(), Error> {
        let live = Kind::Cluster.api(&self.client, Some(&cluster.namespace)).get_metadata(&cluster.name).await?;
        let live = Object::new(&live.metadata, ());
        if (&live.uid, &live.labels) == (&cluster.uid, &cluster.labels) { Ok(()) } else { Err(Error::Behind) }
    }

    /// The same for an Installation whose Cluster the cache lacks.
    pub(crate) async fn confirm_gone(&self, orphan: &Object<Installation>) -> Result<(), Error> {
        let (api, spec) = (Kind::Cluster.api(&self.client, Some(&orphan.namespace)), &orphan.body.spec);
        let live = api.get_metadata_opt(&spec.cluster).await?.map(|live| Object::new(&live.metadata, ()));
        if live.is_some_and(|live| live.uid == spec.cluster_uid && !live.is_deleted) {
            Err(Error::Behind)
        } else {
            Ok(())
        }
    }

    /// Fails unless the caches have all that a namespace's Addons are read with.
    pub(crate) async fn confirm_inputs(&self, namespace: &str) -> Result<(), Error> {
        async fn confirm<S>(api: Api<DynamicObject>, cache: &Cache<Written<S>>) -> Result<(), Error> {
            let is_known = |listed: &PartialObjectMeta<DynamicObject>| {
                let live = Object::new(&listed.metadata, ());
                let known = cache.get(&live.namespace, &live.name);
                known.is_some_and(|it| {
                    (&it.uid, it.generation, &it.labels) == (&live.uid, live.generation, &live.labels)
                })
            };
            if api.list_metadata(&ListParams::default()).await?.iter().all(is_known) {
                Ok(())
            } else {
                Err(Error::Behind)
            }
        }
        let api = |kind: Kind| kind.api(&self.client, Some(namespace));
        let (configs, entries) =
            (confirm(api(Kind::DeploymentConfig), &self.configs), confirm(api(Kind::AddonVersion), &self.entries));
        tokio::try_join!(configs, entries, confirm(api(Kind::Cluster), &self.clusters)).map(drop)
    }

    /// With `is_exact`, it fails if the object has changed at all since `known`.
    pub(crate) async fn set_status<T: Cached>(
        &self,
        kind: Kind,
        cache: &Cache<T>,
        known: &Object<T>,
        status: &impl Serialize,
        is_exact: bool,
    ) -> Result<(), Error> {
        let mut object = typed(kind, json!({"metadata": {"name": known.name, "uid": known.uid}, "status": status}));
        if is_exact {
            object["metadata"]["resourceVersion"] = known.resource_version.clone().into();
        }
        let api = kind.api(&self.client, Some(&known.namespace));
        remember(
            cache,
            &api.patch_status(&known.name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(object)).await?,
        );
        Ok(())
    }

    pub(crate) async fn set_finalizers(&self, addon: &AddonObject, finalizers: Vec<String>) -> Result<(), Error> {
        let patch = json!({"metadata": {"resourceVersion": addon.resource_version, "finalizers": finalizers}});
        let api = Kind::Addon.api(&self.client, Some(&addon.namespace));
        let patched = api.patch(&addon.name, &merging(), &Patch::Merge(patch)).await?;
        if addon.is_deleted && finalizers.is_empty() {
            self.addons.forget(addon)
        } else {
            remember(&self.addons, &patched)
        }
        Ok(())
    }

    pub(crate) async fn secret(&self, namespace: &str, name: &str) -> Result<Option<SecretData>, Error> {
        crate::stored::secret(&self.client, namespace, name).await
    }

    pub(crate) async fn login(&self, namespace: &str, source: &Source) -> Result<Option<SecretData>, Error> {
        let Some(name) = source.secret_ref.as_ref().map(|it| &it.name) else { return Ok(None) };
        Ok(Some(self.secret(namespace, name).await?.ok_or_else(|| crate::stored::no_login(name))?))
    }
}

impl ClusterObject {
    pub(crate) fn is_pulled(&self) -> bool {
        !self.body.spec["agent"].is_null()
    }

    /// A heartbeat that cannot be read must not revoke the agent. The planner says what is wrong with it.
    pub(crate) fn agent(&self) -> Option<AgentSpec> {
        let agent = self.is_pulled().then(|| &self.body.spec["agent"])?;
        let accepted = Deserialize::deserialize(&agent["accepted"]).ok();
        Some(AgentSpec { accepted, heartbeat: Deserialize::deserialize(&agent["heartbeat"]).ok() })
    }

    pub(crate) fn secret_name(&self) -> String {
        crate::kubeconfig::secret_name(&self.name, &self.body.spec)
    }
}

fn merging() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() }
}

fn typed(kind: Kind, mut object: Value) -> Value {
    (object["apiVersion"], object["kind"]) = (format!("{GROUP}/{VERSION}").into(), format!("{kind:?}").into());
    object
}

fn remember<T: Cached>(cache: &Cache<T>, answer: &DynamicObject) {
    T::parse(answer).into_iter().for_each(|body| cache.written(Object::new(&answer.metadata, body)));
}

impl<S> Object<Written<S>> {
    /// The document that a file would hold.
    pub(crate) fn document(&self, kind: Kind) -> Vec<u8> {
        let metadata = json!({"name": self.name, "labels": self.labels, "annotations": self.switches()});
        typed(kind, json!({"metadata": metadata, "spec": self.body.spec})).to_string().into_bytes()
    }

    /// Changes whenever that document does.
    pub(crate) fn edition(&self) -> impl Serialize {
        (&self.uid, self.generation, &self.labels, self.switches(), self.is_deleted)
    }

    /// The annotations that its readers heed.
    fn switches(&self) -> BTreeMap<&String, &String> {
        self.annotations.iter().filter(|(key, _)| key.contains(OCM)).collect()
    }
}
