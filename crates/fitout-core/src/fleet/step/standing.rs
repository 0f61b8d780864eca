//! Where one cluster stands with the revision that is wanted of it.

use std::time::Duration;

use jiff::Timestamp;

use super::{Hindrance, Member, Step};
use crate::addon::Timeout;
use crate::fleet::Progress;

/// A cluster that falls silent after it got a change may have been broken by it. This is its deadline,
/// if the rollout states none.
const SILENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Pending,
    /// Until its deadline, if it has one.
    Underway(Option<Timestamp>),
    Soaking(Timestamp),
    Done,
    Failed,
    /// It became healthy, and is silent past its deadline. That may be a moment's outage, so it can hold a
    /// rollout, but not roll it back.
    Lapsed,
    /// It cannot be given its turn.
    Hindered,
}

impl Standing {
    /// Whether it takes one of its stage's places.
    pub(super) fn is_busy(self) -> bool {
        matches!(self, Self::Underway(_) | Self::Soaking(_))
    }

    pub(super) fn is_open(self) -> bool {
        self == Self::Pending || self.is_busy()
    }

    pub(super) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Lapsed)
    }

    pub(super) fn ends(self) -> Option<Timestamp> {
        match self {
            Self::Underway(until) => until,
            Self::Soaking(until) => Some(until),
            _ => None,
        }
    }
}

impl Step<'_, '_> {
    pub(super) fn standings(&self) -> Vec<Standing> {
        self.members.iter().map(|member| self.standing(member)).collect()
    }

    fn standing(&self, member: &Member) -> Standing {
        if !member.has_its_goal() {
            let is_able = member.wanted.is_some() && member.hindrance.is_none();
            return if is_able { Standing::Pending } else { Standing::Hindered };
        }
        if !member.is_on_trial() {
            return Standing::Done;
        }
        let soak = self.stages().get(member.stage).and_then(|it| it.soak).or(self.rollout.and_then(|it| it.soak));
        let deadline = self.rollout.and_then(|rollout| rollout.deadline).map(|Timeout(deadline)| deadline);
        let after =
            |start: Option<Timestamp>, wait| start.unwrap_or(self.now).saturating_add(wait).unwrap_or(Timestamp::MAX);
        let assigned_at = member.assignment.assigned_at;
        let by = |deadline: Option<Duration>, late| match deadline.map(|wait| after(assigned_at, wait)) {
            Some(end) if end <= self.now => late,
            end => Standing::Underway(end),
        };
        match (member.hindrance, member.status.progress_towards(member.wanted.as_ref())) {
            (Some(Hindrance::Suspended), _) => Standing::Hindered,
            (_, Progress::Failed) => Standing::Failed,
            (Some(Hindrance::Unreachable), Progress::Underway) => by(deadline.or(Some(SILENCE)), Standing::Failed),
            (Some(Hindrance::Unreachable), Progress::Reached) => by(deadline.or(Some(SILENCE)), Standing::Lapsed),
            (None, Progress::Underway) => by(deadline, Standing::Failed),
            (None, Progress::Reached) => {
                match soak.map(|Timeout(soak)| after(member.status.reached_at.max(assigned_at), soak)) {
                    Some(end) if end > self.now => Standing::Soaking(end),
                    _ => Standing::Done,
                }
            }
        }
    }
}
