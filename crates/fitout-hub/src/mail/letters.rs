//! The hub's orders and the agent's report. Each side ignores the fields that it does not know.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::catalog::Architecture;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::version::Version;
use fitout_engine::load::SecretData;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{BODY, REPORT};
use crate::Error;
use crate::worker::{Duty, Statuses};

const LONGEST: u64 = 8 << 20;

/// It holds secret values.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Orders {
    /// The fingerprint of the agent that they are for.
    pub agent: Digest,
    /// The UID of the hub's `kube-system`.
    pub hub: String,
    pub heartbeat: Duration,
    pub is_suspended: bool,
    pub duties: Vec<Duty>,
    /// The duties' revisions, and the archives that those need.
    pub blobs: BTreeSet<Digest>,
    /// The Secrets that their sources log in with.
    pub logins: BTreeMap<String, SecretData>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    pub facts: Facts,
    /// That of Fitout.
    pub version: Option<Version>,
    /// Why it cannot take up its orders.
    pub trouble: Option<String>,
    /// The blobs that it has, which the hub need not keep for it.
    pub blobs: BTreeSet<Digest>,
    pub statuses: Statuses,
    pub repairs: Repairs,
}

/// What a cluster is.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub version: Version,
    /// Absent if its nodes could not be listed.
    pub architectures: Option<BTreeSet<Architecture>>,
}

/// The last of each add-on: when it was, and what it did.
pub(crate) type Repairs = BTreeMap<AddonName, (Timestamp, String)>;

impl Report {
    /// `None` if there is none yet.
    pub(crate) async fn fetch(mailbox: Api<ConfigMap>) -> Result<Option<Result<Self, Diagnostic>>, Error> {
        let body = mailbox.get_opt(REPORT).await?.and_then(|it| body_of(it.binary_data));
        Ok(body.map(|body| unpack("its agent's report", &body)))
    }
}

pub(crate) fn pack(letter: &impl Serialize) -> Result<ByteString, Error> {
    let json = serde_json::to_vec(letter).map_err(std::io::Error::other)?;
    Ok(ByteString(zstd::bulk::compress(&json, 1)?))
}

/// The parser's own message might quote a secret value.
pub(crate) fn unpack<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T, Diagnostic> {
    let read = || {
        let mut json = Vec::new();
        zstd::Decoder::new(bytes).ok()?.take(LONGEST).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    };
    read().ok_or_else(|| Diagnostic::new(format!("{what} cannot be read")))
}

pub(crate) fn body_of(data: Option<BTreeMap<String, ByteString>>) -> Option<Vec<u8>> {
    Some(data?.remove(BODY)?.0)
}
