//! What applying one add-on would do, worked out before its first write. `apply` and `plan` share it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_core::bundle::Item;
use fitout_core::conflict::Mode;
use fitout_core::fields::PackedFields;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::ObjectId;
use fitout_core::plan::AddonAction;
use fitout_core::record::{Entry, Inventory, Role, State, Status};
use fitout_core::steps::Operation;
use fitout_core::workload;

use super::Run;
use super::assess::{Action, Assessment, Assessor};
use super::copies::Copies;
use crate::cluster::ClusterError;
use crate::eks;
use crate::many::each;
use crate::prepare::Prepared;
use crate::worker::{Failure, Standard, Worker};

pub(crate) struct Intent {
    pub prepared: Arc<Prepared>,
    pub operation: Operation,
    pub mode: Mode,
    pub assessments: BTreeMap<ObjectId, Assessment>,
    /// The inventory to record before any object is written.
    pub inventory: Inventory,
    pub missing_namespaces: Vec<ObjectId>,
    pub copies: Copies,
    /// For an add-on that Amazon EKS manages, or why EKS could not be asked.
    eks: Result<Option<eks::Assessment>, Issue>,
}

impl Intent {
    /// What stands in the way does not fail this; `check` lists it.
    pub(crate) async fn work_out(
        run: &Run,
        prepared: &Arc<Prepared>,
        state: &State,
        is_rollback: bool,
    ) -> Result<Self, ClusterError> {
        let candidate = &prepared.candidate;
        let has_same_objects =
            candidate.previous.as_ref().is_some_and(|previous| previous.has_objects_of(&candidate.snapshot));
        let mut operation = match () {
            () if !state.installed || state.deletion_begun => Operation::Install,
            () if state.is_complete() && !state.is_adopting && has_same_objects => Operation::Repair,
            () if is_rollback => Operation::Rollback,
            () => Operation::Upgrade,
        };
        let modes = candidate.snapshot.addon.spec.resolve_conflicts.unwrap_or_default();
        let is_first = !state.has_been_applied();
        let mode =
            match run.options.resolve_conflicts.unwrap_or(if is_first { modes.on_create } else { modes.on_update }) {
                // There is no earlier value of ours that a foreign one could be an edit of.
                Mode::Preserve if is_first => Mode::None,
                mode => mode,
            };
        let assessor = Assessor { run, prepared, state, mode, is_repair: operation == Operation::Repair };
        let items = &prepared.bundle.items;
        let assessed = each(items.iter().collect(), |item| assessor.assess(item)).await;
        let assessments: BTreeMap<_, _> = items.iter().map(|item| item.id().clone()).zip(assessed).collect();
        let eks = Box::pin(eks::Assessment::of(&run.session, &candidate.snapshot, state, &run.options)).await;
        let is_in_eks = matches!(&eks, Ok(Some(eks)) if eks.is_foreign());
        if operation == Operation::Install && (is_in_eks || is_running_already(items, &assessments, state)) {
            operation = Operation::Upgrade;
        }

        let mut inventory = state.inventory.succeeded_by(prepared.inventory.clone(), &run.set.apis);
        inventory.mark_moved(state.host.as_ref().map(|it| &*it.name) != candidate.snapshot.addon.setting.host_name());
        for (id, assessment) in &assessments {
            let Some(entry) = inventory.0.get_mut(id) else { continue };
            match assessment {
                Assessment { action: Action::Keep, live: None, .. } => {}
                Assessment { action: Action::Keep, settlement, .. } => entry.hold_to(id, settlement.wanted.clone()),
                _ => entry.fields = PackedFields::default(),
            }
        }
        let mut missing_namespaces = Vec::new();
        let mut namespaces: BTreeSet<_> = items.iter().flat_map(Item::namespaces).collect();
        namespaces.extend(items.iter().map(Item::id).filter(|id| id.kind.is_namespace()).cloned());
        for id in namespaces {
            if run.session.at(&id)?.has_namespace(&id.name).await? == Some(false) {
                missing_namespaces.push(id);
            }
        }
        let copies = Copies::assess(&run.session, &run.set, prepared).await?;
        Ok(Self {
            prepared: prepared.clone(),
            operation,
            mode,
            assessments,
            inventory,
            missing_namespaces,
            copies,
            eks,
        })
    }

    pub(crate) fn eks(&self) -> Option<&eks::Assessment> {
        self.eks.as_ref().ok()?.as_ref()
    }

    /// What carrying it out amounts to, unless it is in place.
    pub(crate) fn action(&self, state: &State) -> AddonAction {
        match self.operation {
            Operation::Install => AddonAction::Install,
            _ if !state.has_been_applied() => AddonAction::Adopt,
            Operation::Repair if self.prepared.candidate.is_recorded() => AddonAction::Repair,
            _ => AddonAction::Upgrade,
        }
    }

    pub(crate) fn assessor<'a>(&'a self, run: &'a Run, state: &'a State) -> Assessor<'a> {
        Assessor {
            run,
            prepared: &self.prepared,
            state,
            mode: self.mode,
            is_repair: self.operation == Operation::Repair,
        }
    }

    /// Fails with every refusal, and every conflict that the mode does not settle.
    pub(crate) fn check(&self, run: &Run, state: &State) -> Result<(), Failure> {
        let assessor = self.assessor(run, state);
        let items = self.prepared.bundle.items.iter();
        let stuck = self.moved().filter(|(id, it)| it.is_protected(id) && !run.options.purge);
        let stuck = stuck.map(|(id, _)| {
            Issue::about(
                id,
                IssueCode::UnsupportedAddonModification,
                "it is marked keep, so it would run beside its successor",
            )
            .hint("first apply it without that mark, or pass --purge".to_owned())
        });
        let objections = items.flat_map(|item| assessor.objections(item, &self.assessments[item.id()]));
        let of_eks = self.eks.as_ref().err().cloned().or_else(|| self.eks()?.objection());
        let issues: Vec<_> = objections.chain(stuck).chain(of_eks).collect();
        if issues.is_empty() { Ok(()) } else { Err(Failure(issues)) }
    }

    pub(crate) fn note_conflicts(&self, worker: &Worker, id: &ObjectId, assessment: &Assessment) {
        for conflict in &assessment.settlement.conflicts {
            let (path, manager) = (&conflict.path, &conflict.manager);
            worker.note(match self.mode {
                Mode::Preserve => format!("{id}: kept {path} as {manager} set it"),
                Mode::Overwrite | Mode::None => format!("{id}: overwrote {path}, which {manager} had set"),
            });
        }
    }

    /// The workloads that must be gone before their successors start.
    pub(crate) fn moved(&self) -> impl Iterator<Item = (&ObjectId, &Entry)> {
        self.inventory.0.iter().filter(|(_, entry)| entry.must_stop)
    }

    /// The objects that pruning would look at.
    pub(crate) fn prunable<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a ObjectId> {
        let entries = self.inventory.0.iter();
        let due = entries.filter(|(_, entry)| entry.is_due(run.options.purge));
        due.filter(|(id, it)| run.set.claims().heir(id, it, self.prepared.candidate.name()).is_none()).map(|(id, _)| id)
    }

    /// Whether the revision is in place, so that no object needs a write.
    pub(crate) async fn is_in_place(&self, run: &Run, worker: &Worker) -> Result<bool, Failure> {
        if !self.copies.are_in_place(worker)
            || self.operation != Operation::Repair
            || !self.prepared.candidate.is_recorded()
            || self.prunable(run).next().is_some()
            || self.eks().is_some_and(|eks| !eks.is_in_place())
        {
            return Ok(false);
        }
        for item in &self.prepared.bundle.items {
            let Assessment { action, renewal, .. } = &self.assessments[item.id()];
            if (*action != Action::Keep || renewal.is_some()) && !worker.cannot_rehearse(item).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether every object was healthy when it was assessed.
    pub(crate) async fn is_healthy(&self, worker: &Worker) -> bool {
        for item in &self.prepared.bundle.items {
            let Some(live) = &self.assessments[item.id()].live else { continue };
            let standard = if item.transient { Standard::Finished } else { Standard::Healthy };
            let live = live.value();
            match worker.judge().judge(item.id(), &live, standard).await {
                None => worker.leave_unchecked(item.id()),
                Some(health) if !health.is_ready() || !worker.leads(item.id(), &live).await => return false,
                Some(_) => {}
            }
        }
        self.eks().is_none_or(eks::Assessment::is_healthy)
    }

    /// `state` as it is to be recorded once this is applied, but for its history and inventory.
    pub(crate) fn fulfilled(&self, run: &Run, state: &State) -> State {
        let snapshot = &self.prepared.candidate.snapshot;
        let chosen_by_eks = state.eks.as_ref().and_then(|eks| eks.namespace.as_deref());
        State {
            profile: snapshot.profile.clone(),
            namespace: chosen_by_eks.unwrap_or(snapshot.addon.namespace()).to_owned(),
            release: self.prepared.candidate.is_chart.then(|| snapshot.addon.release_name().to_owned()),
            stack: run.options.stack.clone(),
            owner: run.options.owner.clone(),
            status: Status::Active,
            issues: Vec::new(),
            waiting_for: Vec::new(),
            health: snapshot.addon.spec.health.clone(),
            deletion_begun: false,
            ..state
                .clone()
                .described_by(snapshot)
                .moved_to(snapshot.addon.setting.host.as_ref().map(|host| run.session.hosts.identified(host)))
        }
    }
}

/// Whether the add-on was installed by other means, so that its install hooks have had their day. One
/// object that happens to exist, such as a default ServiceAccount, does not say so.
fn is_running_already(items: &[Item], assessments: &BTreeMap<ObjectId, Assessment>, state: &State) -> bool {
    // What a deletion keeps is found by the next install too.
    let own: Vec<_> =
        items.iter().filter(|item| !Entry::of(item, Role::Current).is_protected(item.id())).map(Item::id).collect();
    let was_there = |id: &ObjectId| {
        assessments[id].is_foreign || (assessments[id].live.is_some() && !state.inventory.0.contains_key(id))
    };
    let found: Vec<_> = own.iter().filter(|id| was_there(id)).collect();
    found.iter().any(|id| workload::runs_pods(&id.kind)) || (!found.is_empty() && found.len() * 2 >= own.len())
}
