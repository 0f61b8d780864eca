//! The fixed scenario: `app` requires `base`; they are installed, upgraded with a prune and a hook, and deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::proxy::{Fault, Proxy, Upstream};
use crate::support::yaml::{config_map, deployment, job};
use crate::support::{Ran, Scene};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    First,
    Second,
    Deleted,
}

pub(crate) const STAGES: [Stage; 3] = [Stage::First, Stage::Second, Stage::Deleted];

impl Stage {
    /// Writes the stage's files, and returns the command that brings the cluster there.
    pub(crate) fn prepare(self, scene: &Scene) -> &'static str {
        let (version, extra) = match self {
            Self::First => ("one", "old"),
            Self::Second => ("two", "new"),
            Self::Deleted => return "delete --all --yes",
        };
        let hook = |event: &str| format!("helm.sh/hook: {event}, helm.sh/hook-delete-policy: hook-succeeded");
        scene.addon("base", "", &[&config_map("settings", "", &format!("version: {version}"))]);
        let objects = [
            deployment("app", "", ""),
            config_map(extra, "", "a: b"),
            job(&format!("migrate-{version}"), &hook("pre-upgrade"), ""),
            config_map("welcome", &hook("post-install"), ""),
            config_map("farewell", &hook("pre-delete"), ""),
        ];
        scene.addon("app", "requires: [{name: base}]", &objects.each_ref().map(String::as_str));
        "apply ."
    }

    pub(crate) fn reach(self, scene: &Scene) -> Ran {
        scene.fitout(self.prepare(scene))
    }

    /// How many writes lead here from the stage before.
    pub(crate) fn writes(self) -> usize {
        UNDISTURBED[&self].writes
    }

    /// How the scene differs from one that came here undisturbed, if it does.
    pub(crate) fn difference(self, scene: &Scene) -> Option<String> {
        let (found, wanted) = (picture(scene), &UNDISTURBED[&self].picture);
        let (extra, missing): (Vec<_>, Vec<_>) =
            (found.difference(wanted).collect(), wanted.difference(&found).collect());
        (found != *wanted).then(|| format!("extra {extra:?}, missing {missing:?}"))
    }
}

struct Undisturbed {
    writes: usize,
    picture: BTreeSet<String>,
}

static UNDISTURBED: LazyLock<BTreeMap<Stage, Undisturbed>> = LazyLock::new(|| {
    let scene = Scene::new();
    let run = |stage: Stage| {
        let proxy = Proxy::start(&scene, |_| Fault::None);
        proxy.fitout(stage.prepare(&scene)).ok();
        (stage, Undisturbed { writes: proxy.count(|request, _| request.is_step()), picture: picture(&scene) })
    };
    BTreeMap::from(STAGES.map(run))
});

#[test]
fn undisturbed_it_leaves_its_objects_and_records_and_then_nothing() {
    let records = ["record app: \"Active\" \"Healthy\"", "record base: \"Active\" \"Healthy\""];
    for (stage, extra, version) in [(Stage::First, "old", "one"), (Stage::Second, "new", "two")] {
        let objects = [
            format!(r#"configmaps {extra}: {{"a":"b"}}"#),
            format!(r#"configmaps settings: {{"version":"{version}"}}"#),
            "deployments app: 1".to_owned(),
        ];
        assert_eq!(UNDISTURBED[&stage].picture, objects.into_iter().chain(records.map(str::to_owned)).collect());
    }
    assert_eq!(UNDISTURBED[&Stage::Deleted].picture, BTreeSet::new());
}

/// The objects, the records, and any snapshot that is orphaned or missing. Revision numbers are left out,
/// since a run that was cut short may have used one.
fn picture(scene: &Scene) -> BTreeSet<String> {
    let (upstream, id) = (Upstream::of(scene), &scene.id);
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    let mut lines = BTreeSet::new();
    for (root, plural, detail) in [
        ("api/v1", "configmaps", "/data"),
        ("apis/apps/v1", "deployments", "/status/availableReplicas"),
        ("apis/batch/v1", "jobs", "/status/succeeded"),
    ] {
        let objects = upstream.list(&format!("/{root}/namespaces/{id}/{plural}"));
        let ours = objects.iter().filter(|object| name(object) != "kube-root-ca.crt");
        lines.extend(ours.map(|object| format!("{plural} {}: {}", name(object), json!(object.pointer(detail)))));
    }
    let mut listed = BTreeSet::new();
    for map in upstream.list(&format!("/api/v1/namespaces/{id}-state/configmaps")) {
        let Some(addon) = name(&map).strip_prefix("fitout.").map(str::to_owned) else { continue };
        let state: Value = serde_json::from_str(map["data"]["state"].as_str().unwrap()).unwrap();
        let history = state["history"].as_array().unwrap();
        lines.insert(format!("record {addon}: {} {}", state["status"], json!(history.last())["outcome"]));
        listed.extend(history.iter().map(|revision| format!("fitout.{addon}.{}.0", revision["number"])));
    }
    let stored = upstream.list(&format!("/api/v1/namespaces/{id}-state/secrets")).iter().map(name).collect();
    lines.extend(listed.symmetric_difference(&stored).map(|name| format!("orphaned or missing snapshot {name}")));
    lines
}

pub(crate) fn is_locked(scene: &Scene) -> bool {
    !Upstream::of(scene).list(&scene.expand("/apis/coordination.k8s.io/v1/namespaces/$ID-state/leases")).is_empty()
}

/// Runs every stage through the proxy. Each must end as if nothing had happened.
#[track_caller]
pub(crate) fn run_through(scene: &Scene, proxy: &Proxy) {
    for stage in STAGES {
        proxy.fitout(stage.prepare(scene)).ok();
        assert_eq!(stage.difference(scene), None, "at {stage:?}");
        assert!(!is_locked(scene), "at {stage:?}");
    }
}

/// Writes the add-on `slow`, which is ready only once `open_gate` has been called.
pub(crate) fn gated(scene: &Scene) {
    let gate = config_map("gate", "kots.io/wait-for-properties: .data.open=true", "a: b");
    scene.addon("slow", "", &[&gate]);
    scene.addon("after", "requires: [{name: slow}]", &[&config_map("after", "", "a: b")]);
}

/// What the run of a `gated` scene prints while it waits.
pub(crate) const AT_THE_GATE: &str = "waiting for .data.open";

pub(crate) fn open_gate(scene: &Scene) {
    scene.kubectl(r#"patch configmap gate --type merge -p '{"data": {"open": "true"}}'"#);
}
