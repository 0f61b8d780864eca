//! Handing an invitation to a cluster's agent.

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_engine::{Access, Link};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;

use super::local::{Identity, LocalStore};
use super::uplink::{Uplink, is_refusal};
use crate::client::ensure_namespace;
use crate::mail::Invitation;
use crate::{Error, api};

/// One that has been checked, and not yet written.
pub struct Enrolment {
    local: LocalStore,
    identity: Identity,
    is_new: bool,
}

impl Enrolment {
    /// The same invitation keeps the agent's identity, and any other gives it a new one.
    pub async fn of(
        access: &Access,
        state_namespace: &str,
        invitation: &Invitation,
        takes_over: bool,
    ) -> Result<Self, Error> {
        let local = LocalStore::new(api::connect(access).await?, state_namespace);
        let id = Link::new(access).await?.identity().await?;
        match local.identity().await?.filter(|known| known.id == id) {
            Some(identity) if identity.kubeconfig == invitation.kubeconfig => {
                check(&identity, invitation.expires_at).await?;
                return Ok(Self { local, identity, is_new: false });
            }
            // It may well be the wrong context.
            Some(known)
                if !takes_over
                    && (&known.namespace, &known.cluster) != (&invitation.namespace, &invitation.cluster) =>
            {
                let problem = Diagnostic::new(format!(
                    "this cluster has the agent of {}/{}, and the invitation is for {}/{}",
                    known.namespace, known.cluster, invitation.namespace, invitation.cluster
                ));
                return Err(problem.hint("check --context, or pass --take-over").into());
            }
            Some(known) if !takes_over && known.mailbox != invitation.mailbox && local.orders().await?.is_some() => {
                let problem = Diagnostic::new(format!(
                    "this cluster's agent works for another hub, or for an earlier Cluster {}",
                    known.cluster
                ));
                return Err(problem.hint("check --context, or pass --take-over").into());
            }
            _ => {}
        }
        let mailbox = Api::<Namespace>::all(local.store.client.clone()).get_metadata_opt(&invitation.mailbox).await?;
        if mailbox.is_some() && !invitation.agent.addon.setting.on_hub_cluster {
            let hint =
                "name the other one with --context; if you mean the hub, invite it with --label local-cluster=true";
            return Err(Diagnostic::new("this cluster is the hub that the invitation is from").hint(hint).into());
        }
        let identity = Identity::new(invitation, id);
        check(&identity, invitation.expires_at).await?;
        Ok(Self { local, identity, is_new: true })
    }

    /// Returns the agent's fingerprint.
    pub async fn save(self) -> Result<Digest, Error> {
        if self.is_new {
            ensure_namespace(&self.local.store.client, &self.local.store.namespace).await?;
            self.local.save(&self.identity).await?;
        }
        Ok(self.identity.fingerprint())
    }
}

/// The hub need not be within reach from here. If it is, its word counts, and not this machine's clock.
async fn check(identity: &Identity, expires_at: Timestamp) -> Result<(), Error> {
    let message = match Uplink::by(None, identity).await?.knock().await {
        Ok(()) => return Ok(()),
        Err(_) if identity.token.is_none() && expires_at <= Timestamp::now() => {
            format!("the invitation expired at {expires_at:.0}")
        }
        Err(error) if is_refusal(&error) => "the hub refuses the invitation, which was revoked or replaced".to_owned(),
        Err(_) => return Ok(()),
    };
    Err(Diagnostic::new(message).hint(format!("`fitout cluster invite {}` writes a new one", identity.cluster)).into())
}
