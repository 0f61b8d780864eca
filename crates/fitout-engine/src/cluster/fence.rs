//! What keeps a run from writing unless it is sure to hold the lock.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// Until when this run may write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fence {
    Closed,
    /// By both clocks, since the monotonic one stands still while a laptop sleeps.
    OpenUntil(Instant, SystemTime),
}

impl Fence {
    pub(crate) fn open_for(validity: Duration) -> Self {
        Self::OpenUntil(Instant::now() + validity, SystemTime::now() + validity)
    }

    /// Whether the lock's renewal is late, so that another run may have it by now.
    pub(super) fn is_in_doubt(&self) -> bool {
        matches!(self, Self::OpenUntil(steady, wall) if *steady <= Instant::now() || *wall <= SystemTime::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_spent_asleep_counts() {
        let hour = Duration::from_secs(3600);
        assert!(!Fence::open_for(hour).is_in_doubt());
        assert!(Fence::OpenUntil(Instant::now() + hour, SystemTime::now() - hour).is_in_doubt());
    }
}
