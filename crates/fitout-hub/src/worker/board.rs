//! Where a worker says how each add-on is. Passing that on is another's job, so a slow hub delays no repair.

use std::collections::BTreeMap;

use fitout_core::addon::AddonName;
use fitout_core::fleet::{InstallationStatus, Progress, Readiness};
use fitout_core::issue::IssueCode;
use jiff::Timestamp;
use tokio::sync::watch;

use super::{Duty, Post};
use crate::issues;

/// By add-on, each with the UID of the Installation that it is for.
pub(crate) type Statuses = BTreeMap<AddonName, (String, InstallationStatus)>;

#[derive(Default)]
pub(crate) struct Board(watch::Sender<Statuses>);

impl Board {
    /// What was last said of it, which the hub may not have yet.
    pub(crate) fn latest(&self, post: &dyn Post, duty: &Duty) -> InstallationStatus {
        let said = self.0.borrow().get(&duty.addon).filter(|(uid, _)| *uid == duty.uid).map(|(_, it)| it.clone());
        said.or_else(|| post.recorded(duty)).unwrap_or_default()
    }

    pub(crate) fn publish(&self, statuses: Statuses) {
        self.0.send_if_modified(|known| std::mem::replace(known, statuses) != *known);
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Statuses> {
        self.0.subscribe()
    }
}

/// Adds what follows from the rest of a status. Its conditions are still the previous ones.
pub(crate) fn finished(mut status: InstallationStatus, duty: &Duty, is_suspended: bool) -> InstallationStatus {
    status.issues = issues::trimmed(status.issues);
    let (goal, word) = (duty.goal.as_ref(), status.status.map_or("Waiting".to_owned(), |it| it.to_string()));
    let is_away = status.issues.iter().any(|issue| issue.code == IssueCode::ClusterUnreachable);
    let (readiness, reason) = match status.progress_towards(goal) {
        _ if is_away => (Readiness::Stalled, "ClusterUnreachable"),
        Progress::Reached => (Readiness::Ready, word.as_str()),
        Progress::Failed => (Readiness::Stalled, word.as_str()),
        Progress::Underway if is_suspended => (Readiness::Stalled, "Suspended"),
        Progress::Underway => (Readiness::Reconciling, word.as_str()),
    };
    let idle = if goal.is_none() { "it waits for its turn in the rollout" } else { "" };
    let message = status.issues.first().map_or(idle, |issue| &issue.message);
    status.conditions = readiness.conditions(reason, message, duty.generation, &status.conditions, Timestamp::now());
    InstallationStatus { observed_generation: duty.generation, ..status }
}
