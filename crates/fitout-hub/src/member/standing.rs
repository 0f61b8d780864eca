//! A Cluster's status: what it is, and whether it can be worked on.

use std::time::Duration;

use fitout_core::fleet::{ClusterStatus, Condition, Reachability, Readiness};
use fitout_core::issue::IssueCode;
use fitout_engine::{ClusterError, Error as Engine};
use jiff::Timestamp;
use tokio::time::sleep;

use super::Member;
use crate::Error;
use crate::api::Kind;
use crate::hub::ClusterObject;
use crate::mail::Facts;

/// Why a cluster cannot be worked on.
#[derive(Clone)]
pub(super) struct Trouble {
    pub reason: Reachability,
    pub message: String,
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        let reason = match &error {
            Error::Engine(Engine::Cluster(ClusterError::Eks(error))) if error.code() == IssueCode::AccessDenied => {
                Reachability::AccessDenied
            }
            Error::Engine(Engine::Cluster(ClusterError::Unauthenticated(_) | ClusterError::Forbidden(_))) => {
                Reachability::AccessDenied
            }
            Error::Engine(
                Engine::Cluster(ClusterError::Config(_) | ClusterError::NoContext(_)) | Engine::Invalid(_),
            ) => Reachability::InvalidKubeconfig,
            _ => Reachability::Unreachable,
        };
        Self { reason, message: error.to_string().replace("\n  hint: ", "; ") }
    }
}

impl Facts {
    pub(super) fn describe(&self, status: &mut ClusterStatus) {
        status.version = Some(self.version.clone());
        status.architectures = self.architectures.clone().unwrap_or(status.architectures.clone());
    }
}

impl Member {
    /// As `report`, with the cluster's identity, unless another Cluster has that already.
    pub(super) async fn register(
        &self,
        id: &str,
        edit: impl Fn(&mut ClusterStatus),
        trouble: Option<&Trouble>,
    ) -> Result<Result<(), Trouble>, Error> {
        let _turn = self.shard.registration.lock().await;
        if let Err(refusal) = self.check_identity(id) {
            return Ok(Err(refusal));
        }
        let describe = |status: &mut ClusterStatus| {
            status.id = Some(id.to_owned());
            edit(status);
        };
        self.report(describe, trouble).await.map(Ok)
    }

    pub(super) fn check_identity(&self, id: &str) -> Result<(), Trouble> {
        let Some(own) = self.cluster() else { return Ok(()) };
        let known = own.body.status.id.as_deref();
        if known.is_some_and(|known| known != id) {
            let what = match own.is_pulled() {
                true => "its agent is on another cluster than before; install and accept one on the right cluster, or,",
                false => "its kubeconfig now leads to another cluster;",
            };
            let message = format!("{what} to go on with that one, delete the Cluster and add it again");
            return Err(Trouble { reason: Reachability::AnotherCluster, message });
        }
        let age = |it: &ClusterObject| (it.created_at, it.uid.clone());
        let has_precedence = |other: &ClusterObject| {
            other.uid != own.uid
                && other.body.status.id.as_deref() == Some(id)
                && (known.is_none() || age(other) < age(&own))
        };
        let Some(first) = self.hub().clusters.matching(None, has_precedence).pop() else { return Ok(()) };
        let place = if first.namespace == own.namespace {
            format!("as {}", first.name)
        } else {
            "in another namespace".to_owned()
        };
        Err(Trouble {
            reason: Reachability::AlreadyRegistered,
            message: format!("this cluster is registered already, {place}"),
        })
    }

    /// Writes the Cluster's status, if it has changed and this process still holds it.
    pub(super) async fn report(
        &self,
        edit: impl Fn(&mut ClusterStatus),
        trouble: Option<&Trouble>,
    ) -> Result<(), Error> {
        let hub = self.hub();
        for attempt in 0.. {
            let Some(cluster) = self.cluster().filter(|it| it.body.status.held_by == Some(self.shard.holder())) else {
                break;
            };
            let (before, mut status) = (&cluster.body.status, cluster.body.status.clone());
            edit(&mut status);
            let (readiness, reason, message) = match trouble {
                None => (Readiness::Ready, Reachability::Reachable.word(), "it answers"),
                Some(Trouble { reason, message }) => (Readiness::Stalled, reason.word(), message.as_str()),
            };
            status.observed_generation = cluster.generation;
            status.conditions =
                readiness.conditions(reason, message, cluster.generation, &before.conditions, Timestamp::now());
            if status == *before {
                break;
            }
            match hub.set_status(Kind::Cluster, &hub.clusters, &cluster, &status, true).await {
                Err(error) if error.code() == Some(409) && attempt < 20 => sleep(Duration::from_millis(50)).await,
                Err(error) => return Err(error),
                Ok(()) if Condition::ready(&before.conditions).is_some_and(|it| it.reason == reason) => break,
                Ok(()) => {
                    hub.announcer.announce(Kind::Cluster, &cluster, trouble.is_some(), reason, message);
                    break;
                }
            }
        }
        Ok(())
    }
}
