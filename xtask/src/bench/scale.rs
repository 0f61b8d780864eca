//! Many add-ons and many objects: against a bare client, and against a tenth as many.

use std::time::Instant;

use anyhow::Result;
use fitout_core::json::Lenient;
use serde_json::{Value, json};

use super::figure::Figure;
use super::figure::Target::{AtMost, Under, Zero};
use super::figure::Unit::{Count, Megabytes, Seconds, Times};
use crate::binary::Binary;
use crate::documents;
use crate::rig::{Observed, Rig};

const ADDONS: usize = 1000;
const OBJECTS: usize = 10_000;

/// A namespace, and the objects in it.
type Addon = (String, Vec<Value>);

pub(super) struct Trial {
    bare_seconds: f64,
    /// A tenth, and all.
    addons: [Observed; 2],
    objects: [Observed; 2],
    unchanged: Observed,
}

impl Trial {
    pub(super) fn run(binary: &Binary) -> Result<Self> {
        let addons: Vec<Addon> =
            (0..ADDONS).map(|index| format!("addon-{index}")).map(|name| (name.clone(), workload(&name))).collect();
        let settings = |count| {
            [("settings".to_owned(), (0..count).map(|index| config_map(&format!("settings-{index}"))).collect())]
        };
        let install = |addons: &[Addon]| {
            let rig = Rig::start()?;
            let document = |(name, objects): &Addon| {
                documents::write(&rig.path(&format!("{name}.yaml")), objects.clone())?;
                Ok(documents::addon(name, json!({"source": {"manifests": {"path": format!("{name}.yaml")}}})))
            };
            documents::write(&rig.path("addons.yaml"), addons.iter().map(document).collect::<Result<Vec<_>>>()?)?;
            anyhow::Ok((rig.fitout(binary, &["apply", "addons.yaml"])?, rig))
        };
        let (few, (all, rig)) = (install(&addons[..ADDONS / 10])?.0, install(&addons)?);
        let unchanged = rig.fitout(binary, &["apply", "addons.yaml"])?;
        drop(rig);
        let fewer = install(&settings(OBJECTS / 10))?.0;
        let objects = [fewer, install(&settings(OBJECTS))?.0];
        Ok(Self { bare_seconds: send_bare(&addons)?, addons: [few, all], objects, unchanged })
    }
}

/// The namespaces and then the objects, with no record, no order and no wait.
fn send_bare(addons: &[Addon]) -> Result<f64> {
    let rig = Rig::start()?;
    let namespace = |(name, _): &Addon| {
        (
            format!("/api/v1/namespaces/{name}"),
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        )
    };
    let placed = |namespace: &str, object: &Value| {
        let (root, plural) =
            (if object["apiVersion"] == "v1" { "api" } else { "apis" }, object["kind"].text().to_lowercase() + "s");
        (
            format!(
                "/{root}/{}/namespaces/{namespace}/{plural}/{}",
                object["apiVersion"].text(),
                object["metadata"]["name"].text()
            ),
            object.clone(),
        )
    };
    let began = Instant::now();
    rig.plane.apply_all(addons.iter().map(namespace))?;
    rig.plane.apply_all(addons.iter().flat_map(|(name, objects)| objects.iter().map(|object| placed(name, object))))?;
    Ok(began.elapsed().as_secs_f64())
}

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"setting": "first"}})
}

fn workload(name: &str) -> Vec<Value> {
    let (metadata, labels) = (json!({"name": name}), json!({"app": name}));
    let pod = json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [{"name": "main", "image": "example.invalid/app:1"}]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": pod});
    vec![
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        config_map(name),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": labels, "ports": [{"port": 80}]}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
    ]
}

pub(super) fn figures(trials: &[Trial]) -> Vec<Figure> {
    let (of, linear) = (Figure::over(trials), Some(AtMost(12.0)));
    let time = |[few, all]: &[Observed; 2]| Some(all.seconds() / few.seconds());
    let memory = |[few, all]: &[Observed; 2]| Some(all.process.peak_megabytes? / few.process.peak_megabytes?);
    vec![
        of("1,000 add-ons: install", Seconds, None, &|t| Some(t.addons[1].seconds())),
        of("1,000 add-ons: a bare client", Seconds, None, &|t| Some(t.bare_seconds)),
        of("1,000 add-ons: over the bare client", Times, Some(AtMost(1.5)), &|t| {
            Some(t.addons[1].seconds() / t.bare_seconds)
        }),
        of("1,000 add-ons: writes", Count, None, &|t| Some(t.addons[1].writes.len() as f64)),
        of("1,000 add-ons: peak memory", Megabytes, Some(Under(100.0)), &|t| t.addons[1].process.peak_megabytes),
        of("1,000 add-ons: time over 100", Times, linear, &|t| time(&t.addons)),
        of("1,000 add-ons: memory over 100", Times, linear, &|t| memory(&t.addons)),
        of("1,000 add-ons: unchanged", Seconds, None, &|t| Some(t.unchanged.seconds())),
        of("1,000 add-ons: unchanged, peak memory", Megabytes, None, &|t| t.unchanged.process.peak_megabytes),
        of("1,000 add-ons: unchanged, writes", Count, Some(Zero), &|t| Some(t.unchanged.writes.len() as f64)),
        of("10,000 objects: install", Seconds, None, &|t| Some(t.objects[1].seconds())),
        of("10,000 objects: peak memory", Megabytes, None, &|t| t.objects[1].process.peak_megabytes),
        of("10,000 objects: time over 1,000", Times, linear, &|t| time(&t.objects)),
        of("10,000 objects: memory over 1,000", Times, linear, &|t| memory(&t.objects)),
    ]
}
