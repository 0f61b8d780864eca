//! Doing a piece of work once for all who ask, within a bound on memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fitout_core::digest::Digest;
use tokio::sync::OnceCell;

use crate::InUse;

/// What an entry costs beside its content.
const OVERHEAD: usize = 4096;
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(super) trait Keepable: Clone {
    fn bytes(&self) -> usize;

    fn is_usable(&self) -> bool {
        true
    }
}

/// Keeps results, and drops those that were used longest ago. A failure reaches only those who waited for it.
pub(super) struct Memo<V, E> {
    room: usize,
    kept: Mutex<Kept<V>>,
    /// By patience too, so that nobody waits longer, or gives up sooner, than they asked.
    under_way: InUse<(Digest, Duration), OnceCell<Result<V, E>>>,
    /// Those of another patience wait a little all the same, and then mostly find the result kept.
    turns: InUse<Digest, tokio::sync::Mutex<()>>,
}

struct Kept<V> {
    values: HashMap<Digest, (u64, V)>,
    by_use: BTreeMap<u64, Digest>,
    bytes: usize,
}

impl<V: Keepable, E: Clone> Memo<V, E> {
    pub(super) fn new(room: usize) -> Self {
        let kept = Kept { values: HashMap::new(), by_use: BTreeMap::new(), bytes: 0 };
        Self { room, kept: Mutex::new(kept), under_way: InUse::default(), turns: InUse::default() }
    }

    /// The result, and whether it was this caller's `work` that made it.
    pub(super) async fn get(
        &self,
        key: Digest,
        patience: Duration,
        work: impl Future<Output = Result<V, E>>,
    ) -> Result<(V, bool), E> {
        let cell = self.under_way.get((key.clone(), patience), OnceCell::new);
        let recall = || self.recall(&key).filter(V::is_usable);
        if let Some(value) = recall() {
            return Ok((value, false));
        }
        let mut is_own = false;
        let make = || async {
            let turn = self.turns.get(key.clone(), Default::default);
            let _turn = tokio::time::timeout(LONGEST_WAIT, turn.lock()).await;
            if let Some(value) = recall() {
                return Ok(value);
            }
            is_own = true;
            work.await.inspect(|value| self.kept().put(key.clone(), value.clone(), self.room))
        };
        let value = cell.get_or_init(make).await.clone()?;
        Ok((value, is_own))
    }

    fn recall(&self, key: &Digest) -> Option<V> {
        let mut kept = self.kept();
        let value = kept.take(key)?;
        kept.put(key.clone(), value.clone(), self.room);
        Some(value)
    }

    fn kept(&self) -> MutexGuard<'_, Kept<V>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<V: Keepable> Kept<V> {
    fn take(&mut self, key: &Digest) -> Option<V> {
        let (used, value) = self.values.remove(key)?;
        self.by_use.remove(&used);
        self.bytes -= value.bytes() + OVERHEAD;
        Some(value)
    }

    fn put(&mut self, key: Digest, value: V, room: usize) {
        self.take(&key);
        let bytes = value.bytes() + OVERHEAD;
        // One value must not push out all the others.
        if bytes > room / 2 {
            return;
        }
        while let Some(oldest) = self.by_use.values().next().filter(|_| self.bytes + bytes > room).cloned() {
            self.take(&oldest);
        }
        let now = self.by_use.last_key_value().map_or(0, |(last, _)| last + 1);
        self.by_use.insert(now, key.clone());
        self.values.insert(key, (now, value));
        self.bytes += bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Keepable for usize {
        fn bytes(&self) -> usize {
            *self
        }
    }

    async fn ask(memo: &Memo<usize, ()>, key: &str, result: Result<usize, ()>) -> Result<(usize, bool), ()> {
        let work = async {
            tokio::task::yield_now().await;
            result
        };
        memo.get(Digest::of(&key), Duration::ZERO, work).await
    }

    #[tokio::test]
    async fn those_who_ask_together_share_a_failure_and_later_ones_do_not() {
        let memo = Memo::new(10 * OVERHEAD);
        assert_eq!(tokio::join!(ask(&memo, "a", Err(())), ask(&memo, "a", Ok(1))), (Err(()), Err(())));
        assert_eq!(tokio::join!(ask(&memo, "a", Ok(2)), ask(&memo, "a", Ok(3))), (Ok((2, true)), Ok((2, false))));
        assert_eq!(ask(&memo, "a", Ok(4)).await, Ok((2, false)));
    }

    #[tokio::test]
    async fn those_of_another_patience_share_a_result() {
        let memo = Memo::new(10 * OVERHEAD);
        let patient = memo.get(Digest::of(&"a"), Duration::MAX, async { Ok(2) });
        assert_eq!(tokio::join!(biased; ask(&memo, "a", Ok(1)), patient), (Ok((1, true)), Ok((1, false))));
    }

    #[tokio::test]
    async fn what_was_used_longest_ago_makes_room() {
        let memo = Memo::new(2 * OVERHEAD);
        for (key, bytes, is_made) in [
            ("a", 0, true),
            ("b", 0, true),
            ("a", 0, false),
            ("c", 0, true),
            ("large", 1, true),
            ("large", 1, true),
            ("a", 0, false),
            ("b", 0, true),
        ] {
            assert_eq!(ask(&memo, key, Ok(bytes)).await, Ok((bytes, is_made)), "{key}");
        }
    }
}
