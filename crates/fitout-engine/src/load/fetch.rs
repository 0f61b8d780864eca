//! Fetching one add-on's source, within what it may reach.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::lock::FILE_NAME;
use fitout_sources::{FetchError, Fetched, Fetcher, is_exact};
use futures::FutureExt;
use serde_json::Value;

use super::Input;
use crate::error::Error;
use crate::render::{Unfetched, Workshop};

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
        let (name, place) = (self.declared.addon.name(), self.declared.place("spec.source"));
        let fetched = match (&self.fetched, &workshop.tenancy) {
            (Some(fetched), _) => Ok(fetched.clone()),
            (None, None) => self.fetch_for_user(workshop).await.map_err(Unfetched::Failed),
            (None, Some(tenancy)) => {
                let sealed = self.seal()?;
                tenancy.fetch(self.exact_source(sealed), self.fetch_for_tenant(workshop, sealed).boxed()).await
            }
        };
        let fetched = fetched.map_err(|error| match error {
            Unfetched::Failed(error) => Error::of_fetch(&error, name, Some(place.clone())),
            Unfetched::Slow(problem) => Error::Unavailable(vec![problem.about(name).at(place.clone())]),
        })?;
        let found = format!("sha256:{}", fetched.digest);
        let Some(pinned) = self.pinned_digest.as_ref().filter(|pinned| **pinned != found) else { return Ok(fetched) };
        Err(Diagnostic::new(format!("{name}: its source has the digest {found}, but {FILE_NAME} pins {pinned}"))
            .at(place)
            .hint(format!("it has changed under the same version; if that is expected, accept it with --update={name}"))
            .into())
    }

    /// A cache from before a chart was published again would otherwise contradict a lock file from after.
    async fn fetch_for_user(&self, workshop: &Workshop) -> Result<Fetched, FetchError> {
        if !self.is_updated {
            let fetched = self.fetch_with(workshop, &workshop.fetcher).await?;
            if self.pinned_digest.as_ref().is_none_or(|pinned| *pinned == format!("sha256:{}", fetched.digest)) {
                return Ok(fetched);
            }
        }
        self.fetch_with(workshop, workshop.fetcher.afresh()).await
    }

    async fn fetch_with(&self, workshop: &Workshop, fetcher: &Fetcher) -> Result<Fetched, FetchError> {
        let (name, source) = (self.declared.addon.name(), &self.declared.addon.spec.source);
        let of_catalog = self.entry.as_ref().and_then(|(_, shelf)| shelf.root.as_ref());
        let fetched = match self.sealed.as_ref().map(|sealed| &sealed.root).or(of_catalog) {
            Some(root) => fetcher.fetch_within(source, &self.base, root).await,
            None => fetcher.fetch(source, &self.base).await,
        };
        // It is no error, so that one folder can be checked here and pushed to a hub.
        if source.secret_ref.is_some() {
            workshop.note_once(name, "is fetched with your own logins: only a hub reads `secretRef`".to_owned());
        }
        fetched
    }

    async fn fetch_for_tenant(&self, workshop: &Workshop, sealed: &Sealed) -> Result<Fetched, FetchError> {
        let source = &self.declared.addon.spec.source;
        let own = sealed.login.as_ref().map(|secret| workshop.fetcher.with_secret(source, secret)).transpose()?;
        own.as_ref().unwrap_or(&workshop.fetcher).fetch_within(source, &self.base, &sealed.root).await
    }

    /// Without one, a hub would not know what it may read.
    fn seal(&self) -> Result<&Sealed, Diagnostic> {
        let problem = || Diagnostic::new(format!("{} was not prepared for a hub", self.declared.addon.name()));
        self.sealed.as_ref().ok_or_else(problem)
    }

    /// Covers its source, if fetching that again could give nothing else.
    fn exact_source(&self, sealed: &Sealed) -> Option<Digest> {
        let spec = &self.declared.addon.spec;
        let is_local = spec.source.local_path().is_some();
        let sent =
            (is_local && !spec.files.is_empty()).then(|| (&spec.files, self.base.as_os_str().as_encoded_bytes()));
        (sent.is_some() || is_exact(&spec.source))
            .then(|| Digest::of(&(&spec.source, sent, &self.pinned_digest, &sealed.login)))
    }
}
