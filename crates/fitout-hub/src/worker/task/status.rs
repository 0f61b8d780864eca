//! What an Installation's status says of its task.

use fitout_core::eks::Managed;
use fitout_core::fleet::{InstallationStatus, Progress};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::{Owner, Status, Timing};
use jiff::Timestamp;
use tokio::time::Instant;

use super::{DOUBT, Seen, Task, Verdict};
use crate::worker::monitor::Sight;

impl Task {
    /// Takes up what an earlier worker found.
    pub(in crate::worker) fn recall(&mut self, mut status: InstallationStatus) {
        if status.given_up && status.goal == self.goal {
            status.issues.retain(|issue| issue.code != IssueCode::ClusterUnreachable);
            self.verdict = Some(Verdict::Failed { issues: status.issues, is_final: true });
        }
    }

    /// `before` is its status so far, which may be from another process.
    pub(in crate::worker) fn status(
        &self,
        mut before: InstallationStatus,
        seen: Seen,
        owner: &Owner,
        now: Instant,
    ) -> InstallationStatus {
        before.issues.retain(|issue| issue.code != IssueCode::ClusterUnreachable);
        let is_known = before.goal == self.goal && before.progress != Progress::Underway;
        let sight = seen.flatten().filter(|sight| sight.state.owner == *owner);
        let is_removal = self.goal.as_ref().is_some_and(|goal| goal.digest().is_none());
        let is_installed = sight.is_some_and(|sight| sight.state.installed);
        let word = |removal, update, creation| {
            if is_removal {
                removal
            } else if is_installed {
                update
            } else {
                creation
            }
        };
        let trouble = self.running.as_ref().map(|running| running.trouble.clone()).unwrap_or_default();
        let blocked = sight.filter(|it| !is_removal && !it.state.waiting_for.is_empty() && self.running.is_some());
        let was_in_place = is_known && matches!(before.status, Some(Status::Active | Status::Degraded));
        let idle = sight.filter(|_| was_in_place && self.running.is_none());
        let mut waiting_for = Vec::new();
        let (progress, status, mut issues) = match &self.verdict {
            _ if self.goal.is_none() => (Progress::Underway, Status::Waiting, Vec::new()),
            // No run is coming to judge it, if it is suspended.
            None if let Some(sight) = idle.filter(|it| it.state.status == Status::Degraded) => {
                (Progress::Failed, Status::Degraded, sight.state.issues.clone())
            }
            None if idle.is_some_and(|it| it.state.is_ready() && it.damage.is_none()) => {
                (Progress::Reached, Status::Active, Vec::new())
            }
            None | Some(Verdict::Interrupted(_) | Verdict::Burdensome) if is_known => {
                (before.progress, before.status.unwrap_or(Status::Waiting), before.issues.clone())
            }
            Some(Verdict::Done { .. }) if is_removal => (Progress::Reached, Status::Deleting, Vec::new()),
            Some(Verdict::Done { .. }) => {
                let is_sure = self.doubted_since.is_some_and(|since| since + DOUBT <= now);
                // Damage that is being repaired is no news, unless the repair drags on.
                let is_unrepaired =
                    self.running.as_ref().map_or(self.recheck_at.is_none() && self.handled.is_some(), |it| {
                        it.awaits_health(now) && it.since + DOUBT <= now
                    });
                match sight.filter(|it| it.state.status == Status::Degraded && (is_sure || is_unrepaired)) {
                    Some(sight) => (Progress::Failed, Status::Degraded, sight.state.issues.clone()),
                    None if seen.is_none() && is_known => {
                        (before.progress, before.status.unwrap_or(Status::Active), before.issues.clone())
                    }
                    None => (Progress::Reached, Status::Active, Vec::new()),
                }
            }
            Some(Verdict::Failed { issues, .. }) => {
                let is_intact = self.was_reached || was_in_place;
                let failed = word(Status::DeleteFailed, Status::UpdateFailed, Status::CreateFailed);
                (Progress::Failed, if is_intact && !is_removal { Status::Degraded } else { failed }, issues.clone())
            }
            Some(Verdict::Waiting(issues, names)) if sight.is_none_or(|it| !it.state.status.is_transient()) => {
                waiting_for.clone_from(names);
                let status = if self.was_reached {
                    Status::Degraded
                } else {
                    word(Status::Deleting, Status::Waiting, Status::Waiting)
                };
                (Progress::Underway, status, issues.clone())
            }
            _ if let Some(sight) = blocked => {
                waiting_for.clone_from(&sight.state.waiting_for);
                (Progress::Underway, Status::Waiting, sight.state.issues.clone())
            }
            Some(Verdict::Interrupted(issues)) => {
                (Progress::Underway, word(Status::Deleting, Status::Updating, Status::Creating), issues.clone())
            }
            _ => (Progress::Underway, word(Status::Deleting, Status::Updating, Status::Creating), trouble),
        };
        issues.retain(|issue| issue.code != IssueCode::FieldContested || self.verdict.is_none());
        let (progress, status) = match self.is_contested() && progress != Progress::Underway {
            true => {
                let issue = Issue::new(
                    IssueCode::FieldContested,
                    "something undoes each repair at once, so they now come ever more slowly",
                );
                issues.insert(
                    0,
                    issue.hint(
                        "its Events name the manager; stop that, or leave the field to it with `ignoreFields`"
                            .to_owned(),
                    ),
                );
                (Progress::Failed, Status::Degraded)
            }
            false => (progress, status),
        };
        let reached_before = before.reached_at.filter(|_| is_known && before.progress == Progress::Reached);
        let reached_at = (progress == Progress::Reached).then(|| reached_before.unwrap_or_else(Timestamp::now));
        let owned = before.owned || sight.is_some_and(|it| it.state.revision().is_some());
        let mut next = InstallationStatus {
            goal: self.goal.clone(),
            progress,
            reached_at,
            status: Some(status),
            issues,
            waiting_for,
            owned,
            given_up: matches!(self.verdict, Some(Verdict::Failed { is_final: true, .. })),
            ..before
        };
        let seen = sight.and_then(|it| it.state.timing.as_ref());
        let seen = seen.filter(|timing| self.running.is_none() || timing.ended_millis.is_none());
        next.timing =
            [next.timing.take(), seen.cloned(), self.timing.clone()].into_iter().flatten().max_by_key(Timing::recency);
        if let Some(Sight { state, needs, .. }) = sight {
            next.source.clone_from(&state.source);
            (next.namespace, next.version) = (Some(state.namespace.clone()), state.profile.version.clone());
            (next.tags, next.catalog, next.needs) = (state.tags.clone(), state.origin.clone(), needs.clone());
            next.eks = state.eks.as_ref().map(Managed::summary);
            next.hosting_cluster = state.host.as_ref().map(|host| host.name.clone());
            next.revision = state.revision().map_or(0, |revision| revision.number);
            // The record's own time moves with every repair, which is no news either.
            (next.created_at, next.modified_at) = (Some(state.created_at), state.revision().map(|it| it.started_at));
        }
        next
    }
}
