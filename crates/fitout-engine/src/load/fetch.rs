//! Fetching one add-on's source, within what it may reach.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::lock::FILE_NAME;
use fitout_sources::Fetched;
use serde_json::Value;

use super::Input;
use crate::error::Error;
use crate::render::Workshop;

/// A Secret's keys and values.
pub type SecretData = BTreeMap<String, Vec<u8>>;

/// All that an add-on on a hub has of the world, beside its cluster and the network.
#[derive(Clone)]
pub struct Sealed {
    /// The only folder that its source may read.
    pub root: PathBuf,
    /// Its `source.secretRef`.
    pub login: Option<SecretData>,
    pub hub_values: BTreeMap<String, Value>,
    /// Values to mask, beside those from Secrets.
    pub secrets: BTreeSet<String>,
}

impl fmt::Debug for Sealed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sealed").field("root", &self.root).finish_non_exhaustive()
    }
}

impl Input {
    /// Fetches its source, which must be what the lock file says.
    pub async fn fetch(&self, workshop: &Workshop) -> Result<Fetched, Error> {
        let (name, source) = (self.declared.addon.name(), &self.declared.addon.spec.source);
        let place = self.declared.place("spec.source");
        let of_catalog = self.entry.as_ref().and_then(|(_, shelf)| shelf.root.as_ref());
        let fetched = match (&self.fetched, self.sealed.as_ref().map(|sealed| &sealed.root).or(of_catalog)) {
            (Some(fetched), _) => Ok(fetched.clone()),
            (None, Some(root)) => workshop.fetcher.fetch_within(source, &self.base, root).await,
            (None, None) => workshop.fetcher.fetch(source, &self.base).await,
        };
        let fetched = fetched.map_err(|error| Error::of_fetch(&error, name, Some(place.clone())))?;
        let found = format!("sha256:{}", fetched.digest);
        let Some(pinned) = self.pinned_digest.as_ref().filter(|pinned| **pinned != found) else { return Ok(fetched) };
        Err(Diagnostic::new(format!("{name}: its source has the digest {found}, but {FILE_NAME} pins {pinned}"))
            .at(place)
            .hint(format!("it has changed under the same version; if that is expected, accept it with --update={name}"))
            .into())
    }
}
