//! Pushed files on the hub's disk, for as long as somebody needs them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::source::Files;
use fitout_engine::InUse;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::blobs::{Shelf, Store};
use crate::{Error, archive};

const PREFIX: &str = "fitout-unpacked-";
const MOST_FILES: usize = 1000;

pub(crate) struct Folder {
    folder: TempDir,
    /// The values that were decrypted on the way, by path.
    pub secrets: BTreeMap<PathBuf, BTreeSet<String>>,
}

/// A folder, once somebody has asked for its content.
#[derive(Default)]
pub(crate) struct Slot(OnceCell<Folder>);

/// Shares one folder among all who need the same files in one namespace.
#[derive(Default)]
pub(crate) struct Folders(InUse<Digest, Slot>);

impl Folders {
    pub(crate) fn slot(&self, namespace: &str, files: &Files) -> Arc<Slot> {
        self.0.get(Digest::of(&(namespace, files)), Slot::default)
    }
}

impl Slot {
    pub(crate) async fn fill(&self, store: &Store, scratch: &Path, files: &Files) -> Result<&Folder, Error> {
        self.0.get_or_try_init(|| Folder::unpack(store, scratch, files)).await
    }

    pub(crate) fn folder(&self) -> Option<&Folder> {
        self.0.get()
    }
}

impl Folder {
    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    async fn unpack(store: &Store, scratch: &Path, files: &Files) -> Result<Self, Error> {
        if files.len() > MOST_FILES
            || !files.keys().all(|path| fitout_core::paths::is_plain(path))
            || files.values().any(|it| it.as_str().parse::<Digest>().is_err())
        {
            return Err(Diagnostic::new("`spec.files` is not what `fitout push` writes")
                .hint("push the Addon again")
                .into());
        }
        let (folder, mut secrets) = (tempfile::Builder::new().prefix(PREFIX).tempdir_in(scratch)?, BTreeMap::new());
        for (path, digest) in files {
            let bytes = store.get(digest).await?.ok_or_else(|| missing(path, store.shelf, digest))?;
            // One that lies inside another is there already, but may have been sent decrypted.
            let to = folder.path().join(path);
            let unpack = move || {
                let _ = std::fs::remove_file(&to).or_else(|_| std::fs::remove_dir_all(&to));
                archive::unpack(&bytes, &to)
            };
            let unpacked = tokio::task::spawn_blocking(unpack).await.map_err(std::io::Error::other)??;
            secrets.insert(path.into(), unpacked.secrets);
        }
        Ok(Self { folder, secrets })
    }
}

pub(crate) fn missing(path: &str, shelf: Shelf, digest: &Digest) -> Diagnostic {
    Diagnostic::new(format!("`{path}` is not on the hub: the Secret {} is missing", shelf.name(digest, 0)))
        .hint("push the files again")
}

/// `text` with each path into such a folder as the Addon has it.
pub(crate) fn without_folders(text: &str) -> String {
    let shorten = |word: &str| match word.split_once(PREFIX) {
        Some((front, rest)) => {
            format!("{}{}", front.split('/').next().unwrap_or_default(), rest.split_once('/').map_or(".", |it| it.1))
        }
        None => word.to_owned(),
    };
    text.split(' ').map(shorten).collect::<Vec<_>>().join(" ")
}
