//! Turns an add-on's `source` into files on this machine: charts with all their dependencies,
//! kustomization folders and manifests. Nothing here renders or prints.

mod cache;
mod chart;
mod digest;
mod error;
mod git;
mod http;
mod limits;
mod location;
mod logins;
mod manifests;
mod redact;
mod remote;
mod tasks;
mod yaml;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitout_core::source::{self, Manifests, Source};

use crate::cache::Cache;
pub use crate::error::FetchError;
use crate::error::{Problem, Result};
use crate::git::Checkouts;
use crate::http::Http;
use crate::location::Location;
pub use crate::logins::Logins;
use crate::remote::{Remotes, Wanted};
use crate::tasks::blocking;

/// Fetches sources. Make one per run: it asks for each index, tag list and git ref once, and keeps
/// the answer, or the failure, for as long as it lives.
pub struct Fetcher {
    cache: Cache,
    http: Arc<Http>,
    remotes: Remotes,
    checkouts: Checkouts,
}

/// A source, ready to render without a network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetched {
    /// SHA-256 of the content, in hex. It does not depend on where the files are, or on their times.
    pub digest: String,
    pub content: Content,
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
    pub named_apis: NamedApis,
}

/// Which of the cluster's APIs can change what a chart renders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NamedApis {
    /// The chart never reads `.Capabilities.APIVersions`.
    None,
    /// Every string in the chart shaped like `group/version`, `group/version/Kind` or `v1/Kind`.
    Some(BTreeSet<String>),
    /// The chart reads the whole list, or asks for names that it puts together.
    All,
}

impl Fetcher {
    /// Touches neither the disk nor the network.
    pub fn new(cache_dir: PathBuf, logins: Logins) -> Self {
        let cache = Cache::new(cache_dir);
        let logins = Arc::new(logins);
        let http = Arc::new(Http::new(logins.clone()));
        Self {
            remotes: Remotes::new(cache.clone(), http.clone(), logins.clone()),
            checkouts: Checkouts::new(cache.clone(), logins),
            cache,
            http,
        }
    }

    /// Fetches `source`, whose relative paths start at the folder `base`.
    pub async fn fetch(&self, source: &Source, base: &Path) -> Result<Fetched, FetchError> {
        let ca_bundle = source.ca_bundle.as_deref();
        let charts = chart::Loader { cache: &self.cache, remotes: &self.remotes, ca_bundle };
        match &source.content {
            source::Content::Chart(source::Chart::Path { path }) => {
                charts.load(self.locate(source, base, path).await?).await
            }
            source::Content::Chart(source::Chart::Repository { repo, name, version }) => {
                charts.load(self.remotes.pull(Wanted::new(repo, name, version, ca_bundle)?).await?).await
            }
            source::Content::Kustomize { path } => {
                let location = self.locate(source, base, path).await?;
                blocking(move || kustomization(location)).await
            }
            source::Content::Manifests(Manifests::Path { path }) => {
                let location = self.locate(source, base, path).await?;
                blocking(move || manifests::read(&location)).await
            }
            source::Content::Manifests(Manifests::Url { url, sha256 }) => {
                manifests::download(&self.http, &self.cache, url, sha256, ca_bundle).await
            }
            source::Content::Manifests(Manifests::Inline { inline }) => manifests::inline(inline),
        }
    }

    async fn locate(&self, source: &Source, base: &Path, path: &Path) -> Result<Location> {
        match &source.git {
            Some(git) => self.checkouts.get(git, base, source.ca_bundle.as_deref()).await?.join(path),
            None => Location::local(&base.join(path)),
        }
    }
}

fn kustomization(location: Location) -> Result<Fetched> {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    if !names.iter().any(|name| location.path().join(name).is_file()) {
        return Err(Problem::NotAKustomization { path: location.to_string() }.into());
    }
    // Kustomize follows references to anywhere in the repository, not only below this folder.
    location.check_repository_links()?;
    let digest = digest::of_tree(location.path()).map_err(|error| location.unreadable(error))?;
    Ok(Fetched { digest, content: Content::Kustomize { folder: location.path().to_owned() } })
}
