//! Writing Installations' statuses, apart from the work, so that a slow hub delays no repair.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::fleet::{Condition, Installation, InstallationStatus, Progress, Readiness};
use fitout_core::issue::{Issue, IssueCode};
use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Member;
use crate::api::Kind;
use crate::cache::Object;
use crate::pacing::backoff;
use crate::{Error, issues};

/// By add-on, each with the UID of the Installation that it is for.
pub(super) type Statuses = BTreeMap<AddonName, (String, InstallationStatus)>;

pub(super) struct Publisher {
    member: Arc<Member>,
    wanted: watch::Sender<Statuses>,
    _writer: AbortOnDropHandle<()>,
}

impl Member {
    pub(super) fn installations(&self) -> Vec<Arc<Object<Installation>>> {
        let mut own = self.hub().installations.group(&self.namespace, &self.name);
        own.retain(|it| it.body.spec.cluster_uid == self.uid);
        own
    }
}

impl Publisher {
    pub(super) fn start(member: &Arc<Member>) -> Self {
        let (wanted, news) = watch::channel(Statuses::new());
        Self {
            member: member.clone(),
            wanted,
            _writer: AbortOnDropHandle::new(tokio::spawn(write(member.clone(), news))),
        }
    }

    /// What was last said of it, which the hub may not have yet.
    pub(super) fn latest(&self, installation: &Object<Installation>) -> InstallationStatus {
        let wanted = self.wanted.borrow();
        let said = wanted.get(&installation.body.spec.addon).filter(|(uid, _)| *uid == installation.uid);
        said.map_or(&installation.body.status, |(_, status)| status).clone()
    }

    pub(super) fn publish(&self, statuses: Statuses) {
        self.wanted.send_if_modified(|known| std::mem::replace(known, statuses) != *known);
    }

    /// What is known of each add-on stays, marked as out of date.
    pub(super) fn mark_away(&self, issue: &Issue) {
        let marked = self.member.installations().into_iter().map(|installation| {
            let mut status = self.latest(&installation);
            status.issues.retain(|it| it.code != IssueCode::ClusterUnreachable);
            status.issues.insert(0, issue.clone());
            (installation.body.spec.addon.clone(), (installation.uid.clone(), finished(status, &installation, false)))
        });
        self.publish(marked.collect());
    }
}

/// Adds what follows from the rest of a status. Its conditions are still the previous ones.
pub(super) fn finished(
    mut status: InstallationStatus,
    installation: &Object<Installation>,
    is_suspended: bool,
) -> InstallationStatus {
    status.issues = issues::trimmed(status.issues);
    let (goal, word) = (
        installation.body.spec.assignment.goal.as_ref(),
        status.status.map_or("Waiting".to_owned(), |it| it.to_string()),
    );
    let is_away = status.issues.iter().any(|issue| issue.code == IssueCode::ClusterUnreachable);
    let (readiness, reason) = match status.progress_towards(goal) {
        _ if is_away => (Readiness::Stalled, "ClusterUnreachable"),
        Progress::Reached => (Readiness::Ready, word.as_str()),
        Progress::Failed => (Readiness::Stalled, word.as_str()),
        Progress::Underway if is_suspended => (Readiness::Stalled, "Suspended"),
        Progress::Underway => (Readiness::Reconciling, word.as_str()),
    };
    let idle = if goal.is_none() { "it waits for its turn in the rollout" } else { "" };
    let message = status.issues.first().map_or(idle, |issue| &issue.message);
    status.conditions =
        readiness.conditions(reason, message, installation.generation, &status.conditions, Timestamp::now());
    InstallationStatus { observed_generation: installation.generation, ..status }
}

async fn write(member: Arc<Member>, mut news: watch::Receiver<Statuses>) {
    let mut failures = 0;
    loop {
        let wanted = news.borrow_and_update().clone();
        let writes: Vec<_> =
            wanted.iter().map(|(addon, (uid, status))| write_one(&member, addon, uid, status)).collect();
        let errors = join_all(writes).await.into_iter().filter_map(Result::err);
        if let Some(error) = errors.filter(|error| !matches!(error.code(), Some(404 | 409))).last() {
            tracing::warn!(namespace = member.namespace, cluster = member.name, %error, "a status was not written, and is tried again");
            tokio::time::sleep(backoff(failures, Duration::from_millis(250), Duration::from_secs(15))).await;
            failures += 1;
            continue;
        }
        failures = 0;
        tokio::time::sleep(Duration::from_millis(50)).await;
        if news.changed().await.is_err() {
            return;
        }
    }
}

async fn write_one(member: &Member, addon: &AddonName, uid: &str, status: &InstallationStatus) -> Result<(), Error> {
    let hub = member.hub();
    let known = hub.installations.get(&member.namespace, &Installation::name(addon, &member.name));
    let Some(known) = known.filter(|known| known.uid == uid && known.body.status != *status) else { return Ok(()) };
    hub.set_status(Kind::Installation, &hub.installations, &known, status, false).await?;
    let gist = |it: &InstallationStatus| (it.goal.clone(), it.progress, it.status);
    if let Some(ready) = Condition::ready(&status.conditions)
        .filter(|_| status.progress != Progress::Underway && gist(status) != gist(&known.body.status))
    {
        let note = match (&status.goal, &status.version) {
            _ if !ready.message.is_empty() => ready.message.clone(),
            (Some(goal), _) if goal.digest().is_none() => format!("{addon} is no longer the hub's on {}", member.name),
            (_, Some(version)) => format!("{addon} {version} is healthy on {}", member.name),
            (_, None) => format!("{addon} is healthy on {}", member.name),
        };
        hub.announce(Kind::Installation, &known, status.progress == Progress::Failed, &ready.reason, &note);
    }
    Ok(())
}
