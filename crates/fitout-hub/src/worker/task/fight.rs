//! Backing off from a controller that undoes each repair.

use std::time::Duration;

use tokio::time::Instant;

use crate::pacing::backoff;

/// Drift this soon after a repair is another round.
const RIPOSTE: Duration = Duration::from_secs(2);
const FAIR_ROUNDS: u32 = 8;

#[derive(Default)]
pub(super) struct Fight {
    rounds: u32,
    last_repair: Option<Instant>,
    pub truce_until: Option<Instant>,
}

impl Fight {
    pub(super) fn is_on(&self) -> bool {
        self.rounds >= FAIR_ROUNDS
    }

    /// `began` is when the damage was taken up.
    pub(super) fn repaired(&mut self, began: Instant, now: Instant) {
        let could_begin = self.truce_until.or(self.last_repair);
        self.rounds = if could_begin.is_some_and(|at| began <= at + RIPOSTE) { self.rounds + 1 } else { 0 };
        self.last_repair = Some(now);
        let pause = |excess| backoff(excess, Duration::from_secs(1), Duration::from_secs(300));
        self.truce_until = self.rounds.checked_sub(FAIR_ROUNDS).map(|excess| now + pause(excess));
    }

    /// It is over if nothing has drifted by then.
    pub(super) fn ends_at(&self) -> Option<Instant> {
        self.truce_until.map(|until| until + RIPOSTE)
    }
}
