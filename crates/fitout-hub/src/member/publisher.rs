//! Writing Installations' statuses, apart from the work, so that a slow hub delays no repair.

use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::fleet::{Condition, Installation, InstallationStatus, Progress};
use fitout_core::issue::{Issue, IssueCode};
use futures::future::join_all;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Member;
use crate::Error;
use crate::api::Kind;
use crate::pacing::backoff;
use crate::worker::{Board, Post, Statuses, finished};

pub(super) struct Publisher {
    member: Arc<Member>,
    pub board: Board,
    _writer: AbortOnDropHandle<()>,
}

impl Publisher {
    pub(super) fn start(member: &Arc<Member>) -> Self {
        let board = Board::default();
        let writer = tokio::spawn(write(member.clone(), board.subscribe()));
        Self { member: member.clone(), board, _writer: AbortOnDropHandle::new(writer) }
    }

    /// What is known of each add-on stays, marked as out of date.
    pub(super) fn mark_away(&self, issue: &Issue) {
        let marked = self.member.duties().into_iter().map(|duty| {
            let mut status = self.board.latest(&*self.member, &duty);
            status.issues.retain(|it| it.code != IssueCode::ClusterUnreachable);
            status.issues.insert(0, issue.clone());
            let status = finished(status, &duty, false);
            (duty.addon, (duty.uid, status))
        });
        self.board.publish(marked.collect());
    }
}

async fn write(member: Arc<Member>, mut news: watch::Receiver<Statuses>) {
    let mut failures = 0;
    loop {
        let turn = member.shard.publishers.acquire().await;
        let wanted = news.borrow_and_update().clone();
        let writes: Vec<_> =
            wanted.iter().map(|(addon, (uid, status))| write_one(&member, addon, uid, status)).collect();
        let errors = join_all(writes).await.into_iter().filter_map(Result::err);
        drop((turn, wanted));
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
        hub.announcer.announce(Kind::Installation, &known, status.progress == Progress::Failed, &ready.reason, &note);
    }
    Ok(())
}
