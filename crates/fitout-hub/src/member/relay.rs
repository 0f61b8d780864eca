//! The hub's side of a cluster with an agent: orders go out, and the report becomes statuses.

use std::time::Duration;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::fleet::{AgentSpec, AgentStatus, ClusterStatus, Reachability};
use fitout_core::issue::{Issue, IssueCode};
use tokio::time::{Instant, sleep};

use super::dispatch::Dispatch;
use super::gate::Gate;
use super::publisher::Publisher;
use super::pulse::{MISSES, Pulse};
use super::standing::Trouble;
use super::{Member, testimony};
use crate::Error;
use crate::mail::{REPORT, Report};
use crate::pacing::{backoff, until};
use crate::worker::Post;

/// How many failures in a row are not yet worth a status.
const TOLERATED: u32 = 3;
/// Between two turns, however fast somebody writes to the mailbox.
const BREATH: Duration = Duration::from_millis(15);

pub(super) struct Relay<'a> {
    member: &'a Member,
    publisher: &'a Publisher,
    gate: Gate<'a>,
    dispatch: Dispatch<'a>,
    pulse: Pulse,
    /// The version of the ConfigMap that `report` was read from.
    report_version: Option<String>,
    report: Option<Result<Report, Diagnostic>>,
    /// The identity that no other Cluster was found to have.
    registered: Option<String>,
    /// It stands until a turn succeeds.
    breakdown: Option<Trouble>,
}

impl<'a> Relay<'a> {
    pub(super) fn new(member: &'a Member, publisher: &'a Publisher) -> Self {
        let is_ready = |status: &ClusterStatus| status.is_ready() && status.agent.is_some();
        let pulse = Pulse::new(member.cluster().is_some_and(|it| is_ready(&it.body.status)));
        let (gate, dispatch) = (Gate::new(member), Dispatch::new(member));
        let (report_version, report, registered, breakdown) = Default::default();
        Self { member, publisher, gate, dispatch, pulse, report_version, report, registered, breakdown }
    }

    /// Returns once the Cluster no longer has an agent.
    pub(super) async fn run(mut self) {
        let (member, mut failures) = (self.member, 0);
        while let Some(spec) = member.cluster().and_then(|cluster| cluster.agent()) {
            let error = match self.turn(&spec).await {
                Ok(wake_at) => {
                    failures = 0;
                    sleep(BREATH).await;
                    tokio::select! {
                        () = member.station.wake.notified() => {}
                        () = until(wake_at) => {}
                        () = async {}, if self.breakdown.take().is_some() => {}
                    }
                    continue;
                }
                Err(error) => error,
            };
            tracing::warn!(cluster = member.station.title(), %error, "its mailbox cannot be kept, which is tried again");
            failures += 1;
            // An API server that is away says nothing about the agent.
            if failures > TOLERATED && matches!(error.code(), Some(400 | 403 | 413 | 422)) {
                member.mailbox.doubt().await;
                let message = format!("its namespace {} cannot be kept: {error}", member.mailbox.name);
                let trouble = self.breakdown.insert(Trouble { reason: Reachability::MailboxFailed, message }).clone();
                let _ = self.fail(|_| (), trouble).await;
            }
            sleep(backoff(failures, Duration::from_millis(100), Duration::from_secs(5))).await;
        }
    }

    /// With nothing new, it sends no request. Returns when the next is due.
    async fn turn(&mut self, spec: &AgentSpec) -> Result<Option<Instant>, Error> {
        let (member, request) = (self.member, self.gate.review(spec.accepted.as_ref()).await?);
        let mut status = AgentStatus { namespace: member.mailbox.name.clone(), request, version: None };
        let Some(agent) = self.gate.admitted() else {
            self.pulse = Pulse::new(false);
            self.pulse.feel(member, spec.heartbeat()).await?;
            let trouble = member.lack_of_agent(status.request.as_ref());
            return self.fail(|cluster| cluster.agent = Some(status.clone()), trouble).await.map(|()| None);
        };
        let was_alive = self.pulse.is_alive();
        let next_beat = self.pulse.feel(member, spec.heartbeat()).await?;
        // An agent that is back has written its report first, but the watches keep no order among themselves.
        self.read_report(!was_alive && self.pulse.is_alive()).await?;
        let (report, trouble) = (self.report.as_ref().and_then(|it| it.as_ref().ok()), self.trouble());
        status.version = report.and_then(|report| report.version.clone());
        let mark = |cluster: &mut ClusterStatus| cluster.agent = Some(status.clone());
        let describe = |cluster: &mut ClusterStatus| {
            report.inspect(|report| report.facts.describe(cluster));
            mark(cluster);
        };
        if self.registered.as_ref() == Some(&agent.id) {
            member.report(describe, trouble.as_ref()).await?;
        } else if let Err(refusal) = member.register(&agent.id, describe, trouble.as_ref()).await? {
            return self.fail(mark, refusal).await.map(|()| Some(Instant::now() + spec.heartbeat()));
        }
        match (trouble, report) {
            (None, Some(report)) => self.pass_on(report),
            (trouble, _) => trouble.into_iter().for_each(|trouble| self.mark_away(trouble)),
        }
        // Even while it is silent: what it finds on its return must be what is wanted then, which may be a rollback.
        let held = report.map(|report| report.blobs.clone()).unwrap_or_default();
        let held_until = self.dispatch.send(&agent.fingerprint, spec.heartbeat(), &held).await?;
        self.registered = Some(agent.id);
        member.end_spare_accounts().await?;
        Ok(held_until.into_iter().chain(next_beat).min())
    }

    fn trouble(&self) -> Option<Trouble> {
        let (reason, message) = match &self.report {
            _ if self.breakdown.is_some() => return self.breakdown.clone(),
            None => (Reachability::Unreachable, "its agent has been accepted, and has not reported yet".to_owned()),
            Some(_) if !self.pulse.is_alive() => {
                (Reachability::Unreachable, format!("its agent has missed {MISSES} heartbeats"))
            }
            Some(Err(problem)) => {
                (Reachability::AgentFailed, format!("{}; the agent may be newer than the hub", problem.message))
            }
            Some(Ok(report)) => {
                (Reachability::AgentFailed, format!("its agent says: {:.1000}", report.trouble.as_ref()?))
            }
        };
        Some(Trouble { reason, message })
    }

    async fn fail(&self, describe: impl Fn(&mut ClusterStatus), trouble: Trouble) -> Result<(), Error> {
        self.member.report(describe, Some(&trouble)).await.map(|()| self.mark_away(trouble))
    }

    fn mark_away(&self, trouble: Trouble) {
        self.publisher.mark_away(&Issue::new(IssueCode::ClusterUnreachable, trouble.message));
    }

    async fn read_report(&mut self, afresh: bool) -> Result<(), Error> {
        let (member, mailbox) = (self.member, &self.member.mailbox);
        let version = member.hub().config_maps.get(&mailbox.name, REPORT).map(|it| it.resource_version.clone());
        if !afresh && version.is_some() && version == self.report_version {
            return Ok(());
        }
        let report = Report::fetch(mailbox.api()).await?;
        if let (Some(Ok(before)), Some(Ok(report))) = (&self.report, &report) {
            for duty in member.duties() {
                let repair = report.repairs.get(&duty.addon).filter(|it| before.repairs.get(&duty.addon) != Some(it));
                repair.inspect(|(_, note)| member.tell_of_repair(&duty, format!("{note:.1000}")));
            }
        }
        (self.report_version, self.report) = (version, report);
        Ok(())
    }

    fn pass_on(&self, report: &Report) {
        let (member, board) = (self.member, &self.publisher.board);
        let statuses = member.duties().into_iter().filter_map(|duty| {
            let said = report.statuses.get(&duty.addon).filter(|(uid, _)| *uid == duty.uid).map(|(_, it)| it.clone());
            let status = testimony::status(said, board.latest(member, &duty), &duty, member.is_suspended())?;
            Some((duty.addon, (duty.uid, status)))
        });
        board.publish(statuses.collect());
    }
}

impl Member {
    fn lack_of_agent(&self, request: Option<&Digest>) -> Trouble {
        let name = &self.name;
        match request {
            Some(fingerprint) => Trouble {
                reason: Reachability::NotAccepted,
                message: format!(
                    "an agent with the fingerprint {} asks to join; `fitout cluster accept {name}` lets it",
                    fingerprint.as_str()
                ),
            },
            None => Trouble {
                reason: Reachability::NoAgent,
                message: format!(
                    "no agent has asked to join, or its agent was revoked; see the agent's log if one is installed, or run `fitout cluster invite {name}`"
                ),
            },
        }
    }
}
