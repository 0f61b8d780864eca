//! Which of an agent's pods has proved itself. One that has not is not ready, so an upgrade keeps the old pod. Nor
//! does it keep the lead from one that has, or no rollback could arrive.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fitout_core::fleet::{AGENT, Goal};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::time::sleep;

use super::local::{Identity, LocalStore};
use super::uplink::{Uplink, promptly};
use super::{Identities, Options};
use crate::Error;
use crate::mail::{self, Orders};
use crate::worker::revision;

/// A Lease that a proven pod renews while it stands by.
const STANDBY: &str = "fitout-agent-standby";
const RENEWAL: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Seniority {
    options: Arc<Options>,
    leases: Api<Lease>,
}

impl Seniority {
    pub(super) fn new(options: &Arc<Options>, client: Client) -> Self {
        Self { options: options.clone(), leases: Api::namespaced(client, &options.state_namespace) }
    }

    fn is_proven(&self) -> bool {
        self.options.metrics.is_ready()
    }

    /// Never returns. A pod stays proven while the hub is away, since it goes on working.
    pub(super) async fn prove(self, local: LocalStore, identities: Identities, is_leading: Arc<AtomicBool>) {
        let mut told = None;
        loop {
            let identity = identities.borrow().clone();
            if let Some(identity) = identity {
                let Err(error) = self.try_out(&local, &identity).await.map_err(|error| error.to_string()) else {
                    break;
                };
                if told.replace(error.clone()) != told {
                    tracing::warn!(error, "this pod is not ready until the hub answers it");
                }
            }
            sleep(Duration::from_secs(1)).await;
        }
        tracing::info!("the hub has answered");
        self.options.metrics.set_ready(true);
        loop {
            sleep(RENEWAL).await;
            if !is_leading.load(Ordering::Relaxed) {
                let spec = json!({"renewTime": MicroTime(Timestamp::now())});
                let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": STANDBY}, "spec": spec});
                let (params, patch) = (PatchParams::apply(AGENT).force(), Patch::Apply(lease));
                if let Err(error) = promptly(async { Ok(self.leases.patch(STANDBY, &params, &patch).await?) }).await {
                    tracing::debug!(%error, "this pod cannot say that it stands by");
                }
            }
        }
    }

    /// It must reach the hub, and be able to read what it would need to undo its own upgrade.
    async fn try_out(&self, local: &LocalStore, identity: &Identity) -> Result<(), Error> {
        let uplink = Uplink::open(&self.options, identity).await?;
        if identity.token.is_none() {
            return uplink.knock().await;
        }
        let Some(body) = uplink.orders(&identity.fingerprint()).await? else { return Ok(()) };
        let orders: Orders = mail::unpack("the hub's orders", &body)?;
        let own = orders.duties.iter().find(|duty| duty.addon.as_str() == AGENT);
        match own.and_then(|duty| duty.goal.as_ref()).and_then(Goal::digest) {
            Some(digest) => revision(&local.store, digest).await.map(drop),
            None => Ok(()),
        }
    }

    /// Returns once this pod is unproven and a proven one stands by.
    pub(super) async fn is_outranked(&self) {
        while !self.is_proven() {
            if self.hears_standby().await && !self.is_proven() {
                return tracing::info!("this pod gives way to one that has reached the hub");
            }
        }
        std::future::pending().await
    }

    /// Long enough for the other to take the lead.
    pub(super) async fn stand_aside(&self) {
        sleep(RENEWAL * 2).await;
    }

    async fn hears_standby(&self) -> bool {
        let version = || {
            promptly(async { Ok(self.leases.get_metadata_opt(STANDBY).await?.map(|it| it.metadata.resource_version)) })
        };
        let before = version().await;
        sleep(RENEWAL * 2).await;
        matches!((before, version().await), (Ok(before), Ok(after)) if before != after)
    }
}
