//! One run of the graph through each tool, each on a cluster of its own.

use anyhow::{Context, Result, ensure};
use fitout_sandbox::AuditEvent;

use super::graph::Graph;
use super::workload;
use crate::binary::Binary;
use crate::rig::{self, Observed, Rig};

const STATE: &str = "/namespaces/fitout-system/";

pub(super) struct Trial {
    pub install: Observed,
    pub unchanged: Observed,
    pub plan: Observed,
    pub one_changed: Observed,
    /// Writes of `one_changed` to anything but that add-on, its record and the lock.
    pub stray_writes: usize,
    pub helmfile_install: Observed,
    pub helmfile_unchanged: Observed,
}

impl Trial {
    pub(super) fn run(binary: &Binary, graph: &Graph) -> Result<Self> {
        let changed = &graph.most_needed().context("the graph is empty")?.name;
        let rig = Rig::start()?;
        workload::write(&rig, graph, None)?;
        let install = rig.fitout(binary, &["apply", "addons.yaml"])?;
        ensure_ready(&rig, graph)?;
        let unchanged = rig.fitout(binary, &["apply", "addons.yaml"])?;
        let plan = rig.fitout(binary, &["plan", "addons.yaml", "--exit-code"])?;

        workload::write(&rig, graph, Some(changed))?;
        let one_changed = rig.fitout(binary, &["apply", "addons.yaml"])?;
        let setting = rig.kubectl(&["get", "configmap", changed, "-n", changed, "-o", "jsonpath={.data.setting}"])?;
        ensure!(setting == "second", "the change to {changed} did not reach the cluster");
        let strays: Vec<_> = one_changed.writes.iter().filter(|write| !concerns(write, changed)).collect();
        let stray_writes = strays.len();
        if stray_writes > 0 {
            eprintln!("A change to {changed} also wrote:{}", rig::describe(strays));
        }
        drop(rig);

        let rig = Rig::start()?;
        workload::write(&rig, graph, None)?;
        let helmfile_install = rig.helmfile(&["sync"])?;
        ensure_ready(&rig, graph)?;
        let helmfile_unchanged = rig.helmfile(&["sync"])?;
        Ok(Self { install, unchanged, plan, one_changed, stray_writes, helmfile_install, helmfile_unchanged })
    }
}

/// A tool that did not wait would look fast.
fn ensure_ready(rig: &Rig, graph: &Graph) -> Result<()> {
    let ready = rig.list("deployments")?.iter().filter(|it| it["status"]["readyReplicas"] == 1).count();
    ensure!(ready == graph.nodes.len(), "only {ready} of {} add-ons are ready after the install", graph.nodes.len());
    Ok(())
}

fn concerns(write: &AuditEvent, addon: &str) -> bool {
    let (path, query) = write.uri.split_once('?').unwrap_or((&write.uri, ""));
    match path.split_once(STATE).map(|(_, rest)| rest.split_once('/').unwrap_or((rest, ""))) {
        None => format!("{path}/").contains(&format!("/namespaces/{addon}/")),
        Some(("leases", _)) => true,
        // Old revisions are deleted by a label selector.
        Some((_, "")) => query.contains(addon),
        // Records are named `fitout.<add-on>`, and then a revision.
        Some((_, name)) => name.split('.').nth(1) == Some(addon),
    }
}
