//! Reading and writing add-ons' records: state in a ConfigMap, snapshots in Secrets.

pub(crate) mod ledger;
pub(crate) mod lock;
pub(crate) mod requests;

use std::collections::BTreeMap;
use std::io::Read;
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::addon::AddonName;
use fitout_core::json::{Lenient, parse_deep};
use fitout_core::marks;
use fitout_core::record::{FORMAT, Outcome, Revision, Snapshot, State};
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cluster::{Backoff, Call, Cluster, ClusterError, Query, View, call, found};
use crate::error::{Error, Part};

const KIND: &str = "fitout.dev/record";
const REVISION: &str = "fitout.dev/revision";
const PREFIX: &str = "fitout.";
/// A Secret holds 1 MiB.
const CHUNK_BYTES: usize = 900 << 10;

pub(crate) type States = BTreeMap<AddonName, State>;

pub(crate) struct Records {
    cluster: Cluster,
    pub namespace: String,
}

/// A snapshot, compressed.
pub(crate) struct Packed(Vec<u8>);

impl Packed {
    pub(crate) fn new(value: &impl Serialize) -> Self {
        let pack = || -> std::io::Result<Vec<u8>> {
            let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
            encoder.include_checksum(true)?;
            let mut writer = std::io::BufWriter::new(encoder);
            serde_json::to_writer(&mut writer, value)?;
            writer.into_inner()?.finish()
        };
        Self(pack().expect("records serialise, and memory takes every write"))
    }

    pub(crate) fn chunks(&self) -> u32 {
        self.0.len().div_ceil(CHUNK_BYTES) as u32
    }

    fn unpack<T: DeserializeOwned>(&self) -> Option<T> {
        // On a hub, a tenant can write the record.
        let (decoder, mut json) = (zstd::Decoder::new(&self.0[..]).ok()?, Vec::new());
        decoder.take(8 * fitout_core::limits::FILE_BYTES as u64).read_to_end(&mut json).ok()?;
        parse_deep(&json).ok()
    }
}

impl Records {
    pub(crate) fn new(cluster: &Cluster, namespace: &str) -> Self {
        Self { cluster: cluster.clone(), namespace: namespace.to_owned() }
    }

    /// Another add-on of the run may have registered a webhook whose pods are still starting.
    async fn write(&self, call: Call) -> Result<bytes::Bytes, ClusterError> {
        const PATIENCE: Duration = Duration::from_secs(120);
        let (started, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            match self.cluster.send(call.clone()).await {
                Err(ClusterError::WebhookUnavailable(_)) if started.elapsed() < PATIENCE => backoff.pause().await,
                result => return result,
            }
        }
    }

    fn collection(&self, plural: &str) -> String {
        format!("{}/{plural}", call::member("/api/v1/namespaces", &self.namespace))
    }

    /// Every ConfigMap there, not only the labelled: a record that lost its label is still one.
    pub(crate) fn query(&self) -> Query {
        Query::new(self.collection("configmaps"), View::Whole)
    }

    pub(crate) async fn states(&self) -> Result<States, Error> {
        let listing = self.query().list(&self.cluster).await.map_err(|error| match error {
            ClusterError::Forbidden(message) => ClusterError::Forbidden(format!(
                "{message}. Fitout's records are there, unless --state-namespace names another"
            )),
            other => other,
        })?;
        self.decode_all(listing.iter())
    }

    pub(crate) fn decode_all<'a>(&self, maps: impl Iterator<Item = &'a crate::cluster::Live>) -> Result<States, Error> {
        let records = maps.filter(|live| live.identity().name.starts_with(PREFIX));
        records.map(|live| self.decode(&live.value()).map(|state| (state.name().clone(), state))).collect()
    }

    fn decode(&self, map: &Value) -> Result<State, Error> {
        let name = map["metadata"]["name"].text();
        let record = format!("ConfigMap {}/{name}", self.namespace);
        let damaged = |what: &str| Error::Damaged { part: Part::State, record: record.clone(), what: what.to_owned() };
        let format = map["data"]["format"].text().parse().map_err(|_| damaged("it states no format"))?;
        if format > FORMAT {
            return Err(Error::NewerFormat { record, format });
        }
        let state = parse_deep::<State>(map["data"]["state"].text().as_bytes());
        let state = state.map_err(|error| damaged(&format!("its state cannot be read ({error})")))?;
        if name != format!("{PREFIX}{}", state.name()) {
            return Err(damaged("it describes another add-on"));
        }
        let inventory = STANDARD.decode(map["binaryData"]["inventory"].text()).ok().and_then(|it| Packed(it).unpack());
        Ok(State { inventory: inventory.ok_or_else(|| damaged("its inventory cannot be read"))?, ..state })
    }

    pub(crate) async fn save(&self, state: &State) -> Result<(), ClusterError> {
        let name = format!("{PREFIX}{}", state.name());
        let map = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "labels": {KIND: "state", marks::ADDON: state.name()}},
            "data": {"format": FORMAT.to_string(), "state": json!(state).to_string()},
            "binaryData": {"inventory": STANDARD.encode(Packed::new(&state.inventory).0)},
        });
        let path = call::member(&self.collection("configmaps"), &name);
        self.write(Call::apply(path, map.to_string(), true).metadata_only()).await.map(drop)
    }

    /// A revision's snapshot. One that a run did not get to write is `None`.
    pub(crate) async fn snapshot(&self, addon: &AddonName, revision: &Revision) -> Result<Option<Snapshot>, Error> {
        let name = |index| format!("{PREFIX}{addon}.{}.{index}", revision.number);
        let mut bytes = Vec::new();
        let mut missing = None;
        for index in 0..revision.chunks {
            match self.read_secret(&name(index)).await? {
                Some(chunk) => bytes.extend(chunk),
                None => {
                    missing = Some(index);
                    break;
                }
            }
        }
        match tokio::task::spawn_blocking(move || Packed(bytes).unpack()).await.ok().flatten() {
            Some(snapshot) => Ok(Some(snapshot)),
            None if revision.outcome == Outcome::Pending => Ok(None),
            None => Err(Error::Damaged {
                part: Part::Snapshot,
                record: format!("Secret {}/{}", self.namespace, name(missing.unwrap_or(0))),
                what: if missing.is_some() { "it is missing" } else { "it cannot be read" }.to_owned(),
            }),
        }
    }

    /// The newest snapshot, and whether a newer revision was cut short before it had one.
    pub(crate) async fn latest_snapshot(&self, state: &State) -> Result<(Option<Snapshot>, bool), Error> {
        for (skipped, revision) in state.history.iter().rev().enumerate() {
            if let Some(snapshot) = self.snapshot(state.name(), revision).await? {
                return Ok((Some(snapshot), skipped > 0));
            }
        }
        Ok((None, !state.history.is_empty()))
    }

    /// Keeps a copy of one of Helm's release Secrets, which Helm does not see.
    pub(crate) async fn archive(&self, addon: &AddonName, version: &str, record: &Value) -> Result<(), ClusterError> {
        let name = format!("{PREFIX}{addon}.helm.{version}");
        let original = json!({"name": record["metadata"]["name"], "labels": record["metadata"]["labels"]});
        let metadata = json!({
            "name": name,
            "labels": {KIND: "helm-release", marks::ADDON: addon},
            "annotations": {"fitout.dev/original": original.to_string()},
        });
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "type": KIND, "metadata": metadata, "data": record["data"]});
        let call = Call::apply(call::member(&self.collection("secrets"), &name), secret.to_string(), true);
        self.write(call.metadata_only()).await.map(drop)
    }

    pub(crate) async fn save_snapshot(
        &self,
        addon: &AddonName,
        number: u32,
        packed: &Packed,
    ) -> Result<(), ClusterError> {
        let labels = json!({KIND: "revision", marks::ADDON: addon, REVISION: number.to_string()});
        let chunks = packed.0.chunks(CHUNK_BYTES).enumerate();
        let writes =
            chunks.map(|(index, chunk)| self.write_secret(format!("{PREFIX}{addon}.{number}.{index}"), &labels, chunk));
        try_join_all(writes).await.map(drop)
    }

    /// Deletes the add-on's snapshots, but for those of `kept`.
    pub(crate) async fn sweep(&self, addon: &AddonName, kept: &[Revision]) -> Result<(), ClusterError> {
        let others: String = kept.iter().map(|revision| format!(",{REVISION}!={}", revision.number)).collect();
        self.delete_secrets(&format!("{KIND}=revision,{}={addon}{others}", marks::ADDON)).await
    }

    async fn delete_secrets(&self, selector: &str) -> Result<(), ClusterError> {
        let call = Call::delete(self.collection("secrets"), &json!({})).query("labelSelector", selector);
        self.write(call).await.map(drop)
    }

    /// The state goes last, so that an interrupted deletion is still on record.
    pub(crate) async fn erase(&self, state: &State) -> Result<(), ClusterError> {
        let (history, inventory) = Default::default();
        self.save(&State { history, inventory, deletion_begun: true, ..state.clone() }).await?;
        self.delete_secrets(&format!("{KIND},{}={}", marks::ADDON, state.name())).await?;
        let path = call::member(&self.collection("configmaps"), &format!("{PREFIX}{}", state.name()));
        found(self.write(Call::delete(path, &json!({}))).await).map(drop)
    }

    async fn read_secret(&self, name: &str) -> Result<Option<Vec<u8>>, ClusterError> {
        let secret = self.cluster.get(call::member(&self.collection("secrets"), name)).await?;
        Ok(secret.map(|secret| STANDARD.decode(secret["data"]["chunk"].text()).unwrap_or_default()))
    }

    async fn write_secret(&self, name: String, labels: &Value, chunk: &[u8]) -> Result<(), ClusterError> {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": KIND,
            "metadata": {"name": name, "labels": labels},
            "data": {"chunk": STANDARD.encode(chunk)},
        });
        let call = Call::apply(call::member(&self.collection("secrets"), &name), secret.to_string(), true);
        self.write(call.metadata_only()).await.map(drop)
    }
}
