//! One run of the graph through each tool, each on a cluster of its own.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fitout_sandbox::AuditEvent;

use super::figure::Figure;
use super::figure::Target::{AtLeast, AtMost, Zero};
use super::figure::Unit::{Count, Seconds, Times};
use super::graph::Graph;
use super::helmfile::{Helmfile, Synced};
use super::workload;
use crate::binary::Binary;
use crate::link::Link;
use crate::rig::{self, Observed, Rig};

const ROUND_TRIP: Duration = Duration::from_millis(50);
const STATE: &str = "/namespaces/fitout-system/";

pub(super) struct Trial {
    pub install: Observed,
    pub unchanged: Observed,
    pub plan: Observed,
    pub one_changed: Observed,
    /// Writes of `one_changed` to anything but that add-on, its record and the lock.
    pub stray_writes: usize,
    /// A first install from afar.
    pub distant: Observed,
    pub helmfile: Synced,
}

impl Trial {
    pub(super) fn run(binary: &Binary, graph: &Graph, helmfile: &Helmfile) -> Result<Self> {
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
        let link = Link::to(&rig.plane.sandbox, ROUND_TRIP)?;
        fs_err::write(rig.path("distant"), &link.kubeconfig)?;
        let distant = rig.fitout(binary, &["apply", "addons.yaml", "--kubeconfig", "distant"])?;
        ensure_ready(&rig, graph)?;
        drop(rig);

        let helmfile = helmfile.sync(|rig| workload::write(rig, graph, None), |rig| ensure_ready(rig, graph))?;
        Ok(Self { install, unchanged, plan, one_changed, stray_writes, distant, helmfile })
    }
}

pub(super) fn figures(graph: &Graph, trials: &[Trial]) -> Vec<Figure> {
    let of = Figure::over(trials);
    let (writes, renders) =
        (|step: &Observed| Some(step.writes.len() as f64), |step: &Observed| Some(step.helm_runs as f64));
    let over_path = |step: &Observed| Some(step.seconds() / graph.critical_path.as_secs_f64());
    let lead = |trial: &Trial, step: &Observed| Some(trial.helmfile.unchanged.seconds() / step.seconds());
    vec![
        of("Install: time", Seconds, None, &|t| Some(t.install.seconds())),
        of("Install: over the critical path", Times, Some(AtMost(1.2)), &|t| over_path(&t.install)),
        of("Install: writes", Count, None, &|t| writes(&t.install)),
        of("Install: Helm runs", Count, None, &|t| renders(&t.install)),
        of("Install, 50 ms away: over the critical path", Times, Some(AtMost(1.5)), &|t| over_path(&t.distant)),
        of("Unchanged apply: time", Seconds, None, &|t| Some(t.unchanged.seconds())),
        of("Unchanged apply: faster than Helmfile", Times, Some(AtLeast(30.0)), &|t| lead(t, &t.unchanged)),
        of("Unchanged apply: writes", Count, Some(Zero), &|t| writes(&t.unchanged)),
        of("Unchanged apply: Helm runs", Count, Some(Zero), &|t| renders(&t.unchanged)),
        of("Unchanged plan: time", Seconds, None, &|t| Some(t.plan.seconds())),
        of("Unchanged plan: faster than Helmfile", Times, Some(AtLeast(30.0)), &|t| lead(t, &t.plan)),
        of("Unchanged plan: writes", Count, Some(Zero), &|t| writes(&t.plan)),
        of("Unchanged plan: Helm runs", Count, Some(Zero), &|t| renders(&t.plan)),
        of("One changed: time", Seconds, None, &|t| Some(t.one_changed.seconds())),
        of("One changed: writes", Count, None, &|t| writes(&t.one_changed)),
        of("One changed: writes to other add-ons", Count, Some(Zero), &|t| Some(t.stray_writes as f64)),
        of("One changed: Helm runs", Count, None, &|t| renders(&t.one_changed)),
        of("Helmfile: best concurrency", Count, None, &|t| Some(t.helmfile.concurrency as f64)),
        of("Helmfile install: time", Seconds, None, &|t| Some(t.helmfile.install.seconds())),
        of("Helmfile install: over the critical path", Times, None, &|t| over_path(&t.helmfile.install)),
        of("Helmfile unchanged: time", Seconds, None, &|t| Some(t.helmfile.unchanged.seconds())),
        of("Helmfile unchanged: writes", Count, None, &|t| writes(&t.helmfile.unchanged)),
    ]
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
