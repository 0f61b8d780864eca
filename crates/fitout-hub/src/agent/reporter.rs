//! Telling the hub how the add-ons are, and that the agent is there.

use std::time::Duration;

use fitout_core::fleet::{AGENT, AgentSpec};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::engagement::Engagement;
use super::uplink::{Uplink, is_refusal, promptly};
use crate::Error;
use crate::mail::{self, BODY, Facts, HEARTBEAT, REPORT, Report};
use crate::pacing::backoff;
use crate::worker::Statuses;

/// Nodes of a new architecture are noticed this often.
const SURVEY: Duration = Duration::from_secs(600);
/// An API server that is starting or failing may refuse any token for a while.
const REFUSED_BEATS: u32 = 6;
/// A ConfigMap holds 1 MiB.
const LARGEST: usize = 900 << 10;

struct Reporter<'a> {
    engagement: &'a Engagement,
    uplink: &'a Uplink,
    /// With when the cluster was last surveyed, and the hub's copy of the report last read.
    facts: Option<(Facts, Instant)>,
    sent: Option<Report>,
    beaten_at: Option<Instant>,
}

pub(super) async fn read(uplink: &Uplink) -> Result<Option<Report>, Error> {
    Ok(Report::fetch(uplink.api()).await?.and_then(Result::ok))
}

pub(super) async fn report_until_refused(engagement: &Engagement, uplink: &Uplink) {
    let mut reporter = Reporter { engagement, uplink, facts: None, sent: None, beaten_at: None };
    let (mut statuses, mut repairs) = (engagement.board.subscribe(), engagement.repairs.subscribe());
    let (mut orders, mut trouble) = (engagement.orders.subscribe(), engagement.trouble.subscribe());
    let (mut blobs, mut failures, mut refused_since) = (engagement.blobs.subscribe(), 0, None::<Instant>);
    while refused_since
        .is_none_or(|since| since.elapsed() < (reporter.heartbeat() * REFUSED_BEATS).min(Duration::from_secs(60)))
    {
        let said = statuses.borrow_and_update().clone();
        if let Err(error) = reporter.report(said).await {
            if failures == 0 {
                tracing::warn!(%error, "the hub cannot be told; the add-ons are kept as they were last ordered");
            }
            failures += 1;
            refused_since = is_refusal(&error).then(|| refused_since.unwrap_or_else(Instant::now));
            (reporter.facts, reporter.beaten_at) = (None, None);
            sleep(backoff(failures, Duration::from_millis(250), reporter.heartbeat().min(Duration::from_secs(5))))
                .await;
            continue;
        }
        if std::mem::take(&mut failures) > 0 {
            tracing::info!("the hub answers again");
        }
        refused_since = None;
        sleep(Duration::from_millis(50)).await;
        tokio::select! {
            _ = statuses.changed() => {}
            _ = repairs.changed() => {}
            _ = orders.changed() => {}
            _ = trouble.changed() => {}
            _ = blobs.changed() => {}
            () = sleep_until(reporter.next_beat()) => {}
        }
    }
}

/// One that is too large loses the issues beyond each add-on's first.
fn packed(report: &Report) -> Result<ByteString, Error> {
    let whole = mail::pack(report)?;
    if whole.0.len() <= LARGEST {
        return Ok(whole);
    }
    let mut report = report.clone();
    report.statuses.values_mut().for_each(|(_, status)| status.issues.truncate(1));
    mail::pack(&report)
}

impl Reporter<'_> {
    fn heartbeat(&self) -> Duration {
        self.engagement.orders.borrow().as_ref().map_or_else(|| AgentSpec::default().heartbeat(), |it| it.heartbeat)
    }

    fn next_beat(&self) -> Instant {
        self.beaten_at.map_or_else(Instant::now, |last| last + self.heartbeat())
    }

    /// The report goes first, so that a hub which hears a heartbeat has what is current.
    async fn report(&mut self, statuses: Statuses) -> Result<(), Error> {
        let (engagement, is_due) = (self.engagement, self.next_beat() <= Instant::now());
        let report = Report {
            facts: self.survey(is_due).await?,
            version: env!("CARGO_PKG_VERSION").parse().ok(),
            trouble: engagement.trouble.borrow().clone(),
            blobs: engagement.blobs.borrow().clone(),
            statuses,
            repairs: engagement.repairs.borrow().clone(),
        };
        let params = PatchParams { field_manager: Some(AGENT.to_owned()), ..PatchParams::default() };
        if self.sent.as_ref() != Some(&report) {
            let patch = Patch::Merge(json!({"binaryData": {BODY: packed(&report)?}}));
            promptly(async { Ok(self.uplink.api::<ConfigMap>().patch(REPORT, &params, &patch).await?) }).await?;
            self.sent = Some(report);
        }
        if is_due {
            self.beaten_at = Some(Instant::now());
            let patch = Patch::Merge(json!({"spec": {"renewTime": MicroTime(Timestamp::now())}}));
            promptly(async { Ok(self.uplink.api::<Lease>().patch(HEARTBEAT, &params, &patch).await?) }).await?;
        }
        Ok(())
    }

    async fn survey(&mut self, with_version: bool) -> Result<Facts, Error> {
        let link = &self.engagement.link;
        let version = promptly(async { Ok(link.version().await?) });
        if let Some((facts, _)) = self.facts.as_mut().filter(|(_, at)| at.elapsed() < SURVEY) {
            if with_version {
                facts.version = version.await?;
            }
            return Ok(facts.clone());
        }
        self.sent = promptly(read(self.uplink)).await?;
        let version = version.await?;
        let architectures = promptly(async { Ok(link.architectures().await?) }).await.ok().flatten();
        Ok(self.facts.insert((Facts { version, architectures }, Instant::now())).0.clone())
    }
}
