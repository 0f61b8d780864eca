//! What the commands do with a hub. All of it goes through the hub's API server.

mod agents;
mod credentials;
mod follow;
mod objects;
mod plan;
mod push;
mod register;
mod rollouts;
mod survey;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use fitout_core::diagnostic::Diagnostic;
use fitout_core::json::Lenient;
use fitout_core::site::other_names;
use fitout_engine::Access;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{DynamicObject, ListParams, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::agents::Invitee;
pub use self::follow::{Follower, Shelf};
pub use self::plan::ClusterPlan;
pub use self::push::{Action, Change, Parcel, PushOptions, Rehearsal, Target};
pub use self::register::{Registered, Registration, Removed};
pub use self::survey::Roster;
use crate::Error;
use crate::api::{Kind, connect};

/// An annotation: the `--stack` with which the object was pushed.
pub(crate) const STACK: &str = "fitout.dev/stack";
/// How many requests are under way at once.
const AT_ONCE: usize = 16;

/// One namespace of a hub.
pub struct Hub {
    client: Client,
    pub namespace: String,
    /// Told of what happens by the way, such as that the hub has gone away during a watch.
    pub tell: Option<fn(&str)>,
}

/// Objects of that namespace, by kind and name.
#[derive(Clone, Default)]
pub struct Holdings([BTreeMap<String, Value>; Kind::ALL.len()]);

impl Holdings {
    fn of(&self, kind: Kind) -> &BTreeMap<String, Value> {
        &self.0[kind as usize]
    }

    fn of_mut(&mut self, kind: Kind) -> &mut BTreeMap<String, Value> {
        &mut self.0[kind as usize]
    }
}

impl Shelf for Holdings {
    fn put(&mut self, kind: Kind, object: Value) {
        self.of_mut(kind).insert(name_of(&object).to_owned(), object);
    }

    fn remove(&mut self, kind: Kind, name: &str) {
        self.of_mut(kind).remove(name);
    }

    fn clear(&mut self, kind: Kind) {
        self.of_mut(kind).clear();
    }
}

impl Hub {
    pub async fn connect(access: &Access, namespace: &str) -> Result<Self, Error> {
        Ok(Self { client: connect(access).await?, namespace: namespace.to_owned(), tell: None })
    }

    fn api(&self, kind: Kind) -> Api<DynamicObject> {
        kind.api(&self.client, Some(&self.namespace))
    }

    pub async fn read(&self, kinds: &[Kind]) -> Result<Holdings, Error> {
        self.read_into(kinds).await
    }

    async fn read_into<S: Shelf>(&self, kinds: &[Kind]) -> Result<S, Error> {
        let shelf = Mutex::new(S::default());
        let put = |kind, object| shelf.lock().unwrap_or_else(PoisonError::into_inner).put(kind, object);
        try_join_all(kinds.iter().map(|&kind| list_each(self.api(kind), move |object| put(kind, object)))).await?;
        Ok(shelf.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// An object that the user has named.
    async fn named(&self, kind: Kind, name: &str) -> Result<Value, Error> {
        match self.api(kind).get_opt(name).await? {
            Some(object) => Ok(as_json(object)),
            None => Err(self.unknown(kind, name, self.read(&[kind]).await?.of(kind).keys())),
        }
    }

    fn unknown<'a>(&self, kind: Kind, name: &str, known: impl Iterator<Item = &'a String> + Clone) -> Error {
        Diagnostic::new(format!("the hub has no {kind:?} named `{name}` in the namespace {}", self.namespace))
            .hint(other_names(name, known, "it has none there at all; -n names another namespace"))
            .into()
    }

    async fn annotate(&self, kind: Kind, name: &str, annotations: Value) -> Result<Value, Error> {
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        Ok(as_json(self.api(kind).patch(name, &PatchParams::default(), &patch).await?))
    }
}

async fn list(api: Api<DynamicObject>) -> Result<Vec<Value>, Error> {
    let mut objects = Vec::new();
    list_each(api, |object| objects.push(object)).await?;
    Ok(objects)
}

async fn list_each(api: Api<DynamicObject>, mut take: impl FnMut(Value)) -> Result<(), Error> {
    let mut page = ListParams::default().limit(500);
    loop {
        let listed = api.list(&page).await.map_err(not_a_hub)?;
        listed.items.into_iter().map(as_json).for_each(&mut take);
        page.continue_token = listed.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(());
        }
    }
}

fn not_a_hub(error: kube::Error) -> Error {
    match Error::from(error) {
        error if error.code() == Some(404) => unavailable(
            Diagnostic::new("this cluster is not a hub: it does not serve Fitout's kinds")
                .hint("name the hub with --context or --kubeconfig, or make one with `fitout hub install`"),
        ),
        error => error,
    }
}

fn unavailable(problem: Diagnostic) -> Error {
    fitout_engine::Error::Unavailable(vec![problem]).into()
}

/// A user who may not see namespaces is taken to have been given one.
/// Returns whether it was missing.
pub(crate) async fn ensure_namespace(client: &Client, name: &str) -> Result<bool, Error> {
    let api = Api::<Namespace>::all(client.clone());
    if !matches!(api.get_metadata_opt(name).await, Ok(None)) {
        return Ok(false);
    }
    let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
    crate::api::create_unless_there(&api, &Namespace { metadata, ..Namespace::default() }).await.map(|()| true)
}

fn as_json(mut object: DynamicObject) -> Value {
    object.metadata.managed_fields = None;
    json!(object)
}

/// The part of an object that Fitout's readers take.
fn as_document(object: &Value) -> Vec<u8> {
    let metadata = json!({"name": name_of(object), "labels": object["metadata"]["labels"], "annotations": object["metadata"]["annotations"]});
    let (version, kind) = (&object["apiVersion"], &object["kind"]);
    json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": object["spec"]}).to_string().into_bytes()
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].text()
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

fn is_leaving(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// One that is missing or malformed counts as empty.
fn part<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

/// Another each time.
fn token() -> String {
    format!("{:010x}", rand::random::<u64>() >> 24)
}
