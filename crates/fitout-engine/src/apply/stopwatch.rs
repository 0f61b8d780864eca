//! Timing an add-on's way through a run.

use fitout_core::addon::AddonName;
use fitout_core::record::{Activity, Timing};
use fitout_core::report::millis;
use jiff::Timestamp;
use tokio::time::Instant;

#[derive(Clone)]
pub(crate) struct Stopwatch {
    origin: Instant,
    timing: Timing,
}

impl Stopwatch {
    pub(super) fn start() -> Self {
        let began = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default();
        Self { origin: Instant::now(), timing: Timing::new(began) }
    }

    pub(super) fn mark_at(&mut self, activity: Activity, at: Instant) {
        self.timing.mark(activity, millis(at - self.origin));
    }

    pub(super) fn mark(&mut self, activity: Activity) {
        self.mark_at(activity, Instant::now());
    }

    pub(super) fn waited_for(&mut self, addon: Option<AddonName>) {
        self.timing.after = addon;
    }

    pub(super) fn so_far(&self) -> Timing {
        self.timing.clone()
    }

    pub(super) fn stopped(&self) -> Timing {
        Timing { ended_millis: Some(millis(self.origin.elapsed())), ..self.so_far() }
    }
}
