//! A hub with a thousand simulated clusters: whether it copes, and what it costs.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;

use super::{SETTLING, Size, install, writes_at_rest};
use crate::bench::figure::Figure;
use crate::bench::figure::Target::{Under, Zero};
use crate::bench::figure::Unit::{Count, Megabytes, Seconds};
use crate::binary::Binary;
use crate::fleet::Fleet;
use crate::simulated::Clusters;

const GIBIBYTE_IN_MEGABYTES: f64 = 1073.0;

pub(crate) struct Trial {
    install: Duration,
    /// For each installation.
    hub_writes: f64,
    member_requests: f64,
    leases_lost: usize,
    writes_at_rest: usize,
    /// For each cluster and minute.
    requests_at_rest: f64,
    /// Of the JSON of one Installation.
    installation_bytes: usize,
    descriptors: Option<f64>,
    peak_megabytes: Option<f64>,
}

impl Trial {
    pub(crate) fn run(binary: &Binary, size: Size) -> Result<Self> {
        let (mut fleet, count) = (Fleet::start(binary)?, size.simulated.get());
        let clusters = Clusters::start(count, &fleet.hub)?;
        fleet.register(clusters.kubeconfigs())?;
        let (names, before) = (size.names(), (fleet.hub.writes()?.len(), clusters.traffic().0));
        let install = install(&fleet, &names)?;
        sleep(SETTLING);
        let (after, each) = (clusters.traffic(), |total: usize| total as f64 / (count * names.len()) as f64);
        let (hub_writes, member_requests) = (each(fleet.hub.writes()?.len() - before.0), each(after.0 - before.1));
        let (after, began) = (clusters.traffic(), std::time::Instant::now());
        let on_hub = writes_at_rest(&fleet, Duration::from_secs(size.rest))?;
        let (requests, writes) = clusters.traffic();
        Ok(Self {
            install,
            hub_writes,
            member_requests,
            leases_lost: fleet.log()?.matches("lost the Lease").count(),
            writes_at_rest: on_hub + writes - after.1,
            requests_at_rest: (requests - after.0) as f64 / count as f64 * 60.0 / began.elapsed().as_secs_f64(),
            installation_bytes: fleet
                .hub
                .get(&format!("{}/installations/{}.member-0", super::OBJECTS, names[names.len() - 1]))?
                .to_string()
                .len(),
            descriptors: fleet.descriptors(),
            peak_megabytes: fleet.megabytes("VmHWM"),
        })
    }
}

pub(crate) fn figures(trials: &[Trial]) -> Vec<Figure> {
    let of = Figure::over(trials);
    vec![
        of("Simulated fleet: time to install", Seconds, None, &|t| Some(t.install.as_secs_f64())),
        of("Simulated fleet: writes to the hub, an installation", Count, None, &|t| Some(t.hub_writes)),
        of("Simulated fleet: requests to its cluster, an installation", Count, None, &|t| Some(t.member_requests)),
        of("Simulated fleet: bytes of an Installation", Count, None, &|t| Some(t.installation_bytes as f64)),
        of("Simulated fleet: Leases lost", Count, Some(Zero), &|t| Some(t.leases_lost as f64)),
        of("Simulated fleet: writes at rest, but for Leases", Count, Some(Zero), &|t| Some(t.writes_at_rest as f64)),
        of("Simulated fleet: requests at rest, a cluster and minute", Count, None, &|t| Some(t.requests_at_rest)),
        of("Simulated fleet: descriptors", Count, None, &|t| t.descriptors),
        of("Simulated fleet: peak memory", Megabytes, Some(Under(GIBIBYTE_IN_MEGABYTES)), &|t| t.peak_megabytes),
    ]
}
