//! A hub with a fleet of real API servers: how fast it reacts, and what it costs.

pub(super) mod agent;
pub(super) mod crowd;

use std::num::NonZeroUsize;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};

use super::figure::Target::{AtMost, Zero};
use super::figure::Unit::{Count, Megabytes, Seconds, Times};
use super::figure::{Figure, percentile};
use super::workload;
use crate::binary::Binary;
use crate::fleet::{Fleet, OBJECTS};
use crate::plane::{AGENT, Plane};
use crate::{documents, rig};

/// For the last statuses and Events of one step to be written before the next is measured.
const SETTLING: Duration = Duration::from_secs(5);
const LEISURELY: Duration = Duration::from_millis(250);
const CLOSELY: Duration = Duration::from_millis(5);
/// Of a dependency and its dependant, on each cluster.
const PAIRS: usize = 3;

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "The hub")]
pub(crate) struct Size {
    /// Member clusters, each with a control plane of its own
    #[arg(long, value_name = "N", default_value = "20")]
    clusters: NonZeroUsize,
    /// Simulated clusters
    #[arg(long, value_name = "N", default_value = "1000")]
    simulated: NonZeroUsize,
    /// Add-ons on each
    #[arg(long, value_name = "N", default_value = "30")]
    addons: NonZeroUsize,
    /// Edits and deletions to repair
    #[arg(long, value_name = "N", default_value = "200")]
    drifts: NonZeroUsize,
    /// How long to count writes at rest
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    rest: u64,
}

impl Size {
    fn names(self) -> Vec<String> {
        (0..self.addons.get()).map(|index| format!("addon-{index}")).collect()
    }
}

pub(super) struct Trial {
    install: Duration,
    renders: f64,
    leases_lost: usize,
    writes_at_rest: usize,
    repairs: Vec<f64>,
    starts: Vec<f64>,
    peak_megabytes: Option<f64>,
}

impl Trial {
    pub(super) fn run(binary: &Binary, size: Size) -> Result<Self> {
        let (mut fleet, names) = (Fleet::start(binary)?, size.names());
        fleet.members = (0..size.clusters.get()).map(|_| fleet.plane()).collect::<Result<_>>()?;
        let kubeconfigs = fleet.members.iter().map(|member| fs_err::read_to_string(member.sandbox.kubeconfig()));
        fleet.register(kubeconfigs.collect::<Result<Vec<_>, _>>()?.into_iter())?;
        let install = install(&fleet, &names)?;
        sleep(SETTLING);
        let writes_at_rest = writes_at_rest(&fleet, Duration::from_secs(size.rest))?;
        let repairs = (0..size.drifts.get()).map(|index| repair(&fleet, &names, index)).collect::<Result<_>>()?;
        let (renders, starts) = (fleet.metric("fitout_renders_total")?, starts(&fleet)?);
        let leases_lost = fleet.log()?.matches("lost the Lease").count();
        Ok(Self {
            install,
            renders,
            leases_lost,
            writes_at_rest,
            repairs,
            starts,
            peak_megabytes: fleet.megabytes("VmHWM"),
        })
    }
}

pub(super) fn figures(trials: &[Trial], size: Size) -> Vec<Figure> {
    let of = Figure::over(trials);
    let (addons, clusters) = (size.addons.get() as f64, size.clusters.get() as f64);
    vec![
        of("Hub: installations", Count, None, &|_| Some(addons * clusters)),
        of("Hub: time to install them", Seconds, None, &|t| Some(t.install.as_secs_f64())),
        of("Hub: renders", Count, None, &|t| Some(t.renders)),
        of("Hub: renders of each add-on", Times, Some(AtMost(1.0)), &|t| Some(t.renders / addons)),
        of("Hub: Leases lost", Count, Some(Zero), &|t| Some(t.leases_lost as f64)),
        of("Hub: writes at rest, but for its Leases", Count, Some(Zero), &|t| Some(t.writes_at_rest as f64)),
        of("Hub: drift repair, median", Seconds, None, &|t| percentile(&t.repairs, 50)),
        of("Hub: drift repair, 99th percentile", Seconds, Some(AtMost(0.5)), &|t| percentile(&t.repairs, 99)),
        of("Hub: a dependant's start, median", Seconds, Some(AtMost(0.1)), &|t| percentile(&t.starts, 50)),
        of("Hub: a dependant's start, slowest", Seconds, None, &|t| percentile(&t.starts, 100)),
        of("Hub: peak memory", Megabytes, None, &|t| t.peak_megabytes),
    ]
}

fn push(fleet: &Fleet, addons: Vec<Value>) -> Result<()> {
    documents::write(&fleet.folder.path().join("addons.yaml"), addons)?;
    fleet.fitout(&["push", "addons.yaml", "--namespace", "default"]).map(drop)
}

/// From the push until every add-on is ready on every cluster. All but the first require one other.
fn install(fleet: &Fleet, names: &[String]) -> Result<Duration> {
    let mut addons = Vec::new();
    for (index, name) in names.iter().enumerate() {
        workload::write_chart(&fleet.folder.path().join(name), name, "0s")?;
        let requires = Vec::from_iter(index.checked_sub(1).map(|rest| json!({"name": names[rest / 3]})));
        let spec = json!({
            "source": {"chart": {"path": name}},
            "values": {"setting": "first"},
            "requires": requires,
            "resolveConflicts": "Overwrite",
            "clusters": {},
        });
        addons.push(documents::addon(name, spec));
    }
    let started = Instant::now();
    push(fleet, addons)?;
    for name in names {
        let ready = || Ok(fleet.hub.get(&format!("{OBJECTS}/addons/{name}"))?["status"]["clusters"]["ready"].take());
        fleet.until(&format!("{name} is ready"), LEISURELY, || ready().map(|count: Value| count == fleet.size))?;
    }
    Ok(started.elapsed())
}

fn writes_at_rest(fleet: &Fleet, rest: Duration) -> Result<usize> {
    let is_renewal =
        |uri: &str| ["fitout-hub", "fitout-agent", "heartbeat"].iter().any(|it| uri.contains(&format!("/leases/{it}")));
    let planes = || std::iter::once(&fleet.hub).chain(&fleet.members);
    let before = planes().map(|plane| Ok(plane.writes()?.len())).collect::<Result<Vec<_>>>()?;
    sleep(rest);
    let mut writes = Vec::new();
    for (plane, before) in planes().zip(before) {
        writes.extend(plane.writes()?.into_iter().skip(before).filter(|it| !is_renewal(&it.uri)));
    }
    if !writes.is_empty() {
        eprintln!("At rest, the hub wrote:{}", rig::describe(&writes));
    }
    Ok(writes.len())
}

/// Seconds from sending an edit or a deletion until a read shows the object as it was.
fn repair(fleet: &Fleet, names: &[String], index: usize) -> Result<f64> {
    let (round, cluster) = (index / fleet.members.len(), index % fleet.members.len());
    let (member, name) = (&fleet.members[cluster], &names[(round + cluster) % names.len()]);
    let path = format!("/api/v1/namespaces/{name}/configmaps/{name}");
    let started = Instant::now();
    match round % 2 {
        0 => member.request(Method::PATCH, &path, Some(json!({"data": {"setting": "edited"}})))?,
        _ => member.request(Method::DELETE, &path, None)?,
    };
    fleet.until(&format!("{path} is repaired"), CLOSELY, || Ok(member.get(&path)?["data"]["setting"] == "first"))?;
    Ok(started.elapsed().as_secs_f64())
}

/// Each dependency is a ConfigMap that is ready once it has the key `open`, so that moment is in the audit log.
fn starts(fleet: &Fleet) -> Result<Vec<f64>> {
    let addon = |name: String, mut spec: Value| {
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "b"}});
        (spec["source"], spec["clusters"]) = (json!({"manifests": {"inline": object.to_string()}}), json!({}));
        documents::addon(&name, spec)
    };
    let pair = |pair| {
        let health = json!([{"kind": "ConfigMap", "ready": "has(data.open)"}]);
        let gate = addon(format!("gate-{pair}"), json!({"health": health, "timeout": "30m"}));
        [gate, addon(format!("dependant-{pair}"), json!({"requires": [{"name": format!("gate-{pair}")}]}))]
    };
    push(fleet, (0..PAIRS).flat_map(pair).collect())?;
    let all = || (0..PAIRS).flat_map(|pair| fleet.members.iter().map(move |member| (member, pair)));
    let path = |role, pair| format!("/api/v1/namespaces/{role}-{pair}/configmaps/{role}-{pair}");
    let await_object =
        |member: &Plane, path: String| fleet.until(&path, LEISURELY, || Ok(!member.get(&path)?.is_null()));
    all().try_for_each(|(member, pair)| await_object(member, path("gate", pair)))?;
    sleep(SETTLING);
    for (member, pair) in all() {
        member.request(Method::PATCH, &path("gate", pair), Some(json!({"data": {"open": "yes"}})))?;
        await_object(member, path("dependant", pair))?;
    }
    sleep(SETTLING);
    let delay = |(member, pair): (&Plane, usize)| {
        let (writes, own) = (member.writes()?, format!("/namespaces/dependant-{pair}"));
        let opened = writes.iter().find(|it| it.user_agent == AGENT && it.uri == path("gate", pair));
        let opened = opened.context("the audit log lacks a gate's opening")?.received_at;
        let times = writes.iter().filter(|it| !it.is_dry_run && it.uri.contains(&own)).map(|it| it.received_at);
        let first = times.filter(|time| *time > opened).min().context("a dependant did not wait for its gate")?;
        Ok(first.duration_since(opened).as_secs_f64())
    };
    all().map(delay).collect()
}
