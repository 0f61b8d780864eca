//! How add-ons are in EKS now, for `status` and for a hub. One that stays as it is is asked about ever less often.

use std::collections::BTreeMap;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::digest::Digest;
use fitout_core::eks::{self, EksError, Fault, Live, Managed};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::{State, Status};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::patience::spread;
use crate::session::Session;

const SOONEST: Duration = Duration::from_secs(1);
const LATEST: Duration = Duration::from_secs(120);
/// The other add-ons' status waits for the answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// So many failures in a row leave the last answer standing, so that throttling fails no rollout.
const TOLERATED: u32 = 2;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Sighting {
    pub status: Option<Status>,
    pub trouble: Vec<Issue>,
    /// What somebody else has changed, though it may work.
    pub edit: Option<Issue>,
    /// Set while an `apply` has something to put back, and another with each further edit.
    pub damage: Option<String>,
}

#[derive(Default)]
pub(crate) struct Polls(Mutex<BTreeMap<AddonName, Poll>>);

#[derive(Clone)]
struct Poll {
    /// Of the record that the answer was held against.
    record: Digest,
    answer: Result<Sighting, Issue>,
    failures: u32,
    interval: Duration,
    due_at: Instant,
}

impl Polls {
    /// Asks only if that is due, and says how long it is until the next time.
    pub(crate) async fn look(
        &self,
        session: &Session,
        state: &State,
        managed: &Managed,
    ) -> (Result<Sighting, Issue>, Duration) {
        let (record, now) = (Digest::of(state), Instant::now());
        let last = self.0.lock().await.get(state.name()).filter(|last| last.record == record).cloned();
        if let Some(last) = last.as_ref().filter(|last| last.due_at > now) {
            return (last.answer.clone(), last.due_at - now);
        }
        let ask = async { session.eks(Some(&managed.location)).await?.api.addon(&managed.name).await };
        let silent = |_| Err(EksError::new(Fault::Passing, "it did not answer in time"));
        let (answer, failures) = match (timeout(PATIENCE, ask).await.unwrap_or_else(silent), &last) {
            (Ok(live), _) => (Ok(sighting(state, managed, live.as_ref())), 0),
            (Err(error), Some(last)) if error.fault == Fault::Passing && last.failures < TOLERATED => {
                (last.answer.clone(), last.failures + 1)
            }
            (Err(error), _) => {
                (Err(Issue { message: format!("EKS cannot be asked about it: {error}"), ..error.issue() }), TOLERATED)
            }
        };
        let interval = last.filter(|last| last.answer == answer).map_or(SOONEST, |last| LATEST.min(last.interval * 2));
        let wait = spread(interval);
        let poll = Poll { record, answer: answer.clone(), failures, interval, due_at: Instant::now() + wait };
        self.0.lock().await.insert(state.name().clone(), poll);
        (answer, wait)
    }
}

fn sighting(state: &State, managed: &Managed, live: Option<&Live>) -> Sighting {
    let id = eks::id(&managed.name);
    let issue = |code, message: &str, hint: &str| Issue::about(&id, code, message).hint(hint.to_owned());
    match live {
        None if managed.arn.is_none() => Sighting::default(),
        None => Sighting {
            trouble: vec![issue(
                IssueCode::K8sResourceNotFound,
                "it has been deleted",
                "`fitout apply` brings it back",
            )],
            damage: Some(String::new()),
            ..Sighting::default()
        },
        Some(live) if !managed.is_of(live) => {
            let (message, hint) = ("another of its name has taken its place", "`fitout apply --adopt` takes that over");
            Sighting { trouble: vec![issue(IssueCode::ConfigurationConflict, message, hint)], ..Sighting::default() }
        }
        Some(live) => {
            let is_settled = state.is_complete() && !live.status.is_transient();
            let edits = Some(managed.edits(live, &state.tags)).filter(|edits| is_settled && !edits.is_empty());
            let message = edits.map(|edits| format!("`{}` changed in EKS", edits.join("`, `")));
            let hint = "`fitout plan` shows what `fitout apply` would put back";
            Sighting {
                status: Some(live.status),
                trouble: live.trouble(),
                damage: message
                    .as_ref()
                    .map(|_| Digest::of(&(&live.version, &live.values, &live.role, &live.tags)).as_str().to_owned()),
                edit: message.map(|message| issue(IssueCode::ConfigurationConflict, &message, hint)),
            }
        }
    }
}
