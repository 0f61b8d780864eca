//! Whether a rollout may go on, and whose turn it is.

use std::collections::BTreeSet;

use super::{Member, Standing, Step};
use crate::fleet::{OnBreach, Phase, Progress};

enum Verdict {
    RollBack {
        failed: Vec<usize>,
    },
    Breached {
        failed: Vec<usize>,
        hindered: Vec<usize>,
    },
    /// Earlier stages have left out too many clusters.
    Blocked {
        behind: Vec<usize>,
    },
    Open {
        stage: usize,
        own: Vec<usize>,
    },
    Complete,
}

impl Step<'_, '_> {
    pub(super) fn resume(&mut self) {
        let rejected = self.those(|it| it.is_rejected());
        if !rejected.is_empty() {
            return rejected.into_iter().for_each(|index| self.change(index, |it| it.rejected = None));
        }
        let standings = self.standings();
        // A rollout that was only paused by hand keeps its count of failures.
        if !matches!(self.verdict(&standings), Verdict::Open { .. } | Verdict::Complete) {
            for index in self.counted(&standings, |it| it.is_failure() || it == Standing::Hindered) {
                self.change(index, |it| it.excused = true);
            }
        }
    }

    pub(super) fn advance(&mut self, is_paused: bool) -> (Phase, String) {
        let standings = self.standings();
        let (phase, message) = match self.verdict(&standings) {
            Verdict::RollBack { failed } => {
                self.roll_back();
                (Phase::RolledBack, self.describe_rollback(&failed))
            }
            Verdict::Complete => {
                self.promote(&standings);
                return (Phase::Complete, self.describe_remainder(&standings));
            }
            _ if is_paused => (Phase::Paused, "it was paused by hand".to_owned()),
            Verdict::Open { stage, own } => {
                let busy = self.fill(stage, &own, &standings, |_| true);
                return (Phase::Progressing, self.describe_wait(stage, &busy, &standings));
            }
            Verdict::Breached { failed, hindered } => (Phase::Paused, self.describe_hold(&failed, &hindered)),
            Verdict::Blocked { behind } => (Phase::Paused, self.describe_hold(&[], &behind)),
        };
        if !is_paused {
            self.admit_bystanders();
        }
        (phase, message)
    }

    pub(super) fn budget(&self) -> usize {
        self.rollout.and_then(|it| it.max_failures).map_or(0, |amount| amount.tolerated(self.members.len()))
    }

    fn counted(&self, standings: &[Standing], matches: impl Fn(Standing) -> bool) -> Vec<usize> {
        (0..standings.len()).filter(|&it| matches(standings[it]) && !self.members[it].assignment.excused).collect()
    }

    fn verdict(&self, standings: &[Standing]) -> Verdict {
        let failed = self.counted(standings, Standing::is_failure);
        let hindered = self.counted(standings, |it| it == Standing::Hindered);
        let is_breached = !failed.is_empty() && failed.len() + hindered.len() > self.budget();
        let rolls_back = is_breached
            && self.rollout.is_some_and(|it| it.on_failure == Some(OnBreach::Rollback))
            && failed.iter().any(|&it| standings[it] == Standing::Failed && self.members[it].has_way_back());
        // While one cluster is to have what was rolled back, what the others are to have shares its cause.
        if rolls_back || self.members.iter().any(Member::is_rejected) {
            return Verdict::RollBack { failed };
        }
        if is_breached {
            return Verdict::Breached { failed, hindered };
        }
        let mut behind = Vec::new();
        for (stage, own) in self.by_stage().into_iter().enumerate() {
            if own.iter().any(|&index| standings[index].is_open()) {
                let is_blocked = behind.len() > self.budget();
                return if is_blocked { Verdict::Blocked { behind } } else { Verdict::Open { stage, own } };
            }
            behind.extend(own.into_iter().filter(|index| hindered.binary_search(index).is_ok()));
        }
        Verdict::Complete
    }

    /// Gives out a stage's free places, and returns those who then hold one.
    fn fill(
        &mut self,
        stage: usize,
        own: &[usize],
        standings: &[Standing],
        is_eligible: impl Fn(&Member) -> bool,
    ) -> Vec<usize> {
        let limit = self.stages().get(stage).and_then(|it| it.max_concurrency);
        let limit = limit.or(self.rollout.and_then(|it| it.max_concurrency));
        let mut busy: Vec<_> = own.iter().copied().filter(|&index| standings[index].is_busy()).collect();
        let is_next = |&index: &usize| standings[index] == Standing::Pending && is_eligible(&self.members[index]);
        let mut next: Vec<_> = own.iter().copied().filter(is_next).collect();
        // A fix goes first to those that an overtaken revision has not left healthy, then to its others.
        next.sort_by_key(|&index| {
            let member = &self.members[index];
            let is_healthy = member.status.progress_towards(member.assignment.goal.as_ref()) == Progress::Reached;
            (!member.is_on_trial(), member.is_on_trial() && is_healthy)
        });
        next.truncate(limit.map_or(usize::MAX, |limit| limit.at_once(own.len()).saturating_sub(busy.len())));
        for &index in &next {
            let (goal, now) = (self.members[index].wanted.clone(), Some(self.now));
            self.change(index, |it| (it.goal, it.assigned_at, it.excused) = (goal, now, false));
        }
        busy.extend(next);
        busy.sort_unstable();
        busy
    }

    /// Trouble with one revision keeps no new cluster from another that has proved itself. Where no pace is
    /// stated, it keeps only the clusters that have something to lose, and only from that revision.
    fn admit_bystanders(&mut self) {
        let standings = self.standings();
        let failing = self.counted(&standings, Standing::is_failure).into_iter();
        let failing = failing.filter_map(|index| self.members[index].wanted.clone());
        let rejected = self.members.iter().filter_map(|it| it.assignment.rejected.clone());
        let suspect: BTreeSet<_> = failing.chain(rejected).collect();
        let proven: BTreeSet<_> = self.members.iter().filter_map(|it| it.assignment.stable.clone()).collect();
        let is_paced = self.rollout.is_some();
        let is_eligible = |it: &Member| {
            let is_among = |goals: &BTreeSet<_>| it.wanted.as_ref().is_some_and(|goal| goals.contains(goal));
            let is_new = it.assignment.goal.is_none();
            if is_paced { is_new && is_among(&proven) && !is_among(&suspect) } else { is_new || !is_among(&suspect) }
        };
        for (stage, own) in self.by_stage().iter().enumerate() {
            self.fill(stage, own, &standings, is_eligible);
        }
    }
}
