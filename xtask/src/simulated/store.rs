//! One simulated cluster's objects.

use std::collections::BTreeMap;

use axum::http::{Method, StatusCode};
use fitout_core::json::Lenient;
use fitout_core::selector::Labels;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

/// An object's path, or with no name a collection's.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    plural: String,
    namespace: Option<String>,
    pub name: Option<String>,
}

pub(super) struct Selection {
    address: Address,
    labels: String,
}

struct Stored {
    version: u64,
    labels: Labels,
    json: Box<str>,
}

pub(super) struct Store {
    index: usize,
    version: u64,
    objects: BTreeMap<Address, Stored>,
    watches: Vec<(Selection, UnboundedSender<String>)>,
    /// Requests, and the writes among them.
    pub traffic: (usize, usize),
}

impl Address {
    pub(super) fn parse(path: &str) -> Option<Self> {
        let parts: Vec<_> = path.split('/').skip(if path.starts_with("/api/") { 3 } else { 4 }).collect();
        let (namespace, rest) = match &parts[..] {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some((*namespace).to_owned()), rest),
            rest => (None, rest),
        };
        Some(Self { plural: (*rest.first()?).to_owned(), namespace, name: rest.get(1).map(|name| (*name).to_owned()) })
    }
}

impl Selection {
    pub(super) fn new(address: &Address, query: &BTreeMap<String, String>) -> Self {
        let named = query.get("fieldSelector").and_then(|it| it.strip_prefix("metadata.name=")).map(str::to_owned);
        let address = Address { name: address.name.clone().or(named), ..address.clone() };
        Self { address, labels: query.get("labelSelector").cloned().unwrap_or_default() }
    }

    fn has(&self, address: &Address, labels: &Labels) -> bool {
        let holds = |term: &str| match (term.split_once("!="), term.split_once('=')) {
            (Some((key, value)), _) => labels.get(key).is_none_or(|it| it != value),
            (_, Some((key, value))) => labels.get(key).is_some_and(|it| it == value),
            _ => term.is_empty() || labels.contains_key(term),
        };
        let Address { plural, namespace, name } = &self.address;
        *plural == address.plural
            && (namespace.is_none() || *namespace == address.namespace)
            && (name.is_none() || *name == address.name)
            && self.labels.split(',').all(holds)
    }
}

impl Store {
    pub(super) fn new(index: usize) -> Self {
        let mut store = Self { index, version: 0, objects: BTreeMap::new(), watches: Vec::new(), traffic: (0, 0) };
        let namespaces = Address { plural: "namespaces".to_owned(), namespace: None, name: None };
        let _ = store.write(&Method::POST, namespaces, json!({"metadata": {"name": "kube-system"}}), false);
        store
    }

    fn selected<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = (&'a Address, &'a Stored)> {
        self.objects.iter().filter(|(address, stored)| selection.has(address, &stored.labels))
    }

    pub(super) fn get(&self, address: &Address) -> Result<String, StatusCode> {
        self.objects.get(address).map(|stored| stored.json.to_string()).ok_or(StatusCode::NOT_FOUND)
    }

    pub(super) fn list(&self, selection: &Selection) -> String {
        let items: Vec<_> = self.selected(selection).map(|(_, stored)| &*stored.json).collect();
        format!(r#"{{"metadata":{{"resourceVersion":"{}"}},"items":[{}]}}"#, self.version, items.join(","))
    }

    /// It catches up on what has been written since `version`, though not on deletions.
    pub(super) fn watch(&mut self, selection: Selection, version: u64) -> UnboundedReceiver<String> {
        let (sender, events) = mpsc::unbounded_channel();
        for (_, stored) in self.selected(&selection).filter(|(_, stored)| stored.version > version) {
            let _ = sender.send(event("MODIFIED", stored));
        }
        self.watches.retain(|(_, sender)| !sender.is_closed());
        self.watches.push((selection, sender));
        events
    }

    pub(super) fn delete(&mut self, selection: &Selection) -> String {
        let gone: Vec<_> =
            self.objects.extract_if(.., |address, stored| selection.has(address, &stored.labels)).collect();
        gone.iter().for_each(|(address, stored)| self.announce("DELETED", address, stored));
        json!({"kind": "Status", "status": "Success"}).to_string()
    }

    pub(super) fn write(
        &mut self,
        method: &Method,
        address: Address,
        mut object: Value,
        is_dry_run: bool,
    ) -> Result<String, StatusCode> {
        let address = Address { name: Some(object["metadata"]["name"].text().to_owned()), ..address };
        let old: Option<Value> = self.objects.get(&address).and_then(|stored| serde_json::from_str(&stored.json).ok());
        match &old {
            Some(_) if method == Method::POST => return Err(StatusCode::CONFLICT),
            None if method == Method::PUT => return Err(StatusCode::NOT_FOUND),
            _ => {}
        }
        self.version += 1;
        let mut owned = object.clone();
        owned.as_object_mut().ok_or(StatusCode::BAD_REQUEST)?.retain(|key, _| key != "apiVersion" && key != "kind");
        owned["metadata"] =
            json!({"labels": object["metadata"]["labels"], "annotations": object["metadata"]["annotations"]});
        let operation = if method == Method::PATCH { "Apply" } else { "Update" };
        let manager =
            json!({"manager": "fitout", "operation": operation, "fieldsType": "FieldsV1", "fieldsV1": fields(&owned)});
        let (old, metadata) = (old.unwrap_or_default(), &mut object["metadata"]);
        let generation = old["metadata"]["generation"].count() + 1;
        metadata["uid"] =
            old["metadata"].get("uid").cloned().unwrap_or_else(|| format!("{}-{}", self.index, self.version).into());
        metadata["namespace"] = json!(address.namespace);
        (metadata["generation"], metadata["resourceVersion"]) = (json!(generation), json!(self.version.to_string()));
        metadata["managedFields"] = json!([manager]);
        if address.plural == "deployments" {
            let count = &object["spec"]["replicas"];
            object["status"] = json!({
                "observedGeneration": generation, "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
                "conditions": [{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}],
            });
        }
        let json = object.to_string();
        if !is_dry_run {
            let stored = Stored {
                version: self.version,
                labels: object["metadata"]["labels"].text_map(),
                json: json.as_str().into(),
            };
            self.announce(if old.is_null() { "ADDED" } else { "MODIFIED" }, &address, &stored);
            self.objects.insert(address, stored);
        }
        Ok(json)
    }

    fn announce(&self, kind: &str, address: &Address, stored: &Stored) {
        for (_, sender) in self.watches.iter().filter(|(selection, _)| selection.has(address, &stored.labels)) {
            let _ = sender.send(event(kind, stored));
        }
    }
}

fn event(kind: &str, stored: &Stored) -> String {
    format!("{{\"type\":\"{kind}\",\"object\":{}}}\n", stored.json)
}

/// As `fieldsV1`. A list counts as keyed if its items have names.
fn fields(value: &Value) -> Value {
    let owned: Map<_, _> = match value {
        Value::Object(map) => {
            map.iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (format!("f:{key}"), fields(it))).collect()
        }
        Value::Array(items) => items
            .iter()
            .filter_map(|it| Some((format!("k:{}", json!({"name": it.get("name")?})), fields(it))))
            .collect(),
        _ => Map::new(),
    };
    owned.into()
}
