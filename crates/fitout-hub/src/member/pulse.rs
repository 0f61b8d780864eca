//! Whether an agent is there. No clock but this process's counts, and a hub that cannot look misses nothing.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use tokio::time::Instant;

use super::Member;
use crate::Error;
use crate::mail::HEARTBEAT;

pub(super) const MISSES: u32 = 3;

pub(super) struct Pulse {
    /// The version of its Lease that was seen last, and when it was last looked at.
    seen: Option<(u64, Instant)>,
    misses: u32,
}

impl Pulse {
    pub(super) fn new(is_presumed_alive: bool) -> Self {
        Self { seen: None, misses: if is_presumed_alive { 0 } else { MISSES } }
    }

    pub(super) fn is_alive(&self) -> bool {
        self.misses < MISSES
    }

    /// Returns when to look again. A watch may be silently behind, so only a fresh read counts as a miss.
    pub(super) async fn feel(&mut self, member: &Member, every: Duration) -> Result<Option<Instant>, Error> {
        let number = |version: &str| version.parse::<u64>().unwrap_or_default();
        let cached = member.hub().heartbeats.get(&member.mailbox.name, HEARTBEAT);
        let mut version = cached.map_or(0, |lease| number(&lease.resource_version));
        let (known, looked_at) = *self.seen.get_or_insert((version, Instant::now()));
        let due = |from: Instant| from + every.mul_f64(1.1);
        let is_late = version <= known && self.is_alive() && due(looked_at) <= Instant::now();
        if is_late {
            let live = member.mailbox.api::<Lease>().get_metadata(HEARTBEAT).await?;
            version = number(&live.metadata.resource_version.unwrap_or_default());
        }
        if version > known || is_late {
            self.misses = if version > known { 0 } else { self.misses + 1 };
            self.seen = Some((version.max(known), Instant::now()));
        }
        Ok(self.seen.filter(|_| self.is_alive()).map(|(_, looked_at)| due(looked_at)))
    }
}
