//! One add-on on one cluster: when it is due for a run. It does no I/O.

mod fight;
mod status;

use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::digest::Digest;
use fitout_core::fleet::Goal;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::{Owner, Status, Timing};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::fight::Fight;
use super::monitor::Sight;
use crate::pacing::backoff;

/// The watches lag behind a run, so what they show against it must last this long to count.
pub(super) const DOUBT: Duration = Duration::from_secs(2);

/// How a run ended for one add-on.
#[derive(Clone, Debug)]
pub(super) enum Verdict {
    /// `notes` say what a repair did.
    Done { revision: u32, wrote: bool, notes: Vec<String> },
    /// For want of other add-ons, which may be named.
    Waiting(Vec<Issue>, Vec<AddonName>),
    /// With `is_final`, trying again would only repeat it.
    Failed { issues: Vec<Issue>, is_final: bool },
    /// The run did not get to judge it.
    Interrupted(Vec<Issue>),
    /// It holds up the others of its run, and is to have one of its own.
    Burdensome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Errand {
    /// With the other add-ons that are due, so that the engine can order them.
    Together,
    Alone,
    Repair,
}

pub(super) struct Running {
    pub run: u64,
    pub withdrawal: CancellationToken,
    pub errand: Errand,
    pub since: Instant,
    /// What is wrong, if it is more than slow.
    pub trouble: Vec<Issue>,
    pub timing: Option<Timing>,
}

#[derive(Default)]
pub(super) struct Task {
    pub goal: Option<Goal>,
    pub running: Option<Running>,
    verdict: Option<Verdict>,
    /// From the last run, so that it shows with the verdict and takes no write of its own.
    timing: Option<Timing>,
    /// Whether the goal has been reached once, so that a failure now is of a repair.
    was_reached: bool,
    is_burdensome: bool,
    /// Each attempt then changes something in AWS.
    is_in_eks: bool,
    attempts: u32,
    retry_at: Option<Instant>,
    /// The damage that the last run set out to repair.
    handled: Option<Digest>,
    /// When to look once more at damage that the last run has dealt with.
    recheck_at: Option<Instant>,
    /// Since when the watches have contradicted the verdict.
    doubted_since: Option<Instant>,
    fight: Fight,
}

/// What the watches show of an add-on: nothing yet, or whether it has a record.
pub(super) type Seen<'a> = Option<Option<&'a Sight>>;

impl Task {
    pub(super) fn aim(&mut self, goal: Option<&Goal>) -> bool {
        let is_new = self.goal.as_ref() != goal;
        if is_new {
            self.withdraw();
            *self = Self {
                goal: goal.cloned(),
                running: self.running.take(),
                is_burdensome: self.is_burdensome,
                ..Self::default()
            };
        }
        is_new
    }

    /// Its run's verdict will then count for nothing.
    pub(super) fn withdraw(&self) {
        self.running.iter().for_each(|running| running.withdrawal.cancel());
    }

    /// Something that it may have waited for has happened.
    pub(super) fn nudge(&mut self, now: Instant) {
        if matches!(self.verdict, Some(Verdict::Waiting(..))) {
            self.retry_at = Some(now);
        }
    }

    /// The add-ons that it requires by name, if its last run lacked something.
    pub(super) fn awaited(&self) -> &[AddonName] {
        if let Some(Verdict::Waiting(_, names)) = &self.verdict { names } else { &[] }
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.running.is_none() && !self.is_burdensome && matches!(self.verdict, Some(Verdict::Waiting(..)))
    }

    pub(super) fn is_contested(&self) -> bool {
        self.fight.is_on()
    }

    /// What it is due for now, and otherwise when to ask again.
    pub(super) fn due(&mut self, seen: Seen, owner: &Owner, now: Instant) -> Result<Errand, Option<Instant>> {
        let Some(goal) = &self.goal else { return Err(None) };
        let sight = seen.flatten().filter(|_| goal.digest().is_some());
        let damage = sight.filter(|it| it.state.is_complete()).and_then(|it| it.damage.as_ref());
        if let Some(running) = &self.running {
            // A repair that waits for pods must not hold up the next.
            let is_overtaken = running.errand == Errand::Repair && damage.is_some() && damage != self.handled.as_ref();
            if is_overtaken && running.awaits_health(now) {
                running.withdrawal.cancel();
                self.handled = None;
            }
            return Err(is_overtaken.then(|| now + Duration::from_millis(100)));
        }
        let own_run = if self.is_burdensome { Errand::Alone } else { Errand::Together };
        let is_new_damage = sight.is_some() && damage != self.handled.as_ref();
        match &self.verdict {
            None => self.retry_at.filter(|at| *at > now).map_or(Ok(own_run), |at| Err(Some(at))),
            Some(Verdict::Done { .. }) if goal.digest().is_none() => Err(None),
            Some(Verdict::Done { revision, .. }) => {
                let is_ours = |it: &Sight| {
                    it.state.owner == *owner
                        && it.state.is_complete()
                        && it.state.revision().is_some_and(|it| it.number == *revision)
                };
                let is_odd = seen.is_some() && !sight.is_some_and(is_ours);
                let is_doubted = is_odd || sight.is_some_and(|it| it.state.status != Status::Active);
                self.doubted_since = is_doubted.then(|| self.doubted_since.unwrap_or(now));
                let doubt_ends = self.doubted_since.map(|since| since + DOUBT);
                if damage.is_none() && sight.is_some() {
                    (self.handled, self.recheck_at) = (None, None);
                }
                let wanted_at = match () {
                    () if is_odd => doubt_ends,
                    () if damage.is_some() && is_new_damage => Some(now),
                    () => self.recheck_at.or(self.retry_at),
                };
                self.repair_at(wanted_at, now).map_err(|at| {
                    [at, doubt_ends, self.fight.ends_at()].into_iter().flatten().filter(|at| *at > now).min()
                })
            }
            Some(Verdict::Failed { .. }) if self.was_reached => {
                self.repair_at(if is_new_damage { Some(now) } else { self.retry_at }, now)
            }
            Some(verdict) => match self.retry_at {
                Some(at) if at <= now => Ok(if matches!(verdict, Verdict::Failed { .. }) && goal.digest().is_some() {
                    Errand::Alone
                } else {
                    own_run
                }),
                later => Err(later),
            },
        }
    }

    /// When its status may change although nothing else does.
    pub(super) fn doubt_ends(&self, now: Instant) -> Option<Instant> {
        self.doubted_since.map(|since| since + DOUBT).filter(|end| *end > now)
    }

    fn repair_at(&mut self, wanted_at: Option<Instant>, now: Instant) -> Result<Errand, Option<Instant>> {
        match wanted_at.map(|at| at.max(self.fight.truce_until.unwrap_or(at))) {
            Some(at) if at <= now => Ok(Errand::Repair),
            None if self.fight.ends_at().is_some_and(|end| end <= now) => {
                self.fight = Fight::default();
                Err(None)
            }
            later => Err(later),
        }
    }

    pub(super) fn start(&mut self, run: u64, errand: Errand, seen: Seen, now: Instant) -> CancellationToken {
        let (withdrawal, damage) = (
            CancellationToken::new(),
            seen.flatten().filter(|it| it.state.is_complete()).and_then(|it| it.damage.clone()),
        );
        self.is_in_eks = seen.flatten().is_some_and(|it| it.state.eks.is_some());
        let is_recheck = self.recheck_at.take().is_some() && damage == self.handled;
        // Only damage that is new gets a second look.
        self.recheck_at = (!is_recheck && damage.is_some()).then_some(now);
        (self.handled, self.retry_at, self.doubted_since) = (damage, None, None);
        let (trouble, timing) = Default::default();
        self.running = Some(Running { run, withdrawal: withdrawal.clone(), errand, since: now, trouble, timing });
        withdrawal
    }

    pub(super) fn end(&mut self, verdict: Verdict, now: Instant) {
        let Some(running) = self.running.take().filter(|running| !running.withdrawal.is_cancelled()) else {
            self.handled = None;
            self.retry_at = Some(now);
            return;
        };
        self.timing = running.timing.clone();
        let mut retry = |first, longest| {
            self.attempts += 1;
            Some(now + backoff(self.attempts - 1, Duration::from_secs(first), Duration::from_secs(longest)))
        };
        let recheck = self.recheck_at.take().map(|_| now + Duration::from_millis(250));
        match &verdict {
            Verdict::Done { wrote, .. } => {
                (self.attempts, self.was_reached, self.recheck_at) = (0, true, recheck);
                if *wrote && running.errand == Errand::Repair {
                    self.fight.repaired(running.since, now);
                }
            }
            Verdict::Failed { issues, is_final } => {
                // An edit is watched, so nothing is gained by asking again while it stands.
                let is_edit = self.was_reached
                    && self.handled.is_some()
                    && issues.iter().all(|it| it.code == IssueCode::ConfigurationConflict);
                self.retry_at =
                    if *is_final || is_edit { None } else { retry(5, if self.is_in_eks { 3600 } else { 120 }) };
            }
            Verdict::Waiting(..) => self.retry_at = retry(1, 30),
            Verdict::Interrupted(_) => self.retry_at = retry(1, 30),
            Verdict::Burdensome => {
                self.retry_at = Some(now);
                return self.is_burdensome = true;
            }
        }
        // What says nothing about the add-on leaves what was known of it.
        if self.verdict.is_none() || !matches!(verdict, Verdict::Interrupted(_)) {
            self.verdict = Some(verdict);
        }
    }
}

impl Running {
    /// Its writes take milliseconds, so a run that lasts is waiting for something.
    fn awaits_health(&self, now: Instant) -> bool {
        self.since + Duration::from_secs(1) <= now
    }
}
