//! `status` and `why`: each add-on's record, judged against its live objects. No Secret is required.

mod discretion;
mod examine;
mod history;
mod leadership;
mod watch;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::digest::Digest;
use fitout_core::eks;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::ObjectId;
use fitout_core::record::{Role, State, Status, Timing};
use fitout_core::survey::{Drifted, Findings, Fitness, ObjectHealth, Survey};
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use tokio::sync::Mutex;
use tokio::time::Instant;

use self::discretion::Discretion;
use self::examine::Finding;
pub use self::history::{compare, history};
pub use self::watch::StatusWatch;
use crate::cluster::{ClusterError, Store, permitted};
use crate::eks::{Polls, Sighting};
use crate::error::Error;
use crate::record::{States, lock};
use crate::session::Session;

#[derive(Clone, Debug, PartialEq)]
pub struct AddonStatus {
    /// The record, with the status and issues that hold now.
    pub state: State,
    pub findings: Findings,
    /// Set while an object has drifted or gone, and another with each further edit of such an object.
    pub damage: Option<Digest>,
}

type Statuses = BTreeMap<AddonName, AddonStatus>;

pub async fn status(session: &Session) -> Result<Statuses, Error> {
    let memory = Memory::default();
    Inspector::new(session, None, &memory, Pace::ForPeople).all(session.records.states().await?).await
}

pub fn survey(statuses: &Statuses) -> Survey {
    Survey::of_cluster(&statuses.values().map(|addon| (&addon.state, &addon.findings)).collect::<Vec<_>>())
}

const WARNINGS_KEPT: Duration = Duration::from_secs(3);

/// What one look hands on to the next.
#[derive(Default)]
struct Memory {
    polls: Polls,
    discretion: Discretion,
    /// Each troubled object's latest warning, and when it was asked for.
    warnings: Mutex<BTreeMap<ObjectId, (Instant, Option<String>)>>,
}

/// Whom a watch is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    ForPeople,
    /// It answers sooner, and leaves the objects of an add-on to the run that works on it.
    ForRepair,
}

impl Pace {
    /// One change seldom comes alone, so a watch waits this long after each.
    fn gathering(self) -> Duration {
        Duration::from_millis(if self == Self::ForRepair { 15 } else { 200 })
    }
}

/// Stores and Leases' observers by address, each with the means to hear of its next change.
type Watched = BTreeMap<usize, (Arc<dyn Any + Send + Sync>, BoxFuture<'static, ()>)>;

struct Inspector<'a> {
    session: &'a Session,
    /// The stores that were read, for a caller that waits for them to change.
    watched: Option<Mutex<Watched>>,
    look_again_at: Mutex<Option<Instant>>,
    memory: &'a Memory,
    pace: Pace,
}

impl<'a> Inspector<'a> {
    fn new(session: &'a Session, watched: Option<Mutex<Watched>>, memory: &'a Memory, pace: Pace) -> Self {
        Self { session, watched, look_again_at: Mutex::default(), memory, pace }
    }

    async fn look_again_in(&self, wait: Duration) {
        /// The clock of timers stands still while a machine sleeps.
        const LONGEST: Duration = Duration::from_hours(1);
        let (mut earliest, at) = (self.look_again_at.lock().await, Instant::now() + wait.min(LONGEST));
        *earliest = Some(earliest.map_or(at, |earliest| earliest.min(at)));
    }

    async fn all(&self, states: States) -> Result<Statuses, Error> {
        /// A dead run's lock expires with no event.
        const LOCK_CHECK: Duration = Duration::from_secs(15);
        let session = self.session;
        self.memory.warnings.lock().await.retain(|_, (asked, _)| asked.elapsed() < WARNINGS_KEPT);
        session.reach(states.values().filter_map(|state| state.host.clone()).collect()).await;
        let is_open = |state: &State| state.status.is_transient() || state.timing.as_ref().is_some_and(Timing::is_open);
        let in_progress = self.pace == Pace::ForPeople && states.values().any(is_open);
        if in_progress {
            self.look_again_in(LOCK_CHECK).await;
        }
        let is_running = in_progress
            && permitted(lock::is_held(&session.home.cluster, &session.records.namespace).await)? != Some(false);
        let all = try_join_all(states.into_values().map(|state| self.inspect(state, is_running))).await?;
        Ok(all.into_iter().map(|status| (status.state.name().clone(), status)).collect())
    }

    fn skips(&self, state: &State) -> bool {
        self.pace == Pace::ForRepair && state.status.is_transient()
    }

    async fn watch(&self, store: &Arc<Store>) {
        let Some(watched) = &self.watched else { return };
        watched.lock().await.entry(Arc::as_ptr(store).addr()).or_insert_with(|| {
            let mut changes = store.subscribe();
            (store.clone(), async move { drop(changes.changed().await) }.boxed())
        });
    }

    async fn inspect(&self, mut state: State, is_running: bool) -> Result<AddonStatus, ClusterError> {
        let (mut found, mut findings) = (Vec::new(), Findings { is_running, ..Findings::default() });
        if self.skips(&state) {
            return Ok(AddonStatus { state, findings, damage: None });
        }
        let mut warnings = Vec::new();
        let (is_complete, mut healthy, mut damage) = (state.is_complete(), Vec::new(), Vec::new());
        for (id, entry) in state.inventory.with_role(Role::Current) {
            let health = match self.examine_anywhere(&state, id, entry).await? {
                Finding::Away(issue) => {
                    found.extend((!found.contains(&issue)).then_some(issue));
                    Fitness::Unknown
                }
                Finding::Renewable { issue, still_works, edit } => {
                    damage.push((id.clone(), edit));
                    if still_works { &mut warnings } else { &mut found }.push(issue);
                    if still_works { Fitness::Healthy } else { Fitness::Failing }
                }
                Finding::Unknown => Fitness::Unknown,
                Finding::Missing if is_complete && !entry.transient && !entry.fields.is_empty() => {
                    damage.push((id.clone(), String::new()));
                    let hint = "`fitout apply` brings it back".to_owned();
                    found.push(Issue::about(id, IssueCode::K8sResourceNotFound, "it has been deleted").hint(hint));
                    Fitness::Missing
                }
                Finding::Missing => Fitness::Absent,
                Finding::Present(mut ailment, fields, edit, contender) => {
                    if let Some(contender) = contender {
                        match permitted(self.leadership(&contender).await)? {
                            Some(objection) => ailment = objection.map(|issue| (issue, Fitness::Progressing)),
                            None => findings.unreadable.push(contender.lease.to_string()),
                        }
                    }
                    damage.extend((!fields.is_empty()).then(|| (id.clone(), edit)));
                    findings.drift.extend(fields.into_iter().map(|field| Drifted::new(id, field)));
                    let (issue, health) = ailment.unzip();
                    healthy.extend(issue.is_none().then(|| id.to_string()));
                    found.extend(issue);
                    health.unwrap_or(Fitness::Healthy)
                }
            };
            findings.unreadable.extend((health == Fitness::Unknown).then(|| id.to_string()));
            if self.pace == Pace::ForPeople {
                findings.objects.push(ObjectHealth { resource: id.to_string(), health });
            }
        }
        if let Some(mut managed) = state.eks.clone() {
            let (id, (answer, next)) =
                (eks::id(&managed.name), self.memory.polls.look(self.session, &state, &managed).await);
            self.look_again_in(next).await;
            match answer {
                Ok(Sighting { status, trouble, edit, damage: harm }) => {
                    healthy.extend((status == Some(Status::Active)).then(|| id.to_string()));
                    // EKS has judged it since the run that recorded these.
                    let is_outdated = |issue: &Issue| issue.resources.first() == Some(&id.to_string());
                    if state.status == Status::Degraded {
                        state.issues.retain(|issue| !is_outdated(issue));
                    }
                    found.extend(trouble);
                    warnings.extend(edit);
                    damage.extend(harm.map(|harm| (id, harm)));
                    managed.status = status;
                    state.eks = Some(managed);
                }
                Err(issue) => {
                    findings.unreadable.push(id.to_string());
                    // On a hub, no soak may pass unobserved.
                    if self.pace == Pace::ForRepair { &mut found } else { &mut warnings }.push(issue);
                }
            }
        }
        state.bring_up_to_date(found, &healthy, is_running);
        state.issues.extend(warnings);
        self.memory.discretion.mask(self.session, &mut state, &mut findings).await?;
        Ok(AddonStatus { state, findings, damage: (!damage.is_empty()).then(|| Digest::of(&damage)) })
    }
}
