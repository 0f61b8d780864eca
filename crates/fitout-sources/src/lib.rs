//! Turns an add-on's `source` into files on this machine: charts with all their dependencies,
//! kustomization folders and manifests. Nothing here renders or prints.

mod address;
mod cache;
mod catalog;
mod chart;
mod digest;
mod error;
mod git;
mod http;
mod kustomization;
mod limits;
mod location;
mod logins;
mod manifests;
mod process;
mod redact;
mod remote;
mod tasks;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fitout_core::component::Component;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::schema;
use fitout_core::source::{self, Manifests, Source};

pub use crate::address::is_link_local;
use crate::cache::Cache;
pub use crate::catalog::CatalogFolder;
pub use crate::chart::{ApiUse, NamedApis};
pub use crate::error::FetchError;
use crate::error::{Problem, Result};
use crate::git::Checkouts;
use crate::http::Http;
use crate::location::Location;
pub use crate::logins::Logins;
pub use crate::process::run_bounded;
use crate::remote::{Remotes, Wanted};
use crate::tasks::blocking;

/// Fetches sources. Make one per run: it asks for each index, tag list and git ref once, and keeps
/// the answer, or the failure, for as long as it lives.
pub struct Fetcher {
    cache: Cache,
    logins: Arc<Logins>,
    network: Network,
    http: Arc<Http>,
    remotes: Remotes,
    checkouts: Checkouts,
    /// What to call each fetched catalog's root in messages.
    catalog_names: Arc<Mutex<BTreeMap<PathBuf, String>>>,
    afresh: std::sync::OnceLock<Box<Self>>,
}

/// A source, ready to render without a network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetched {
    /// SHA-256 of the content, in hex. It does not depend on where the files are, or on their times.
    pub digest: String,
    pub content: Content,
    /// The full commit, if the source has `git`.
    pub commit: Option<String>,
    /// What Kustomize itself will download. No cache holds it, so an offline run refuses the source.
    pub remote_bases: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Chart(Chart),
    /// The digest covers this folder only, not the bases that it names.
    Kustomize {
        folder: PathBuf,
    },
    /// Sorted by path.
    Manifests(Vec<ManifestFile>),
    /// The digest covers this program's version.
    Component(Component),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManifestFile {
    /// What to call the file in messages.
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chart {
    /// The absolute path of a folder or archive that `helm template` takes as it is.
    pub path: PathBuf,
    pub name: String,
    pub version: String,
    /// Whether the chart or one of its subcharts may call `lookup`.
    pub calls_lookup: bool,
    /// Whether it may make up values, such as passwords, anew for each render.
    pub may_generate: bool,
    pub api_use: ApiUse,
    /// Whether it names a value that Open Cluster Management gives its charts.
    pub wants_facts: bool,
    /// What its values are checked with, if it or a subchart has a `values.schema.json`.
    pub schemas: Option<Arc<schema::Chart>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Network {
    Online,
    Offline,
}

impl Chart {
    /// Its own `values.schema.json`.
    pub fn schema(&self) -> Result<Option<serde_json::Value>, Diagnostic> {
        self.schemas.as_ref().map_or(Ok(None), |chart| chart.parsed_schema())
    }
}

/// Whether `source` names one content for good. A path does only in a git commit.
pub fn is_exact(source: &Source) -> bool {
    match (&source.git, &source.content) {
        (Some(git), _) => git.reference.as_deref().is_some_and(git::is_full_commit),
        (None, source::Content::Chart(source::Chart::Repository { repo, name, version })) => {
            Wanted::new(repo, name, version, None).is_ok_and(|wanted| wanted.is_exact())
        }
        (None, content) => matches!(content, source::Content::Manifests(Manifests::Url { .. })),
    }
}

impl Fetched {
    fn new(digest: String, content: Content) -> Self {
        Self { digest, content, commit: None, remote_bases: Vec::new() }
    }
}

impl Fetcher {
    /// Touches neither the disk nor the network.
    pub fn new(cache_dir: PathBuf, logins: Logins) -> Self {
        Self::with(Cache::new(cache_dir), Arc::new(logins), Network::Online)
    }

    /// Makes no request from now on. A range, branch or tag is what it was on the last online run.
    pub fn offline(self) -> Self {
        Self::with(self.cache, self.logins, Network::Offline)
    }

    /// A tenant's fetcher for `source`, whose only login is `secret`, the keys and values of its `secretRef`.
    pub fn with_secret(&self, source: &Source, secret: &BTreeMap<String, Vec<u8>>) -> Result<Self, FetchError> {
        Ok(Self::with(self.cache.clone(), Arc::new(self.logins.with_secret(source, secret)?), self.network))
    }

    /// One that asks the repository even for a chart version that the cache has.
    pub fn afresh(&self) -> &Self {
        self.afresh.get_or_init(|| {
            let mut fetcher = Self::with(self.cache.clone(), self.logins.clone(), self.network);
            (fetcher.remotes.doubts_cache, fetcher.catalog_names) = (true, self.catalog_names.clone());
            Box::new(fetcher)
        })
    }

    fn with(cache: Cache, logins: Arc<Logins>, network: Network) -> Self {
        let http = Arc::new(Http::new(logins.clone(), network));
        Self {
            remotes: Remotes::new(cache.clone(), http.clone(), logins.clone()),
            checkouts: Checkouts::new(cache.clone(), logins.clone(), network),
            catalog_names: Arc::default(),
            afresh: Default::default(),
            cache,
            logins,
            network,
            http,
        }
    }

    /// Fetches `source`, whose relative paths start at the folder `base`.
    pub async fn fetch(&self, source: &Source, base: &Path) -> Result<Fetched, FetchError> {
        self.fetch_from(source, base, |path| Location::local(&base.join(path))).await
    }

    /// Fetches the source of an entry in a remote catalog, or of an Addon on a hub, which may read no file outside `root`.
    pub async fn fetch_within(&self, source: &Source, base: &Path, root: &Path) -> Result<Fetched, FetchError> {
        // Even one inside `root` could borrow its objects from any other on the disk.
        if let Some(git) = source.git.as_ref().filter(|git| fitout_core::paths::is_local_repository(&git.url)) {
            return Err(Problem::LocalRepository { url: git.url.escape_debug().to_string() }.into());
        }
        self.fetch_from(source, base, |path| self.within(base, root)?.join(path)).await
    }

    async fn fetch_from(
        &self,
        source: &Source,
        base: &Path,
        on_disk: impl Fn(&Path) -> Result<Location>,
    ) -> Result<Fetched> {
        let (ca_bundle, network) = (source.ca_bundle.as_deref(), self.network);
        let is_tenant = self.logins.tenant().is_some();
        let checkout = match &source.git {
            Some(git) => Some(self.checkouts.get(git, base, ca_bundle).await?),
            None => None,
        };
        let locate = |path: &Path| checkout.as_ref().map_or_else(|| on_disk(path), |checkout| checkout.top.join(path));
        let charts = chart::Loader { cache: &self.cache, remotes: &self.remotes, ca_bundle, copies: is_tenant };
        let fetched = match &source.content {
            source::Content::Chart(source::Chart::Path { path }) => charts.load(locate(path)?).await,
            source::Content::Chart(source::Chart::Repository { repo, name, version }) => {
                charts.load(self.remotes.pull(Wanted::new(repo, name, version, ca_bundle)?).await?).await
            }
            source::Content::Kustomize { path } => {
                let location = locate(path)?;
                blocking(move || kustomization::read(&location, network, is_tenant)).await
            }
            source::Content::Manifests(Manifests::Path { path }) => {
                let location = locate(path)?;
                blocking(move || manifests::read(&location)).await
            }
            source::Content::Manifests(Manifests::Url { url, sha256 }) => {
                manifests::download(&self.http, &self.cache, url, sha256, ca_bundle).await
            }
            source::Content::Manifests(Manifests::Inline { inline }) => manifests::inline(inline),
            source::Content::Component(component) => {
                let digest = digest::of_parts([component.name(), env!("CARGO_PKG_VERSION")].map(str::as_bytes));
                Ok(Fetched::new(digest, Content::Component(*component)))
            }
            // EKS writes its objects, so there are none to fetch.
            source::Content::Eks(_) => manifests::inline(""),
            source::Content::Catalog { name, .. } => {
                Err(Problem::Malformed { value: name.to_string(), expected: "resolved to a catalog entry yet" }.into())
            }
        };
        Ok(Fetched { commit: checkout.map(|checkout| checkout.commit), ..fetched? })
    }

    fn catalog_names(&self) -> MutexGuard<'_, BTreeMap<PathBuf, String>> {
        self.catalog_names.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
