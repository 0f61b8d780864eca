//! `apply`: bringing a cluster to what the files say.

mod assess;
mod execute;
mod facts;
mod intent;
mod job;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::conflict::Mode;
use fitout_core::graph::{Fact, Graph, Need};
use fitout_core::object::ObjectId;
use fitout_core::record::{State, Status};
use fitout_core::report::{AddonReport, Ending, Report};
use futures::future::join_all;

use self::intent::Intent;
use self::job::Job;
use crate::coordinate::{Coordinator, Outset};
use crate::error::Error;
use crate::event::Event;
use crate::load::Loaded;
use crate::prepare::{Choice, Prepared, Set, prepare};
use crate::record::States;
use crate::record::ledger::{now, report};
use crate::render::Workshop;
use crate::session::Session;
use crate::worker::Worker;

#[derive(Clone, Debug)]
pub struct ApplyOptions {
    /// Apply just these, and what they cannot start without. Empty means all.
    pub only: Vec<AddonName>,
    /// For add-ons that state none.
    pub timeout: Duration,
    /// Render again, even where no input has changed.
    pub refresh: bool,
    /// In place of each add-on's own.
    pub resolve_conflicts: Option<Mode>,
    /// Let pruning delete CRDs, namespaces, volume claims and objects marked keep.
    pub purge: bool,
    pub stack: Option<String>,
}

/// Everything that the add-ons of one run share.
pub(crate) struct Run {
    pub session: Arc<Session>,
    pub workshop: Arc<Workshop>,
    pub options: ApplyOptions,
    /// The records as the run found them.
    pub states: States,
    pub set: Set,
    /// The revision that the run restores, if it is a rollback.
    pub restores: Option<u32>,
    /// Each add-on's CRDs that others wait for.
    awaited_crds: BTreeMap<AddonName, Vec<ObjectId>>,
}

pub async fn apply(
    session: &Arc<Session>,
    workshop: &Arc<Workshop>,
    loaded: &Loaded,
    options: &ApplyOptions,
) -> Result<Report, Error> {
    let look = async {
        let run = Run::prepare(session, workshop, loaded, options, session.records.states().await?).await?;
        Ok((run.at_rest().await, run))
    };
    let (at_rest, run) = session.stoppable(look).await?;
    if let Some(report) = at_rest {
        return Ok(report);
    }
    let write = async {
        let states = session.records.states().await?;
        if states == run.states {
            return run.execute().await;
        }
        drop(run);
        session.look_again().await?;
        Run::prepare(session, workshop, loaded, options, states).await?.execute().await
    };
    session.exclusively(write).await
}

impl Run {
    async fn prepare(
        session: &Arc<Session>,
        workshop: &Arc<Workshop>,
        loaded: &Loaded,
        options: &ApplyOptions,
        states: States,
    ) -> Result<Self, Error> {
        let choice = Choice { only: options.only.clone(), refresh: options.refresh, leaving: Default::default() };
        let set = prepare(session, workshop, loaded, &states, &choice).await?;
        Ok(Self::new(session, workshop, options, states, set))
    }

    fn new(session: &Arc<Session>, workshop: &Arc<Workshop>, options: &ApplyOptions, states: States, set: Set) -> Self {
        let mut awaited_crds: BTreeMap<AddonName, Vec<ObjectId>> = BTreeMap::new();
        for need in set.graph.needs.values().flatten() {
            if let Need::Inferred { fact: Fact::Defined(crd), provider } = need {
                let crds = awaited_crds.entry(provider.clone()).or_default();
                crds.extend((!crds.contains(crd)).then(|| crd.clone()));
            }
        }
        Self {
            session: session.clone(),
            workshop: workshop.clone(),
            options: options.clone(),
            states,
            set,
            restores: None,
            awaited_crds,
        }
    }

    /// The add-on's record, or the one that it would start with.
    fn state_of(&self, prepared: &Prepared) -> State {
        let snapshot = &prepared.candidate.snapshot;
        let fresh = || State {
            stack: self.options.stack.clone(),
            ..State::new(snapshot.profile.clone(), snapshot.addon.namespace(), now())
        };
        self.states.get(prepared.candidate.name()).cloned().unwrap_or_else(fresh)
    }

    fn stack_of(&self, state: &State) -> Option<String> {
        self.options.stack.clone().or_else(|| state.stack.clone())
    }

    fn timeout_of(&self, prepared: &Prepared) -> Duration {
        prepared.candidate.snapshot.addon.spec.timeout.map_or(self.options.timeout, |timeout| timeout.0)
    }

    fn worker(&self, prepared: &Prepared) -> Worker {
        let addon = &prepared.candidate.snapshot.addon;
        Worker::new(&self.session, addon.name(), &addon.spec.health, self.set.promised.clone())
    }

    /// The report of a run that has nothing to write, and so needs no lock.
    async fn at_rest(&self) -> Option<Report> {
        let is_recorded = |(name, prepared): (&AddonName, &Arc<Prepared>)| {
            prepared.candidate.is_recorded()
                && self.states.get(name).is_some_and(|state| state.status == Status::Active)
        };
        if !self.set.addons.iter().all(is_recorded) {
            return None;
        }
        let checks: Vec<_> = self.set.addons.values().map(|prepared| self.rests(prepared)).collect();
        let addons = join_all(checks).await.into_iter().collect::<Option<Vec<_>>>()?;
        Some(Report { addons })
    }

    async fn rests(&self, prepared: &Arc<Prepared>) -> Option<AddonReport> {
        let (state, worker) = (&self.states[prepared.candidate.name()], self.worker(prepared));
        let intent = Intent::work_out(self, prepared, state, false).await.ok()?;
        intent.check_conflicts(self, state).ok()?;
        let expected = State { inventory: intent.inventory.clone(), ..intent.fulfilled(self, state) };
        let rests =
            expected == *state && intent.is_in_place(self, &worker).await.ok()? && intent.is_healthy(&worker).await;
        intent.assessments.iter().for_each(|(id, assessment)| intent.note_conflicts(&worker, id, assessment));
        let tally = worker.tally().clone();
        rests.then(|| report(state, Ending::Unchanged, tally))
    }

    async fn execute(self) -> Result<Report, Error> {
        let mut graph: Graph = self.set.graph.clone();
        for (name, needs) in &mut graph.needs {
            // An add-on that is in place has no use for what it needed of the cluster to start.
            if self.set.addons[name].candidate.is_recorded() && self.states.get(name).is_some_and(State::is_complete) {
                needs.retain(|need| !matches!(need, Need::Cluster { .. }));
            }
        }
        let coordinator = Coordinator::new(&self.session.events);
        let verdicts = coordinator.verdicts();
        let (mut holding, _watchers) = facts::watch(&self.session, &graph, &verdicts).await?;
        let others = || self.states.values().filter(|state| !graph.needs.contains_key(state.name()));
        if self.session.is_sandbox() {
            holding.extend(others().filter(|state| state.installed).flat_map(|state| facts::promises(&state.profile)));
        }
        let outset = Outset {
            outside: others().map(|state| (state.name().clone(), state.status == Status::Active)).collect(),
            holding,
            patience: self
                .set
                .addons
                .iter()
                .map(|(name, prepared)| (name.clone(), self.timeout_of(prepared)))
                .collect(),
        };
        self.session.events.send(Event::Began(graph.clone()));
        let run = Arc::new(self);
        Ok(coordinator
            .run(Arc::new(graph), outset, |name, gate| Job::new(&run, name).run(gate, verdicts.clone()))
            .await)
    }
}
