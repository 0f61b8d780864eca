//! Tending a cluster that answers: starting the runs that are due, and reporting how each add-on is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::fleet::{Goal, Progress};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::{Owner, Status};
use fitout_engine::Link;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::monitor::{self, Sights};
use super::runs::{Bulletin, Item, Material, News, Run, session_options};
use super::task::{Errand, Seen, Task, Verdict};
use super::turns::{Place, Turn};
use super::{Board, Duty, Post, finished};
use crate::metrics::RunKind;
use crate::pacing::{Burst, until};

/// How long after a new goal a run waits for the others that are on their way, and how often it looks.
const STRAGGLERS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_millis(250));

pub(crate) struct Tending<'a> {
    post: Arc<dyn Post>,
    link: &'a Arc<Link>,
    board: &'a Board,
    ending: CancellationToken,
    owner: Owner,
    charges: BTreeMap<AddonName, Box<Charge>>,
    /// New goals come one by one.
    burst: Burst,
    last_goal_at: Option<Instant>,
    place: Place,
    /// Whether a run of several add-ons has left many connections open.
    has_idle_connections: bool,
    runs: JoinSet<()>,
    run_ids: BTreeMap<tokio::task::Id, u64>,
    last_run: u64,
    news: (mpsc::UnboundedSender<Bulletin>, mpsc::UnboundedReceiver<Bulletin>),
}

struct Charge {
    duty: Duty,
    task: Task,
    /// Its revision, once a run has read it.
    material: Arc<Material>,
}

/// Add-ons that can share a run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Batch {
    Apply { takes_over: bool, alone: Option<AddonName> },
    Delete,
    Retain,
}

impl<'a> Tending<'a> {
    pub(crate) fn new(post: Arc<dyn Post>, link: &'a Arc<Link>, board: &'a Board, ending: CancellationToken) -> Self {
        let (charges, burst, runs, run_ids) = Default::default();
        let owner = Owner::Hub(post.station().namespace.clone());
        Self {
            place: Place::new(&post.station().queue),
            post,
            link,
            board,
            ending,
            owner,
            charges,
            burst,
            runs,
            run_ids,
            last_run: 0,
            last_goal_at: None,
            has_idle_connections: false,
            news: mpsc::unbounded_channel(),
        }
    }

    /// Returns once `ending` is cancelled or the link is out of date, and every run has freed the lock.
    pub(crate) async fn run(mut self, is_current: impl Fn() -> bool) {
        let ((sender, mut watched), (alarm, mut blindness)) = (watch::channel(None), watch::channel(None));
        let title = self.post.station().title();
        let options = session_options(&self.post, false, CancellationToken::new());
        let _monitor =
            AbortOnDropHandle::new(tokio::spawn(monitor::watch((self.link.clone(), options), sender, alarm, title)));
        let (post, mut is_stale) = (self.post.clone(), true);
        while is_current() {
            let (sights, now): (Sights, _) = (watched.borrow_and_update().clone(), Instant::now());
            if std::mem::take(&mut is_stale) {
                self.take_orders(now);
            }
            let is_suspended = post.is_suspended();
            let wake_at = self.start_runs(&sights, is_suspended, now);
            self.report(&sights, blindness.borrow_and_update().as_ref(), is_suspended, now);
            if self.runs.is_empty() && std::mem::take(&mut self.has_idle_connections) {
                self.link.close_idle_connections().await;
            }
            tokio::select! {
                biased;
                () = self.ending.cancelled() => break,
                Some((run, addon, news)) = self.news.1.recv() => self.hear(run, &addon, news),
                Some(ended) = self.runs.join_next_with_id() => self.bury(ended),
                () = post.station().wake.notified() => is_stale = true,
                Ok(()) = watched.changed() => {}
                Ok(()) = blindness.changed() => {}
                () = self.place.reached() => {}
                () = until(wake_at) => {}
            }
        }
        self.place.leave();
        self.ending.cancel();
        while self.runs.join_next().await.is_some() {}
    }

    fn take_orders(&mut self, now: Instant) {
        let mut before = std::mem::take(&mut self.charges);
        for duty in self.post.duties() {
            let fresh = || Box::new(Charge { duty: duty.clone(), task: Task::default(), material: Arc::default() });
            let mut charge = before.remove(&duty.addon).unwrap_or_else(fresh);
            // Another Installation, or leave to take over, may get further than the last. A token ends with its account.
            if charge.duty.uid != duty.uid
                || (duty.take_over && !charge.duty.take_over)
                || (charge.duty.account.is_some() && charge.duty.account != duty.account)
            {
                charge.task.aim(None);
            }
            if charge.task.aim(duty.goal.as_ref()) {
                charge.task.recall(self.board.latest(&*self.post, &duty));
                let (station, digest) = (self.post.station(), duty.goal.as_ref().and_then(Goal::digest).cloned());
                charge.material = station.materials.get((station.namespace.clone(), digest), Material::default);
                if self.post.station().trickles {
                    self.burst.note(now);
                    self.last_goal_at = Some(now);
                }
            }
            charge.duty = duty;
            self.charges.insert(charge.duty.addon.clone(), charge);
        }
        before.values().for_each(|charge| charge.task.withdraw());
    }

    /// Returns when the next one may be due.
    fn start_runs(&mut self, sights: &Sights, is_suspended: bool, now: Instant) -> Option<Instant> {
        let is_early = self.last_goal_at.is_some_and(|at| now < at + STRAGGLERS.0) && self.post.expects_more();
        let burst_ends = self.burst.ends_at(now).or(is_early.then(|| now + STRAGGLERS.1));
        // One whose turn has come has waited enough.
        let burst_ends = burst_ends.filter(|_| !self.place.has_turn());
        let (mut batches, mut wakes, mut waiting) = (BTreeMap::<Batch, Vec<_>>::new(), vec![burst_ends], Vec::new());
        for (name, charge) in &mut self.charges {
            let Charge { duty, task, .. } = &mut **charge;
            let due = task.due(seen(sights, name), &self.owner, now);
            if is_suspended || duty.suspend {
                task.withdraw();
                wakes.extend([due.err().flatten(), task.doubt_ends(now)]);
                continue;
            }
            let takes_over = duty.take_over && !self.board.latest(&*self.post, duty).owned;
            let batch = |errand| match &task.goal {
                Some(Goal::Delete) if !self.post.keeps(name) => Batch::Delete,
                Some(Goal::Delete | Goal::Retain) => Batch::Retain,
                _ => Batch::Apply { takes_over, alone: (errand != Errand::Together).then(|| name.clone()) },
            };
            match due {
                Ok(errand) if errand == Errand::Repair || burst_ends.is_none() => {
                    batches.entry(batch(errand)).or_default().push((name.clone(), errand))
                }
                Ok(_) => {}
                Err(at) => {
                    wakes.push(at);
                    waiting.extend(task.is_waiting().then(|| (batch(Errand::Together), name.clone())));
                }
            }
        }
        // A repair is small and urgent, and takes no turn.
        let is_repair = |addons: &Vec<(AddonName, Errand)>| addons.iter().all(|(_, errand)| *errand == Errand::Repair);
        let turn = if batches.values().all(is_repair) {
            if burst_ends.is_none() {
                self.place.leave();
            }
            None
        } else {
            self.place.ask()
        };
        batches.retain(|_, addons| turn.is_some() || is_repair(addons));
        // One that waits may need a kind that comes with this run, and may bring one that the run needs.
        for (batch, name) in waiting {
            batches.entry(batch).and_modify(|addons| addons.push((name, Errand::Together)));
        }
        batches.into_iter().for_each(|(batch, addons)| self.start(batch, addons, turn.clone(), sights, now));
        let repairs =
            self.charges.values().filter_map(|it| it.task.running.as_ref()).filter(|it| it.errand == Errand::Repair);
        let looks = repairs.map(|it| Some(it.since + super::task::DOUBT).filter(|at| *at > now));
        wakes.into_iter().chain(looks).flatten().min()
    }

    fn start(
        &mut self,
        batch: Batch,
        addons: Vec<(AddonName, Errand)>,
        turn: Option<Turn>,
        sights: &Sights,
        now: Instant,
    ) {
        self.last_run += 1;
        self.has_idle_connections |= addons.len() > 1;
        let mut items = Vec::new();
        for (name, errand) in addons {
            let Some(Charge { task, material, .. }) = self.charges.get_mut(&name).map(Box::as_mut) else { continue };
            let withdrawal = task.start(self.last_run, errand, seen(sights, &name), now);
            items.push(Item {
                digest: task.goal.as_ref().and_then(Goal::digest).cloned(),
                material: material.clone(),
                name,
                withdrawal,
            });
        }
        let run = Run {
            post: self.post.clone(),
            link: self.link.clone(),
            id: self.last_run,
            items,
            turn,
            stop: self.ending.child_token(),
            news: self.news.0.clone(),
        };
        let task = match batch {
            Batch::Apply { takes_over, alone } => self.runs.spawn(run.apply(takes_over, alone.is_some())),
            Batch::Delete | Batch::Retain => self.runs.spawn(run.part_with(batch == Batch::Retain)),
        };
        self.run_ids.insert(task.id(), self.last_run);
    }

    fn hear(&mut self, run: u64, addon: &AddonName, news: News) {
        let (metrics, now) = (&self.post.station().metrics, Instant::now());
        let Some(Charge { task, duty, .. }) = self.charges.get_mut(addon).map(Box::as_mut) else { return };
        let Some(running) = task.running.as_mut().filter(|running| running.run == run) else { return };
        let verdict = match news {
            News::Trouble(issues) => return running.trouble = issues,
            News::Timed(timing) => return running.timing = timing,
            // It has just taken away its own rights, and the pod that replaces it finishes the job.
            News::Ended(Verdict::Failed { issues, .. })
                if self.post.is_itself(addon) && issues.iter().all(|it| it.code == IssueCode::AccessDenied) =>
            {
                Verdict::Interrupted(issues)
            }
            News::Ended(verdict) => verdict,
        };
        let kind = match (&task.goal, running.errand) {
            (Some(Goal::Delete | Goal::Retain), _) => RunKind::Delete,
            (_, Errand::Repair) => RunKind::Repair,
            _ => RunKind::Apply,
        };
        if matches!(verdict, Verdict::Done { .. } | Verdict::Failed { .. }) {
            metrics.run_ended(kind, matches!(verdict, Verdict::Done { .. }), running.since.elapsed());
        }
        if let Verdict::Done { wrote: true, notes, .. } = &verdict
            && running.errand == Errand::Repair
        {
            let done: Vec<_> = notes.iter().map(String::as_str).filter(|note| !note.contains(": kept ")).collect();
            let note = if done.is_empty() { "what had drifted was put back".to_owned() } else { done.join("; ") };
            self.post.tell_of_repair(duty, note);
        }
        let (was_contested, is_done) = (task.is_contested(), matches!(verdict, Verdict::Done { .. }));
        task.end(verdict, now);
        if task.is_contested() && !was_contested {
            metrics.fight_noticed();
        }
        if is_done {
            self.nudge(now);
        }
    }

    /// Tries those again that wait, unless an add-on that they name is still to come.
    fn nudge(&mut self, now: Instant) {
        let is_to_come = |name: &AddonName| {
            self.charges.get(name).is_some_and(|it| it.task.running.is_some() || it.task.is_waiting())
        };
        let free = self.charges.iter().filter(|(_, charge)| !charge.task.awaited().iter().any(is_to_come));
        let free: BTreeSet<_> = free.map(|(name, _)| name.clone()).collect();
        self.charges.iter_mut().filter(|(name, _)| free.contains(*name)).for_each(|(_, it)| it.task.nudge(now));
    }

    /// A run that crashed has told nobody.
    fn bury(&mut self, ended: Result<(tokio::task::Id, ()), tokio::task::JoinError>) {
        let id = ended.map_or_else(
            |error| {
                tracing::error!(%error, "a run crashed");
                error.id()
            },
            |(id, ())| id,
        );
        let Some(run) = self.run_ids.remove(&id) else { return };
        while let Ok((run, addon, news)) = self.news.1.try_recv() {
            self.hear(run, &addon, news);
        }
        for name in self.charges.keys().cloned().collect::<Vec<_>>() {
            self.hear(run, &name, News::Ended(Verdict::Interrupted(Vec::new())));
        }
    }

    fn report(&self, sights: &Sights, blindness: Option<&Issue>, is_suspended: bool, now: Instant) {
        let statuses = self.charges.iter().map(|(name, charge)| {
            let Charge { duty, task, .. } = &**charge;
            let mut before = self.board.latest(&*self.post, duty);
            // A refusal from before it had leave to take over says nothing of the next attempt.
            if duty.take_over && !before.owned && before.observed_generation < duty.generation {
                before.progress = Progress::Underway;
            }
            let mut status = task.status(before, seen(sights, name), &self.owner, now);
            // No soak may pass unobserved.
            if let Some(issue) = blindness.filter(|_| status.status == Some(Status::Active)) {
                (status.progress, status.status, status.reached_at) =
                    (Progress::Underway, Some(Status::Degraded), None);
                status.issues = vec![issue.clone()];
            }
            let status = finished(status, duty, is_suspended || duty.suspend);
            (name.clone(), (duty.uid.clone(), status))
        });
        self.board.publish(statuses.collect());
    }
}

fn seen<'a>(sights: &'a Sights, addon: &AddonName) -> Seen<'a> {
    sights.as_ref().map(|all| all.get(addon).map(Box::as_ref))
}
