//! Keeps a Cluster beside each of Cluster API's that has a kubeconfig.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::time::Duration;

use fitout_core::addon::API_VERSION;
use fitout_core::json::Lenient;
use fitout_core::selector::Labels;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ObjectMeta, Patch, Preconditions};
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::api::Kind;

const GROUP: &str = "cluster.x-k8s.io";
/// A label or annotation of a Cluster API Cluster: with `true`, it gets no Cluster of Fitout's.
pub(crate) const IGNORE: &str = "fitout.dev/ignore";
/// An annotation of the Clusters that are made here: the keys of the labels that were copied.
pub(crate) const COPIED: &str = "fitout.dev/cluster-api-labels";
const SECRET_SUFFIX: &str = "-kubeconfig";
const RETRY: Duration = Duration::from_secs(5);

/// A cluster's namespace and name.
type Key = (String, String);

#[derive(Clone, Copy)]
enum Side {
    Theirs,
    Secret,
    Ours,
}

/// Never returns. It watches nothing but for the CRD until that is there.
pub(crate) async fn follow(client: Client) {
    let crds = ApiResource::from_gvk(&GroupVersionKind::gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition"));
    let config = crate::api::watching().fields(&format!("metadata.name=clusters.{GROUP}"));
    let mut events = watcher::watcher(Api::<DynamicObject>::all_with(client.clone(), &crds), config)
        .backoff(crate::api::Pauses::default())
        .boxed();
    let (mut version, mut listed, mut work) = (None, None, std::future::pending().boxed());
    loop {
        let event = tokio::select! {
            Some(event) = events.next() => event,
            () = &mut work => continue,
        };
        let now = match event {
            Ok(Event::Apply(crd)) => served_version(&crd.data),
            Ok(Event::Delete(_)) => None,
            Ok(Event::InitDone) => listed.take(),
            Ok(Event::InitApply(crd)) => {
                listed = served_version(&crd.data);
                continue;
            }
            Ok(Event::Init) => continue,
            Err(error) => {
                tracing::warn!(%error, "cannot watch for Cluster API");
                continue;
            }
        };
        if now != version {
            version = now;
            work = match &version {
                Some(version) => mirror(client.clone(), version.clone()).boxed(),
                None => std::future::pending().boxed(),
            };
        }
    }
}

fn served_version(crd: &Value) -> Option<String> {
    let is_established = |it: &Value| it["type"] == "Established" && it["status"] == "True";
    crd["status"]["conditions"].items().iter().find(|it| is_established(it))?;
    // The stored version needs no conversion webhook.
    let served = crd["spec"]["versions"].items().iter().filter(|it| it["served"] == true);
    served.max_by_key(|it| it["storage"] == true).map(|it| it["name"].text().to_owned())
}

async fn mirror(client: Client, version: String) {
    let theirs = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, &version, "Cluster"));
    let of_kind = |resource| Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), resource);
    let mut events = stream::select_all([
        watch(Side::Theirs, of_kind(&theirs)),
        watch(Side::Secret, Api::<PartialObjectMeta<Secret>>::all(client.clone())),
        watch(Side::Ours, of_kind(&Kind::Cluster.resource())),
    ]);
    let (mut sides, mut due) = (<[Known; 3]>::default(), BTreeSet::new());
    let mut retries = tokio::time::interval(RETRY);
    let mut failed = BTreeSet::new();
    loop {
        tokio::select! {
            Some((side, event)) = events.next() => sides[side as usize].take(side, event, &mut due),
            _ = retries.tick(), if !failed.is_empty() => {
                retries.reset();
                due.append(&mut failed);
            }
        }
        if !sides.iter().all(|side| side.is_whole) {
            continue;
        }
        for key in std::mem::take(&mut due) {
            let known = sides.each_ref().map(|side| side.objects.get(&key));
            match settle(&client, &theirs, &key, known).await {
                Ok(()) => {}
                // What has got there first is on its way through the watch.
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                Err(error) => {
                    tracing::warn!(namespace = key.0, cluster = key.1, %error, "cannot follow a Cluster API cluster");
                    failed.insert(key);
                }
            }
        }
    }
}

fn watch<K>(side: Side, api: Api<K>) -> BoxStream<'static, (Side, Event<ObjectMeta>)>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let meta = |object: K| ObjectMeta { managed_fields: None, ..object.meta().clone() };
    let events =
        watcher::watcher(api, crate::api::watching()).backoff(crate::api::Pauses::default()).filter_map(move |event| {
            let event = event.inspect_err(|error| tracing::warn!(%error, "cannot watch for Cluster API clusters")).ok();
            std::future::ready(event.map(|event| match event {
                Event::Apply(object) => Event::Apply(meta(object)),
                Event::InitApply(object) => Event::InitApply(meta(object)),
                Event::Delete(object) => Event::Delete(meta(object)),
                Event::Init => Event::Init,
                Event::InitDone => Event::InitDone,
            }))
        });
    events.map(move |event| (side, event)).boxed()
}

#[derive(Default)]
struct Known {
    objects: BTreeMap<Key, ObjectMeta>,
    is_whole: bool,
}

impl Known {
    fn take(&mut self, side: Side, event: Event<ObjectMeta>, due: &mut BTreeSet<Key>) {
        let (meta, exists) = match event {
            Event::Init => return due.extend(std::mem::take(self).objects.into_keys()),
            Event::InitDone => return self.is_whole = true,
            Event::Apply(meta) | Event::InitApply(meta) => (meta, true),
            Event::Delete(meta) => (meta, false),
        };
        let suffix = if matches!(side, Side::Secret) { SECRET_SUFFIX } else { "" };
        let name = meta.name.as_ref().and_then(|name| name.strip_suffix(suffix)).map(str::to_owned);
        let Some(key) = meta.namespace.clone().zip(name) else { return };
        match exists {
            true => self.objects.insert(key.clone(), meta),
            false => self.objects.remove(&key),
        };
        due.insert(key);
    }
}

async fn settle(
    client: &Client,
    kind: &ApiResource,
    (namespace, name): &Key,
    [theirs, secret, ours]: [Option<&ObjectMeta>; 3],
) -> kube::Result<()> {
    let api = Kind::Cluster.api(client, Some(namespace));
    let entry = |map: &Option<Labels>, key: &str| map.as_ref()?.get(key).cloned();
    let opts_out =
        |it: &ObjectMeta| [&it.labels, &it.annotations].iter().any(|map| entry(map, IGNORE).as_deref() == Some("true"));
    let copied = ours.and_then(|ours| entry(&ours.annotations, COPIED));
    if ours.is_some_and(|ours| copied.is_none() || ours.deletion_timestamp.is_some()) {
        return Ok(());
    }
    let Some(theirs) = theirs.filter(|theirs| !opts_out(theirs)) else {
        let Some(ours) = ours else { return Ok(()) };
        let same = Preconditions { uid: ours.uid.clone(), resource_version: None };
        return api.delete_opt(name, &DeleteParams::default().preconditions(same)).await.map(drop);
    };
    let labels = theirs.labels.clone().unwrap_or_default();
    let keys = labels.keys().map(String::as_str).collect::<Vec<_>>().join(",");
    // It also tells GitOps tools that an object with their labels is not theirs to prune.
    let owners = json!([{"apiVersion": kind.api_version, "kind": kind.kind, "name": name, "uid": theirs.uid}]);
    let mut metadata =
        json!({"name": name, "labels": labels, "annotations": {COPIED: keys}, "ownerReferences": owners});
    let Some((ours, copied)) = ours.zip(copied) else {
        if secret.is_none() || theirs.deletion_timestamp.is_some() {
            return Ok(());
        }
        let cluster = json!({"apiVersion": API_VERSION, "kind": "Cluster", "metadata": metadata, "spec": {}});
        let cluster = serde_json::from_value(cluster).map_err(kube::Error::SerdeError)?;
        return api.create(&Default::default(), &cluster).await.map(drop);
    };
    let is_owned = ours.owner_references.iter().flatten().any(|owner| Some(&owner.uid) == theirs.uid.as_ref());
    if is_owned && copied == keys && labels.iter().all(|(key, value)| entry(&ours.labels, key).as_ref() == Some(value))
    {
        return Ok(());
    }
    let gone = copied.split_terminator(',').map(|key| (key.to_owned(), Value::Null));
    metadata["labels"] = Map::from_iter(gone.chain(labels.into_iter().map(|(key, value)| (key, value.into())))).into();
    metadata["resourceVersion"] = json!(ours.resource_version);
    api.patch(name, &Default::default(), &Patch::Merge(json!({"metadata": metadata}))).await.map(drop)
}
