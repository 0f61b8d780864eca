//! One step of a rollout: from where each cluster stands to what each is to have next.
//!
//! It remembers nothing. Each [`Assignment`] that it changes can be stored alone, in the order given, and
//! a later step finishes whatever was left half done.

use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;

use super::{Assignment, Goal, InstallationStatus, OnBreach, Phase, Progress, Rollout, StageStatus};
use crate::addon::Timeout;

/// A cluster that falls silent after it got a change may have been broken by it. This is its deadline,
/// if the rollout states none.
const SILENCE: Duration = Duration::from_secs(300);
const NAMED: usize = 5;

/// A cluster that is to have the add-on, or to lose it.
#[derive(Clone, Debug)]
pub struct Member<'a> {
    pub cluster: &'a str,
    /// An index into the rollout's stages, or their number for the clusters that none selects.
    pub stage: usize,
    /// Absent if it cannot be worked out.
    pub wanted: Option<Goal>,
    pub assignment: Assignment,
    pub status: &'a InstallationStatus,
    pub hindrance: Option<Hindrance>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    Unreachable,
    Suspended,
}

/// What an operator can tell a rollout, beside pausing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Try again what was rolled back, and go on without the clusters that hold it up.
    Resume,
    /// Take back the rollout that is under way, or else the last one.
    Undo,
}

impl FromStr for Order {
    type Err = ();

    fn from_str(annotation: &str) -> Result<Self, ()> {
        match annotation.split('/').next() {
            Some("resume") => Ok(Self::Resume),
            Some("undo") => Ok(Self::Undo),
            _ => Err(()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The members, by index, whose assignment has changed.
    pub changes: Vec<(usize, Assignment)>,
    /// The members that have lost the add-on, and need no Installation any more.
    pub finished: Vec<usize>,
    pub phase: Phase,
    pub message: String,
    pub stages: Vec<StageStatus>,
    /// When a soak or a deadline next ends.
    pub wake_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Standing {
    Pending,
    /// Until its deadline, if it has one.
    Underway(Option<Timestamp>),
    Soaking(Timestamp),
    Done,
    Failed,
    /// It cannot be given its turn.
    Hindered,
}

struct Step<'a, 'm> {
    rollout: Option<&'a Rollout>,
    members: Vec<Member<'m>>,
    now: Timestamp,
    /// In the order in which they were first changed.
    changed: Vec<usize>,
}

/// `members` are in the order in which those of a stage take their turns.
pub fn step(
    rollout: Option<&Rollout>,
    members: &[Member],
    is_paused: bool,
    order: Option<Order>,
    now: Timestamp,
) -> Outcome {
    let mut step = Step { rollout, members: members.to_vec(), now, changed: Vec::new() };
    step.tidy();
    match order {
        Some(Order::Resume) => step.resume(),
        Some(Order::Undo) => step.undo(),
        None => {}
    }
    let (phase, message) = step.advance(is_paused);
    let (mut seen, standings) = (vec![false; members.len()], step.standings());
    let changed = step.changed.iter().filter(|&&index| !std::mem::replace(&mut seen[index], true));
    let changes = changed.map(|&index| (index, step.members[index].assignment.clone()));
    let is_gone =
        |&index: &usize| standings[index] == Standing::Done && step.members[index].wanted == Some(Goal::Delete);
    let ends = standings.iter().filter_map(|standing| match standing {
        Standing::Underway(until) => *until,
        Standing::Soaking(until) => Some(*until),
        _ => None,
    });
    Outcome {
        changes: changes.filter(|(index, assignment)| *assignment != members[*index].assignment).collect(),
        finished: (0..members.len()).filter(|index| phase == Phase::Complete && is_gone(index)).collect(),
        stages: step.stages(&standings),
        wake_at: ends.min(),
        phase,
        message,
    }
}

impl Member<'_> {
    fn has_its_goal(&self) -> bool {
        self.wanted.is_some() && self.assignment.goal == self.wanted
    }

    /// Whether it has something that no completed rollout stands behind.
    fn is_on_trial(&self) -> bool {
        self.assignment.goal != self.assignment.stable
    }

    fn is_rejected(&self) -> bool {
        self.wanted.is_some() && self.assignment.rejected == self.wanted
    }
}

impl Step<'_, '_> {
    fn change(&mut self, index: usize, edit: impl FnOnce(&mut Assignment)) {
        self.changed.push(index);
        edit(&mut self.members[index].assignment);
    }

    fn assign(&mut self, index: usize, goal: Option<Goal>) {
        let now = self.now;
        if self.members[index].assignment.goal != goal {
            self.change(index, |it| (it.goal, it.assigned_at) = (goal, Some(now)));
        }
    }

    fn those(&self, matches: impl Fn(&Member) -> bool) -> Vec<usize> {
        (0..self.members.len()).filter(|&index| matches(&self.members[index])).collect()
    }

    fn standing(&self, member: &Member) -> Standing {
        if !member.has_its_goal() {
            return if member.wanted.is_none() || member.hindrance.is_some() {
                Standing::Hindered
            } else {
                Standing::Pending
            };
        }
        if !member.is_on_trial() {
            return Standing::Done;
        }
        let stage = self.rollout.and_then(|rollout| rollout.stages.get(member.stage));
        let soak = stage.and_then(|stage| stage.soak).or(self.rollout.and_then(|rollout| rollout.soak));
        let deadline = self.rollout.and_then(|rollout| rollout.deadline).map(|Timeout(deadline)| deadline);
        let after =
            |start: Option<Timestamp>, wait| start.unwrap_or(self.now).saturating_add(wait).unwrap_or(Timestamp::MAX);
        let by = |start, deadline: Option<Duration>| match deadline.map(|wait| after(start, wait)) {
            Some(end) if end <= self.now => Standing::Failed,
            end => Standing::Underway(end),
        };
        let assigned_at = member.assignment.assigned_at;
        match (member.hindrance, member.status.progress_towards(member.wanted.as_ref())) {
            (Some(Hindrance::Suspended), _) => Standing::Hindered,
            (_, Progress::Failed) => Standing::Failed,
            (Some(Hindrance::Unreachable), _) => by(assigned_at, deadline.or(Some(SILENCE))),
            (None, Progress::Underway) => by(assigned_at, deadline),
            (None, Progress::Reached) => {
                match soak.map(|Timeout(soak)| after(member.status.reached_at.max(assigned_at), soak)) {
                    Some(end) if end > self.now => Standing::Soaking(end),
                    _ => Standing::Done,
                }
            }
        }
    }

    fn standings(&self) -> Vec<Standing> {
        self.members.iter().map(|member| self.standing(member)).collect()
    }

    /// Forgets a rejection once something else is wanted. A return to the stable revision needs no turn.
    fn tidy(&mut self) {
        for index in self.those(|it| it.wanted.is_some() && it.assignment.rejected.is_some() && !it.is_rejected()) {
            self.change(index, |it| it.rejected = None);
        }
        for index in self.those(|it| it.wanted.is_some() && it.wanted == it.assignment.stable && !it.has_its_goal()) {
            self.assign(index, self.members[index].wanted.clone());
        }
    }

    fn resume(&mut self) {
        let rejected = self.those(|it| it.is_rejected());
        let troubled =
            self.those(|it| rejected.is_empty() && matches!(self.standing(it), Standing::Failed | Standing::Hindered));
        troubled.into_iter().for_each(|index| self.change(index, |it| it.excused = true));
        rejected.into_iter().for_each(|index| self.change(index, |it| it.rejected = None));
    }

    fn undo(&mut self) {
        let is_under_way = |it: &Member| it.is_on_trial() && it.assignment.stable.is_some();
        if self.members.iter().any(is_under_way) {
            return self.roll_back();
        }
        // Those that an interrupted undo has reached count too, so that it ends where it began.
        let is_undone = |it: &&Member| it.is_rejected() && it.assignment.previous.is_none();
        let candidates = self.members.iter().filter(|it| it.assignment.previous.is_some() || is_undone(it));
        let round = candidates.map(|it| it.assignment.round).max();
        if self
            .members
            .iter()
            .any(|it| it.is_rejected() && it.assignment.previous.is_some() && Some(it.assignment.round) == round)
        {
            return;
        }
        for index in
            self.those(|it| it.has_its_goal() && it.assignment.previous.is_some() && Some(it.assignment.round) == round)
        {
            self.change(index, |it| (it.rejected, it.stable) = (it.stable.take(), it.previous.take()));
            self.assign(index, self.members[index].assignment.stable.clone());
        }
    }

    /// A first install has nothing to return to, and is never taken away.
    fn roll_back(&mut self) {
        for index in self.those(|it| it.wanted.is_some() && it.wanted != it.assignment.stable) {
            let Member { wanted, assignment: Assignment { stable, .. }, .. } = self.members[index].clone();
            self.change(index, |it| (it.rejected, it.excused) = (wanted, false));
            if stable.is_some() {
                self.assign(index, stable);
            }
        }
    }

    fn advance(&mut self, is_paused: bool) -> (Phase, String) {
        let standings = self.standings();
        let counted = |step: &Self, wanted| -> Vec<usize> {
            (0..standings.len())
                .filter(|&index| standings[index] == wanted && !step.members[index].assignment.excused)
                .collect()
        };
        let (failed, hindered) = (counted(self, Standing::Failed), counted(self, Standing::Hindered));
        let budget = self.rollout.and_then(|it| it.max_failures).map_or(0, |amount| amount.tolerated(standings.len()));
        let is_breached = !failed.is_empty() && failed.len() + hindered.len() > budget;
        let has_way_back = failed.iter().any(|&index| self.members[index].assignment.stable.is_some());
        let rolls_back =
            is_breached && has_way_back && self.rollout.is_some_and(|it| it.on_failure == Some(OnBreach::Rollback));
        if self.members.iter().any(Member::is_rejected) || rolls_back {
            self.roll_back();
            let cause =
                if failed.is_empty() { String::new() } else { format!("it failed on {}, and ", self.names(&failed)) };
            return (Phase::RolledBack, format!("{cause}the clusters are back on their last good revision"));
        }
        let has_work =
            standings.iter().any(|it| matches!(it, Standing::Pending | Standing::Underway(_) | Standing::Soaking(_)));
        if is_paused && (has_work || is_breached) {
            return (Phase::Paused, "it was paused by hand".to_owned());
        }
        if is_breached {
            self.admit_newcomers(&standings);
            let unable = if hindered.is_empty() {
                String::new()
            } else {
                format!(" and cannot reach {}", self.names(&hindered))
            };
            return (
                Phase::Paused,
                format!("it failed on {}{unable}, where `maxFailures` allows {budget}", self.names(&failed)),
            );
        }
        let mut behind = Vec::new();
        for stage in 0..=self.rollout.map_or(0, |rollout| rollout.stages.len()) {
            let own = self.those(|it| it.stage == stage);
            let is_open = own
                .iter()
                .any(|&it| matches!(standings[it], Standing::Pending | Standing::Underway(_) | Standing::Soaking(_)));
            if is_open && !behind.is_empty() && failed.len() + behind.len() > budget {
                self.admit_newcomers(&standings);
                return (
                    Phase::Paused,
                    format!("{} cannot take it, where `maxFailures` allows {budget}", self.names(&behind)),
                );
            }
            if is_open {
                return (Phase::Progressing, self.fill(stage, &own, &standings));
            }
            behind.extend(hindered.iter().filter(|&&index| self.members[index].stage == stage));
        }
        self.promote(&standings);
        let left: Vec<_> = (0..standings.len()).filter(|&index| standings[index] != Standing::Done).collect();
        (
            Phase::Complete,
            if left.is_empty() { String::new() } else { format!("it has not reached {}", self.names(&left)) },
        )
    }

    /// Gives out the stage's free places, first to those that have an unproven revision.
    fn fill(&mut self, stage: usize, own: &[usize], standings: &[Standing]) -> String {
        let spec = self.rollout.and_then(|rollout| rollout.stages.get(stage));
        let limit = spec.and_then(|it| it.max_concurrency).or(self.rollout.and_then(|it| it.max_concurrency));
        let mut busy: Vec<_> = own
            .iter()
            .copied()
            .filter(|&it| matches!(standings[it], Standing::Underway(_) | Standing::Soaking(_)))
            .collect();
        let mut pending: Vec<_> = own.iter().copied().filter(|&index| standings[index] == Standing::Pending).collect();
        pending.sort_by_key(|&index| !self.members[index].is_on_trial());
        pending.truncate(limit.map_or(usize::MAX, |limit| limit.at_once(own.len()).saturating_sub(busy.len())));
        for &index in &pending {
            self.assign(index, self.members[index].wanted.clone());
            self.change(index, |it| it.excused = false);
        }
        busy.extend(pending);
        busy.sort_unstable();
        let within =
            self.rollout.filter(|it| !it.stages.is_empty()).map(|_| format!("stage {}: ", self.stage_name(stage)));
        format!("{}waiting for {}", within.unwrap_or_default(), self.names(&busy))
    }

    /// One cluster's trouble does not keep a new one from a revision that has proved itself.
    fn admit_newcomers(&mut self, standings: &[Standing]) {
        let is_proof = |index: &usize| {
            standings[*index] == Standing::Done && (self.rollout.is_none() || !self.members[*index].is_on_trial())
        };
        let proven: std::collections::BTreeSet<_> =
            (0..standings.len()).filter(is_proof).map(|it| self.members[it].wanted.clone()).collect();
        let is_proven =
            |it: &Member| if self.rollout.is_none() { !proven.is_empty() } else { proven.contains(&it.wanted) };
        for index in
            self.those(|it| it.assignment.goal.is_none() && self.standing(it) == Standing::Pending && is_proven(it))
        {
            self.assign(index, self.members[index].wanted.clone());
        }
    }

    /// From here on, a cluster's trouble is no longer the rollout's.
    fn promote(&mut self, standings: &[Standing]) {
        let round = self.members.iter().map(|it| it.assignment.round).max().unwrap_or_default() + 1;
        for index in (0..standings.len()).filter(|&index| standings[index] == Standing::Done) {
            let member = &self.members[index];
            if member.is_on_trial() && member.wanted != Some(Goal::Delete) {
                self.change(index, |it| {
                    (it.previous, it.stable, it.round, it.excused) = (it.stable.take(), it.goal.clone(), round, false)
                });
            }
        }
    }

    fn names(&self, indexes: &[usize]) -> String {
        let names: Vec<_> = indexes.iter().take(NAMED).map(|&index| self.members[index].cluster).collect();
        let more = indexes.len() - names.len();
        names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
    }

    fn stage_name(&self, stage: usize) -> String {
        match self.rollout.map_or(&[][..], |rollout| &rollout.stages) {
            [] => "all".to_owned(),
            stages => {
                stages.get(stage).map_or("rest".to_owned(), |it| it.name.clone().unwrap_or((stage + 1).to_string()))
            }
        }
    }

    fn stages(&self, standings: &[Standing]) -> Vec<StageStatus> {
        let listed = self.rollout.map_or(0, |rollout| rollout.stages.len());
        let mut stages: Vec<_> =
            (0..=listed).map(|it| StageStatus { name: self.stage_name(it), ..StageStatus::default() }).collect();
        for (member, standing) in self.members.iter().zip(standings) {
            let stage = &mut stages[member.stage];
            *match standing {
                Standing::Pending => &mut stage.pending,
                Standing::Underway(_) => &mut stage.underway,
                Standing::Soaking(_) => &mut stage.soaking,
                Standing::Done => &mut stage.done,
                Standing::Failed => &mut stage.failed,
                Standing::Hindered => &mut stage.hindered,
            } += 1;
        }
        stages.pop_if(|_| self.members.iter().all(|member| member.stage < listed));
        stages
    }
}
