//! A Helm release, as Helm 3 and 4 store it in Secrets.

use std::io::Read;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::addon::Addon;
use fitout_core::apis::Apis;
use fitout_core::bundle::Bundle;
use fitout_core::claims::inventory_of;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::graph::Profile;
use fitout_core::import::helm::Revision;
use fitout_core::json::Lenient;
use fitout_core::record::{Rendering, Snapshot, State};
use fitout_core::{limits, manifest};
use serde_json::{Value, json};

use crate::cluster::{Call, ClusterError, Query, View, call, found, permitted};
use crate::error::Error;
use crate::record::ledger::now;
use crate::session::Session;

/// A release as the first revision of an add-on.
#[derive(Clone)]
pub(crate) struct Release {
    pub snapshot: Snapshot,
    pub state: State,
}

pub(super) fn secrets(namespace: &str) -> String {
    format!("{}/secrets", call::member("/api/v1/namespaces", namespace))
}

/// The metadata of the release's records, oldest first.
pub(super) async fn records(session: &Session, release: &str, namespace: &str) -> Result<Vec<Value>, ClusterError> {
    let listing =
        Query::new(secrets(namespace), View::Metadata).labels("owner=helm").list(&session.home.cluster).await?;
    let own = listing.iter().filter(|record| record.labels().get("name").is_some_and(|name| name == release));
    let mut records: Vec<_> = own.map(|record| record.value()["metadata"].take()).collect();
    sort(&mut records);
    Ok(records)
}

pub(super) fn sort(records: &mut [Value]) {
    records.sort_by_key(|record| record["labels"]["version"].text().parse::<u64>().ok());
}

pub(super) fn deployed(records: &[Value]) -> Option<&Value> {
    records.iter().rfind(|record| record["labels"]["status"] == "deployed")
}

/// What the record with this metadata holds, if it can be read.
pub(super) async fn revision(session: &Session, record: &Value) -> Result<Option<Revision>, ClusterError> {
    let path = call::member(&secrets(record["namespace"].text()), record["name"].text());
    let secret: Value = session.home.cluster.json(Call::get(path)).await?;
    Ok(decode(secret["data"]["release"].text()))
}

impl Release {
    /// The release that `addon` names, if Helm has one.
    pub(crate) async fn find(session: &Session, addon: &Addon, apis: &Apis) -> Result<Option<Self>, Error> {
        let (name, namespace) = (addon.release_name(), addon.namespace());
        let refuse =
            |what: &str| Diagnostic::new(format!("the Helm release {namespace}/{name} cannot be adopted: {what}"));
        let records = records(session, name, namespace).await?;
        let Some(latest) = records.last() else { return Ok(None) };
        match latest["labels"]["status"].text() {
            "uninstalled" => return Ok(None),
            status if status.starts_with("pending") || status == "uninstalling" => {
                return Err(refuse(&format!("it is {status}"))
                    .hint("wait for Helm, or finish with `helm rollback`")
                    .into());
            }
            _ => {}
        }
        let mut read = Vec::new();
        let deployed = deployed(&records).unwrap_or(latest);
        // A failed upgrade may have left objects that the deployed revision does not know.
        for record in [deployed].into_iter().chain((deployed != latest).then_some(latest)) {
            let stored = revision(session, record).await?.ok_or_else(|| refuse("its record cannot be read"))?;
            read.push(Self::of(addon, stored, apis).map_err(Error::Invalid)?);
        }
        Ok(read.into_iter().reduce(|mut deployed, failed| {
            for (id, entry) in failed.state.inventory.0 {
                deployed.state.inventory.0.entry(id).or_insert(entry);
            }
            deployed
        }))
    }

    /// A namespace with a deployed release of this name, as far as the user may look.
    pub(crate) async fn namespace_of(session: &Session, name: &str) -> Result<Option<String>, ClusterError> {
        let deployed = Query::new("/api/v1/secrets".to_owned(), View::Metadata).labels("owner=helm,status=deployed");
        let listing = permitted(deployed.list(&session.home.cluster).await)?;
        let mut records = listing.iter().flat_map(|listing| listing.iter());
        Ok(records
            .find(|it| it.label("name").is_some_and(|found| found == name))
            .and_then(|it| it.identity().namespace.clone()))
    }

    fn of(addon: &Addon, stored: Revision, apis: &Apis) -> Result<Self, Vec<Diagnostic>> {
        let placed = manifest::read(&format!("Helm release {}", addon.release_name()), stored.text().as_bytes())?;
        let profile =
            Profile { version: stored.chart.metadata["version"].text().parse().ok(), ..Profile::new(addon, None) };
        let mut inventory = inventory_of(&Bundle::lenient(addon, &placed, apis));
        inventory.0.values_mut().for_each(|entry| entry.helm_release = Some(addon.release_name().to_owned()));
        let state = State {
            installed: true,
            is_adopting: true,
            release: Some(addon.release_name().to_owned()),
            inventory,
            ..State::new(profile.clone(), addon.namespace(), now())
        };
        Ok(Self {
            snapshot: Snapshot { addon: addon.clone(), profile, rendering: Arc::new(Rendering::of(placed)) },
            state,
        })
    }
}

/// Helm encodes a gzipped release in base64, and the Secret encodes that again.
fn decode(data: &str) -> Option<Revision> {
    let packed = STANDARD.decode(STANDARD.decode(data).ok()?).ok()?;
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(&packed[..]).take(4 * limits::FILE_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Moves the release's records beside Fitout's own, out of `helm uninstall`'s reach. The newest goes
/// last, so that an interrupted move never leaves Helm with an old revision as its current one.
pub(crate) async fn archive(session: &Session, addon: &Addon) -> Result<(), ClusterError> {
    for record in records(session, addon.release_name(), addon.namespace()).await? {
        let path = call::member(&secrets(addon.namespace()), record["name"].text());
        let Some(secret) = session.home.cluster.get(path.clone()).await? else { continue };
        session.records.archive(addon.name(), record["labels"]["version"].text(), &secret).await?;
        found(session.home.cluster.send(Call::delete(path, &json!({}))).await)?;
    }
    Ok(())
}
