//! Charts from HTTP repositories and OCI registries, and catalogs from the latter.

mod artifact;
mod registry;
mod repository;
mod session;
mod unpack;
mod wanted;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitout_core::diagnostic::did_you_mean;
use url::Url;

pub(crate) use self::artifact::Reference;
use self::registry::Registries;
use self::repository::Repositories;
pub(crate) use self::wanted::Wanted;
use crate::cache::{Cache, Pin};
use crate::chart::Files;
use crate::error::{Problem, Result};
use crate::http::{Access, Http, Request};
use crate::location::Location;
use crate::logins::Logins;
use crate::tasks::{Once, blocking};
use crate::{digest, limits};

pub(crate) struct Remotes {
    /// A version in the cache counts only if the repository still publishes its digest.
    pub(crate) doubts_cache: bool,
    cache: Cache,
    http: Arc<Http>,
    logins: Arc<Logins>,
    repositories: Repositories,
    registries: Registries,
    pulled: Once<Wanted, Location>,
    artifacts: Once<Reference, (Location, String)>,
}

/// Where one version's archive is.
struct Offer {
    version: String,
    url: Url,
    /// Old repositories publish none.
    digest: Option<String>,
    access: Access,
    login_advice: String,
}

impl Remotes {
    pub(crate) fn new(cache: Cache, http: Arc<Http>, logins: Arc<Logins>) -> Self {
        Self {
            repositories: Repositories::new(http.clone(), logins.clone()),
            registries: Registries::new(http.clone(), logins.clone()),
            doubts_cache: false,
            pulled: Once::default(),
            artifacts: Once::default(),
            cache,
            http,
            logins,
        }
    }

    /// The chart's archive, in the cache.
    pub(crate) async fn pull(&self, wanted: Wanted) -> Result<Location> {
        let pull = async {
            let archive = match self.http.is_offline() {
                true => self.pulled_earlier(wanted.offline_pins(), wanted.to_string()).await?,
                false => self.archive(&wanted).await?,
            };
            // A range's pin is read only offline.
            if !self.http.is_offline() && !wanted.is_exact() {
                self.remember(wanted.pin(&wanted.version), &archive).await?;
            }
            Location::named(&archive, wanted.to_string())
        };
        self.pulled.get(wanted.clone(), Box::pin(pull)).await
    }

    /// From the repository that `helm repo add` gave this name.
    pub(crate) async fn pull_by_alias(
        &self,
        alias: &str,
        name: &str,
        version: &str,
        ca_bundle: Option<&str>,
    ) -> Result<Location> {
        let pull = async { self.pull(Wanted::new(&self.resolve_alias(alias).await?, name, version, ca_bundle)?).await };
        let (pin, shown) = (Pin::new(&["alias", alias, name, version]), format!("@{alias}/{name} {version}"));
        match (pull.await, self.http.is_offline()) {
            (Ok(archive), false) => self.remember(pin, archive.path()).await.map(|()| archive),
            // The machine that the cache was copied to need not know the alias.
            (Err(_), true) => Location::named(&self.pulled_earlier([pin], shown.clone()).await?, shown),
            (outcome, _) => outcome,
        }
    }

    async fn resolve_alias(&self, alias: &str) -> Result<String> {
        let known = self.logins.helm_repositories().await?;
        let found = known.iter().find(|repository| repository.name == alias);
        found.map(|repository| repository.url.clone()).ok_or_else(|| {
            let suggestion = did_you_mean(alias, known.iter().map(|repository| repository.name.as_str()));
            Problem::UnknownAlias { alias: alias.to_owned(), suggestion }.into()
        })
    }

    async fn archive(&self, wanted: &Wanted) -> Result<PathBuf> {
        if wanted.is_exact()
            && !self.doubts_cache
            && let Some(path) = self.cached(wanted.pin(&wanted.version), None).await
        {
            return Ok(path);
        }
        let mut offer = match wanted.repository.scheme() {
            "oci" | "oci+http" => self.registries.find(wanted).await?,
            _ => self.repositories.find(wanted).await?,
        };
        // Some indexes, Bitnami's among them, point into a registry.
        if offer.url.scheme() == "oci" {
            offer = self.registries.find(&wanted.at_reference(&offer.url, &offer.version)?).await?;
        }
        let pin = wanted.pin(if wanted.is_exact() { &wanted.version } else { &offer.version });
        if (offer.digest.is_some() || !self.doubts_cache)
            && let Some(path) = self.cached(pin.clone(), offer.digest.clone()).await
        {
            return Ok(path);
        }

        let response = self.http.send(Request::get(&offer.url, limits::CHART), &offer.access).await?;
        let bytes = response.into_body(&offer.login_advice)?;
        let (cache, name) = (self.cache.clone(), wanted.to_string());
        blocking(move || {
            if let Some(expected) = &offer.digest {
                digest::verify(&offer.url, &bytes, expected)?;
            }
            // A proxy's login page must not be remembered as the chart.
            Files::unpack(&bytes, &name)?.metadata()?;
            cache.store_file(&bytes, Some(&pin))
        })
        .await
    }

    async fn remember(&self, pin: Pin, archive: &Path) -> Result<()> {
        self.cache.remember(pin, &archive.file_name().unwrap_or_default().to_string_lossy()).await
    }

    async fn pulled_earlier(&self, pins: impl IntoIterator<Item = Pin>, what: String) -> Result<PathBuf> {
        for pin in pins {
            if let Some(archive) = self.cached(pin, None).await {
                return Ok(archive);
            }
        }
        Err(Problem::NotPulled { what }.into())
    }

    /// The pinned archive, unless the repository is known to publish another by now.
    async fn cached(&self, pin: Pin, published: Option<String>) -> Option<PathBuf> {
        let cache = self.cache.clone();
        let is_current = move |digest: &String| published.is_none_or(|published| published == *digest);
        blocking(move || cache.file(&cache.pinned(&pin).filter(is_current)?)).await
    }
}
