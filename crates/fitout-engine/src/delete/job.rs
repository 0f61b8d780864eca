//! Taking one add-on apart, or letting go of it.

use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::USUAL_TIMEOUT;
use fitout_core::bundle::{Bundle, HookEvent};
use fitout_core::claims::Claims;
use fitout_core::eks;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::ObjectId;
use fitout_core::plan::{AddonAction, AddonPlan, ObjectAction, ObjectPlan};
use fitout_core::record::{Entry, Inventory, Role, State, Status};
use fitout_core::report::{AddonReport, Ending};
use fitout_core::steps::hook_batches;
use fitout_core::{marks, workload};
use futures::future::join_all;
use tokio::sync::Mutex;

use super::{DeleteOptions, Manner};
use crate::cluster::{Call, ClusterError, call};
use crate::coordinate::Gate;
use crate::error::Error;
use crate::record::ledger::{Ledger, report};
use crate::session::Session;
use crate::worker::{Failure, Pruner, Worker, identity};

pub(super) struct Shared {
    pub options: DeleteOptions,
    /// What the add-ons that stay hold.
    pub staying: Claims,
    /// Shrinks as add-ons go, so that the last user of a namespace is the one to purge it.
    pub present: Mutex<Claims>,
}

pub(super) struct Job {
    shared: Arc<Shared>,
    worker: Worker,
    state: State,
    /// Other add-ons' CRDs that must be purged while this one still runs.
    served: Inventory,
    hooks: Bundle,
    timeout: Duration,
}

/// Post-delete hooks still need the namespaces and the pull secret, and leave objects of their own.
fn goes_first(id: &ObjectId, entry: &Entry) -> bool {
    !matches!(entry.role, Role::Hook | Role::Copy) && !id.kind.is_namespace()
}

impl Job {
    pub(super) async fn new(
        session: &Arc<Session>,
        shared: &Arc<Shared>,
        state: &State,
        served: Inventory,
    ) -> Result<Self, Error> {
        let worker = Worker::new(session, state.name(), &state.health, Arc::default());
        let mut job = Self {
            shared: shared.clone(),
            worker,
            state: state.clone(),
            served,
            hooks: Bundle::default(),
            timeout: shared.options.timeout.unwrap_or(if state.eks.is_some() {
                eks::USUAL_TIMEOUT
            } else {
                USUAL_TIMEOUT
            }),
        };
        if shared.options.manner != Manner::WithHooks {
            return Ok(job);
        }
        let (Some(snapshot), _) = session.records.latest_snapshot(state).await? else { return Ok(job) };
        session.events.conceal(|redactor| snapshot.rendering.teach(redactor));
        job.timeout = snapshot.addon.timeout(shared.options.timeout);
        job.hooks = Bundle::of_hooks(&snapshot.addon, &snapshot.rendering.placed, &session.home.discovery.apis());
        // After a rename, the old add-on's hooks would dismantle what the new one runs.
        let mut workloads = state.inventory.with_role(Role::Current).filter(|(id, _)| workload::runs_pods(&id.kind));
        let has_hooks = [HookEvent::PreDelete, HookEvent::PostDelete]
            .iter()
            .any(|event| !hook_batches(&job.hooks, *event).is_empty());
        if let Some(heir) =
            workloads.find_map(|(id, _)| shared.staying.other_user(id, state.name())).filter(|_| has_hooks)
        {
            job.worker.note(format!("its delete hooks do not run, since {heir} now has its workloads"));
            job.hooks = Bundle::default();
        }
        Ok(job)
    }

    fn pruner(&self, claims: &Claims) -> Pruner<'_> {
        Pruner::new(&self.worker, self.shared.options.purge, claims, &self.state.inventory)
    }

    pub(super) async fn describe(&self) -> AddonPlan {
        let (state, pruner) = (&self.state, self.pruner(&self.shared.staying));
        let hooks = |event| {
            let batches = hook_batches(&self.hooks, event).into_iter().flatten();
            batches.map(move |hook| ObjectPlan::new(ObjectAction::Hook, hook.id(), event.to_string()))
        };
        let steps = async {
            if let Some(managed) = &state.eks {
                let (action, reason) = match self.shared.options.manner {
                    Manner::Preserve => (ObjectAction::Keep, "EKS stops managing it, and it goes on running"),
                    _ => (ObjectAction::Prune, "with all that EKS installed for it"),
                };
                return Ok(vec![ObjectPlan::new(action, &eks::id(&managed.name), reason.to_owned())]);
            }
            if self.shared.options.manner == Manner::Preserve {
                return Ok(Vec::new());
            }
            let first = pruner.describe(&state.inventory, goes_first).await?;
            let last = pruner.describe(&state.inventory, |id, entry| !goes_first(id, entry)).await?;
            let before = hooks(HookEvent::PreDelete).filter(|_| !state.deletion_begun);
            Ok(before.chain(first).chain(hooks(HookEvent::PostDelete)).chain(last).collect())
        };
        let (steps, issues) =
            steps.await.map_or_else(|Failure(issues)| (Vec::new(), issues), |steps| (steps, Vec::new()));
        let (name, installed_version, notes) =
            (state.name().clone(), state.profile.version.clone(), self.worker.tally().notes.clone());
        AddonPlan { name, action: AddonAction::Delete, version: None, installed_version, steps, issues, notes }
    }

    pub(super) async fn run(self: Arc<Self>, mut gate: Gate) -> AddonReport {
        let worker = &self.worker;
        if let Err(need) = gate.pass().await {
            let issue = Issue::new(
                IssueCode::DependencyNotReady,
                format!("it stays, because {need} needs it and could not be removed"),
            );
            return AddonReport { issues: vec![issue], ..report(&self.state, Ending::Blocked, Default::default()) };
        }
        let mut ledger = Ledger::new(&worker.session, self.state.clone(), Some(self.state.clone()));
        let result = worker.within(self.timeout, self.remove(&mut ledger)).await;
        let tally = worker.tally().clone();
        match result {
            Ok(ending) => report(&ledger.state, ending, tally),
            Err(Failure(issues)) => {
                ledger.state.status = Status::DeleteFailed;
                ledger.close(Ending::Failed, tally, issues).await
            }
        }
    }

    async fn remove(&self, ledger: &mut Ledger) -> Result<Ending, Failure> {
        let (worker, state) = (&self.worker, &mut ledger.state);
        (state.status, state.issues, state.waiting_for) = (Status::Deleting, Vec::new(), Vec::new());
        if let Some(managed) = &self.state.eks {
            ledger.save().await?;
            Box::pin(crate::eks::remove(worker, managed, self.shared.options.manner == Manner::Preserve)).await?;
        }
        let pruner = self.pruner(&self.shared.staying);
        if self.shared.options.manner == Manner::Preserve {
            ledger.save().await?;
            let inventory = &mut ledger.state.inventory;
            for host in self.state.hosts().filter(|host| worker.session.on(Some(&host.name)).is_err()) {
                worker.note(format!("what it has on {} keeps Fitout's marks, as that cannot be reached", host.name));
                inventory.0.retain(|id, _| id.host.as_ref() != Some(&host.name));
            }
            let running = inventory.0.iter().filter(|(_, entry)| !matches!(entry.role, Role::Hook | Role::Home));
            Failure::gather(join_all(running.map(|(id, entry)| self.let_go(id, entry)).collect::<Vec<_>>()).await)?;
            let leftover =
                |id: &ObjectId, entry: &Entry| entry.role == Role::Hook && workload::runs_to_completion(&id.kind);
            pruner.prune(&mut ledger.state.inventory, leftover).await?;
            worker.session.records.erase(&ledger.state).await?;
            return Ok(Ending::Released);
        }
        let before = hook_batches(&self.hooks, HookEvent::PreDelete);
        if !self.state.deletion_begun && !before.is_empty() {
            ledger.save().await?;
            let skip = |issue: Issue| {
                let hint = issue.hint.as_ref().map(|hint| format!("{hint}; ")).unwrap_or_default();
                issue.hint(format!("{hint}--no-hooks deletes without it"))
            };
            let result = worker.run_hooks(&self.hooks, HookEvent::PreDelete, &before).await;
            result.map_err(|Failure(issues)| Failure(issues.into_iter().map(skip).collect()))?;
        }
        ledger.state.deletion_begun = true;
        ledger.save().await?;

        let inventory = &mut ledger.state.inventory;
        Pruner::new(worker, true, &self.shared.staying, &self.served)
            .prune(&mut self.served.clone(), |_, _| true)
            .await?;
        pruner.prune(inventory, goes_first).await?;
        worker.run_hooks(&self.hooks, HookEvent::PostDelete, &hook_batches(&self.hooks, HookEvent::PostDelete)).await?;
        pruner.prune(inventory, |_, entry| entry.role == Role::Hook).await?;
        let pruner = {
            let mut present = self.shared.present.lock().await;
            present.withdraw(&worker.addon);
            // A namespace that only leaving add-ons still use is theirs to report on.
            let is_theirs = |id: &ObjectId| {
                present.other_user(id, &worker.addon).is_some()
                    && self.shared.staying.other_user(id, &worker.addon).is_none()
            };
            inventory.0.retain(|id, _| !is_theirs(id));
            self.pruner(&present)
        };
        for id in inventory.0.keys().filter(|id| id.kind.is_namespace()) {
            self.withdraw_metadata(id).await?;
        }
        pruner.prune(inventory, |id, entry| id.kind.is_namespace() || entry.role == Role::Copy).await?;
        worker.session.records.erase(&ledger.state).await?;
        Ok(Ending::Deleted)
    }

    /// Takes its labels and annotations off a namespace that others go on using.
    async fn withdraw_metadata(&self, id: &ObjectId) -> Result<(), Failure> {
        let (worker, staying) = (&self.worker, &self.shared.staying);
        if id.host.is_some() || worker.session.home.has_namespace(&id.name).await? != Some(true) {
            return Ok(());
        }
        let Some((resource, live)) = worker.find(id).await?.filter(|(_, live)| marks::is_marked(live)) else {
            return Ok(());
        };
        if worker.owns(id, &live) && staying.other_user(id, &worker.addon).is_none() {
            return Ok(());
        }
        let rest = staying.namespace(&worker.addon, &id.name).map(|item| item.object.json().to_owned());
        let call =
            Call::apply(call::path(&resource, id), rest.unwrap_or_else(|| identity(&resource, id).to_string()), false);
        match worker.insist(id, call, false).await {
            // Somebody has edited a label that stays, which the next apply will report.
            Ok(_) | Err(ClusterError::Conflict(_)) => Ok(()),
            Err(error) => Err(error.about(id).into()),
        }
    }

    async fn let_go(&self, id: &ObjectId, entry: &Entry) -> Result<(), Failure> {
        let worker = &self.worker;
        let Some((resource, live)) = worker.find(id).await? else { return Ok(()) };
        let is_ours = marks::is_marked(&live) && marks::owner(&live).is_none_or(|owner| owner == worker.addon.as_str());
        if !is_ours || self.shared.staying.other_user(id, &worker.addon).is_some() {
            return Ok(());
        }
        let release = self.state.release.as_deref().filter(|_| entry.role == Role::Current);
        let release = release.map(|name| (name, self.state.namespace.as_str()));
        worker.let_go(&resource, id, release).await.map_err(|error| error.about(id).into())
    }
}
