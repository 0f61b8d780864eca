//! One add-on's state while a run works on it.

use std::sync::Arc;

use fitout_core::issue::Issue;
use fitout_core::record::{State, Timing};
use fitout_core::report::{AddonReport, Ending, Tally};
use jiff::Timestamp;

use crate::cluster::ClusterError;
use crate::session::Session;

pub(crate) struct Ledger {
    session: Arc<Session>,
    pub state: State,
    /// Goes along with the next write, and is no reason for one.
    pub timing: Option<Timing>,
    /// What the cluster holds.
    saved: Option<State>,
}

impl Ledger {
    pub(crate) fn new(session: &Arc<Session>, state: State, saved: Option<State>) -> Self {
        Self { session: session.clone(), saved, state, timing: None }
    }

    /// Writes the state, if it has changed.
    pub(crate) async fn save(&mut self) -> Result<(), ClusterError> {
        self.state.issues.iter_mut().for_each(|issue| self.session.events.mask_for_record(issue));
        if self.saved.as_ref() != Some(&self.state) {
            self.state.modified_at = now();
            self.state.timing = self.timing.clone().or(self.state.timing.take());
            Box::pin(self.session.records.save(&self.state)).await?;
            self.saved = Some(self.state.clone());
        }
        Ok(())
    }

    /// Puts the issues on record, as many as fit, and reports them all.
    pub(crate) async fn close(&mut self, result: Ending, tally: Tally, mut issues: Vec<Issue>) -> AddonReport {
        const RECORDED: usize = 50;
        const LONGEST: usize = 4000;
        for issue in &mut issues {
            self.session.events.redactor().mask_issue(issue);
            issue.message.truncate(issue.message.floor_char_boundary(LONGEST));
        }
        self.state.issues = issues.iter().take(RECORDED).cloned().collect();
        let saved = self.save().await;
        let result = if saved.is_err() && result.is_success() { Ending::Failed } else { result };
        issues.extend(saved.err().map(|error| error.issue()).filter(|issue| !issues.contains(issue)));
        AddonReport { issues, ..report(&self.state, result, tally) }
    }
}

pub(crate) fn report(state: &State, result: Ending, tally: Tally) -> AddonReport {
    let (version, revision) = (state.profile.version.clone(), state.revision().map(|revision| revision.number));
    AddonReport {
        version,
        revision,
        tally,
        timing: state.timing.clone(),
        ..AddonReport::new(state.name().clone(), result)
    }
}

/// In whole seconds, as Kubernetes writes times.
pub(crate) fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
