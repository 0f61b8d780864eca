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
    if definitions.keys().any(|id| id.kind.is_crd()) {
        await_crds(rig)?;
    }
    for (namespace, objects) in by_namespace {
        send(rig, namespace, objects)?;
    }
    wait(|| Ok(rig.list("deployments,statefulsets,daemonsets")?.iter().filter(|it| !is_up(it)).map(name).collect()))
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

/// `kubectl wait` would take the CRDs one by one.
fn await_crds(rig: &Rig) -> Result<()> {
    let columns = r#"custom-columns=:.metadata.name,:.status.conditions[?(@.type=="Established")].status"#;
    wait(|| {
        let table = rig.kubectl(&["get", "crds", "--no-headers", "-o", columns])?;
        Ok(table.lines().filter(|line| !line.ends_with("True")).map(str::to_owned).collect())
    })
}

fn wait(pending: impl Fn() -> Result<Vec<String>>) -> Result<()> {
    let started = Instant::now();
    loop {
        let pending = pending()?;
        if pending.is_empty() {
            return Ok(());
        }
        ensure!(started.elapsed() < PATIENCE, "never ready after kubectl's install: {}", pending.join(", "));
        thread::sleep(Duration::from_millis(500));
    }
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
