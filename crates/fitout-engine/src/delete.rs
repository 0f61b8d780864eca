//! `delete`: removing add-ons, dependants first, from their records alone.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::bundle::{Bundle, HookEvent, Rank};
use fitout_core::claims::Claims;
use fitout_core::graph::Graph;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::{Entry, Role, State, Status};
use fitout_core::removal::{self, Reach};
use fitout_core::report::{AddonReport, Ending, Report};
use fitout_core::steps::hook_batches;
use tokio::sync::Mutex;

use crate::coordinate::{Coordinator, Gate, Outset};
use crate::error::Error;
use crate::event::Event;
use crate::record::States;
use crate::record::ledger::{Ledger, report};
use crate::session::Session;
use crate::worker::{Failure, Pruner, Worker};

#[derive(Clone, Debug)]
pub enum Selection {
    All,
    Named(BTreeSet<AddonName>),
}

#[derive(Clone, Debug)]
pub struct DeleteOptions {
    pub reach: Reach,
    pub run_hooks: bool,
    /// For add-ons that state none.
    pub timeout: Duration,
}

/// The add-ons that `delete` would remove, each needing those that go before it.
pub async fn deletion_order(session: &Session, selection: &Selection, options: &DeleteOptions) -> Result<Graph, Error> {
    order(&session.records.states().await?, selection, options)
}

fn order(states: &States, selection: &Selection, options: &DeleteOptions) -> Result<Graph, Error> {
    let named = match selection {
        Selection::All => &states.keys().cloned().collect(),
        Selection::Named(names) => names,
    };
    removal::order(states, named, options.reach).map_err(Error::Invalid)
}

pub async fn delete(session: &Arc<Session>, selection: &Selection, options: &DeleteOptions) -> Result<Report, Error> {
    if deletion_order(session, selection, options).await?.needs.is_empty() {
        return Ok(Report::default());
    }
    let write = async {
        let states = session.records.states().await?;
        session.look_again().await?;
        remove(session, &states, order(&states, selection, options)?, options).await
    };
    session.exclusively(write).await
}

/// Removes the add-ons of `graph`. The lock is held.
pub(crate) async fn remove(
    session: &Arc<Session>,
    states: &States,
    graph: Graph,
    options: &DeleteOptions,
) -> Result<Report, Error> {
    let mut claims = Claims::default();
    states.values().for_each(|state| claims.hold(state));
    let claims = Arc::new(Mutex::new(claims));
    let mut jobs = std::collections::BTreeMap::new();
    for state in graph.needs.keys().map(|name| &states[name]) {
        let snapshot = match state.revision().filter(|_| options.run_hooks) {
            Some(revision) => session.records.snapshot(state.name(), revision).await?,
            None => None,
        };
        let timeout =
            snapshot.as_ref().and_then(|it| it.addon.spec.timeout).map_or(options.timeout, |timeout| timeout.0);
        let hooks = snapshot.map(|snapshot| {
            session.events.conceal(|redactor| snapshot.rendering.teach(redactor));
            Bundle::of_hooks(&snapshot.addon, &snapshot.rendering.placed, &session.discovery.apis())
        });
        let job = Job {
            worker: Worker::new(session, state.name(), &state.health, Arc::default()),
            hooks: hooks.transpose().map_err(Error::Invalid)?.unwrap_or_default(),
            claims: claims.clone(),
            purge: options.reach.purge,
            timeout,
        };
        jobs.insert(state.name().clone(), Arc::new(job));
    }
    session.events.send(Event::Began(graph.clone()));
    let start = |name: &AddonName, gate| jobs[name].clone().run(states[name].clone(), gate);
    Ok(Coordinator::new(&session.events).run(Arc::new(graph), Outset::default(), start).await)
}

struct Job {
    worker: Worker,
    hooks: Bundle,
    /// Shrinks as add-ons go, so that the last user of a shared object is the one to purge it.
    claims: Arc<Mutex<Claims>>,
    purge: bool,
    timeout: Duration,
}

impl Job {
    async fn run(self: Arc<Self>, state: State, mut gate: Gate) -> AddonReport {
        let worker = &self.worker;
        if let Err(need) = gate.pass().await {
            let issue = Issue::new(
                IssueCode::DependencyNotReady,
                format!("it stays, because {need} needs it and could not be removed"),
            );
            return AddonReport { issues: vec![issue], ..report(&state, Ending::Blocked, Default::default()) };
        }
        let mut ledger = Ledger::new(&worker.session, state, true);
        let result = worker.within(self.timeout, self.take_apart(&mut ledger)).await;
        let tally = worker.tally().clone();
        match result {
            Ok(()) => report(&ledger.state, Ending::Deleted, tally),
            Err(Failure(issues)) => {
                ledger.state.status = Status::DeleteFailed;
                ledger.close(Ending::Failed, tally, issues).await
            }
        }
    }

    async fn take_apart(&self, ledger: &mut Ledger) -> Result<(), Failure> {
        let worker = &self.worker;
        let state = &mut ledger.state;
        (state.status, state.issues, state.waiting_for) = (Status::Deleting, Vec::new(), Vec::new());
        let before = hook_batches(&self.hooks, HookEvent::PreDelete);
        if !state.deletion_begun && !before.is_empty() {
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

        // Post-delete hooks still need the namespaces and CRDs, and leave objects of their own.
        let inventory = &mut ledger.state.inventory;
        let goes_last = |entry: &Entry| entry.role == Role::Hook || entry.position.rank == Rank::Definition;
        let pruner = Pruner::new(worker, self.purge, &*self.claims.lock().await, inventory);
        pruner.prune(inventory, |entry| !goes_last(entry)).await?;
        worker.run_hooks(&self.hooks, HookEvent::PostDelete, &hook_batches(&self.hooks, HookEvent::PostDelete)).await?;
        pruner.prune(inventory, |entry| entry.role == Role::Hook).await?;
        let pruner = {
            let mut claims = self.claims.lock().await;
            claims.withdraw(&worker.addon);
            Pruner::new(worker, self.purge, &claims, inventory)
        };
        pruner.prune(inventory, |entry| entry.position.rank == Rank::Definition).await?;
        Ok(worker.session.records.erase(&ledger.state).await?)
    }
}
