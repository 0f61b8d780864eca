//! Carrying out an intent, step by step.

use std::collections::BTreeMap;

use fitout_core::apis::Resource;
use fitout_core::bundle::Item;
use fitout_core::conflict::Mode;
use fitout_core::fields::FieldSet;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::ObjectId;
use fitout_core::record::{self, Inventory, Role, State};
use fitout_core::steps::{Operation, Step, steps};
use fitout_core::workload;
use futures::future::join_all;

use super::Run;
use super::assess::{Action, Assessment};
use super::intent::Intent;
use super::stopwatch::Stopwatch;
use crate::cluster::{Backoff, ClusterError, Live};
use crate::event::Activity;
use crate::many::each;
use crate::worker::{Failure, Pruner, SCHEMA_RETRIES, Standard, Worker};

/// An object changes under our hands this many times before we give up.
const ATTEMPTS: usize = 3;

pub(super) struct Execution<'a> {
    pub run: &'a Run,
    pub worker: &'a Worker,
    pub intent: &'a Intent,
    pub state: &'a State,
    /// What was last seen of each object that has had its turn, and the fields to hold it to.
    pub done: &'a mut BTreeMap<ObjectId, (Live, FieldSet)>,
    /// A hook may delete what was assessed before it ran.
    pub has_run_hooks: bool,
}

impl Execution<'_> {
    pub(super) async fn all_steps(&mut self, stopwatch: &mut Stopwatch) -> Result<(), Failure> {
        let (worker, items) = (self.worker, &self.intent.prepared.bundle.items);
        tokio::select! {
            result = self.step_by_step(stopwatch) => result?,
            Err(failure) = worker.follow_originals(items) => return Err(failure),
        }
        worker.settle_copies(items).await
    }

    async fn step_by_step(&mut self, stopwatch: &mut Stopwatch) -> Result<(), Failure> {
        let (worker, bundle) = (self.worker, &self.intent.prepared.bundle);
        self.intent.copies.bring_up_to_date(worker).await?;
        self.create_namespaces().await?;
        let mut has_stopped_moved = false;
        for step in steps(bundle, self.intent.operation) {
            // As late as can be, so that pre-upgrade hooks find the add-on running.
            if !has_stopped_moved
                && matches!(&step, Step::Apply(items) if items.iter().any(|it| workload::runs_pods(&it.id().kind)))
            {
                self.stop_moved().await?;
                has_stopped_moved = true;
            }
            stopwatch.mark(match step {
                Step::Apply(_) | Step::Hooks(..) => record::Activity::Applying,
                Step::AwaitHealth(_) | Step::AwaitProperties(_) => record::Activity::TurningReady,
            });
            match step {
                Step::Apply(items) => self.apply(&items).await?,
                Step::AwaitHealth(items) => self.await_health(&items).await?,
                Step::AwaitProperties(item) if self.done.contains_key(item.id()) => {
                    worker.await_properties(item).await?
                }
                Step::AwaitProperties(_) => {}
                Step::Hooks(event, batches) => {
                    worker.run_hooks(bundle, event, &batches).await?;
                    self.has_run_hooks |= batches.iter().flatten().any(|hook| workload::runs_pods(&hook.id().kind));
                }
            }
        }
        let finished =
            bundle.items.iter().filter(|item| item.cleanup.on_success && self.intent.operation != Operation::Repair);
        worker.remove_all(finished.collect()).await
    }

    /// The record keeps them until the pruning that follows finds them gone.
    async fn stop_moved(&self) -> Result<(), Failure> {
        let mut moved = Inventory::default();
        moved.0.extend(self.intent.moved().map(|(id, entry)| (id.clone(), entry.clone())));
        if moved.0.is_empty() {
            return Ok(());
        }
        let pruner = Pruner::new(self.worker, self.run.options.purge, &self.run.set.claims(), &moved);
        pruner.prune(&mut moved, |_, _| true).await?;
        let Some((id, _)) = moved.with_role(Role::Kept).next() else { return Ok(()) };
        let issue = Issue::about(
            id,
            IssueCode::UnsupportedAddonModification,
            "it is marked keep, so its successor cannot start",
        );
        Err(issue.hint("remove that mark from it, or pass --purge".to_owned()).into())
    }

    /// Brings back the objects that have been deleted, renews credentials, and touches nothing else.
    pub(super) async fn create_missing(&mut self) -> Result<(), Failure> {
        let intent = self.intent;
        self.create_namespaces().await?;
        for step in steps(&intent.prepared.bundle, intent.operation) {
            if let Step::Apply(mut items) = step {
                items.retain(|item| {
                    intent.assessments[item.id()].action == Action::Create
                        || intent.assessments[item.id()].is_only_renewed()
                });
                self.apply(&items).await?;
            }
        }
        Ok(())
    }

    /// Removes hooks that a run which did not finish left behind, and that none since has run again.
    pub(super) async fn clean_up_hooks(&self) -> Result<(), Failure> {
        let hooks = self.intent.prepared.bundle.hooks.iter().map(|hook| &hook.item);
        let stale = hooks.filter(|hook| hook.cleanup.on_success && !self.intent.assessments.contains_key(hook.id()));
        self.worker.remove_all(stale.collect()).await
    }

    async fn create_namespaces(&self) -> Result<(), Failure> {
        let creations = self.intent.missing_namespaces.iter().map(|id| self.worker.ensure_namespace(id));
        Failure::gather(join_all(creations.collect::<Vec<_>>()).await).map(drop)
    }

    pub(super) async fn apply(&mut self, items: &[&Item]) -> Result<(), Failure> {
        let changing = items.iter().filter(|item| self.intent.assessments[item.id()].action != Action::Keep).count();
        if changing > 0 {
            self.worker.announce(Activity::Applying(changing));
        }
        let results = each(items.to_vec(), |item| self.apply_and_issue(item)).await;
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

    async fn apply_and_issue(&self, item: &Item) -> Result<Option<(Live, FieldSet)>, Failure> {
        let applied = self.apply_one(item).await?;
        if self.worker.issue(item).await? && self.intent.assessments[item.id()].action == Action::Keep {
            self.worker.tally().updated += 1;
            self.worker.note(format!("{} has new credentials", item.id()));
        }
        Ok(applied)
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
        // Force would also take a field that somebody has edited since the assessment. CRDs go first.
        let may_be_stale = planned.settlement.force && self.intent.mode != Mode::Overwrite && !id.kind.is_crd();
        if may_be_stale || matches!(planned.action, Action::Postpone(_)) {
            fresh = Some(self.once_answered(item, &resource).await?);
        } else if self.has_run_hooks && planned.live.is_some() && worker.find(id).await?.is_none() {
            fresh = Some(Assessment::new(Action::Create, None));
        }
        let mut attempt = 0;
        loop {
            let assessment = fresh.as_ref().unwrap_or(planned);
            let unsettled = assessor.objections(item, assessment);
            if !unsettled.is_empty() {
                return Err(Failure(unsettled));
            }
            self.intent.note_conflicts(worker, id, assessment);
            let Assessment { action, live, settlement, .. } = assessment;
            match (action, live) {
                (Action::Keep, _) => return Ok(live.clone().map(|live| (live, settlement.wanted.clone()))),
                (Action::Replace(reason), Some(live)) => {
                    let uid = &live.identity().uid;
                    let gone = match workload::takes_over_pods(&id.kind, &live.value(), &item.object.body()) {
                        true => worker.vacate(&resource, id, uid).await,
                        false => worker.delete(&resource, id, uid).await,
                    };
                    gone.map_err(|error| error.about(id))?;
                    worker.note(format!("{id} was replaced: {reason}"));
                }
                (Action::Update, _) if assessment.is_foreign && !id.kind.is_namespace() => {
                    worker.inherit(&resource, id, settlement).await.map_err(|error| error.about(id))?;
                }
                _ => {}
            }
            if item.transient {
                worker.at(id)?.stores.managed(&resource, id.namespace.as_deref()).await?;
            }
            attempt += 1;
            match worker.apply(&resource, item, settlement).await {
                Ok(applied) if *action == Action::Update => {
                    worker.tally().updated += 1;
                    return Ok(Some((applied, settlement.wanted.clone())));
                }
                Ok(applied) => {
                    match live.as_ref().is_some_and(|live| live.identity().uid == applied.identity().uid) {
                        true => worker.tally().updated += 1,
                        false => worker.tally().created += 1,
                    }
                    if self.intent.operation == Operation::Repair && *action == Action::Create {
                        worker.note(format!("{id} was created again"));
                    }
                    let wanted = assessor.policy(item).held_to(FieldSet::ours(&applied.value()));
                    return Ok(Some((applied, wanted)));
                }
                Err(ClusterError::Conflict(_)) if attempt < ATTEMPTS => {
                    fresh = Some(self.once_answered(item, &resource).await?);
                }
                Err(error) => return Err(error.about(id).into()),
            }
        }
    }

    /// Assesses an object afresh, at its turn. If the server still refuses it, the write will say why.
    async fn once_answered(&self, item: &Item, resource: &Resource) -> Result<Assessment, Failure> {
        let (id, mut backoff, mut retries) = (item.id(), Backoff::default(), SCHEMA_RETRIES);
        loop {
            match self.intent.assessor(self.run, self.state).by_dry_run(resource, item).await {
                Err(error @ ClusterError::WebhookUnavailable(_)) => self.worker.obstruct(id, Some(error.about(id))),
                Ok(Assessment { action: Action::Postpone(_), .. }) if retries > 0 => retries -= 1,
                result => {
                    self.worker.obstruct(id, None);
                    return result.map_err(|error| error.about(id).into());
                }
            }
            backoff.pause().await;
        }
    }
}
