//! The things that can be done to one add-on's objects: send, await, run as hooks, remove.

mod awaiting;
mod handover;
mod hooks;
mod judge;
mod leadership;
mod pruning;
mod removing;
mod role;
mod sending;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fitout_core::addon::{AddonName, HealthRule};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::{GroupKind, ObjectId};
use fitout_core::report::Tally;

pub(crate) use self::handover::identity;
pub(crate) use self::judge::{Judge, Standard, latest_warning};
pub(crate) use self::pruning::Pruner;
pub(crate) use self::role::role_collection;
pub(crate) use self::sending::{SCHEMA_RETRIES, request_body};
use crate::cluster::ClusterError;
use crate::cluster::Destination;
use crate::event::{Activity, Event};
use crate::session::Session;

/// Why an add-on failed.
#[derive(Debug)]
pub(crate) struct Failure(pub Vec<Issue>);

impl From<Issue> for Failure {
    fn from(issue: Issue) -> Self {
        Self(vec![issue])
    }
}

impl From<ClusterError> for Failure {
    fn from(error: ClusterError) -> Self {
        error.issue().into()
    }
}

impl Failure {
    /// Every result, or every failure.
    pub(crate) fn gather<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let (mut values, mut issues) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(Self(found)) => issues.extend(found),
            }
        }
        issues.dedup();
        if issues.is_empty() { Ok(values) } else { Err(Self(issues)) }
    }
}

pub(crate) struct Worker {
    pub session: Arc<Session>,
    pub addon: AddonName,
    health: Vec<HealthRule>,
    /// Kinds that add-ons register once they run.
    promised: Arc<BTreeSet<GroupKind>>,
    /// What it is waiting for now, which becomes its failure at the timeout.
    obstacles: Mutex<Vec<(ObjectId, Issue)>>,
    tally: Mutex<Tally>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Worker {
    pub(crate) fn new(
        session: &Arc<Session>,
        addon: &AddonName,
        health: &[HealthRule],
        promised: Arc<BTreeSet<GroupKind>>,
    ) -> Self {
        let (obstacles, tally) = Default::default();
        Self { session: session.clone(), addon: addon.clone(), health: health.to_vec(), promised, obstacles, tally }
    }

    pub(crate) fn at(&self, id: &ObjectId) -> Result<Arc<Destination>, ClusterError> {
        self.session.at(id)
    }

    pub(crate) fn tally(&self) -> MutexGuard<'_, Tally> {
        locked(&self.tally)
    }

    pub(crate) fn note(&self, mut note: String) {
        self.session.events.redactor().mask(&mut note);
        let mut tally = self.tally();
        if !tally.notes.contains(&note) {
            tally.notes.push(note);
        }
    }

    pub(crate) fn leave_unchecked(&self, id: &ObjectId) {
        let (mut tally, id) = (self.tally(), id.to_string());
        if !tally.unchecked.contains(&id) {
            tally.unchecked.push(id);
        }
    }

    pub(crate) fn announce(&self, activity: Activity) {
        self.session.events.send(Event::Progress { addon: self.addon.clone(), activity });
    }

    /// Replaces all obstacles.
    fn obstructed_by(&self, now: Vec<(ObjectId, Issue)>, trouble: Option<String>) {
        let mut obstacles = locked(&self.obstacles);
        if *obstacles != now {
            let reasons = now.iter().map(|(_, issue)| issue.message.clone()).collect();
            self.announce(Activity::Awaiting { reasons, trouble });
        }
        *obstacles = now;
    }

    /// Sets or clears one object's obstacle.
    pub(crate) fn obstruct(&self, id: &ObjectId, issue: Option<Issue>) {
        let mut now = locked(&self.obstacles).clone();
        match (now.iter().position(|(other, _)| other == id), issue) {
            (Some(at), Some(issue)) => now[at].1 = issue,
            (Some(at), None) => drop(now.remove(at)),
            (None, Some(issue)) => now.push((id.clone(), issue)),
            (None, None) => return,
        }
        let is_unanswered = now.iter().any(|(_, issue)| issue.code == IssueCode::WebhookUnavailable);
        self.obstructed_by(now, is_unanswered.then(|| "no answer from a webhook".to_owned()));
    }

    /// Does `work`, or fails with what it was waiting for when the time ran out.
    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        const EXPLAINED: usize = 5;
        let result = tokio::time::timeout(limit, work).await;
        let obstacles = std::mem::take(&mut *locked(&self.obstacles));
        if let Ok(result) = result {
            return result;
        }
        let after = format!("timed out after {}", humantime::format_duration(limit));
        if obstacles.is_empty() {
            let hint = "raise the add-on's `timeout`, or check the API server's load".to_owned();
            return Err(Issue::new(IssueCode::InternalFailure, format!("{after} while talking to the cluster"))
                .hint(hint)
                .into());
        }
        let explained = obstacles.into_iter().enumerate().map(|(index, (id, issue))| {
            let after = &after;
            async move {
                let warning = if index < EXPLAINED { latest_warning(&self.session, &id).await } else { None };
                let warning =
                    warning.filter(|text| !issue.message.contains(text)).map(|text| format!("; last event: {text}"));
                Issue { message: format!("{}{} ({after})", issue.message, warning.unwrap_or_default()), ..issue }
            }
        });
        Err(Failure(futures::future::join_all(explained.collect::<Vec<_>>()).await))
    }
}
