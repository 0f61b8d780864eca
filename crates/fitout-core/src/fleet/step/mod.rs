//! One step of a rollout: from where each cluster stands to what each is to have next.
//!
//! It remembers nothing. Each [`Assignment`] that it changes can be stored alone, in the order given, and
//! a later step finishes whatever was left half done. An [`Order`] may be given again until all is stored.

mod history;
mod report;
mod standing;
mod turns;

use std::str::FromStr;

use jiff::Timestamp;

use self::standing::Standing;
use super::{Assignment, Goal, InstallationStatus, Phase, Rollout, Stage, StageStatus};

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

impl Order {
    /// In place of an order's word, it only asks to be acknowledged.
    pub const SYNC: &str = "sync";

    pub fn word(self) -> &'static str {
        match self {
            Self::Resume => "resume",
            Self::Undo => "undo",
        }
    }
}

impl FromStr for Order {
    type Err = ();

    fn from_str(annotation: &str) -> Result<Self, ()> {
        [Self::Resume, Self::Undo]
            .into_iter()
            .find(|order| annotation.split('/').next() == Some(order.word()))
            .ok_or(())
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
    /// Whether a cluster had failed when the step began.
    pub has_failed: bool,
    pub stages: Vec<StageStatus>,
    /// When a soak or a deadline next ends.
    pub wake_at: Option<Timestamp>,
}

struct Step<'a, 'm> {
    rollout: Option<&'a Rollout>,
    members: Vec<Member<'m>>,
    now: Timestamp,
    /// In the order in which they were changed.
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
    let has_failed = step.standings().into_iter().any(Standing::is_failure);
    let (phase, message) = step.advance(is_paused);
    let (mut seen, standings) = (vec![false; members.len()], step.standings());
    let changed = step.changed.iter().filter(|&&index| !std::mem::replace(&mut seen[index], true));
    let changes = changed.map(|&index| (index, step.members[index].assignment.clone()));
    let is_gone =
        |&index: &usize| standings[index] == Standing::Done && step.members[index].wanted == Some(Goal::Delete);
    Outcome {
        changes: changes.filter(|(index, assignment)| *assignment != members[*index].assignment).collect(),
        finished: (0..members.len()).filter(|index| phase == Phase::Complete && is_gone(index)).collect(),
        stages: step.stage_statuses(&standings),
        wake_at: standings.iter().filter_map(|standing| standing.ends()).min(),
        phase,
        message,
        has_failed,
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

    /// A first install has nothing to return to, and is never taken away.
    fn has_way_back(&self) -> bool {
        self.assignment.stable.is_some()
    }
}

impl Step<'_, '_> {
    fn change(&mut self, index: usize, edit: impl FnOnce(&mut Assignment)) {
        self.changed.push(index);
        edit(&mut self.members[index].assignment);
    }

    fn those(&self, matches: impl Fn(&Member) -> bool) -> Vec<usize> {
        (0..self.members.len()).filter(|&index| matches(&self.members[index])).collect()
    }

    fn stages(&self) -> &[Stage] {
        self.rollout.map_or(&[], |rollout| &rollout.stages)
    }

    /// The members of each stage, and then those of none.
    fn by_stage(&self) -> Vec<Vec<usize>> {
        let rest = self.stages().len();
        let mut stages = vec![Vec::new(); rest + 1];
        self.members.iter().enumerate().for_each(|(index, member)| stages[member.stage.min(rest)].push(index));
        stages
    }
}
