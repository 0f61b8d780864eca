//! Telling the hub how the add-ons are, and that the agent is there.

use std::time::Duration;

use fitout_core::fleet::{AGENT, AgentSpec};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::engagement::Engagement;
use super::line::{Line, is_refusal, promptly};
use crate::Error;
use crate::mail::{self, BODY, Facts, HEARTBEAT, REPORT, Report};
use crate::pacing::backoff;
use crate::worker::Statuses;

/// Nodes of a new architecture are noticed this often.
const SURVEY: Duration = Duration::from_secs(600);
/// One might come from an API server that is just starting.
const REFUSALS: u32 = 3;

struct Reporter<'a> {
    engagement: &'a Engagement,
    line: &'a Line,
    /// With when the cluster was last surveyed, and the hub's copy of the report last read.
    facts: Option<(Facts, Instant)>,
    sent: Option<Report>,
    beaten_at: Option<Instant>,
}

pub(super) async fn read(line: &Line) -> Result<Option<Report>, Error> {
    let body = line.api::<ConfigMap>().get_opt(REPORT).await?.and_then(|it| mail::body_of(it.binary_data));
    Ok(body.and_then(|body| mail::unpack(REPORT, &body).ok()))
}

pub(super) async fn report_until_refused(engagement: &Engagement, line: &Line) {
    let mut reporter = Reporter { engagement, line, facts: None, sent: None, beaten_at: None };
    let (mut statuses, mut repairs) = (engagement.board.subscribe(), engagement.repairs.subscribe());
    let (mut orders, mut trouble) = (engagement.orders.subscribe(), engagement.trouble.subscribe());
    let (mut failures, mut refusals) = (0, 0);
    while refusals < REFUSALS {
        let said = statuses.borrow_and_update().clone();
        if let Err(error) = reporter.report(said).await {
            if failures == 0 {
                tracing::warn!(%error, "the hub cannot be told; the add-ons are kept as they were last ordered");
            }
            (failures, refusals) = (failures + 1, if is_refusal(&error) { refusals + 1 } else { 0 });
            (reporter.facts, reporter.beaten_at) = (None, None);
            sleep(backoff(failures, Duration::from_millis(250), reporter.heartbeat().min(Duration::from_secs(5))))
                .await;
            continue;
        }
        if std::mem::take(&mut failures) > 0 {
            tracing::info!("the hub answers again");
        }
        refusals = 0;
        sleep(Duration::from_millis(50)).await;
        tokio::select! {
            _ = statuses.changed() => {}
            _ = repairs.changed() => {}
            _ = orders.changed() => {}
            _ = trouble.changed() => {}
            () = sleep_until(reporter.next_beat()) => {}
        }
    }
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
            statuses,
            repairs: engagement.repairs.borrow().clone(),
        };
        let params = PatchParams { field_manager: Some(AGENT.to_owned()), ..PatchParams::default() };
        if self.sent.as_ref() != Some(&report) {
            let patch = Patch::Merge(json!({"binaryData": {BODY: mail::pack(&report)?}}));
            promptly(async { Ok(self.line.api::<ConfigMap>().patch(REPORT, &params, &patch).await?) }).await?;
            self.sent = Some(report);
        }
        if is_due {
            self.beaten_at = Some(Instant::now());
            let patch = Patch::Merge(json!({"spec": {"renewTime": MicroTime(Timestamp::now())}}));
            promptly(async { Ok(self.line.api::<Lease>().patch(HEARTBEAT, &params, &patch).await?) }).await?;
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
        self.sent = promptly(read(self.line)).await?;
        let (id, version) = (promptly(async { Ok(link.identity().await?) }).await?, version.await?);
        let architectures = promptly(async { Ok(link.architectures().await?) }).await.ok().flatten();
        Ok(self.facts.insert((Facts { id, version, architectures }, Instant::now())).0.clone())
    }
}
