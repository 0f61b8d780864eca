//! When to try again, and when a burst of changes is over.

use std::time::Duration;

use tokio::time::Instant;

/// Doubles from `first` up to `longest`, give or take a tenth so that a fleet does not retry in step.
pub(crate) fn backoff(attempts: u32, first: Duration, longest: Duration) -> Duration {
    first.saturating_mul(1 << attempts.min(16)).min(longest).mul_f64(rand::random_range(0.9..1.1))
}

/// Objects that are sent together arrive one by one, and are best acted on together.
#[derive(Default)]
pub(crate) struct Burst(Option<(Instant, Instant)>);

impl Burst {
    const QUIET: Duration = Duration::from_millis(150);
    const ALONE: Duration = Duration::from_millis(40);
    const LONGEST: Duration = Duration::from_secs(3);

    pub(crate) fn note(&mut self, now: Instant) {
        self.0 = Some((self.0.map_or(now, |(first, _)| first), now));
    }

    /// As `ends_at`, where a writer nearby sends them: one that is not followed at once is alone.
    pub(crate) fn ends_sooner_at(&mut self, now: Instant) -> Option<Instant> {
        self.0.take_if(|(first, last)| first == last && *first + Self::ALONE <= now);
        let lone_end = self.0.filter(|(first, last)| first == last).map(|(first, _)| first + Self::ALONE);
        lone_end.or_else(|| self.ends_at(now))
    }

    /// When it will be over, unless it is already.
    pub(crate) fn ends_at(&mut self, now: Instant) -> Option<Instant> {
        let end = self.0.map(|(first, last)| (last + Self::QUIET).min(first + Self::LONGEST)).filter(|end| *end > now);
        self.0 = self.0.filter(|_| end.is_some());
        end
    }
}

pub(crate) async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) => tokio::time::sleep_until(moment).await,
        None => std::future::pending().await,
    }
}
