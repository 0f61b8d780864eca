//! Taking turns at a change that reaches many clusters at once.
//!
//! A run holds its whole set in memory, and more of them than the processor can serve only get in each other's way.

use std::sync::Arc;
use std::time::Duration;

use fitout_engine::InUse;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::{CancellationToken, DropGuard};

const AT_ONCE: usize = 12;
/// So that a cluster which hangs holds up no other for long.
const LONGEST: Duration = Duration::from_secs(15);

/// One queue for each tenant, so that none waits for another.
#[derive(Default)]
pub(crate) struct Queues(InUse<String, Semaphore>);

#[derive(Clone)]
pub(crate) struct Queue(Arc<Semaphore>);

/// A cluster's place in its queue.
pub(super) struct Place {
    queue: Queue,
    waiting: Option<BoxFuture<'static, Option<OwnedSemaphorePermit>>>,
    granted: Option<Turn>,
}

/// It is over once it is ended, dropped by all, or too old.
#[derive(Clone)]
pub(super) struct Turn(Arc<DropGuard>);

impl Queues {
    pub(crate) fn of(&self, tenant: &str) -> Queue {
        Queue(self.0.get(tenant.to_owned(), || Semaphore::new(AT_ONCE)))
    }
}

impl Default for Queue {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(AT_ONCE)))
    }
}

impl Place {
    pub(super) fn new(queue: &Queue) -> Self {
        Self { queue: queue.clone(), waiting: None, granted: None }
    }

    /// Takes the turn if it has come, and else joins the queue.
    pub(super) fn ask(&mut self) -> Option<Turn> {
        let turn = self.granted.take().or_else(|| self.queue.0.clone().try_acquire_owned().ok().map(Turn::new));
        let join = || self.queue.0.clone().acquire_owned().map(Result::ok).boxed();
        self.waiting = turn.is_none().then(|| self.waiting.take().unwrap_or_else(join));
        turn
    }

    pub(super) fn has_turn(&self) -> bool {
        self.granted.is_some()
    }

    pub(super) fn leave(&mut self) {
        (self.waiting, self.granted) = (None, None);
    }

    /// Ends when `ask` would succeed, and never for one that has not asked. Dropping it loses no place.
    pub(super) async fn reached(&mut self) {
        let Some(waiting) = &mut self.waiting else { return std::future::pending().await };
        self.granted = waiting.await.map(Turn::new);
        self.waiting = None;
    }
}

impl Turn {
    fn new(permit: OwnedSemaphorePermit) -> Self {
        let over = CancellationToken::new();
        let ended = over.clone().cancelled_owned();
        tokio::spawn(tokio::time::timeout(LONGEST, ended).map(|_| drop(permit)));
        Self(Arc::new(over.drop_guard()))
    }

    /// For a run that has begun to wait for its cluster.
    pub(super) fn end(&self) {
        self.0.token().cancel();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_cluster_waits_for_a_turn_of_its_own_tenant_to_end() {
        let queues = Queues::default();
        let (busy, other) = (queues.of("busy"), queues.of("other"));
        let turns: Vec<_> = (0..AT_ONCE).map(|_| Place::new(&busy).ask().unwrap()).collect();
        let mut late = Place::new(&queues.of("busy"));
        assert!(late.ask().is_none() && late.reached().now_or_never().is_none());
        assert!(Place::new(&other).ask().is_some());
        turns[0].end();
        late.reached().await;
        assert!(late.has_turn());
        assert!(Place::new(&busy).ask().is_none() && late.ask().is_some());
    }
}
