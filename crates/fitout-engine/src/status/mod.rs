//! `status` and `why`: each add-on's record, judged against its live objects. No Secret is required.

mod discretion;
mod examine;
mod history;
mod leadership;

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
use futures::future::{BoxFuture, select_all, try_join_all};
use tokio::sync::Mutex;
use tokio::time::Instant;

use self::discretion::Discretion;
use self::examine::Finding;
pub use self::history::{compare, history};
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

/// The status, again whenever a record, an object or one of their pods changes.
pub struct StatusWatch<'a> {
    session: &'a Session,
    records: Arc<Store>,
    watched: Watched,
    /// When the status may change with no event.
    look_again_at: Option<Instant>,
    memory: Memory,
    pace: Pace,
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

impl<'a> StatusWatch<'a> {
    pub async fn new(session: &'a Session, pace: Pace) -> Result<Self, Error> {
        let records = Store::open(&session.home.cluster, session.records.query()).await?;
        Ok(Self { session, records, watched: Watched::new(), look_again_at: None, memory: Memory::default(), pace })
    }

    /// The status now, the first time, and afterwards once something has changed.
    pub async fn next(&mut self) -> Result<Statuses, Error> {
        if !self.watched.is_empty() {
            let changed = select_all(self.watched.values_mut().map(|(_, changed)| changed));
            let patience = self.look_again_at.map_or(Duration::MAX, |at| at - Instant::now());
            tokio::select! {
                _ = tokio::time::timeout(patience, changed) => {}
                () = self.session.hosts.one_falls_silent() => {}
            }
            tokio::time::sleep(self.pace.gathering()).await;
            self.records.check()?;
        }
        let inspector = Inspector::new(self.session, Some(Mutex::default()), &self.memory, self.pace);
        inspector.watch(&self.records).await;
        let states = self.records.read(|listing| self.session.records.decode_all(listing.iter()))?;
        let apis = self.session.home.discovery.apis();
        if states
            .values()
            .filter(|state| !inspector.skips(state))
            .flat_map(|state| state.inventory.with_role(Role::Current))
            .any(|(id, _)| id.host.is_none() && apis.preferred(&id.kind).is_none())
        {
            self.session.home.discovery.refresh().await?;
        }

        let statuses = inspector.all(states).await;
        self.look_again_at = inspector.look_again_at.into_inner();
        self.watched = inspector.watched.map(Mutex::into_inner).unwrap_or_default();
        statuses
    }
}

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
        match state.status {
            Status::Active | Status::Degraded => {
                let is_undone =
                    |issue: &&mut Issue| state.status == Status::Active && issue.code != IssueCode::DependencyNotReady;
                for issue in state.issues.iter_mut().filter(is_undone) {
                    issue.message.insert_str(0, "the last upgrade was rolled back, for ");
                }
                // What the last run said of health is out of date, but not what stopped that run.
                let is_judged = |issue: &Issue| {
                    use IssueCode::*;
                    matches!(
                        issue.code,
                        InsufficientNumberOfReplicas | ResourceNotReady | K8sResourceNotFound | HostUnreachable
                    )
                };
                let is_repair_failed = state.status == Status::Degraded && {
                    state.issues.retain(|issue| !is_judged(issue));
                    !state.issues.is_empty()
                };
                state.status = if found.is_empty() && !is_repair_failed { Status::Active } else { Status::Degraded };
                state.issues.extend(found);
            }
            Status::Creating | Status::Updating | Status::Deleting => {
                if !is_running {
                    let hint = "repeat the command: it goes on where that run stopped".to_owned();
                    state
                        .issues
                        .push(Issue::new(IssueCode::Interrupted, "the run that worked on it has stopped").hint(hint));
                }
                state.issues.extend(found);
            }
            Status::CreateFailed | Status::UpdateFailed => {
                let is_about_health = |issue: &Issue| {
                    matches!(issue.code, IssueCode::InsufficientNumberOfReplicas | IssueCode::ResourceNotReady)
                };
                for issue in state.issues.iter_mut().filter(|issue| is_about_health(issue)) {
                    if let Some(now) = found.iter().position(|now| now.resources == issue.resources) {
                        *issue = found.remove(now);
                    } else if let Some(object) = issue.resources.iter().find(|object| healthy.contains(object)) {
                        issue.message = format!("{object} was not healthy in time, and is now");
                        issue.hint = Some("`fitout apply` finishes the job".to_owned());
                    }
                }
                state.issues.extend(found.into_iter().filter(|_| is_complete));
            }
            Status::Waiting | Status::DeleteFailed => {}
        }
        state.issues.extend(warnings);
        self.memory.discretion.mask(self.session, &mut state, &mut findings).await?;
        Ok(AddonStatus { state, findings, damage: (!damage.is_empty()).then(|| Digest::of(&damage)) })
    }
}
