//! A thousand clusters of thirty add-ons, as a hub would leave them on its API server. No hub runs.

use std::time::Instant;

use anyhow::Result;
use fitout_core::yaml;
use reqwest::Method;
use serde_json::{Value, json};

use super::pages::Dashboard;
use super::{ADDONS, CHANGES};
use crate::binary::Binary;
use crate::documents;
use crate::fleet::OBJECTS;
use crate::rig::Rig;

const CLUSTERS: usize = 1000;
const THEN: &str = "2026-01-01T00:00:00Z";
const VIEWS: [&str; 8] = [
    "",
    "fleet?page=20",
    "fleet?label=env%3Dprod&tag=team%3Dplatform&status=Active",
    "graph?name=addon-29",
    "timeline",
    "rollouts",
    "addon?name=addon-0",
    "graph?cluster=cluster-500",
];

pub(crate) struct LargeFleet(Rig);

pub(super) struct Trial {
    pub start: f64,
    /// With its style sheet and script.
    pub first_view: f64,
    pub slowest_view: f64,
    pub delays: Vec<f64>,
    pub peak_megabytes: Option<f64>,
    pub report: f64,
}

impl LargeFleet {
    pub(crate) fn write() -> Result<Self> {
        let rig = Rig::start()?;
        let mut definitions = Vec::new();
        for document in yaml::read("crds", fitout_hub::crds::as_yaml().as_bytes()) {
            // Without it, one request writes an object and its status.
            let mut crd = document?.value;
            crd["spec"]["versions"][0]["subresources"].take();
            definitions.push(crd);
        }
        documents::write(&rig.path("crds.yaml"), definitions)?;
        rig.kubectl(&["create", "-f", "crds.yaml"])?;
        rig.kubectl(&["wait", "--for=condition=Established", "crd", "--all"])?;
        let installations =
            (0..CLUSTERS).flat_map(|cluster| (0..ADDONS).map(move |addon| installation(addon, cluster)));
        rig.plane.apply_all((0..CLUSTERS).map(cluster).chain((0..ADDONS).map(addon)).chain(installations))?;
        Ok(Self(rig))
    }

    pub(super) fn measure(&self, binary: &Binary) -> Result<Trial> {
        let (rig, began) = (&self.0, Instant::now());
        let dashboard = Dashboard::open(rig, binary, &["-n", "default"], 10)?;
        dashboard.until(&format!("{} Active", CLUSTERS * ADDONS))?;
        let start = began.elapsed().as_secs_f64();
        let set = |index: usize, status: &str| {
            let path = format!("{OBJECTS}/installations/addon-{index}.cluster-{}", 97 * index);
            rig.plane.request(Method::PATCH, &path, Some(json!({"status": {"status": status}})))
        };
        let mut delays = Vec::new();
        for index in 0..CHANGES {
            let sent = Instant::now();
            set(index, "Degraded")?;
            dashboard.until(&format!(">{} Degraded", index + 1))?;
            delays.push(sent.elapsed().as_secs_f64());
        }
        let first =
            ["", "style.css", "live.js"].iter().map(|view| Ok(dashboard.get(view)?.len())).sum::<Result<usize>>()?;
        let mut slowest_view = 0.0_f64;
        for view in VIEWS {
            let asked = Instant::now();
            dashboard.get(view)?;
            slowest_view = slowest_view.max(asked.elapsed().as_secs_f64());
        }
        let peak_megabytes = dashboard.peak_megabytes();
        drop(dashboard);
        let report =
            crate::measure::run(&mut rig.command(&binary.path(), &["report", "-n", "default", "--out", "-"])?)?;
        (0..CHANGES).try_for_each(|index| set(index, "Active").map(drop))?;
        Ok(Trial {
            start,
            first_view: first as f64 / 1e6,
            slowest_view,
            delays,
            peak_megabytes,
            report: report.stdout.len() as f64 / 1e6,
        })
    }
}

fn object(kind: &str, name: &str, spec: Value, mut status: Value) -> (String, Value) {
    let ready = json!({"type": "Ready", "status": "True", "reason": "Active", "message": "", "observedGeneration": 1, "lastTransitionTime": THEN});
    (status["observedGeneration"], status["conditions"]) = (json!(1), json!([ready]));
    let mut object = documents::document(kind, name, spec);
    object["status"] = status;
    (format!("{OBJECTS}/{}s/{name}", kind.to_lowercase()), object)
}

fn cluster(index: usize) -> (String, Value) {
    let (path, mut object) = object("Cluster", &format!("cluster-{index}"), json!({}), json!({"version": "1.34.3"}));
    object["metadata"]["labels"] =
        json!({"env": (["dev", "stage", "prod"][index % 3]), "region": format!("region-{}", index % 10)});
    (path, object)
}

fn addon(index: usize) -> (String, Value) {
    let spec = json!({"source": {"chart": {"repo": "https://charts.invalid", "name": "chart", "version": "1.0.0"}}, "clusters": {}});
    let counts = json!({"total": CLUSTERS, "ready": CLUSTERS, "healthy": CLUSTERS, "updated": CLUSTERS});
    let rollout = json!({"phase": "Complete", "stages": [{"name": "all", "done": CLUSTERS}]});
    object(
        "Addon",
        &format!("addon-{index}"),
        spec,
        json!({"status": "Active", "clusters": counts, "rollout": rollout}),
    )
}

fn installation(addon: usize, cluster: usize) -> (String, Value) {
    let (name, cluster, goal) =
        (format!("addon-{addon}"), format!("cluster-{cluster}"), fitout_core::digest::Digest::of(&addon));
    let need = |rest| json!({"name": format!("addon-{}", rest / 3), "reason": "requires it", "inferred": false});
    let mark = |(at, activity)| json!({"activity": activity, "atMillis": 100 * (addon + at)});
    let marks =
        Value::from_iter(["Rendering", "Waiting", "Applying", "TurningReady"].into_iter().enumerate().map(mark));
    let status = json!({
        "goal": goal, "progress": "Reached", "reachedAt": THEN, "status": "Active", "owned": true, "namespace": name,
        "version": "1.0.0", "revision": 1, "tags": {"team": "platform"}, "createdAt": THEN, "modifiedAt": THEN,
        "source": "chart chart 1.0.0 from https://charts.invalid",
        "needs": Value::from_iter(addon.checked_sub(1).map(need)),
        "timing": {"began": THEN, "marks": marks, "endedMillis": 100 * (addon + 9)},
    });
    object(
        "Installation",
        &format!("{name}.{cluster}"),
        json!({"addon": name, "cluster": cluster, "goal": goal}),
        status,
    )
}
