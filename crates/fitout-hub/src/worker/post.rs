//! What a worker is told, and by whom.

use std::path::PathBuf;
use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::fleet::{Goal, InstallationStatus};
use fitout_engine::load::SecretData;
use fitout_engine::{Foundry, Hosts, HubAccounts, Work};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::Error;
use crate::blobs::Store;
use crate::metrics::Metrics;
use crate::unpacked::Folders;

/// What an Installation asks of the worker.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Duty {
    pub addon: AddonName,
    pub uid: String,
    pub generation: i64,
    pub goal: Option<Goal>,
    pub suspend: bool,
    pub take_over: bool,
    /// The UID of the add-on's account on the hub.
    pub account: Option<String>,
}

/// What a worker has to work with.
pub(crate) struct Station {
    /// The hub's namespace that the Cluster is in.
    pub namespace: String,
    pub name: String,
    pub state_namespace: String,
    /// It has the revisions, and their archives.
    pub store: Store,
    pub folders: Arc<Folders>,
    pub materials: Arc<super::Materials>,
    pub scratch: PathBuf,
    pub foundry: Arc<Foundry>,
    pub metrics: Arc<Metrics>,
    /// Whether duties that belong together may come one by one.
    pub trickles: bool,
    pub queue: super::Queue,
    /// Its duties may have changed.
    pub wake: Notify,
}

pub(crate) trait Post: HubAccounts {
    fn station(&self) -> &Station;

    fn duties(&self) -> Vec<Duty>;

    /// Whether new add-ons, which those at hand may require, are still on their way.
    fn expects_more(&self) -> bool {
        false
    }

    fn is_suspended(&self) -> bool;

    /// What the hub was told before this worker began.
    fn recorded(&self, _: &Duty) -> Option<InstallationStatus> {
        None
    }

    /// The Secret of this name that a source logs in with.
    fn login<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<SecretData>, Error>>;

    fn hosts(self: Arc<Self>, is_for_writing: bool) -> Arc<dyn Hosts>;

    fn tell_of_repair(&self, duty: &Duty, note: String);

    /// Whether the worker runs in a pod of this add-on.
    fn is_itself(&self, _: &AddonName) -> bool {
        false
    }

    /// Whether the add-on is left running even when it is to be deleted.
    fn keeps(&self, _: &AddonName) -> bool {
        false
    }

    fn admit(&self, _: &Work) -> Result<(), Diagnostic> {
        Ok(())
    }
}

impl Station {
    pub(crate) fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}
