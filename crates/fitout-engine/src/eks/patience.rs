//! Polling EKS, which has no watch, and asking again while it is busy or away.

use std::time::Duration;

use fitout_core::eks::{EksError, Fault};
use fitout_core::object::ObjectId;

use super::Answer;
use crate::worker::{Failure, Worker};

/// Delays that double from a quarter of a second up to ten, less a random fifth so that a fleet spreads out.
#[derive(Default)]
pub(super) struct Pauses(u32);

impl Pauses {
    pub(super) async fn pause(&mut self) {
        let longest = Duration::from_millis(250 << self.0.min(6)).min(Duration::from_secs(10));
        tokio::time::sleep(spread(longest)).await;
        self.0 = self.0.saturating_add(1);
    }
}

pub(super) fn spread(delay: Duration) -> Duration {
    delay.mul_f64(rand::random_range(0.8..=1.0))
}

impl From<EksError> for Failure {
    fn from(error: EksError) -> Self {
        error.issue().into()
    }
}

/// Calls about one add-on. Only its timeout ends their repetition.
pub(super) struct Caller<'a> {
    pub worker: &'a Worker,
    pub id: ObjectId,
}

impl Caller<'_> {
    pub(super) async fn ask<'a, T>(&self, call: impl Fn() -> Answer<'a, T>) -> Result<T, EksError> {
        let mut pauses = Pauses::default();
        loop {
            match call().await {
                Err(error) if error.fault == Fault::Passing => self.worker.obstruct(&self.id, Some(error.issue())),
                answer => return answer,
            }
            pauses.pause().await;
        }
    }

    /// The outer error is the loss of the lock. Each call of ours can be repeated: it has a token, or needs none.
    pub(super) async fn send<'a, T>(&self, call: impl Fn() -> Answer<'a, T>) -> Result<Result<T, EksError>, Failure> {
        let mut pauses = Pauses::default();
        loop {
            self.worker.session.home.cluster.pass_fence().await?;
            match call().await {
                Err(error) if error.fault == Fault::Passing => self.worker.obstruct(&self.id, Some(error.issue())),
                answer => return Ok(answer),
            }
            pauses.pause().await;
        }
    }
}
