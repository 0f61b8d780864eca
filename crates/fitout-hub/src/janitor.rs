//! Deleting the mailboxes of Clusters that are gone, and with them the accounts of their agents and add-ons.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::Api;
use kube::api::DeleteParams;

use crate::api::Kind;
use crate::cache::Object;
use crate::hub::Hub;
use crate::member::mailbox::{claim, unpin};
use crate::{Error, mail};

/// Never returns.
pub(crate) async fn run(hub: &Hub) {
    loop {
        let (mut clusters, mut mailboxes) = (hub.clusters.subscribe(), hub.mailboxes.subscribe());
        let mut has_failed = false;
        for mailbox in hub.mailboxes.matching(None, |it| !it.is_deleted) {
            if let Err(error) = clear(hub, &mailbox).await {
                tracing::warn!(namespace = mailbox.name, %error, "a mailbox was not deleted, which is tried again");
                has_failed = true;
            }
        }
        tokio::time::sleep(Duration::from_secs(if has_failed { 10 } else { 1 })).await;
        tokio::select! {
            _ = clusters.recv() => {}
            _ = mailboxes.recv() => {}
            () = async {}, if has_failed => {}
        }
    }
}

async fn clear(hub: &Hub, mailbox: &Object<()>) -> Result<(), Error> {
    let owner = mailbox.annotations.get(mail::CLUSTER).and_then(|it| it.split_once('/'));
    let Some(((namespace, name), uid)) = owner.zip(mailbox.labels.get(mail::MAILBOX)) else { return Ok(()) };
    // A label is not enough to condemn a namespace.
    if mailbox.name != mail::mailbox(namespace, name, uid)
        || hub.clusters.get(namespace, name).is_some_and(|it| it.uid == *uid)
    {
        return Ok(());
    }
    let live = Kind::Cluster.api(&hub.client, Some(namespace)).get_metadata_opt(name).await?;
    if live.is_none_or(|live| live.metadata.uid.as_ref() != Some(uid)) {
        let (client, own) = (|| hub.client.clone(), &mailbox.name);
        claim(hub, own).await?;
        unpin(&Api::<Secret>::namespaced(client(), own), hub.secrets.get(own, mail::JOIN).as_deref()).await?;
        unpin(&Api::<ConfigMap>::namespaced(client(), own), hub.config_maps.get(own, mail::REPORT).as_deref()).await?;
        unpin(&Api::<Lease>::namespaced(client(), own), hub.heartbeats.get(own, mail::HEARTBEAT).as_deref()).await?;
        Api::<Namespace>::all(hub.client.clone()).delete_opt(&mailbox.name, &DeleteParams::default()).await?;
        tracing::info!(namespace = mailbox.name, "its Cluster is gone, so it was deleted");
    }
    Ok(())
}
