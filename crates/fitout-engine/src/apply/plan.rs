//! `plan`: the intents that `apply` would carry out, described.

use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::bundle::Item;
use fitout_core::conflict::Mode;
use fitout_core::graph::Profile;
use fitout_core::object::ObjectId;
use fitout_core::plan::{AddonAction, AddonPlan, FieldConflict, FieldDrift, ObjectAction, ObjectPlan, Plan};
use fitout_core::record::State;
use fitout_core::steps::{Operation, Step, steps};
use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::assess::Action;
use super::intent::Intent;
use super::{ApplyOptions, Run};
use crate::cluster::ClusterError;
use crate::error::Error;
use crate::load::Loaded;
use crate::render::Workshop;
use crate::session::Session;
use crate::worker::{Failure, Pruner, Worker};

pub async fn plan(
    session: &Arc<Session>,
    workshop: &Arc<Workshop>,
    loaded: &Loaded,
    options: &ApplyOptions,
) -> Result<Plan, Error> {
    let mut run = Run::prepare(session, workshop, loaded, options, session.records.states().await?).await?;
    run.explains = true;
    let order = run.set.graph.start_order().into_iter().map(|(name, _)| run.plan_addon(name));
    let mut addons = try_join_all(order.collect::<Vec<_>>()).await?;
    if let Some(graph) = run.removals()? {
        addons.extend(crate::delete::describe(session, &run.after(), &graph, &run.delete_options()).await?);
    }
    for addon in &mut addons {
        let redactor = session.events.redactor();
        addon.issues.iter_mut().for_each(|issue| redactor.mask_issue(issue));
        for step in &mut addon.steps {
            let paths =
                step.conflicts.iter_mut().map(|it| &mut it.path).chain(step.drift.iter_mut().map(|it| &mut it.path));
            step.reason.iter_mut().chain(&mut step.unchecked).chain(paths).for_each(|text| redactor.mask(text));
        }
    }
    Ok(Plan { addons })
}

impl Run {
    async fn plan_addon(&self, name: &AddonName) -> Result<AddonPlan, ClusterError> {
        let prepared = &self.set.addons[name];
        let (state, Profile { version, .. }) =
            (prepared.candidate.basis(&self.state_of(prepared)), &prepared.candidate.snapshot.profile);
        let mut plan = AddonPlan {
            name: name.clone(),
            action: if state.installed { AddonAction::Upgrade } else { AddonAction::Install },
            version: version.clone(),
            installed_version: state.profile.version.clone().filter(|_| state.installed),
            steps: Vec::new(),
            issues: Vec::new(),
            notes: Vec::new(),
        };
        if prepared.candidate.deferred.is_some() {
            plan.notes.push("it renders when it starts, since a requirement creates one of its inputs".to_owned());
            return Ok(plan);
        }
        let is_changing =
            |need: &AddonName| self.set.addons.get(need).is_some_and(|other| !other.candidate.is_recorded());
        if prepared.candidate.job.is_some()
            && self.set.graph.needs[name].iter().flat_map(|need| need.addons()).any(is_changing)
        {
            plan.notes.push(
                "it reads the cluster, and renders again when it starts if a requirement changes what it read"
                    .to_owned(),
            );
        }
        let (intent, worker) = (Intent::work_out(self, prepared, &state, false).await?, self.worker(prepared));
        plan.issues = intent.check(self, &state).err().map(|Failure(issues)| issues).unwrap_or_default();

        let described = |id: &ObjectId| intent.assessments.contains_key(id);
        let namespaces = intent.missing_namespaces.iter().filter(|id| !described(id));
        plan.steps.extend(namespaces.map(|id| ObjectPlan::new(ObjectAction::Create, id, None)));
        plan.steps.extend(intent.copies.describe());
        plan.steps.extend(intent.eks().and_then(|eks| eks.describe(&self.session.events.redactor())));

        let reason = || "it stops before its successor starts".to_owned();
        plan.steps.extend(intent.moved().map(|(id, _)| ObjectPlan::new(ObjectAction::Prune, id, reason())));
        for step in steps(&prepared.bundle, intent.operation) {
            match step {
                Step::Apply(items) => {
                    let objects = items.into_iter().map(|item| self.plan_object(&intent, &state, &worker, item));
                    plan.steps.extend(join_all(objects.collect::<Vec<_>>()).await.into_iter().flatten());
                }
                Step::Hooks(event, batches) => {
                    plan.steps.extend(
                        batches
                            .iter()
                            .flatten()
                            .map(|hook| ObjectPlan::new(ObjectAction::Hook, hook.id(), event.to_string())),
                    );
                }
                Step::AwaitHealth(_) | Step::AwaitProperties(_) => {}
            }
        }
        let purge = self.options.purge;
        let pruner = Pruner::new(&worker, purge, &self.set.claims(), &intent.inventory);
        match pruner.describe(&intent.inventory, |_, entry| entry.is_due(purge) && !entry.must_stop).await {
            Ok(pruned) => plan.steps.extend(pruned),
            Err(Failure(issues)) => plan.issues.extend(issues),
        }
        let is_in_place = plan.issues.is_empty() && intent.is_in_place(self, &worker).await.unwrap_or(false);
        plan.action = if is_in_place { AddonAction::None } else { intent.action(&state) };
        if plan.action == AddonAction::Upgrade && plan.steps.is_empty() {
            plan.notes.push("no object changes; the new revision is only recorded".to_owned());
        }
        Ok(plan)
    }

    async fn plan_object(&self, intent: &Intent, state: &State, worker: &Worker, item: &Item) -> Option<ObjectPlan> {
        let (id, assessment) = (item.id(), &intent.assessments[item.id()]);
        let was_there = state.inventory.0.get(id).is_some_and(|entry| !entry.fields.is_empty());
        let mut plan = match &assessment.action {
            Action::Refuse(_) => return None,
            Action::Keep if let Some(reason) = assessment.renewal => {
                ObjectPlan::new(ObjectAction::Update, id, reason.to_owned())
            }
            Action::Keep if assessment.settlement.conflicts.is_empty() => return None,
            Action::Keep => ObjectPlan::new(ObjectAction::Keep, id, None),
            Action::Create
                if intent.operation == Operation::Repair && worker.cannot_rehearse(item).await.unwrap_or(false) =>
            {
                return None;
            }
            Action::Create => ObjectPlan::new(ObjectAction::Create, id, was_there.then(|| "it was deleted".to_owned())),
            Action::Update if assessment.is_foreign && !id.kind.is_namespace() => {
                ObjectPlan::new(ObjectAction::Adopt, id, None)
            }
            Action::Update => {
                let live = assessment.live.as_ref().map(|live| live.value()).unwrap_or_default();
                let giver = fitout_core::marks::owner(&live).filter(|owner| *owner != worker.addon.as_str());
                let is_preserved = intent.mode == Mode::Preserve && !assessment.settlement.conflicts.is_empty();
                let is_reclaimed = !is_preserved && assessment.changes.is_empty() && !assessment.drift.is_empty();
                let reclaimed = is_reclaimed.then(|| "no value changes; its fields become Fitout's again".to_owned());
                let reason = giver.map(|owner| format!("it moves here from {owner}")).or(reclaimed);
                ObjectPlan::new(ObjectAction::Update, id, reason)
            }
            Action::Replace(reason) => ObjectPlan::new(ObjectAction::Replace, id, reason.clone()),
            Action::Postpone(reason) => {
                ObjectPlan { unchecked: Some(reason.clone()), ..ObjectPlan::new(ObjectAction::Update, id, None) }
            }
        };
        plan.changes.clone_from(&assessment.changes);
        let assessor = intent.assessor(self, state);
        match &assessment.action {
            Action::Create => {
                plan.unchecked.clone_from(&assessment.unchecked);
                // A CRD's schema would drown everything else.
                if !id.kind.is_crd() {
                    plan.changes = assessor.changes(item, Value::Null, item.object.body());
                }
            }
            // What the files change is the best that can be said.
            Action::Postpone(_) => {
                let mut before =
                    intent.prepared.candidate.previous.iter().flat_map(|previous| previous.rendering.objects());
                let before = before.find(|object| object.id().kind == id.kind && object.name() == id.name);
                plan.changes =
                    assessor.changes(item, before.map(|object| object.body()).unwrap_or_default(), item.object.body());
            }
            _ => {}
        }
        let redactor = self.session.events.redactor();
        plan.conflicts.extend(assessment.settlement.conflicts.iter().map(|conflict| {
            let [live, wanted] = conflict.masked_values(id, &redactor);
            FieldConflict {
                path: conflict.path.to_string(),
                manager: conflict.manager.clone(),
                live,
                wanted,
                resolution: intent.mode,
            }
        }));
        plan.drift.extend(
            assessment
                .drift
                .iter()
                .map(|drift| FieldDrift { path: drift.path.to_string(), manager: drift.manager.clone() }),
        );
        Some(plan)
    }
}
