//! The download cache.
//!
//! `files/` and `trees/` hold entries named by their digest, which is checked on every use, and
//! `pins/` says which entry an exact chart version or a commit is, and what a range, branch or tag
//! last stood for. Entries are built in `tmp/` and renamed into place, so another process sees one
//! whole or not at all. Whatever cannot be read or does not match is a miss, which is also why nothing
//! needs to be synced to disk. Nothing holds the cache's own path, so the folder can be moved.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};

use crate::digest;
use crate::error::{Problem, Result};
use crate::tasks::blocking;

/// Anything in `tmp/` this old was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
pub(crate) struct Cache {
    root: Arc<Path>,
}

/// A name for an entry or a revision. It is a hash, because a URL may hold a secret.
#[derive(Clone)]
pub(crate) struct Pin(String);

impl Pin {
    pub(crate) fn new(parts: &[&str]) -> Self {
        Self(digest::of_parts(parts.iter().map(|part| part.as_bytes())))
    }
}

impl Cache {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root: std::path::absolute(&root).unwrap_or(root).into() }
    }

    pub(crate) fn file(&self, digest: &str) -> Option<PathBuf> {
        let path = self.entry("files", digest)?;
        (digest::of_file(&path).ok()? == digest).then_some(path)
    }

    pub(crate) fn tree(&self, digest: &str) -> Option<PathBuf> {
        let path = self.entry("trees", digest)?;
        (digest::of_tree(&path).ok()? == digest).then_some(path)
    }

    /// The digest or revision that `pin` stands for.
    pub(crate) fn pinned(&self, pin: &Pin) -> Option<String> {
        fs_err::read_to_string(self.entry("pins", &pin.0)?).ok()
    }

    /// Writes only a change, so that a full cache may be read-only.
    pub(crate) fn set_pin(&self, pin: &Pin, value: &str) -> Result<()> {
        if self.pinned(pin).as_deref() != Some(value) {
            self.write("pins", &pin.0, value.as_bytes())?;
        }
        Ok(())
    }

    pub(crate) async fn remember(&self, pin: Pin, value: &str) -> Result<()> {
        let (cache, value) = (self.clone(), value.to_owned());
        blocking(move || cache.set_pin(&pin, &value)).await
    }

    pub(crate) async fn recall(&self, pin: Pin) -> Option<String> {
        let cache = self.clone();
        blocking(move || cache.pinned(&pin)).await
    }

    pub(crate) async fn pinned_tree(&self, pin: Pin) -> Option<PathBuf> {
        let cache = self.clone();
        blocking(move || cache.tree(&cache.pinned(&pin)?)).await
    }

    pub(crate) fn store_file(&self, bytes: &[u8], pin: Option<&Pin>) -> Result<PathBuf> {
        let digest = digest::of(bytes);
        let path = match self.file(&digest) {
            Some(path) => path,
            None => self.write("files", &digest, bytes)?,
        };
        if let Some(pin) = pin {
            self.set_pin(pin, &digest)?;
        }
        Ok(path)
    }

    /// Moves `folder`, which is inside a [`Self::scratch`], into the cache.
    pub(crate) fn store_tree(&self, folder: &Path, pin: &Pin) -> Result<PathBuf> {
        let digest = digest::of_tree(folder).map_err(Problem::Cache)?;
        let path = self.replace_tree(folder, &digest).map_err(Problem::Cache)?;
        self.set_pin(pin, &digest)?;
        Ok(path)
    }

    /// A private folder on the cache's file system, removed when dropped.
    pub(crate) fn scratch(&self) -> Result<TempDir> {
        Ok(self.tmp().and_then(TempDir::new_in).map_err(Problem::Cache)?)
    }

    fn replace_tree(&self, folder: &Path, digest: &str) -> io::Result<PathBuf> {
        let trees = self.folder("trees")?;
        // A folder cannot be replaced in one step. Without the lock, one process could remove the
        // entry that another has just mended and begun to use.
        let lock = std::fs::File::create(trees.join("lock"))?;
        lock.lock()?;
        let path = trees.join(digest);
        if self.tree(digest).is_none() {
            if path.symlink_metadata().is_ok() {
                fs_err::rename(&path, TempDir::new_in(self.tmp()?)?.path().join("damaged"))?;
            }
            fs_err::rename(folder, &path)?;
        }
        Ok(path)
    }

    fn write(&self, kind: &str, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let write = || {
            let path = self.folder(kind)?.join(name);
            let mut file = NamedTempFile::new_in(self.tmp()?)?;
            file.write_all(bytes)?;
            file.persist(&path)?;
            Ok(path)
        };
        Ok(write().map_err(Problem::Cache)?)
    }

    /// Digests come from servers too, and must not become arbitrary paths.
    fn entry(&self, kind: &str, digest: &str) -> Option<PathBuf> {
        digest::is_valid(digest).then(|| self.root.join(kind).join(digest))
    }

    fn tmp(&self) -> io::Result<PathBuf> {
        let tmp = self.folder("tmp")?;
        for entry in fs_err::read_dir(&tmp)?.flatten() {
            let age = entry.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
            if age.is_some_and(|age| age > ABANDONED) {
                // Another process may be sweeping as well.
                let _ = fs_err::remove_dir_all(entry.path()).or_else(|_| fs_err::remove_file(entry.path()));
            }
        }
        Ok(tmp)
    }

    fn folder(&self, kind: &str) -> io::Result<PathBuf> {
        let folder = self.root.join(kind);
        match DirBuilder::new().recursive(true).mode(0o700).create(&folder) {
            Ok(()) => Ok(folder),
            Err(error) => Err(io::Error::new(error.kind(), format!("{}: {error}", folder.display()))),
        }
    }
}
