//! The hub's side of a cluster with an agent: orders go out, and the report becomes statuses.

use std::time::Duration;

use fitout_core::digest::Digest;
use fitout_core::fleet::{AgentSpec, AgentStatus, ClusterStatus, InstallationStatus, Progress};
use fitout_core::issue::{Issue, IssueCode};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use tokio::time::Instant;

use super::Member;
use super::connection::Trouble;
use super::dispatch::Dispatch;
use super::gate::{Admission, Gate};
use super::publisher::Publisher;
use super::pulse::{MISSES, Pulse};
use crate::Error;
use crate::mail::{self, REPORT, Report};
use crate::pacing::{backoff, until};
use crate::worker::{Duty, Post, finished};

/// How many failures in a row are not yet worth a status.
const TOLERATED: u32 = 3;

pub(super) struct Relay<'a> {
    member: &'a Member,
    publisher: &'a Publisher,
    gate: Gate<'a>,
    dispatch: Dispatch<'a>,
    pulse: Pulse,
    /// With the version of the ConfigMap that it was read from.
    heard: Option<(String, Option<Report>)>,
}

impl<'a> Relay<'a> {
    pub(super) fn new(member: &'a Member, publisher: &'a Publisher) -> Self {
        let is_ready = |status: &ClusterStatus| status.is_ready() && status.agent.is_some();
        let pulse = Pulse::new(member.cluster().is_some_and(|it| is_ready(&it.body.status)));
        Self { member, publisher, gate: Gate::new(member), dispatch: Dispatch::new(member), pulse, heard: None }
    }

    /// Returns once the Cluster no longer has an agent.
    pub(super) async fn run(mut self) {
        let (member, mut failures) = (self.member, 0);
        while let Some(spec) = member.cluster().and_then(|cluster| cluster.agent()) {
            match self.turn(&spec).await {
                Ok(wake_at) => {
                    failures = 0;
                    tokio::select! {
                        () = member.station.wake.notified() => {}
                        () = until(wake_at) => {}
                    }
                }
                Err(error) => {
                    tracing::warn!(cluster = member.station.title(), %error, "its mailbox cannot be kept, which is tried again");
                    failures += 1;
                    // An API server that is away says nothing about the agent.
                    if failures > TOLERATED && matches!(error.code(), Some(400 | 403 | 413 | 422)) {
                        let message = format!("its namespace {} cannot be kept: {error}", member.mailbox.name);
                        let _ = self.fail(|_| (), Trouble { reason: "MailboxFailed", message }).await;
                    }
                    tokio::time::sleep(backoff(failures, Duration::from_millis(100), Duration::from_secs(5))).await;
                }
            }
        }
    }

    /// With nothing new, it sends no request. Returns when the next is due.
    async fn turn(&mut self, spec: &AgentSpec) -> Result<Option<Instant>, Error> {
        let member = self.member;
        let Admission { agent, request } = self.gate.review(spec.accepted.as_ref()).await?;
        if agent.is_none() && self.pulse.is_alive() {
            self.pulse = Pulse::new(false);
        }
        let was_alive = self.pulse.is_alive();
        let next_beat = self.pulse.feel(member, spec.heartbeat()).await?;
        // An agent that is back has written its report first, but the watches keep no order among themselves.
        self.read_report(!was_alive && self.pulse.is_alive()).await?;
        let report = self.heard.as_ref().and_then(|(_, report)| report.as_ref());
        let status = AgentStatus {
            namespace: member.mailbox.name.clone(),
            request: request.clone(),
            version: report.and_then(|report| report.version.clone()),
        };
        let describe = |cluster: &mut ClusterStatus| cluster.agent = Some(status.clone());
        let Some(agent) = agent else {
            return self.fail(describe, member.lack_of_agent(request.as_ref())).await.map(|()| None);
        };
        let Some(report) = report.filter(|_| self.pulse.is_alive()) else {
            let message = match report {
                Some(_) => format!("its agent has missed {MISSES} heartbeats"),
                None => "its agent has been accepted, and has not reported yet".to_owned(),
            };
            return self.fail(describe, Trouble { reason: "Unreachable", message }).await.map(|()| next_beat);
        };
        let lament = |trouble| Trouble { reason: "AgentFailed", message: format!("its agent says: {trouble:.1000}") };
        let trouble = report.trouble.as_ref().map(lament);
        if let Err(refusal) = member.record(&report.facts, describe, trouble.as_ref()).await? {
            return self.fail(describe, refusal).await.map(|()| next_beat);
        }
        match trouble {
            Some(trouble) => self.publisher.mark_away(&Issue::new(IssueCode::ClusterUnreachable, trouble.message)),
            None => self.pass_on(report),
        }
        let held_until = self.dispatch.send(&agent, spec.heartbeat()).await?;
        member.end_spare_accounts().await?;
        Ok(held_until.into_iter().chain(next_beat).min())
    }

    async fn fail(&self, describe: impl Fn(&mut ClusterStatus), trouble: Trouble) -> Result<(), Error> {
        self.member.report(describe, Some(&trouble)).await?;
        self.publisher.mark_away(&Issue::new(IssueCode::ClusterUnreachable, trouble.message));
        Ok(())
    }

    async fn read_report(&mut self, afresh: bool) -> Result<(), Error> {
        let (member, mailbox) = (self.member, &self.member.mailbox);
        let version = member.hub().config_maps.get(&mailbox.name, REPORT).map(|it| it.resource_version.clone());
        let version = version.unwrap_or_default();
        if !afresh && self.heard.as_ref().is_some_and(|(known, _)| *known == version) {
            return Ok(());
        }
        let body = mailbox.api::<ConfigMap>().get_opt(REPORT).await?.and_then(|it| mail::body_of(it.binary_data));
        let report = body.and_then(|body| mail::unpack::<Report>(REPORT, &body).ok());
        if let (Some((_, Some(before))), Some(report)) = (&self.heard, &report) {
            for duty in member.duties() {
                let repair = report.repairs.get(&duty.addon).filter(|it| before.repairs.get(&duty.addon) != Some(it));
                repair.inspect(|(_, note)| member.tell_of_repair(&duty, note.clone()));
            }
        }
        self.heard = Some((version, report));
        Ok(())
    }

    fn pass_on(&self, report: &Report) {
        let (member, board) = (self.member, &self.publisher.board);
        let statuses = member.duties().into_iter().filter_map(|duty| {
            let mut before = board.latest(member, &duty);
            let was_away = before.issues.extract_if(.., |it| it.code == IssueCode::ClusterUnreachable).count() > 0;
            let said = report.statuses.get(&duty.addon).filter(|(uid, _)| *uid == duty.uid).map(|(_, it)| it.clone());
            let said = said.or_else(|| was_away.then(|| before.clone()))?;
            // A soak is timed by the hub's clock.
            let is_same = before.progress_towards(said.goal.as_ref()) == Progress::Reached;
            let reached_at = before.reached_at.filter(|_| is_same).unwrap_or_else(Timestamp::now);
            let reached_at = (said.progress == Progress::Reached).then_some(reached_at);
            let seen = Duty { generation: said.observed_generation.min(duty.generation), ..duty.clone() };
            let status = InstallationStatus {
                reached_at,
                owned: said.owned || before.owned,
                conditions: before.conditions,
                ..said
            };
            Some((duty.addon, (duty.uid, finished(status, &seen, duty.suspend || member.is_suspended()))))
        });
        board.publish(statuses.collect());
    }
}

impl Member {
    fn lack_of_agent(&self, request: Option<&Digest>) -> Trouble {
        let name = &self.name;
        match request {
            Some(fingerprint) => Trouble {
                reason: "NotAccepted",
                message: format!(
                    "an agent with the fingerprint {} asks to join; `fitout cluster accept {name}` lets it",
                    fingerprint.as_str()
                ),
            },
            None => Trouble {
                reason: "NoAgent",
                message: format!("it has no agent; `fitout cluster invite {name}` invites one"),
            },
        }
    }
}
