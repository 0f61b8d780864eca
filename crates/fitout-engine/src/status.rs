//! `status` and `why`: each add-on's record, judged against its live objects. No Secret is needed.

use std::collections::BTreeMap;

use fitout_core::addon::AddonName;
use fitout_core::conflict::{self, Policy};
use fitout_core::health::Health;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::ObjectId;
use fitout_core::record::{Entry, Role, State, Status};
use futures::future::try_join_all;

use crate::cluster::{ClusterError, permitted};
use crate::error::Error;
use crate::record::lock;
use crate::session::Session;
use crate::worker::{Judge, Standard, latest_warning};

#[derive(Clone, Debug, PartialEq)]
pub struct AddonStatus {
    /// The record, with the status and issues that hold now.
    pub state: State,
    /// Fields that others have changed or removed, by object.
    pub drift: Vec<(ObjectId, conflict::Drift)>,
    /// Objects that this user may not read, or whose API is down.
    pub unknown: Vec<ObjectId>,
}

pub async fn status(session: &Session) -> Result<BTreeMap<AddonName, AddonStatus>, Error> {
    let states = session.records.states().await?;
    let in_progress = states.values().any(|state| state.status.is_transient());
    let is_running =
        in_progress && permitted(lock::is_held(&session.cluster, &session.records.namespace).await)? != Some(false);
    let all = try_join_all(states.into_values().map(|state| inspect(session, state, is_running))).await?;
    Ok(all.into_iter().map(|status| (status.state.name().clone(), status)).collect())
}

enum Finding {
    Unknown,
    Missing,
    Present(Option<Issue>, Vec<conflict::Drift>),
}

async fn inspect(session: &Session, mut state: State, is_running: bool) -> Result<AddonStatus, ClusterError> {
    let (mut found, mut drift, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    let is_complete = state.is_complete();
    for (id, entry) in state.inventory.with_role(Role::Current) {
        match examine(session, &state, id, entry).await? {
            Finding::Unknown => unknown.push(id.clone()),
            Finding::Missing if is_complete && !entry.transient && !entry.fields.is_empty() => {
                let hint = "`fitout apply` brings it back".to_owned();
                found.push(Issue::about(id, IssueCode::K8sResourceNotFound, "it has been deleted").hint(hint));
            }
            Finding::Missing => {}
            Finding::Present(issue, fields) => {
                found.extend(issue);
                drift.extend(fields.into_iter().map(|field| (id.clone(), field)));
            }
        }
    }
    match state.status {
        Status::Active | Status::Degraded => {
            // What the last run said of health is out of date, but not what stopped that run.
            let is_judged = |issue: &Issue| {
                use IssueCode::*;
                matches!(issue.code, InsufficientNumberOfReplicas | ResourceNotReady | K8sResourceNotFound)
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
        Status::Waiting | Status::CreateFailed | Status::UpdateFailed | Status::DeleteFailed => {}
    }
    Ok(AddonStatus { state, drift, unknown })
}

async fn examine(session: &Session, state: &State, id: &ObjectId, entry: &Entry) -> Result<Finding, ClusterError> {
    let apis = session.discovery.apis();
    let Some(resource) = apis.preferred(&id.kind) else {
        return Ok(if apis.is_unavailable(&id.kind.group) { Finding::Unknown } else { Finding::Missing });
    };
    let store = match session.stores.managed(resource, id.namespace.as_deref()).await {
        Err(ClusterError::Forbidden(_) | ClusterError::WebhookUnavailable(_)) => return Ok(Finding::Unknown),
        store => store?,
    };
    let Some(live) = store.read(|listing| listing.get(&apis.canonical(id)).map(|live| live.value())) else {
        return Ok(Finding::Missing);
    };
    let mut drift = Policy::default().drift(&entry.fields, &live);
    if drift.iter().any(|drift| drift.path == conflict::replicas()) && session.is_autoscaled(id).await? {
        drift.retain(|drift| drift.path != conflict::replicas());
    }
    let standard = if entry.transient { Standard::Finished } else { Standard::Healthy };
    let health = Judge { session, rules: &state.health }.judge(id, &live, standard).await;
    let Some(Health::Progressing(mut reason) | Health::Failed(mut reason)) = health else {
        return Ok(Finding::Present(None, drift));
    };
    let mut culprit = id.clone();
    if let Some(namespace) = &id.namespace
        && let Some(pods) = session.stores.pods(namespace).await
        && let Some((pod, trouble)) = Judge::troubled_pod(&pods, id, &live)
    {
        reason = format!("{reason}; pod {pod}: {trouble}");
        culprit = ObjectId { kind: fitout_core::object::GroupKind::new("", "Pod"), name: pod, ..culprit };
    }
    if let Some(warning) = latest_warning(session, &culprit).await.filter(|warning| !reason.contains(warning)) {
        reason = format!("{reason}; last event: {warning}");
    }
    Ok(Finding::Present(Some(Issue::unhealthy(id, reason)), drift))
}
