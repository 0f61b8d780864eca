//! The dashboard: how soon a page shows a change, what a large fleet weighs, and what ten pages cost.

mod fleet;
mod pages;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use reqwest::Method;
use serde_json::json;

pub(super) use self::fleet::LargeFleet;
use self::pages::Dashboard;
use super::figure::Target::{AtMost, Under};
use super::figure::Unit::{Count, Megabytes, Seconds, Times};
use super::figure::{Figure, percentile};
use super::workload;
use crate::binary::Binary;
use crate::documents;
use crate::plane::AGENT;
use crate::rig::Rig;

const ADDONS: usize = 30;
/// Of each kind, in each run.
const CHANGES: usize = 10;
/// The requests are counted for this long, whatever the changes take.
const WINDOW: Duration = Duration::from_secs(16);

pub(super) struct Trial {
    delays: Vec<f64>,
    /// With one page, and with ten.
    requests: [usize; 2],
    fleet: fleet::Trial,
}

impl Trial {
    pub(super) fn run(binary: &Binary, fleet: &LargeFleet) -> Result<Self> {
        let rig = Rig::start()?;
        workload::write_chart(&rig.path("chart"), "chart", "0s")?;
        let spec = json!({"source": {"chart": {"path": "chart"}}, "values": {"setting": "first"}});
        let addons = (0..ADDONS).map(|index| documents::addon(&format!("addon-{index}"), spec.clone()));
        documents::write(&rig.path("addons.yaml"), addons)?;
        let (mut delays, mut requests) = (Vec::new(), [0; 2]);
        for (pages, requests) in [1, 10].into_iter().zip(&mut requests) {
            rig.fitout(binary, &["apply", "addons.yaml"])?;
            let (before, began) = (rig.plane.sandbox.audit_events()?.len(), Instant::now());
            let dashboard = Dashboard::open(&rig, binary, &[], pages)?;
            dashboard.until(&format!("{ADDONS} Active"))?;
            for index in 0..CHANGES {
                let (path, sent) =
                    (format!("/api/v1/namespaces/addon-{index}/configmaps/addon-{index}"), Instant::now());
                rig.plane.request(Method::DELETE, &path, None)?;
                dashboard.until(&format!(">{} Degraded", index + 1))?;
                delays.push(sent.elapsed().as_secs_f64());
            }
            // Between two of the dashboard's checks that the server is there.
            sleep((WINDOW + Duration::from_secs(1)).saturating_sub(began.elapsed()));
            drop(dashboard);
            // A watch is logged when it ends.
            sleep(Duration::from_secs(1));
            let events = rig.plane.sandbox.audit_events()?;
            *requests = events.iter().skip(before).filter(|event| event.user_agent != AGENT).count();
        }
        Ok(Self { delays, requests, fleet: fleet.measure(binary)? })
    }
}

pub(super) fn figures(trials: &[Trial]) -> Vec<Figure> {
    let of = Figure::over(trials);
    vec![
        of("Dashboard: a change shows, median", Seconds, None, &|t| percentile(&t.delays, 50)),
        of("Dashboard: a change shows, slowest", Seconds, Some(AtMost(1.0)), &|t| percentile(&t.delays, 100)),
        of("Dashboard: API requests with one page", Count, None, &|t| Some(t.requests[0] as f64)),
        of("Dashboard: with ten pages, over that", Times, Some(AtMost(1.0)), &|t| {
            Some(t.requests[1] as f64 / t.requests[0] as f64)
        }),
        of("Large fleet: reading it at the start", Seconds, None, &|t| Some(t.fleet.start)),
        of("Large fleet: the first view's size", Megabytes, Some(Under(1.0)), &|t| Some(t.fleet.first_view)),
        of("Large fleet: the slowest view is served", Seconds, Some(AtMost(0.2)), &|t| Some(t.fleet.slowest_view)),
        of("Large fleet: a change shows, median", Seconds, None, &|t| percentile(&t.fleet.delays, 50)),
        of("Large fleet: a change shows, slowest", Seconds, Some(AtMost(1.0)), &|t| percentile(&t.fleet.delays, 100)),
        of("Large fleet: peak memory", Megabytes, None, &|t| t.fleet.peak_megabytes),
        of("Large fleet: the report's size", Megabytes, None, &|t| Some(t.fleet.report)),
    ]
}
