//! What is known of a source. All pages share it, so the API server does not notice how many there are.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::survey::{Row, Survey};
use jiff::Timestamp;
use tokio::sync::{OnceCell, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::source::{Compared, Problem, Source};

/// A page waits this long for a first survey, and then says that it is being read.
const FIRST_LOOK: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// An open page asks far more often than this.
const UNUSED: Duration = Duration::from_secs(30);
/// How soon a comparison that failed is tried again.
const RETRY: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub(crate) struct Look {
    /// The last that there was.
    pub survey: Option<Arc<Survey>>,
    /// Why there is no newer one, and since when.
    pub outage: Option<(Problem, Timestamp)>,
}

/// When a comparison was made, and what came of it.
type Attempt = (Instant, Arc<Compared>);

pub(crate) struct Feed {
    pub source: Arc<dyn Source>,
    look: watch::Receiver<Look>,
    changes: watch::Sender<()>,
    /// By name, context and UID, any of which may change.
    members: Kept<[Option<String>; 3], Arc<Feed>>,
    comparisons: Kept<Comparison, Arc<OnceCell<Attempt>>>,
    _following: AbortOnDropHandle<()>,
}

/// An add-on that is installed anew counts its revisions from 1 again, so its age is part of the key.
type Comparison = (AddonName, Option<Timestamp>, [u32; 2]);

/// Values that are dropped once no page asks for them.
struct Kept<K, V>(Mutex<BTreeMap<K, (Instant, V)>>);

impl<K: Ord, V: Clone> Kept<K, V> {
    fn all(&self) -> MutexGuard<'_, BTreeMap<K, (Instant, V)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get_or(&self, key: K, make: impl FnOnce() -> V) -> V {
        let mut all = self.all();
        let (used, value) = all.entry(key).or_insert_with(|| (Instant::now(), make()));
        *used = Instant::now();
        value.clone()
    }

    fn sweep(&self) -> Vec<V> {
        let mut all = self.all();
        all.retain(|_, (used, _)| used.elapsed() < UNUSED);
        all.values().map(|(_, value)| value.clone()).collect()
    }
}

impl Feed {
    /// `changes` hears of every new look.
    pub(crate) fn start(source: Arc<dyn Source>, changes: watch::Sender<()>) -> Arc<Self> {
        let (sender, look) = watch::channel(Look::default());
        let _following = AbortOnDropHandle::new(tokio::spawn(follow(source.clone(), sender, changes.clone())));
        let (members, comparisons) = (Kept(Mutex::default()), Kept(Mutex::default()));
        Arc::new(Self { source, look, changes, members, comparisons, _following })
    }

    pub(crate) async fn look(&self) -> Look {
        let mut look = self.look.clone();
        let _ = timeout(FIRST_LOOK, look.wait_for(|look| look.survey.is_some() || look.outage.is_some())).await;
        self.look.borrow().clone()
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Whether a timeline grows with every second.
    pub(crate) fn is_busy(&self) -> bool {
        self.look.borrow().survey.iter().flat_map(|survey| &survey.rows).any(|row| row.is_in_run)
    }

    /// The feed of one of a hub's clusters.
    pub(crate) fn member(&self, survey: &Survey, name: &str) -> Option<Arc<Self>> {
        let member = survey.clusters.get(name)?;
        let source = self.source.member(name, member)?;
        let key = [Some(name.to_owned()), member.context.clone(), member.status.id.clone()];
        Some(self.members.get_or(key, || Self::start(source, self.changes.clone())))
    }

    pub(crate) async fn compare(&self, row: &Row, revisions: [u32; 2]) -> Arc<Compared> {
        let key = (row.name.clone(), row.created_at, revisions);
        let slot = self.comparisons.get_or(key.clone(), Arc::default);
        let compare = async || (Instant::now(), Arc::new(self.source.compare(&row.name, revisions).await));
        let (made, compared) = slot.get_or_init(compare).await;
        if compared.is_err() && made.elapsed() > RETRY {
            self.comparisons.all().remove(&key);
        }
        compared.clone()
    }

    /// Never returns.
    pub(crate) async fn sweep(&self) {
        loop {
            sleep(UNUSED / 2).await;
            self.comparisons.sweep();
            self.members.sweep().iter().for_each(|member| drop(member.comparisons.sweep()));
        }
    }
}

async fn follow(source: Arc<dyn Source>, look: watch::Sender<Look>, changes: watch::Sender<()>) {
    let publish = |survey| {
        let survey = Some(Arc::new(survey));
        if look.send_if_modified(|look| {
            look.outage.take().is_some() | (std::mem::replace(&mut look.survey, survey) != look.survey)
        }) {
            changes.send_replace(());
        }
    };
    loop {
        let problem = source.follow(&publish).await;
        let since = look.borrow().outage.as_ref().map_or_else(Timestamp::now, |(_, since)| *since);
        look.send_modify(|look| look.outage = Some((problem, since)));
        changes.send_replace(());
        sleep(Timestamp::now().duration_since(since).unsigned_abs().clamp(LONGEST_PAUSE / 5, LONGEST_PAUSE)).await;
    }
}

#[cfg(test)]
mod tests {
    use fitout_core::survey::{Member, Scope};
    use futures::future::BoxFuture;
    use tokio::sync::mpsc;

    use super::*;

    /// Publishes a survey of each scope that it is given, and fails at a `None`.
    struct Scripted(tokio::sync::Mutex<mpsc::Receiver<Option<Scope>>>);

    impl Source for Scripted {
        fn title(&self) -> String {
            String::new()
        }

        fn follow<'a>(&'a self, publish: &'a (dyn Fn(Survey) + Send + Sync)) -> BoxFuture<'a, Problem> {
            Box::pin(async move {
                while let Some(Some(scope)) = self.0.lock().await.recv().await {
                    publish(Survey { scope, ..Survey::default() });
                }
                Problem::new("gone", "wait")
            })
        }

        fn compare<'a>(&'a self, _: &'a AddonName, _: [u32; 2]) -> BoxFuture<'a, Compared> {
            Box::pin(std::future::pending())
        }

        fn member(&self, _: &str, _: &Member) -> Option<Arc<dyn Source>> {
            None
        }
    }

    #[tokio::test]
    async fn pages_are_told_of_each_change_and_outage_and_of_nothing_else() -> Result<(), Box<dyn std::error::Error>> {
        let (script, steps) = mpsc::channel(1);
        let feed = Feed::start(Arc::new(Scripted(steps.into())), watch::Sender::new(()));
        let mut changes = feed.changes();
        let (cluster, fleet) = (|| Some(Scope::Cluster), || Some(Scope::Fleet));
        for (step, is_news) in [(cluster(), true), (cluster(), false), (fleet(), true), (None, true), (fleet(), true)] {
            script.send(step.clone()).await?;
            // There is one thread, so the step has been acted on once there is room for the next.
            drop(script.reserve().await?);
            assert_eq!(
                (changes.borrow_and_update().has_changed(), feed.look().await.outage.is_some()),
                (is_news, step.is_none())
            );
        }
        Ok(())
    }
}
