//! One agent behind a hub: how soon it acts on a change, and what it costs.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use super::{CLOSELY, LEISURELY, OBJECTS, SETTLING, Size, install, repair, writes_at_rest};
use crate::bench::figure::Target::{AtMost, Under, Zero};
use crate::bench::figure::Unit::{Count, Megabytes, Seconds};
use crate::bench::figure::{Figure, percentile};
use crate::binary::Binary;
use crate::fleet::Fleet;

pub(crate) struct Trial {
    install: Duration,
    writes_at_rest: usize,
    repairs: Vec<f64>,
    starts: Vec<f64>,
    changes: Vec<f64>,
    peak_megabytes: Option<f64>,
    own_megabytes: Option<f64>,
}

impl Trial {
    pub(crate) fn run(binary: &Binary, size: Size) -> Result<Self> {
        let mut fleet = Fleet::start(binary)?;
        fleet.add_pulled()?;
        let names = size.names();
        let install = install(&fleet, &names)?;
        sleep(SETTLING);
        let writes_at_rest = writes_at_rest(&fleet, Duration::from_secs(size.rest))?;
        // Each add-on once, since many repairs of one count as a fight.
        let repairs = (0..names.len()).map(|index| repair(&fleet, &names, index)).collect::<Result<_>>()?;
        let (starts, changes) = names.iter().map(|name| change(&fleet, name)).collect::<Result<_>>()?;
        let [peak_megabytes, own_megabytes] = ["VmHWM", "RssAnon"].map(|figure| fleet.megabytes(figure));
        Ok(Self { install, writes_at_rest, repairs, starts, changes, peak_megabytes, own_megabytes })
    }
}

pub(crate) fn figures(trials: &[Trial]) -> Vec<Figure> {
    let of = Figure::over(trials);
    vec![
        of("Agent: time to install", Seconds, None, &|t| Some(t.install.as_secs_f64())),
        of("Agent: writes at rest, but for Leases", Count, Some(Zero), &|t| Some(t.writes_at_rest as f64)),
        of("Agent: drift repair, slowest", Seconds, Some(AtMost(0.5)), &|t| percentile(&t.repairs, 100)),
        of("Agent: start on a change, median", Seconds, None, &|t| percentile(&t.starts, 50)),
        of("Agent: start on a change, slowest", Seconds, Some(AtMost(0.5)), &|t| percentile(&t.starts, 100)),
        of("Agent: the object has changed, median", Seconds, None, &|t| percentile(&t.changes, 50)),
        of("Agent: peak memory", Megabytes, Some(Under(50.0)), &|t| t.peak_megabytes),
        of("Agent: memory but for the program", Megabytes, None, &|t| t.own_megabytes),
    ]
}

/// Seconds from sending an Addon's edit to the hub until the agent takes its cluster's lock, and until it is done.
fn change(fleet: &Fleet, name: &str) -> Result<(f64, f64)> {
    let (member, addon) = (&fleet.members[0], format!("{OBJECTS}/addons/{name}"));
    let (sent_at, started) = (Timestamp::now(), Instant::now());
    fleet.hub.request(Method::PATCH, &addon, Some(json!({"spec": {"values": {"setting": "second"}}})))?;
    let path = format!("/api/v1/namespaces/{name}/configmaps/{name}");
    fleet
        .until(&format!("{path} has changed"), CLOSELY * 4, || Ok(member.get(&path)?["data"]["setting"] == "second"))?;
    let changed = started.elapsed().as_secs_f64();
    fleet.until(&format!("{name} is ready"), LEISURELY, || {
        let live = fleet.hub.get(&addon)?;
        Ok(live["status"]["observedGeneration"] == live["metadata"]["generation"]
            && live["status"]["clusters"]["ready"] == 1)
    })?;
    sleep(LEISURELY);
    let locking =
        member.writes()?.into_iter().filter(|it| it.uri.contains("/leases") && !it.uri.contains("fitout-agent"));
    let locked_at = locking.map(|it| it.received_at).filter(|time| *time > sent_at).min();
    Ok((locked_at.context("the agent took no lock")?.duration_since(sent_at).as_secs_f64(), changed))
}
