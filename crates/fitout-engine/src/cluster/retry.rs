//! Sending a request again while the API server is busy, away or starting.

use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use fitout_core::eks::Fault;
use tokio::time::{Instant, sleep, timeout};

use super::{Call, Cluster, ClusterError};

/// Long enough for an API server to restart.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Delays that double from 25 ms up to two seconds.
#[derive(Default)]
pub(crate) struct Backoff(u32);

impl Backoff {
    pub(crate) async fn pause(&mut self) {
        self.pause_at_least(Duration::ZERO).await;
    }

    pub(super) async fn pause_at_least(&mut self, least: Duration) {
        sleep(Duration::from_millis((25 << self.0.min(7)).min(2000)).max(least.min(PATIENCE))).await;
        self.0 = self.0.saturating_add(1);
    }

    /// Whether it has paused for five seconds, after which a fault is no longer a hiccup.
    pub(super) fn is_spent(&self) -> bool {
        self.0 >= 8
    }
}

impl Cluster {
    /// Sends a call, and again while the server is busy or away. Every call of ours can be repeated.
    pub(crate) async fn send(&self, call: Call) -> Result<Bytes, ClusterError> {
        let give_up = Instant::now() + PATIENCE;
        let mut backoff = Backoff::default();
        loop {
            if !call.is_urgent {
                self.await_return(give_up).await;
            }
            let error = match self.send_once(&call).await {
                Ok(body) => return Ok(body),
                Err(error) => error,
            };
            let may_pass = match &error {
                ClusterError::Eks(error) => error.fault == Fault::Passing,
                ClusterError::Server { code: 429, .. } | ClusterError::Unreachable { .. } => true,
                // From a server that is well, this is about the request, such as one for a dead aggregated API.
                ClusterError::Server { .. } => !backoff.is_spent() || !self.is_ready().await,
                _ => false,
            };
            if !may_pass || Instant::now() >= give_up {
                return Err(error);
            }
            backoff.pause_at_least(error.retry_after()).await;
        }
    }

    /// After a broken connection, waits until the server says that it is ready. One that is starting
    /// answers before it has read its RBAC rules and CRDs, and what it says then must not be believed.
    pub(super) async fn await_return(&self, give_up: Instant) {
        let mut backoff = Backoff::default();
        while self.0.was_away.load(Ordering::Relaxed) {
            if self.is_ready().await || Instant::now() >= give_up {
                return self.0.was_away.store(false, Ordering::Relaxed);
            }
            backoff.pause().await;
        }
    }

    /// A gateway that hides `/readyz` gets the benefit of the doubt.
    async fn is_ready(&self) -> bool {
        let answer = timeout(PROBE_TIMEOUT, self.open(&Call::get("/readyz"))).await;
        let is_ready =
            !matches!(answer, Err(_) | Ok(Err(ClusterError::Server { .. } | ClusterError::Unreachable { .. })));
        self.0.was_away.fetch_or(!is_ready, Ordering::Relaxed);
        is_ready
    }
}
