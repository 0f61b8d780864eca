//! What the importers need from a cluster: its Helm releases, and a home for their secret values.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::import::helm::Release;
use fitout_core::import::release::Withheld;
use fitout_core::json::Lenient;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::release::{deployed, records, revision, secrets, sort};
use crate::cluster::{Call, ClusterError, Query, View, call};
use crate::error::Error;
use crate::session::Session;

/// A record can be a megabyte, and many times that unpacked.
const READS_AT_ONCE: usize = 4;

/// The releases with one of `names` in one of `namespaces`. Either may be empty, for all.
pub async fn helm_releases(session: &Session, namespaces: &[String], names: &[String]) -> Result<Vec<Release>, Error> {
    let mut collections: Vec<_> = namespaces.iter().map(|namespace| secrets(namespace)).collect();
    collections.extend(namespaces.is_empty().then(|| "/api/v1/secrets".to_owned()));
    let mut histories: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for collection in collections {
        let query = Query::new(collection, View::Metadata).labels("owner=helm").field("type", "helm.sh/release.v1");
        for record in query.list(&session.home.cluster).await?.iter() {
            let metadata = record.value()["metadata"].take();
            let key = [&metadata["namespace"], &metadata["labels"]["name"]].map(|text| text.text().to_owned());
            if names.is_empty() || names.contains(&key[1]) {
                histories.entry(key).or_default().push(metadata);
            }
        }
    }
    let read = async |([namespace, name], mut records): ([String; 2], Vec<Value>)| {
        sort(&mut records);
        let latest = records.last().unwrap_or(&Value::Null);
        let revision = revision(session, deployed(&records).unwrap_or(latest)).await?;
        Ok::<_, ClusterError>(Release { name, namespace, labels: latest["labels"].text_map(), revision })
    };
    Ok(stream::iter(histories).map(read).buffered(READS_AT_ONCE).try_collect().await?)
}

/// Copies withheld values from each running release to the Secret that its add-on reads. Nothing is written
/// unless all can be, and no Secret is changed.
pub async fn create_secrets(session: &Session, all: &[Withheld]) -> Result<(), Error> {
    let (mut new, mut problems) = (Vec::new(), Vec::new());
    for withheld in all {
        let Withheld { release, storage_namespace, namespace, secret, origin, .. } = withheld;
        let mut refuse = |message, hint| problems.push(Diagnostic::new(message).at(origin.clone()).hint(hint));
        let running = match deployed(&records(session, release, storage_namespace).await?) {
            Some(record) => revision(session, record).await?,
            None => None,
        };
        let Some(running) = running else {
            let message = format!("{} has no deployed release {storage_namespace}/{release}", session.context());
            refuse(message, "its secret values are copied from there: check --context, or leave out --create-secrets");
            continue;
        };
        let data = json!({"values.yaml": STANDARD.encode(withheld.values_file(&running.values()))});
        match session.home.cluster.get(call::member(&secrets(namespace), secret)).await? {
            Some(live) if live["data"] == data => {}
            Some(_) => refuse(
                format!("the Secret {namespace}/{secret} exists, with other values"),
                "delete it, or keep it by leaving out --create-secrets",
            ),
            None => {
                let object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret}, "data": data});
                new.push(Call::create(secrets(namespace), &object));
            }
        }
    }
    if !problems.is_empty() {
        return Err(Error::Invalid(problems));
    }
    if new.is_empty() {
        return Ok(());
    }
    let create = async {
        for call in new {
            session.home.cluster.send(call).await?;
        }
        Ok(())
    };
    session.exclusively(create).await
}
