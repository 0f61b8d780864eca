//! Carrying out an intent, step by step.

use std::collections::BTreeMap;

use fitout_core::apis::Resource;
use fitout_core::bundle::Item;
use fitout_core::fields::FieldSet;
use fitout_core::issue::IssueCode;
use fitout_core::object::ObjectId;
use fitout_core::record::State;
use fitout_core::steps::{Operation, Step, steps};
use futures::future::join_all;

use super::Run;
use super::assess::{Action, Assessment};
use super::intent::Intent;
use crate::cluster::{Backoff, ClusterError, Live};
use crate::event::Activity;
use crate::worker::{Failure, Standard, Worker};

/// An object changes under our hands this many times before we give up.
const ATTEMPTS: usize = 3;

pub(super) struct Execution<'a> {
    pub run: &'a Run,
    pub worker: &'a Worker,
    pub intent: &'a Intent,
    pub state: &'a State,
    /// What was last seen of each object that has had its turn, and the fields to hold it to.
    pub done: &'a mut BTreeMap<ObjectId, (Live, FieldSet)>,
}

impl Execution<'_> {
    pub(super) async fn all_steps(&mut self) -> Result<(), Failure> {
        let (worker, bundle) = (self.worker, &self.intent.prepared.bundle);
        self.create_namespaces().await?;
        for step in steps(bundle, self.intent.operation) {
            match step {
                Step::Apply(items) => self.apply(&items).await?,
                Step::AwaitHealth(items) => self.await_health(&items).await?,
                Step::AwaitProperties(item) if self.done.contains_key(item.id()) => {
                    worker.await_properties(item).await?
                }
                Step::AwaitProperties(_) => {}
                Step::Hooks(event, batches) => worker.run_hooks(bundle, event, &batches).await?,
            }
        }
        let finished =
            bundle.items.iter().filter(|item| item.cleanup.on_success && self.intent.operation != Operation::Repair);
        Failure::gather(join_all(finished.map(|item| worker.remove(item.id())).collect::<Vec<_>>()).await).map(drop)
    }

    async fn create_namespaces(&self) -> Result<(), Failure> {
        let creations = self.intent.missing_namespaces.iter().map(|name| self.worker.ensure_namespace(name));
        Failure::gather(join_all(creations.collect::<Vec<_>>()).await).map(drop)
    }

    pub(super) async fn apply(&mut self, items: &[&Item]) -> Result<(), Failure> {
        let changing = items.iter().filter(|item| self.intent.assessments[item.id()].action != Action::Keep).count();
        if changing > 0 {
            self.worker.announce(Activity::Applying(changing));
        }
        let results = join_all(items.iter().map(|item| self.apply_one(item)).collect::<Vec<_>>()).await;
        let results = items.iter().zip(results).map(|(item, result)| {
            result.map(|outcome| self.done.extend(outcome.map(|outcome| (item.id().clone(), outcome))))
        });
        Failure::gather(results).map(drop)
    }

    pub(super) async fn await_health(&self, items: &[&Item]) -> Result<(), Failure> {
        let seen = items.iter().filter_map(|item| Some((*item, self.done.get(item.id())?.0.clone())));
        let result = self.worker.await_health(seen.collect(), Standard::Healthy).await;
        if let Err(Failure(issues)) = &result {
            let has_failed = |item: &Item| issues.iter().any(|issue| issue.resources.contains(&item.id().to_string()));
            for item in items.iter().filter(|item| item.cleanup.on_failure && has_failed(item)) {
                self.worker.remove(item.id()).await?;
            }
        }
        result
    }

    async fn apply_one(&self, item: &Item) -> Result<Option<(Live, FieldSet)>, Failure> {
        let (worker, id) = (self.worker, item.id());
        let planned = &self.intent.assessments[id];
        if planned.action != Action::Keep && worker.cannot_rehearse(item).await? {
            return Ok(None);
        }
        let resource = worker.resource(item).await?;
        let assessor = self.intent.assessor(self.run, self.state);
        let mut fresh: Option<Assessment> = None;
        if matches!(planned.action, Action::Postpone(_)) {
            fresh = Some(self.once_answered(item, &resource).await?);
        }
        let mut attempt = 0;
        loop {
            let assessment = fresh.as_ref().unwrap_or(planned);
            let unsettled = assessor.unsettled(item, assessment);
            if !unsettled.is_empty() {
                return Err(Failure(unsettled));
            }
            self.intent.note_conflicts(worker, id, assessment);
            let Assessment { action, live, settlement, .. } = assessment;
            match (action, live) {
                (Action::Keep, _) => return Ok(live.clone().map(|live| (live, settlement.wanted.clone()))),
                (Action::Replace(reason), Some(live)) => {
                    worker.delete(&resource, id, &live.identity().uid).await.map_err(|error| error.about(id))?;
                    worker.note(format!("{id} was replaced: {reason}"));
                }
                _ => {}
            }
            if item.transient {
                self.run.session.stores.managed(&resource, id.namespace.as_deref()).await?;
            }
            attempt += 1;
            match worker.apply(&resource, item, settlement).await {
                Ok(applied) if *action == Action::Update => {
                    worker.tally().updated += 1;
                    return Ok(Some((applied, settlement.wanted.clone())));
                }
                Ok(applied) => {
                    worker.tally().created += 1;
                    let wanted = assessor.policy(item).held_to(FieldSet::ours(&applied.value()));
                    return Ok(Some((applied, wanted)));
                }
                Err(ClusterError::Conflict(_)) if attempt < ATTEMPTS => {
                    fresh = Some(assessor.reassess(&resource, item).await?)
                }
                Err(error) => return Err(error.about(id).into()),
            }
        }
    }

    /// Assesses a postponed object. If the server still refuses it, the write will say why.
    async fn once_answered(&self, item: &Item, resource: &Resource) -> Result<Assessment, Failure> {
        let mut backoff = Backoff::default();
        loop {
            match self.intent.assessor(self.run, self.state).reassess(resource, item).await {
                Err(Failure(mut issues)) if issues.iter().all(|issue| issue.code == IssueCode::WebhookUnavailable) => {
                    self.worker.obstruct(item.id(), issues.pop());
                }
                result => {
                    self.worker.obstruct(item.id(), None);
                    return result;
                }
            }
            backoff.pause().await;
        }
    }
}
