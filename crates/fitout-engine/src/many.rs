//! Working on thousands of things at once.

use futures::StreamExt;
use futures::stream::FuturesUnordered;

/// Several times the requests that may be under way.
const AT_ONCE: usize = 128;

/// As `join_all`, but a future, which takes tens of kilobytes, is made only when there is room for it.
pub(crate) async fn each<T, F: Future>(items: Vec<T>, work: impl Fn(T) -> F) -> Vec<F::Output> {
    async fn numbered<F: Future>(index: usize, work: std::pin::Pin<Box<F>>) -> (usize, F::Output) {
        (index, work.await)
    }
    let (mut running, mut done) = (FuturesUnordered::new(), Vec::with_capacity(items.len()));
    for (index, item) in items.into_iter().enumerate() {
        if running.len() == AT_ONCE {
            done.extend(running.next().await);
        }
        running.push(numbered(index, Box::pin(work(item))));
    }
    while let Some(ended) = running.next().await {
        done.push(ended);
    }
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, output)| output).collect()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn results_keep_their_order_and_few_futures_exist_at_once() {
        let (alive, most) = (&Cell::new(0), &Cell::new(0));
        let work = |item: usize| {
            alive.set(alive.get() + 1);
            most.set(most.get().max(alive.get()));
            async move {
                for _ in 0..item % 3 {
                    tokio::task::yield_now().await;
                }
                alive.set(alive.get() - 1);
                item
            }
        };
        assert_eq!(each(Vec::from_iter(0..1000), work).await, Vec::from_iter(0..1000));
        assert_eq!(most.get(), AT_ONCE);
    }
}
