//! What an agent remembers on its own cluster, so that a new pod can work while the hub is away.

use std::collections::BTreeSet;

use fitout_core::digest::Digest;
use fitout_core::fleet::AGENT;
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, Client};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use super::uplink::changes;
use crate::Error;
use crate::blobs::{DIGEST, SHELF, Shelf, Store};
use crate::mail::{self, BODY, Invitation, Key, Orders};

const SAVED_ORDERS: &str = "fitout-agent-orders";

/// Who the agent is to which hub. It holds secret values.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Identity {
    pub cluster: String,
    pub namespace: String,
    pub mailbox: String,
    /// The invitation's.
    pub kubeconfig: String,
    pub key: Key,
    /// The UID of its cluster's `kube-system`.
    pub id: String,
    /// Its own, once it has been accepted, and when to renew that.
    pub token: Option<(String, Timestamp)>,
    /// That of the Secret which it was read from.
    #[serde(skip)]
    version: Option<String>,
}

#[derive(Clone)]
pub(super) struct LocalStore {
    secrets: Api<Secret>,
    pub store: Store,
}

impl Identity {
    pub(super) fn new(invitation: &Invitation, id: String) -> Self {
        let Invitation { cluster, namespace, mailbox, kubeconfig, .. } = invitation;
        let [cluster, namespace, mailbox, kubeconfig] = [cluster, namespace, mailbox, kubeconfig].map(String::clone);
        Self { cluster, namespace, mailbox, kubeconfig, key: Key::new(), id, token: None, version: None }
    }

    pub(super) fn fingerprint(&self) -> Digest {
        self.key.fingerprint(&self.id)
    }

    pub(super) fn with_token(&self, token: String, renew_at: Timestamp) -> Self {
        Self { token: Some((token, renew_at)), ..self.clone() }
    }

    fn of(secret: Secret) -> Option<Self> {
        let identity: Self = mail::unpack(AGENT, &mail::body_of(secret.data)?).ok()?;
        Some(Self { version: secret.metadata.resource_version, ..identity })
    }
}

/// An agent that runs there stops working at once. With `of_hub`, only one that has that hub's orders does.
pub async fn dismiss(client: Client, state_namespace: &str, of_hub: Option<&str>) -> Result<(), Error> {
    let local = LocalStore::new(client, state_namespace);
    if of_hub.is_some() && local.orders().await?.as_ref().map(|orders| orders.hub.as_str()) != of_hub {
        return Ok(());
    }
    local.secrets.delete_opt(AGENT, &DeleteParams::default()).await?;
    local.forget_orders().await
}

impl LocalStore {
    pub(super) fn new(client: Client, namespace: &str) -> Self {
        Self { store: Shelf::Agent.at(&client, namespace), secrets: Api::namespaced(client, namespace) }
    }

    pub(super) async fn identity(&self) -> Result<Option<Identity>, Error> {
        Ok(self.secrets.get_opt(AGENT).await?.and_then(Identity::of))
    }

    /// Never returns.
    pub(super) async fn follow(self, identities: watch::Sender<Option<Identity>>) {
        let mut changes = changes(self.secrets.clone(), AGENT);
        while let Some(change) = changes.next().await {
            match change.map(|secret| secret.and_then(Identity::of)) {
                Ok(identity) => {
                    if identity.is_none() {
                        tracing::warn!("this cluster has no invitation; `fitout agent install` brings one");
                    }
                    identities.send_if_modified(|known| std::mem::replace(known, identity) != *known);
                }
                Err(error) => tracing::warn!(%error, "its own cluster cannot be watched, which is tried again"),
            }
        }
    }

    /// Fails if it has changed since it was read, so that no renewal overwrites a new invitation.
    pub(super) async fn save(&self, identity: &Identity) -> Result<(), Error> {
        match &identity.version {
            None => self.apply(AGENT, mail::pack(identity)?).await,
            Some(version) => {
                let patch = json!({"metadata": {"resourceVersion": version}, "data": {BODY: mail::pack(identity)?}});
                Ok(self.secrets.patch_metadata(AGENT, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)?)
            }
        }
    }

    async fn apply(&self, name: &str, body: ByteString) -> Result<(), Error> {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {BODY: body}});
        Ok(self.secrets.patch(name, &PatchParams::apply(AGENT).force(), &Patch::Apply(secret)).await.map(drop)?)
    }

    pub(super) async fn orders(&self) -> Result<Option<Orders>, Error> {
        let body = self.secrets.get_opt(SAVED_ORDERS).await?.and_then(|secret| mail::body_of(secret.data));
        Ok(body.and_then(|body| mail::unpack(SAVED_ORDERS, &body).ok()))
    }

    pub(super) async fn save_orders(&self, body: Vec<u8>) -> Result<(), Error> {
        self.apply(SAVED_ORDERS, ByteString(body)).await
    }

    pub(super) async fn forget_orders(&self) -> Result<(), Error> {
        self.secrets.delete_opt(SAVED_ORDERS, &DeleteParams::default()).await?;
        self.sweep(&BTreeSet::new()).await
    }

    /// The name of each chunk, with the digest of its blob.
    async fn chunks(&self) -> Result<Vec<(String, Digest)>, Error> {
        let own = ListParams::default().labels(&format!("{SHELF}={}", Shelf::Agent.word()));
        let chunks = self.secrets.list_metadata(&own).await?.items.into_iter().map(|it| it.metadata);
        Ok(chunks.filter_map(|it| Some((it.name?, it.labels?.get(DIGEST)?.parse().ok()?))).collect())
    }

    pub(super) async fn blobs(&self) -> Result<BTreeSet<Digest>, Error> {
        let firsts = self.chunks().await?.into_iter().filter(|(name, digest)| *name == Shelf::Agent.name(digest, 0));
        Ok(firsts.map(|(_, digest)| digest).collect())
    }

    pub(super) async fn sweep(&self, needed: &BTreeSet<Digest>) -> Result<(), Error> {
        let mut spare = self.chunks().await?;
        spare.retain(|(_, digest)| !needed.contains(digest));
        // The first chunk vouches for the rest, so it goes first.
        spare.sort();
        for (name, _) in spare {
            self.secrets.delete_opt(&name, &DeleteParams::default()).await?;
        }
        Ok(())
    }
}
