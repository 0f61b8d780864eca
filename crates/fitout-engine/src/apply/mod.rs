//! `apply`: bringing a cluster to what the files say.

mod ahead;
mod assess;
mod copies;
mod crd_guard;
mod dry_run;
mod execute;
mod facts;
mod intent;
mod job;
mod plan;
mod probe;
mod revision;
mod rollback;
mod stack;
mod stopwatch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::conflict::Mode;
use fitout_core::digest::Digest;
use fitout_core::graph::{Fact, Graph, Need};
use fitout_core::object::ObjectId;
use fitout_core::record::{Owner, State, Status};
use fitout_core::report::{AddonReport, Ending, Report};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub(crate) use self::copies::Copies;
use self::intent::Intent;
use self::job::Job;
pub use self::plan::plan;
use self::probe::Probes;
pub use self::rollback::rollback;
use self::stopwatch::Stopwatch;
use crate::cluster::View;
use crate::coordinate::{Coordinator, Outset};
use crate::error::Error;
use crate::event::Event;
use crate::load::Loaded;
use crate::many::each;
use crate::prepare::{Choice, Prepared, Set, prepare};
use crate::record::States;
use crate::record::ledger::{now, report};
use crate::record::requests::Request;
use crate::render::Workshop;
use crate::session::Session;
use crate::worker::Worker;

const STARTING_AT_ONCE: usize = 32;

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct ApplyOptions {
    /// Apply just these, and what they cannot start without. Empty means all.
    pub only: Vec<AddonName>,
    /// For add-ons that state none.
    #[serde(skip)]
    pub timeout: Option<Duration>,
    /// Render again, even where no input has changed.
    pub refresh: bool,
    /// In place of each add-on's own.
    pub resolve_conflicts: Option<Mode>,
    /// Let pruning delete CRDs, namespaces, volume claims and objects marked keep.
    pub purge: bool,
    /// Let a CRD drop fields that its objects use.
    pub accept_data_loss: bool,
    /// Take over Helm releases, whatever each add-on says.
    pub adopt: bool,
    pub stack: Option<String>,
    /// Remove the stack's add-ons that have left the files.
    pub prune: bool,
    /// Take add-ons from other stacks and owners.
    pub take_over: bool,
    pub owner: Owner,
    /// Cancelling one ends that add-on's part in the run, wherever it is.
    #[serde(skip)]
    pub withdrawals: BTreeMap<AddonName, CancellationToken>,
}

/// Everything that the add-ons of one run share.
pub(crate) struct Run {
    pub session: Arc<Session>,
    pub workshop: Arc<Workshop>,
    pub options: ApplyOptions,
    /// The records as the run found them, but for those of add-ons that it prunes.
    pub states: States,
    leaving: States,
    /// Whether assessments are to say which fields change.
    pub explains: bool,
    pub set: Set,
    /// The revision that the run restores, if it is a rollback.
    pub restores: Option<u32>,
    /// Each add-on's CRDs, Namespaces and classes that others wait for.
    awaited: BTreeMap<AddonName, BTreeSet<ObjectId>>,
    probes: Probes,
    /// Held from an add-on's start until it is on record, so that add-ons begin no faster than the server takes writes.
    starts: Semaphore,
    /// Started with the run. Each add-on gets a copy.
    stopwatch: Stopwatch,
}

/// With a `token`, a repeated request returns the first one's report.
pub async fn apply(
    session: &Arc<Session>,
    workshop: &Arc<Workshop>,
    loaded: &Loaded,
    options: &ApplyOptions,
    token: Option<&str>,
) -> Result<Report, Error> {
    let records = &session.records;
    let request = |run: &Run| token.map(|token| Request::new(token, Digest::of(&(&run.set.input, options))));
    let recall = async |request: &Request| {
        let first = request.recall(records).await?;
        first.iter().for_each(|_| {
            session.events.note(None, "this is the first result for this request token; nothing was done now")
        });
        Ok::<_, Error>(first)
    };
    let look = async {
        let states = records.states().await?;
        let seen = edition(&states);
        let run = Run::prepare(session, workshop, loaded, options, states).await?;
        let answer = match request(&run) {
            Some(request) => recall(&request).await?,
            None => run.at_rest().await,
        };
        Ok((answer, seen, run))
    };
    let (answer, seen, mut run) = session.stoppable(look).await?;
    loaded.save_pins(&session.events);
    if let Some(report) = answer {
        return Ok(report);
    }
    let write = async {
        if let Some(states) = Some(records.states().await?).filter(|states| edition(states) != seen) {
            session.look_again().await?;
            run = Run::prepare(session, workshop, loaded, options, states).await?;
        }
        let Some(request) = request(&run) else { return run.execute().await };
        if let Some(report) = recall(&request).await? {
            return Ok(report);
        }
        request.remember(records, None).await?;
        let report = run.execute().await?;
        request.remember(records, Some(&report)).await?;
        Request::forget_expired(records).await?;
        Ok(report)
    };
    session.exclusively(write).await
}

/// Tells whether the records have changed. A copy of them would double the memory of a run.
fn edition(states: &States) -> Digest {
    Digest::of(&states.values().map(|state| (state, &state.inventory)).collect::<Vec<_>>())
}

/// The server can take as long to list CRDs as the charts take to be read. A failure comes again at their assessment.
async fn list_crds_early(session: &Session, loaded: &Loaded, states: &States, options: &ApplyOptions) {
    let names = loaded.inputs.iter().map(|input| input.declared.addon.name());
    let chosen = names.filter(|name| options.only.is_empty() || options.only.contains(name));
    let mut recorded = chosen.filter_map(|name| states.get(name)).flat_map(|state| state.inventory.0.keys());
    let (crd, apis) = (recorded.find(|id| id.kind.is_crd() && id.host.is_none()), session.home.discovery.apis());
    if let Some(resource) = crd.and_then(|id| apis.preferred(&id.kind)) {
        let _ = session.home.stores.managed(resource, None).await;
    }
}

impl Run {
    async fn prepare(
        session: &Arc<Session>,
        workshop: &Arc<Workshop>,
        loaded: &Loaded,
        options: &ApplyOptions,
        mut states: States,
    ) -> Result<Self, Error> {
        let (stopwatch, leaving) = (Stopwatch::start(), stack::take_leaving(&mut states, loaded, options));
        let choice = Choice {
            only: options.only.clone(),
            refresh: options.refresh,
            adopt: options.adopt,
            take_over: options.take_over,
            leaving,
            owner: options.owner.clone(),
        };
        let preparing = Box::pin(prepare(session, workshop, loaded, &states, &choice));
        let listing = async {
            list_crds_early(session, loaded, &states, options).await;
            Ok(())
        };
        let (mut set, ()) = tokio::try_join!(preparing, Box::pin(listing))?;
        if set.admission.selects_namespaces()
            && let Some(store) = session.home.stores.all("/api/v1/namespaces".to_owned(), View::Metadata).await?
        {
            let labels = store.read(|listing| {
                listing.iter().map(|live| (live.identity().name.clone(), live.labels().clone())).collect()
            });
            let said: BTreeSet<_> = set.graph.notes.iter().cloned().collect();
            set.infer(&states, labels);
            let news = set.graph.notes.iter().filter(|note| !said.contains(note));
            news.for_each(|(name, note)| session.events.note(Some(name), note));
        }
        let run = Self { leaving: choice.leaving, stopwatch, ..Self::new(session, workshop, options, states, set) };
        run.check_stacks()?;
        run.removals()?;
        Ok(run)
    }

    fn new(session: &Arc<Session>, workshop: &Arc<Workshop>, options: &ApplyOptions, states: States, set: Set) -> Self {
        let mut awaited: BTreeMap<AddonName, BTreeSet<ObjectId>> = BTreeMap::new();
        for need in set.graph.needs.values().flatten() {
            if let Need::Inferred { fact: Fact::Defined(id), provider } = need {
                awaited.entry(provider.clone()).or_default().insert(id.clone());
            }
        }
        Self {
            session: session.clone(),
            workshop: workshop.clone(),
            options: options.clone(),
            states,
            set,
            leaving: States::new(),
            explains: false,
            restores: None,
            awaited,
            probes: Probes::default(),
            starts: Semaphore::new(STARTING_AT_ONCE),
            stopwatch: Stopwatch::start(),
        }
    }

    /// The add-on's record, or the one that it would start with.
    fn state_of(&self, prepared: &Prepared) -> State {
        let snapshot = &prepared.candidate.snapshot;
        let fresh = || State {
            stack: self.options.stack.clone(),
            owner: self.options.owner.clone(),
            ..State::new(snapshot.profile.clone(), snapshot.addon.namespace(), now()).described_by(snapshot)
        };
        let mut state = self.states.get(prepared.candidate.name()).cloned().unwrap_or_else(fresh);
        state.history.pop_if(|_| prepared.candidate.is_cut_short);
        state
    }

    fn record_of(&self, name: &str) -> Option<&State> {
        self.states.get(name).or_else(|| self.leaving.get(name))
    }

    fn timeout_of(&self, prepared: &Prepared) -> Duration {
        prepared.candidate.snapshot.addon.timeout(self.options.timeout)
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
        if !self.leaving.is_empty() || !self.set.addons.iter().all(is_recorded) {
            return None;
        }
        let checks = each(self.set.addons.values().collect(), |prepared| self.rests(prepared));
        let addons = checks.await.into_iter().collect::<Option<Vec<_>>>()?;
        Some(Report { addons })
    }

    async fn rests(&self, prepared: &Arc<Prepared>) -> Option<AddonReport> {
        let (state, worker) = (&self.states[prepared.candidate.name()], self.worker(prepared));
        let intent = Intent::work_out(self, prepared, state, false).await.ok()?;
        intent.check(self, state).ok()?;
        let expected = State {
            inventory: intent.inventory.clone(),
            footprint: prepared.footprint_to_record(),
            ..intent.fulfilled(self, state)
        };
        let rests =
            expected == *state && intent.is_in_place(self, &worker).await.ok()? && intent.is_healthy(&worker).await;
        intent.assessments.iter().for_each(|(id, assessment)| intent.note_conflicts(&worker, id, assessment));
        let tally = worker.tally().clone();
        rests.then(|| report(state, Ending::Unchanged, tally))
    }

    async fn execute(self) -> Result<Report, Error> {
        let mut graph: Graph = self.set.graph.clone();
        let mut settled = BTreeSet::new();
        for (name, needs) in &mut graph.needs {
            // An add-on that is in place has no use for what it needed of the cluster to start.
            if self.states.get(name).is_some_and(|state| self.set.addons[name].candidate.is_current(state)) {
                needs.retain(|need| !matches!(need, Need::Cluster { .. }));
                settled.insert(name.clone());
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
            outside: others().map(|state| (state.name().clone(), state.is_ready())).collect(),
            holding,
            settled,
            patience: self
                .set
                .addons
                .iter()
                .map(|(name, prepared)| (name.clone(), self.timeout_of(prepared)))
                .collect(),
        };
        self.session.events.send(Event::Began(graph.clone()));
        let run = Arc::new(self);
        let start = |name: &AddonName, gate| Job::new(&run, name).run_unless_withdrawn(gate, verdicts.clone());
        let mut report = coordinator.run(Arc::new(graph), outset, start).await;
        run.probes.clear(&run.session).await;
        run.prune(&mut report).await?;
        Ok(report)
    }
}
