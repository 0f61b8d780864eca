//! What completed rollouts leave behind, and the ways back.
//!
//! The clusters of one completed rollout share a `round`. Of those, one that the rollout missed has its
//! `stable` revision as `previous` too, and one that an undo has reached has no `previous`.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::{Member, Standing, Step};
use crate::fleet::Goal;

/// The last completed rollout.
struct Round {
    number: u32,
    /// When its last cluster was given its turn.
    last_turn: Option<Timestamp>,
    is_undone: bool,
}

impl Round {
    fn of(members: &[Member]) -> Self {
        let number = members.iter().map(|it| it.assignment.round).max().unwrap_or_default();
        let own = || members.iter().filter(|it| number > 0 && it.assignment.round == number);
        let reached = own().filter(|it| !it.was_missed() && !it.is_on_trial());
        Self {
            number,
            last_turn: reached.filter_map(|it| it.assignment.assigned_at).max(),
            is_undone: own().any(|it| it.assignment.previous.is_none()),
        }
    }

    /// Whether a cluster's change is a late part of this rollout: it was missed, or a crash kept it from
    /// being recorded.
    fn includes(&self, member: &Member) -> bool {
        let is_missed = member.was_missed() && member.assignment.round == self.number;
        let is_earlier = self.last_turn.is_some() && member.assignment.assigned_at <= self.last_turn;
        !self.is_undone && (is_missed || (member.is_on_trial() && is_earlier))
    }
}

impl Member<'_> {
    fn was_missed(&self) -> bool {
        self.has_way_back() && self.assignment.previous == self.assignment.stable
    }

    /// Whether it has, or is to have, something else than the revision that it could return to.
    fn is_changing(&self) -> bool {
        let is_due = self.wanted.is_some() && self.wanted != self.assignment.stable;
        self.has_way_back() && (is_due || self.is_on_trial() || self.assignment.rejected.is_some())
    }
}

impl Step<'_, '_> {
    /// Finishes an interrupted undo, and forgets what no longer applies.
    pub(super) fn tidy(&mut self) {
        let round = Round::of(&self.members);
        if round.is_undone {
            self.take_back(&round);
        }
        for index in self.those(|it| it.wanted.is_some() && it.assignment.rejected.is_some() && !it.is_rejected()) {
            self.change(index, |it| it.rejected = None);
        }
        // A removal that is no longer wanted must not go on until the cluster's turn.
        let is_leaving = |it: &Member| matches!(it.assignment.goal, Some(Goal::Delete | Goal::Retain));
        for index in self.those(|it| it.wanted.as_ref().and_then(Goal::digest).is_some() && is_leaving(it)) {
            self.restore(index);
        }
        // A return to the stable revision needs no turn.
        for index in self.those(|it| it.wanted.is_some() && it.wanted == it.assignment.stable) {
            self.restore(index);
            if self.members[index].was_missed() {
                self.change(index, |it| (it.previous, it.round) = (None, 0));
            }
        }
    }

    /// What it leaves counts as a change under way, so that a second undo goes no further back.
    pub(super) fn undo(&mut self) {
        let round = Round::of(&self.members);
        if self.members.iter().all(|it| !it.is_changing() || round.includes(it)) {
            self.take_back(&round);
        }
        self.roll_back();
    }

    pub(super) fn roll_back(&mut self) {
        let mut changing = self.those(|it| it.is_changing());
        // The first that is stored tells a later step to go on, and only a known revision can.
        changing.sort_by_key(|&index| self.members[index].wanted.is_none());
        for index in changing {
            let Member { wanted, assignment, .. } = self.members[index].clone();
            self.change(index, |it| it.rejected = wanted.or(assignment.rejected).or(assignment.goal));
            self.restore(index);
        }
    }

    /// From here on, a cluster's trouble is no longer the rollout's.
    pub(super) fn promote(&mut self, standings: &[Standing]) {
        let (done, left): (Vec<_>, Vec<_>) = (0..standings.len()).partition(|&it| standings[it] == Standing::Done);
        let is_ripe = |it: &Member| it.is_on_trial() && it.wanted != Some(Goal::Delete);
        let (mut upgraded, installed): (Vec<_>, Vec<_>) =
            done.into_iter().filter(|&it| is_ripe(&self.members[it])).partition(|&it| self.members[it].has_way_back());
        if !upgraded.is_empty() {
            let last = Round::of(&self.members);
            // Only missed clusters were stored, if a crash came early.
            let is_bare = last.number > 0
                && !last.is_undone
                && self.members.iter().all(|it| it.assignment.round < last.number || it.was_missed());
            let is_late = is_bare || upgraded.iter().all(|&index| last.includes(&self.members[index]));
            let round = if is_late { last.number } else { last.number.saturating_add(1) };
            for index in left.into_iter().filter(|&it| self.members[it].is_changing()).collect::<Vec<_>>() {
                self.change(index, |it| (it.previous, it.round) = (it.stable.clone(), round));
            }
            // Storing the last turn first lets a step after a crash tell that the others belong with it.
            upgraded.sort_by_key(|&index| Reverse(self.members[index].assignment.assigned_at));
            for index in upgraded {
                self.change(index, |it| {
                    (it.previous, it.stable, it.round, it.excused) = (it.stable.take(), it.goal.clone(), round, false)
                });
            }
        }
        for index in installed {
            self.change(index, |it| (it.stable, it.excused) = (it.goal.clone(), false));
        }
    }

    fn take_back(&mut self, round: &Round) {
        for index in self.those(|it| it.assignment.round == round.number && it.assignment.previous.is_some()) {
            if !self.members[index].was_missed() {
                self.change(index, |it| (it.rejected, it.stable) = (it.stable.take(), it.previous.clone()));
            }
            self.change(index, |it| it.previous = None);
            self.restore(index);
        }
    }

    fn restore(&mut self, index: usize) {
        self.change(index, |it| {
            if it.goal != it.stable {
                (it.goal, it.assigned_at) = (it.stable.clone(), None);
            }
            it.excused = false;
        });
    }
}
