//! Keeping the revisions that Installations name on the hub, and no others.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::digest::Digest;
use fitout_core::fleet::{Goal, Installation};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{DeleteParams, Preconditions};

use super::desire::Revision;
use crate::api::Kind;
use crate::blobs::{DIGEST, SHELF, Shelf};
use crate::cache::Object;
use crate::hub::Hub;
use crate::{Error, unpacked};

/// A revision's label: the archive that it needs.
const ARCHIVE: &str = "fitout.dev/archive";

/// Copies its archive too, since the pushed one goes with the next push and a rollback would lack it.
pub(super) async fn keep(hub: &Hub, namespace: &str, revision: &Revision) -> Result<(), Error> {
    let is_kept = |digest| hub.secrets.get(namespace, &Shelf::Work.name(digest, 0)).is_some();
    if let Some(digest) = revision.archive.as_ref().filter(|digest| !is_kept(digest)) {
        let bytes = Shelf::Files.get(&hub.client, namespace, digest).await?;
        let bytes = bytes.ok_or_else(|| unpacked::missing("its source", Shelf::Files, digest))?;
        Shelf::Work.put(&hub.client, namespace, &bytes, &BTreeMap::new()).await?;
    }
    if !is_kept(&revision.digest) {
        let labels = revision.archive.iter().map(|digest| (ARCHIVE.to_owned(), digest.as_str().to_owned())).collect();
        Shelf::Work.put(&hub.client, namespace, &revision.bytes, &labels).await?;
    }
    Ok(())
}

pub(super) async fn sweep(hub: &Hub, namespace: &str) -> Result<(), Error> {
    let installations = hub.installations.within(namespace);
    let assignments = installations.values().map(|it| &it.body.spec.assignment);
    let goals = assignments.flat_map(|it| [&it.goal, &it.stable, &it.previous]).flatten();
    let revisions: BTreeSet<&Digest> = goals.filter_map(Goal::digest).collect();
    let heads: Vec<_> = revisions
        .iter()
        .map(|digest| Shelf::Work.name(digest, 0))
        .map(|name| (hub.secrets.get(namespace, &name), name))
        .collect();
    let archives = heads.iter().filter_map(|(head, _)| head.as_ref()?.labels.get(ARCHIVE));
    let needed: BTreeSet<_> =
        revisions.iter().map(|digest| digest.as_str()).chain(archives.map(String::as_str)).collect();
    let is_spare = |secret: &Object<()>| {
        secret.labels.get(SHELF).is_some_and(|shelf| shelf == Shelf::Work.word())
            && secret.labels.get(DIGEST).is_some_and(|it| !needed.contains(it.as_str()))
    };
    let (api, spare) =
        (Api::<Secret>::namespaced(hub.client.clone(), namespace), hub.secrets.matching(Some(namespace), is_spare));
    // Until the watch has brought every revision that exists, it is not known which archives they need.
    for (head, name) in &heads {
        if head.is_none() && !spare.is_empty() && api.get_metadata_opt(name).await?.is_some() {
            return Ok(());
        }
    }
    for secret in spare {
        api.delete_opt(&secret.name, &DeleteParams::default()).await?;
        hub.secrets.forget(&secret);
    }
    Ok(())
}

/// Deletes an Installation, which touches no cluster.
pub(super) async fn discard(hub: &Hub, installation: &Object<Installation>) -> Result<(), Error> {
    let params = DeleteParams::default()
        .preconditions(Preconditions { uid: Some(installation.uid.clone()), resource_version: None });
    Kind::Installation.api(&hub.client, Some(&installation.namespace)).delete_opt(&installation.name, &params).await?;
    hub.installations.forget(installation);
    Ok(())
}
