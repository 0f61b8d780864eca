//! Catalogs that are kept in a git repository or an OCI registry.

use std::path::{Path, PathBuf};

use fitout_core::source::{CatalogSource, Git, Remote};

use crate::error::{FetchError, Problem, Result};
use crate::location::{Bounds, Location};
use crate::remote::Reference;
use crate::tasks::blocking;
use crate::{Fetcher, git, limits, manifests};

/// A remote catalog's files, in the cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatalogFolder {
    /// Where its documents are: `root`, or a path in it.
    pub folder: PathBuf,
    /// What its entries' paths may not leave.
    pub root: PathBuf,
    /// The commit, or the digest of the manifest with its `sha256:`.
    pub revision: String,
    /// What to call `root` in messages.
    pub name: String,
}

impl Fetcher {
    /// Fetches a catalog as it is now, or else exactly at `revision`. A relative git URL starts at `base`.
    pub async fn catalog(
        &self,
        source: &CatalogSource,
        base: &Path,
        revision: Option<&str>,
    ) -> Result<CatalogFolder, FetchError> {
        let ca_bundle = source.ca_bundle.as_deref();
        let (top, path, revision) = match &source.remote {
            Remote::Git { git, path } => {
                let checkout = self.checkouts.get(&at_revision(git, revision)?, base, ca_bundle).await?;
                (checkout.top, path.clone(), checkout.commit)
            }
            Remote::Oci { oci } => {
                let (top, digest) = self.remotes.artifact(Reference::new(oci, revision, ca_bundle)?).await?;
                (top, PathBuf::new(), digest)
            }
        };
        self.catalog_names().insert(top.path().to_owned(), top.to_string());
        blocking(move || {
            top.check_links()?;
            let folder = top.join(&path)?;
            if folder.path().is_dir() && folder.walk(limits::CATALOG, manifests::is_wanted)?.is_empty() {
                return Err(Problem::NoManifests { path: folder.to_string() }.into());
            }
            let (folder, root) = (folder.path().to_owned(), top.path().to_owned());
            Ok(CatalogFolder { folder, root, revision, name: top.to_string() })
        })
        .await
    }

    /// The folder `base` of the catalog, or of a tenant's files, at `root`.
    pub(crate) fn within(&self, base: &Path, root: &Path) -> Result<Location> {
        let (name, bounds) = match self.catalog_names().get(root) {
            Some(name) => (name.clone(), Bounds::Catalog),
            None if self.logins.tenant().is_some() => (String::new(), Bounds::Upload),
            None => (root.display().to_string(), Bounds::Catalog),
        };
        Location::confined(root, name, bounds)?.join(base.strip_prefix(root).unwrap_or(base))
    }
}

fn at_revision(git: &Git, revision: Option<&str>) -> Result<Git> {
    match revision {
        None => Ok(git.clone()),
        Some(commit) if git::is_full_commit(commit) => Ok(Git { reference: Some(commit.to_owned()), ..git.clone() }),
        Some(other) => {
            Err(Problem::Malformed { value: other.to_owned(), expected: "a commit of 40 hex digits" }.into())
        }
    }
}
