//! Installs add-ons as someone without Fitout would, so that there is something to adopt.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fitout_core::object::{Object, ObjectId};
use serde_json::{Value, json};

use super::entries::Entry;
use crate::rig::Rig;

/// Client-side apply copies an object into an annotation, and annotations hold this much in all.
const ANNOTATION_BYTES: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(300);

pub(super) fn install(rig: &Rig, set: &[&Entry]) -> Result<()> {
    let mut definitions: BTreeMap<ObjectId, Object> = BTreeMap::new();
    let mut by_namespace: BTreeMap<&str, Vec<&Object>> = BTreeMap::new();
    for entry in set {
        for object in entry.objects.iter().filter(|object| object.annotation("helm.sh/hook").is_none()) {
            let id = object.id();
            if id.kind.is_crd() || id.kind.is_namespace() {
                definitions.insert(id.clone(), object.clone());
            } else {
                by_namespace.entry(id.namespace.as_deref().unwrap_or(&entry.namespace)).or_default().push(object);
            }
        }
    }
    let existing = rig.list("namespaces")?;
    for name in by_namespace.keys().filter(|name| !existing.iter().any(|live| live["metadata"]["name"] == **name)) {
        let bare = Object::new(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))?;
        definitions.entry(bare.id().clone()).or_insert(bare);
    }
    send(rig, "default", definitions.values())?;
    await_all(rig, "customresourcedefinitions", is_established)?;
    for (namespace, objects) in by_namespace {
        send(rig, namespace, objects)?;
    }
    await_all(rig, "deployments,statefulsets,daemonsets", is_up)
}

/// The name and UID of each pod that is running and is not being deleted.
pub(super) fn running_pods(rig: &Rig) -> Result<BTreeSet<String>> {
    let pods = rig.list("pods")?;
    let running = |pod: &&Value| pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null();
    Ok(pods.iter().filter(running).map(|pod| format!("{} {}", name(pod), pod["metadata"]["uid"])).collect())
}

fn send<'a>(rig: &Rig, namespace: &str, objects: impl IntoIterator<Item = &'a Object>) -> Result<()> {
    // The margin is for the object's other annotations, and for kubectl's own way of escaping.
    let fits = |object: &&Object| object.json().len() < ANNOTATION_BYTES / 100 * 95;
    let (small, large): (Vec<_>, Vec<_>) = objects.into_iter().partition(fits);
    for (verb, objects) in [(&["apply", "--server-side=false"][..], small), (&["create"], large)] {
        if !objects.is_empty() {
            fs_err::write(rig.path("objects.json"), objects.into_iter().map(Object::json).collect::<String>())?;
            rig.kubectl(&[verb, &["--namespace", namespace, "--filename", "objects.json"]].concat())?;
        }
    }
    Ok(())
}

/// `kubectl wait` would take the objects one by one.
fn await_all(rig: &Rig, kinds: &str, is_ready: fn(&Value) -> bool) -> Result<()> {
    let started = Instant::now();
    loop {
        let pending: Vec<_> = rig.list(kinds)?.iter().filter(|object| !is_ready(object)).map(name).collect();
        if pending.is_empty() {
            return Ok(());
        }
        ensure!(started.elapsed() < PATIENCE, "never ready after kubectl's install: {}", pending.join(", "));
        thread::sleep(Duration::from_millis(500));
    }
}

fn is_established(crd: &Value) -> bool {
    let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}

fn is_up(workload: &Value) -> bool {
    let status = &workload["status"];
    let (ready, wanted) = match workload["kind"].as_str() {
        Some("DaemonSet") => (&status["numberReady"], &status["desiredNumberScheduled"]),
        _ => (&status["readyReplicas"], &workload["spec"]["replicas"]),
    };
    status["observedGeneration"] == workload["metadata"]["generation"]
        && ready.as_u64().unwrap_or(0) == wanted.as_u64().unwrap_or(0)
}

fn name(object: &Value) -> String {
    ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default()).join("/")
}
