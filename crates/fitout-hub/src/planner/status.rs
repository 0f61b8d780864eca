//! An Addon's status: its clusters', summed up.

use std::collections::BTreeSet;

use fitout_core::fleet::{
    AGENT, AddonStatus, ClusterIssue, Condition, Counts, Hindrance, Outcome, Phase, Progress, Readiness, RolloutStatus,
};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::Status;
use fitout_core::words::counted;
use jiff::Timestamp;

use super::addon::{Pass, Role, Seat};
use crate::api::Kind;
use crate::hub::{AddonObject, Hub};
use crate::{Error, issues};

/// The worst comes first.
const SEVERITY: [Status; 9] = [
    Status::DeleteFailed,
    Status::CreateFailed,
    Status::UpdateFailed,
    Status::Degraded,
    Status::Deleting,
    Status::Updating,
    Status::Creating,
    Status::Waiting,
    Status::Active,
];

#[derive(Default)]
struct Sum {
    counts: Counts,
    words: Vec<Status>,
    issues: Vec<ClusterIssue>,
    is_invalid: bool,
    /// A cluster has failed, but has not yet tried what its Installation says now.
    is_retrying: bool,
}

pub(super) fn of(
    pass: &Pass,
    seats: &[Seat],
    outcome: &Outcome,
    order: Option<&String>,
    refusal: Option<&Error>,
) -> AddonStatus {
    let (object, known, before) = (&pass.object, pass.known, &pass.object.body.status);
    let mut sum = Sum::default();
    let is_installed = seats.iter().any(|seat| seat.installation.is_some_and(|it| it.body.status.owned));
    sum.problems(None, &refusal.map(issues::of_error).unwrap_or_default(), is_installed);
    if !object.is_deleted {
        sum.problems(None, &known.issues, is_installed);
        let missing =
            known.cluster.as_ref().filter(|name| known.issues.is_empty() && !pass.clusters.contains_key(*name));
        let missing = missing.map(|name| {
            Issue::new(IssueCode::DependencyNotReady, format!("there is no Cluster named {name} beside it"))
        });
        sum.problems(
            None,
            missing.map(|issue| issue.hint("`fitout cluster add` registers one".to_owned())).as_slice(),
            is_installed,
        );
    }
    seats.iter().for_each(|seat| sum.add(seat));
    let mut reachable = seats.iter().filter(|seat| seat.hindrance().is_none()).filter_map(|seat| seat.installation);
    sum.is_retrying = reachable.any(|it| {
        let (spec, status) = (&it.body.spec, &it.body.status);
        let is_new = spec.take_over != known.controls.takes_over || status.observed_generation < it.generation;
        is_new && known.controls.takes_over && status.progress == Progress::Failed
    });
    let failed_word = if is_installed { Status::UpdateFailed } else { Status::CreateFailed };
    sum.words.extend((outcome.phase == Phase::RolledBack).then_some(failed_word));
    let is_modified = before.observed_generation != object.generation;
    // Why it was rolled back can be seen only at that moment.
    let story = match (before.rollout.phase, outcome.phase) {
        (Phase::RolledBack, Phase::RolledBack) if !is_modified => before.rollout.message.clone(),
        (_, Phase::RolledBack) if outcome.has_failed => {
            let cause = sum.first_issue().unwrap_or("it was not healthy within its `deadline`".to_owned());
            format!("{}; {cause}", outcome.message)
        }
        _ => outcome.message.clone(),
    };
    let (readiness, reason, message) = sum.verdict(pass, outcome, &story);
    let versions: BTreeSet<_> =
        seats.iter().filter_map(|seat| seat.installation?.body.status.version.clone()).collect();
    let unselected = seats.iter().filter(|seat| matches!(seat.role, Role::Stays)).map(|seat| seat.cluster.name.clone());
    let now = Timestamp::now();
    AddonStatus {
        observed_generation: object.generation,
        status: SEVERITY.into_iter().find(|word| sum.words.contains(word)),
        issues: issues::first_few(sum.issues),
        clusters: sum.counts,
        unselected: issues::first_few(unselected),
        versions: issues::first_few(versions),
        rollout: RolloutStatus {
            phase: outcome.phase,
            message: story,
            stages: outcome.stages.clone(),
            last_order: order.or(before.rollout.last_order.as_ref()).cloned(),
        },
        pins: pass.desires.pinner.pins(known).unwrap_or_else(|| before.pins.clone()),
        agent_image: pass.desires.agent_image.clone().filter(|_| object.name == AGENT),
        created_at: object.created_at,
        modified_at: if is_modified { Timestamp::from_second(now.as_second()).ok() } else { before.modified_at },
        conditions: readiness.conditions(reason, &message, object.generation, &before.conditions, now),
    }
}

impl Sum {
    /// What keeps a revision from being worked out.
    fn problems(&mut self, cluster: Option<&str>, found: &[Issue], is_installed: bool) {
        let is_invalid =
            found.iter().any(|issue| !matches!(issue.code, IssueCode::DependencyNotReady | IssueCode::Interrupted));
        self.is_invalid |= is_invalid;
        self.words.extend(match (is_invalid, is_installed) {
            (true, true) => Some(Status::UpdateFailed),
            (true, false) => Some(Status::CreateFailed),
            (false, _) => (!found.is_empty()).then_some(Status::Waiting),
        });
        self.list(cluster, found);
    }

    fn list(&mut self, cluster: Option<&str>, found: &[Issue]) {
        const EACH: usize = 5;
        let found =
            issues::trimmed(found.iter().take(if cluster.is_some() { EACH } else { usize::MAX }).cloned().collect());
        self.issues.extend(found.into_iter().map(|issue| ClusterIssue { cluster: cluster.map(str::to_owned), issue }));
    }

    fn add(&mut self, seat: &Seat) {
        let (name, installation) = (Some(seat.cluster.name.as_str()), seat.installation.map(|it| &it.body));
        match seat.role {
            Role::Vacates => return,
            Role::Stays => return self.counts.unselected += 1,
            Role::Undecided(found) => self.problems(name, found, installation.is_some_and(|it| it.status.owned)),
            Role::Has(_) | Role::Loses | Role::Inherits => {}
        }
        let (wanted, goal) = (seat.wanted(), installation.and_then(|it| it.spec.assignment.goal.as_ref()));
        let progress = installation.map_or(Progress::Underway, |it| it.status.progress_towards(goal));
        let is_updated = wanted.is_some() && goal == wanted.as_ref();
        let is_away = seat.hindrance() == Some(Hindrance::Unreachable);
        self.counts.total += 1;
        self.counts.updated += usize::from(is_updated);
        self.counts.ready += usize::from(is_updated && progress == Progress::Reached && !is_away);
        self.counts.healthy +=
            usize::from(goal.is_some_and(|it| it.digest().is_some()) && progress == Progress::Reached && !is_away);
        self.counts.failed += usize::from(progress == Progress::Failed);
        self.counts.unreachable += usize::from(is_away);
        let is_owned = installation.is_some_and(|it| it.status.owned);
        if is_away {
            let reason = Condition::ready(&seat.cluster.body.status.conditions).map(|it| it.message.clone());
            self.list(
                name,
                &[Issue::new(
                    IssueCode::ClusterUnreachable,
                    reason.unwrap_or("it has not been reached yet".to_owned()),
                )],
            );
            return self.words.push(if is_owned { Status::Degraded } else { Status::Waiting });
        }
        self.list(name, installation.map_or(&[], |it| &it.status.issues));
        let own = installation.filter(|it| it.status.goal.as_ref() == goal).and_then(|it| it.status.status);
        self.words.push(match (&seat.role, own) {
            (_, Some(word)) if progress == Progress::Failed => word,
            (Role::Loses | Role::Inherits, _) => Status::Deleting,
            (_, Some(word)) if is_updated || wanted.is_none() => word,
            _ if is_owned => Status::Updating,
            _ if goal.is_some() => Status::Creating,
            _ => Status::Waiting,
        });
    }

    fn first_issue(&self) -> Option<String> {
        self.issues.first().map(|ClusterIssue { cluster, issue }| match cluster {
            Some(cluster) => format!("{cluster}: {}", issue.message),
            None => issue.message.clone(),
        })
    }

    fn verdict(&self, pass: &Pass, outcome: &Outcome, story: &str) -> (Readiness, &'static str, String) {
        let (Counts { total, ready, failed, unselected, .. }, first) = (self.counts, self.first_issue());
        let kept = if unselected > 0 {
            format!("; it stays on {unselected} that it no longer selects")
        } else {
            String::new()
        };
        let summary = format!("{ready} of {} ready{kept}", counted(total, "cluster"));
        let with = |detail: Option<&String>| {
            detail.filter(|it| !it.is_empty()).map_or(summary.clone(), |it| format!("{summary}; {it}"))
        };
        match outcome.phase {
            _ if self.is_invalid => (Readiness::Stalled, "Invalid", first.unwrap_or_default()),
            Phase::Complete if ready == total && self.issues.is_empty() && !pass.object.is_deleted => {
                (Readiness::Ready, if total == 0 { "NoClusters" } else { "Active" }, summary)
            }
            _ if pass.known.controls.is_suspended => (Readiness::Stalled, "Suspended", summary),
            Phase::RolledBack => (Readiness::Stalled, "RolledBack", format!("the rollout was taken back: {story}")),
            _ if self.is_retrying => (Readiness::Reconciling, "Progressing", summary),
            Phase::Paused => (Readiness::Stalled, "Paused", with(Some(&outcome.message))),
            Phase::Complete if failed > 0 => (Readiness::Stalled, "Failed", with(first.as_ref())),
            _ if pass.object.is_deleted => {
                (Readiness::Reconciling, "Deleting", first.unwrap_or(outcome.message.clone()))
            }
            _ => (Readiness::Reconciling, "Progressing", with(first.as_ref().or(Some(&outcome.message)))),
        }
    }
}

pub(super) async fn publish(hub: &Hub, object: &AddonObject, status: AddonStatus) -> Result<(), Error> {
    let before = &object.body.status;
    if status == *before {
        return Ok(());
    }
    hub.set_status(Kind::Addon, &hub.addons, object, &status, false).await?;
    let reason = |status: &AddonStatus| Condition::ready(&status.conditions).map(|it| it.reason.clone());
    if let Some(now) = Condition::ready(&status.conditions).filter(|_| reason(&status) != reason(before)) {
        hub.announcer.announce(
            Kind::Addon,
            object,
            status.conditions.iter().any(|it| it.r#type == "Stalled"),
            &now.reason,
            &now.message,
        );
    }
    Ok(())
}
