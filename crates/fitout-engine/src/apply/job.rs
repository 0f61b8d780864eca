//! One add-on's way through a run: definitions that others wait for, its own wait, then its objects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::{AddonName, OnFailure};
use fitout_core::bundle::HookEvent;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::graph::{Fact, Need};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::plan::AddonAction;
use fitout_core::record::{self, Outcome, Owner, Revision, Snapshot, State, Status};
use fitout_core::report::{AddonReport, Ending, millis};
use fitout_core::steps::{Operation, hook_batches};
use tokio::sync::SemaphorePermit;
use tokio::time::Instant;

use super::execute::Execution;
use super::intent::Intent;
use super::revision::Recorder;
use super::stopwatch::Stopwatch;
use super::{Run, facts};
use crate::adopt;
use crate::coordinate::{Gate, Verdicts, blocked_by};
use crate::event::Activity;
use crate::prepare::{self, Candidate, Prepared, generated};
use crate::record::ledger::{Ledger, report};
use crate::render::RenderError;
use crate::worker::{Failure, Pruner, Worker};

/// A shorter wait is not worth a write, least of all while the first add-ons are going in.
const UNRECORDED_WAIT: Duration = Duration::from_millis(750);

pub(super) struct Job {
    run: Arc<Run>,
    worker: Arc<Worker>,
    prepared: Arc<Prepared>,
    ledger: Ledger,
    /// The revision that it restores, if this is a rollback.
    restores: Option<u32>,
    /// Whether this run has put a revision on record as pending.
    has_begun: bool,
    created: Instant,
    stopwatch: Stopwatch,
}

impl Job {
    pub(super) fn new(run: &Arc<Run>, name: &AddonName) -> Box<Self> {
        let prepared = run.set.addons[name].clone();
        let ledger = Ledger::new(&run.session, run.state_of(&prepared), run.states.get(name).cloned());
        let worker = Arc::new(run.worker(&prepared));
        let mut stopwatch = run.stopwatch.clone();
        for rendered in &prepared.candidate.rendered {
            stopwatch.mark_at(record::Activity::Rendering, rendered.start);
            stopwatch.mark_at(record::Activity::Waiting, rendered.end);
        }
        // Each future that takes a job by value would keep room for a copy, and a thousand may be waiting.
        Box::new(Self {
            stopwatch,
            run: run.clone(),
            worker,
            prepared,
            ledger,
            restores: run.restores,
            has_begun: false,
            created: Instant::now(),
        })
    }

    /// What it leaves is what a killed run would have.
    pub(super) async fn run_unless_withdrawn(self: Box<Self>, gate: Gate, verdicts: Verdicts) -> AddonReport {
        let (run, name) = (self.run.clone(), self.worker.addon.clone());
        let withdrawal = run.options.withdrawals.get(&name).cloned().unwrap_or_default();
        withdrawal.run_until_cancelled(Box::pin(self.run(gate, verdicts.clone()))).await.unwrap_or_else(|| {
            for id in run.awaited.get(&name).into_iter().flatten() {
                let _ = verdicts.send((Fact::Defined(id.clone()), false));
            }
            let issues = vec![Issue::new(IssueCode::Interrupted, "something else is wanted of it now")];
            AddonReport { issues, ..AddonReport::new(name, Ending::Blocked) }
        })
    }

    /// Its large parts are boxed, since a thousand jobs may be waiting for their turn.
    async fn run(mut self: Box<Self>, mut gate: Gate, verdicts: Verdicts) -> AddonReport {
        let (worker, timeout) = (self.worker.clone(), self.run.timeout_of(&self.prepared));
        let definitions = self.run.awaited.get(&worker.addon).cloned().unwrap_or_default();
        let is_current = self.prepared.candidate.is_current(&self.ledger.state);
        self.ledger.timing = (!is_current).then(|| self.stopwatch.so_far());
        let ahead = Box::pin(self.run.define_ahead(&worker, &self.prepared, &mut self.ledger, &definitions));
        let ahead = worker.within(timeout, ahead).await;
        for id in definitions {
            let is_there = ahead.as_ref().is_ok_and(|missing| !missing.contains(&id));
            let _ = verdicts.send((Fact::Defined(id), is_there));
        }
        if let Err(failure) = ahead {
            return Box::pin(self.fail(failure, timeout)).await;
        }
        let _ = tokio::time::timeout(UNRECORDED_WAIT, gate.pass()).await;
        let awaited = gate.awaited();
        if !is_current && !awaited.is_empty() {
            self.record_wait(&awaited);
            self.ledger.state.issues = awaited
                .iter()
                .map(|need| Issue::new(IssueCode::DependencyNotReady, format!("waits for {need}")))
                .collect();
            if let Err(error) = self.ledger.save().await {
                return Box::pin(self.fail(error.into(), timeout)).await;
            }
        }
        let passed = gate.pass().await;
        self.stopwatch.waited_for(gate.opened_by());
        match passed {
            // It runs as it should, so its record has nothing to learn from another's failure.
            Err(need) if is_current => AddonReport {
                issues: vec![blocked_by(&need)],
                ..report(&self.ledger.state, Ending::Blocked, worker.tally().clone())
            },
            Err(need) => {
                self.record_wait(std::slice::from_ref(&need));
                self.close(Ending::Blocked, vec![blocked_by(&need)]).await
            }
            Ok(()) => {
                let run = self.run.clone();
                // One that reads the cluster first may have long to wait there.
                let Candidate { job, snapshot, .. } = &self.prepared.candidate;
                let may_wait = job.is_some() || snapshot.addon.spec.pod_identity_associations.is_some();
                let start = run.starts.acquire().await.ok().filter(|_| !may_wait);
                match worker.within(timeout, Box::pin(self.converge(start))).await {
                    Ok(ending) => {
                        for fact in
                            facts::promises(&self.ledger.state.profile).filter(|_| self.run.session.is_sandbox())
                        {
                            let _ = verdicts.send((fact, true));
                        }
                        self.close(ending, Vec::new()).await
                    }
                    Err(failure) => Box::pin(self.fail(failure, timeout)).await,
                }
            }
        }
    }

    fn record_wait(&mut self, needs: &[Need]) {
        let state = &mut self.ledger.state;
        state.waiting_for = needs.iter().flat_map(Need::addons).cloned().collect();
        if !state.installed {
            state.status = Status::Waiting;
            state.profile = self.prepared.candidate.snapshot.profile.clone();
        }
    }

    /// Brings the add-on to its revision.
    async fn converge(&mut self, start: Option<SemaphorePermit<'_>>) -> Result<Ending, Failure> {
        let (run, worker, started) = (self.run.clone(), self.worker.clone(), Instant::now());
        worker.await_roles(&self.prepared.candidate, &self.ledger.state).await?;
        self.render_late().await?;
        self.stopwatch.mark(record::Activity::Applying);
        let prepared = self.prepared.clone();
        let basis = prepared.candidate.basis(&self.ledger.state);
        let intent = Intent::work_out(&run, &prepared, &basis, self.restores.is_some()).await?;
        if let Err(failure) = intent.check(&run, &basis) {
            drop(start);
            // On a hub, an edit may stand for days, and what is deleted meanwhile must not stay away.
            if run.options.owner != Owner::CommandLine
                && intent.operation == Operation::Repair
                && prepared.candidate.is_recorded()
            {
                let done = &mut BTreeMap::new();
                Execution { run: &run, worker: &worker, intent: &intent, state: &basis, done, has_run_hooks: false }
                    .create_missing()
                    .await?;
            }
            return Err(failure);
        }
        let is_in_place = intent.is_in_place(&run, &worker).await?;
        let is_new_revision = !(intent.operation == Operation::Repair && prepared.candidate.is_recorded());
        if is_new_revision {
            self.ledger.timing = Some(self.stopwatch.so_far());
        }
        let mut recorder =
            Recorder { run: &run, ledger: &mut self.ledger, intent: &intent, waited: started - self.created };
        recorder.clear_debris().await?;
        if is_new_revision {
            recorder.begin(&basis, self.restores).await?;
            self.has_begun = true;
        }
        drop(start);
        self.ledger.state.inventory = intent.inventory.clone();
        self.ledger.state.footprint = prepared.footprint_to_record();
        // Going back must not wait for anything.
        if !is_in_place && self.restores.is_none() {
            self.stopwatch.mark(record::Activity::Waiting);
            run.await_webhooks(&worker, &intent).await?;
            self.stopwatch.mark(record::Activity::Applying);
        }
        if basis.is_adopting {
            adopt::archive(&run.session, &prepared.candidate.snapshot.addon).await?;
        }

        let mut done = BTreeMap::new();
        let mut execution = Execution {
            run: &run,
            worker: &worker,
            intent: &intent,
            state: &basis,
            done: &mut done,
            has_run_hooks: false,
        };
        execution.all_steps(&mut self.stopwatch).await?;
        if run
            .states
            .get(&worker.addon)
            .is_some_and(|state| state.status != Status::Active && state.revision().is_some())
        {
            execution.clean_up_hooks().await?;
        }
        if let Some(eks) = intent.eks() {
            self.stopwatch.mark(record::Activity::TurningReady);
            eks.carry_out(&worker, &mut self.ledger).await?;
        }
        let inventory = &mut self.ledger.state.inventory;
        for (id, (_, fields)) in done {
            if let Some(entry) = inventory.0.get_mut(&id) {
                entry.hold_to(&id, fields);
            }
        }
        // No plan has shown what a rollback after a failure would purge.
        let purge = run.options.purge && self.restores == run.restores;
        let pruner = Pruner::new(&worker, purge, &run.set.claims(), inventory);
        if !is_in_place {
            pruner.prune(inventory, |_, entry| entry.is_due(purge)).await?;
        }

        self.ledger.state = State { installed: true, is_adopting: false, ..intent.fulfilled(&run, &self.ledger.state) };
        self.ledger.state.forget_former_hosts();
        if let Some(revision) = self.ledger.state.history.last_mut().filter(|_| is_new_revision) {
            (revision.outcome, revision.took_millis) = (Outcome::Healthy, Some(millis(started.elapsed())));
        }
        Ok(match intent.action(&basis) {
            _ if is_in_place => Ending::Unchanged,
            _ if self.restores.is_some() => Ending::RolledBack,
            AddonAction::Install => Ending::Installed,
            AddonAction::Adopt => Ending::Adopted,
            AddonAction::Repair => Ending::Repaired,
            _ => Ending::Upgraded,
        })
    }

    /// Renders again if a requirement has changed what the chart reads.
    async fn render_late(&mut self) -> Result<(), Failure> {
        let (run, candidate) = (&self.run, &self.prepared.candidate);
        let Some(job) = &candidate.job else { return Ok(()) };
        self.stopwatch.mark(record::Activity::Rendering);
        let current = &candidate.snapshot.rendering;
        let (target, told) = (prepare::target(&run.session), &run.set.told);
        let view = prepare::without(told, &current.hidden_kinds);
        let mut rendering = job.render(&run.workshop, &target, &view, std::slice::from_ref(current)).await?;
        if !Arc::ptr_eq(&rendering, current) {
            Arc::make_mut(&mut rendering).hidden_kinds.clone_from(&current.hidden_kinds);
            let (previous, keeps) = (candidate.previous.as_ref(), candidate.keeps_generated);
            generated::settle(&run.workshop, &target, told, job, &mut rendering, previous, keeps).await?;
            let snapshot = Snapshot { rendering, ..candidate.snapshot.clone() };
            let candidate = Candidate { snapshot, deferred: None, ..candidate.clone() };
            self.prepared =
                run.set.admit(&run.workshop, candidate, &self.ledger.state).await.map_err(render_failure)?;
        }
        Ok(())
    }

    async fn fail(&mut self, Failure(mut issues): Failure, timeout: Duration) -> AddonReport {
        let (worker, prepared, has_begun) = (self.worker.clone(), self.prepared.clone(), self.has_begun);
        self.mark_failed();
        if has_begun {
            let hooks = hook_batches(&prepared.bundle, HookEvent::SyncFail);
            let result = worker.within(timeout, worker.run_hooks(&prepared.bundle, HookEvent::SyncFail, &hooks)).await;
            issues.extend(result.err().into_iter().flat_map(|failure| failure.0));
        }
        let rolls_back = prepared.candidate.snapshot.addon.spec.on_failure == Some(OnFailure::Rollback);
        if let Some(fallback) =
            self.ledger.state.fallback().filter(|_| has_begun && rolls_back && self.restores.is_none()).cloned()
        {
            worker.announce(Activity::RollingBack(fallback.number));
            match worker.within(timeout, self.roll_back(&fallback)).await {
                Ok(()) => {
                    worker.tally().is_rolled_back = true;
                    worker.note(format!("rolled back to revision {}", fallback.number));
                }
                Err(failure) => {
                    self.mark_failed();
                    issues.extend(failure.0);
                }
            }
        }
        self.close(Ending::Failed, issues).await
    }

    fn mark_failed(&mut self) {
        let is_current = self.prepared.candidate.is_current(&self.ledger.state);
        let state = &mut self.ledger.state;
        state.waiting_for.clear();
        state.status = match () {
            () if is_current => Status::Degraded,
            () if state.installed => Status::UpdateFailed,
            () => Status::CreateFailed,
        };
        // One whose snapshot was not written stays pending, which tells the next run so.
        if let Some(revision) = state.history.last_mut().filter(|_| std::mem::take(&mut self.has_begun)) {
            revision.outcome = Outcome::Failed;
        }
    }

    async fn roll_back(&mut self, to: &Revision) -> Result<(), Failure> {
        let run = self.run.clone();
        let snapshot = run.session.records.snapshot(&self.worker.addon, to).await.ok().flatten();
        let unreadable = || Issue::new(IssueCode::InternalFailure, format!("revision {} cannot be read", to.number));
        run.session.reach(snapshot.iter().flat_map(|it| it.addon.setting.host.clone()).collect()).await;
        let previous = Some(self.prepared.candidate.snapshot.clone());
        let candidate = Candidate {
            snapshot: snapshot.ok_or_else(unreadable)?,
            previous,
            is_cut_short: false,
            release: None,
            job: None,
            ..self.prepared.candidate.clone()
        };
        self.prepared = run.set.admit(&run.workshop, candidate, &self.ledger.state).await.map_err(render_failure)?;
        self.restores = Some(to.number);
        self.converge(None).await.map(drop)
    }

    async fn close(&mut self, ending: Ending, issues: Vec<Issue>) -> AddonReport {
        let tally = self.worker.tally().clone();
        self.ledger.timing = self.ledger.timing.is_some().then(|| self.stopwatch.stopped());
        self.ledger.close(ending, tally, issues).await
    }
}

impl From<RenderError> for Failure {
    fn from(error: RenderError) -> Self {
        match error {
            RenderError::Invalid(problems) => render_failure(problems),
            RenderError::Premature(problem) | RenderError::Unavailable(problem) => render_failure(vec![problem]),
            RenderError::Cluster(error) => error.into(),
        }
    }
}

fn render_failure(problems: Vec<Diagnostic>) -> Failure {
    let issue = |mut problem: Diagnostic| {
        let hint = problem.hint.take();
        Issue::new(IssueCode::RenderFailed, problem.to_string()).hint(hint)
    };
    Failure(problems.into_iter().map(issue).collect())
}
