//! Reads a chart as Helm will, and completes it with the dependencies that it lacks.

mod api_use;
mod dependencies;
mod export;
mod files;
mod ignore;
mod metadata;
mod scan;
mod schemas;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt, join_all};

pub use self::api_use::{ApiUse, NamedApis};
use self::dependencies::{Needed, Origin};
pub(crate) use self::files::Files;
use crate::cache::Cache;
use crate::error::{Problem, Result};
use crate::location::Location;
use crate::remote::{Remotes, Wanted};
use crate::tasks::blocking;
use crate::{Chart, Content, Fetched, limits};

pub(crate) struct Loader<'a> {
    pub(crate) cache: &'a Cache,
    pub(crate) remotes: &'a Remotes,
    pub(crate) ca_bundle: Option<&'a str>,
    /// Has Helm read a copy of a folder. It follows links, and may not skip the very files that we do.
    pub(crate) copies: bool,
}

enum Opened {
    Whole(Fetched),
    Lacking(Files, Vec<Needed>),
}

impl Loader<'_> {
    pub(crate) async fn load(&self, location: Location) -> Result<Fetched> {
        let (place, copies) = (location.clone(), self.copies);
        // One step for the usual, whole chart, so that its files do not wait in memory.
        let opened = blocking(move || -> Result<_> {
            let (files, needed) = open(&place)?;
            Ok(match needed.is_empty() && !(copies && place.path().is_dir()) {
                true => Opened::Whole(describe(&files, place.path().to_owned())?),
                false => Opened::Lacking(files, needed),
            })
        });
        match opened.await? {
            Opened::Whole(fetched) => Ok(fetched),
            Opened::Lacking(files, needed) => {
                let files = self.complete(files, needed, &location, &[]).await?;
                let cache = self.cache.clone();
                blocking(move || describe(&files, cache.store_file(&files.pack().map_err(Problem::Cache)?, None)?))
                    .await
            }
        }
    }

    /// `parents` are the charts that led here through `file://`.
    fn complete<'a>(
        &'a self,
        mut files: Files,
        needed: Vec<Needed>,
        location: &'a Location,
        parents: &'a [&'a Path],
    ) -> BoxFuture<'a, Result<Files>> {
        async move {
            let parents = [parents, &[location.path()]].concat();
            let subcharts = join_all(needed.iter().map(|needed| self.subchart(needed, location, &parents))).await;
            for (needed, subchart) in needed.into_iter().zip(subcharts) {
                let context = |cause| Problem::Dependency { chart: location.to_string(), name: needed.name, cause };
                files.add_subchart(subchart.map_err(context)?)?;
            }
            Ok(files)
        }
        .boxed()
    }

    async fn subchart(&self, needed: &Needed, parent: &Location, parents: &[&Path]) -> Result<Files> {
        let Needed { name, version, .. } = needed;
        let archive = match &needed.origin {
            Origin::Folder(path) => return self.local_subchart(needed, path, parent, parents).await,
            Origin::Alias(alias) => self.remotes.pull_by_alias(alias, name, version, self.ca_bundle).await?,
            Origin::Repository(url) => self.remotes.pull(Wanted::new(url, name, version, self.ca_bundle)?).await?,
        };
        blocking(move || Files::read(&archive)).await
    }

    async fn local_subchart(
        &self,
        needed: &Needed,
        path: &Path,
        parent: &Location,
        parents: &[&Path],
    ) -> Result<Files> {
        let invalid = |reason: &str| Problem::InvalidChart { chart: parent.to_string(), reason: reason.to_owned() };
        // Otherwise a downloaded chart could read this machine's folders.
        if !parent.path().is_dir() {
            return Err(invalid("a packaged chart must include its file:// dependencies").into());
        }
        let location = parent.join(path)?;
        if parents.contains(&location.path()) || parents.len() > limits::SUBCHART_DEPTH {
            return Err(invalid("its file:// dependencies form a cycle, or nest too deeply").into());
        }
        let place = location.clone();
        let (files, lacking) = blocking(move || open(&place)).await?;
        needed.check(&files.metadata()?, parent, &location)?;
        self.complete(files, lacking, &location, parents).await
    }
}

fn open(location: &Location) -> Result<(Files, Vec<Needed>)> {
    let files = Files::read(location)?;
    let needed = dependencies::needed(&files)?;
    Ok((files, needed))
}

fn describe(files: &Files, path: PathBuf) -> Result<Fetched> {
    let metadata = files.metadata()?;
    let packed = files.packed_subcharts()?;
    let all = || packed.iter().chain([files]).flat_map(Files::by_chart);
    let (calls_lookup, api_use) = (scan::calls_lookup(all()), ApiUse::of(all()));
    let schemas = files.schemas(&packed)?.map(Arc::new);
    let (may_generate, wants_facts) = (scan::may_generate(all()), scan::wants_facts(all()));
    let (name, version) = (metadata.name, metadata.version);
    let chart = Chart { path, name, version, calls_lookup, may_generate, api_use, wants_facts, schemas };
    Ok(Fetched::new(files.digest(), Content::Chart(chart)))
}
