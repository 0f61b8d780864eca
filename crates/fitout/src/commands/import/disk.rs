//! The user's files, as the importers of Helm releases see them.

use std::path::{Component, Path, PathBuf};

use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::import::release::{Disk, Repository};
use fitout_engine::Error;
use fitout_engine::load::read_argument;

/// This machine's files, as seen from where the command runs and from where its documents go.
pub(super) struct Local {
    here: PathBuf,
    out: PathBuf,
    /// Copies of folders, each with the folder that it stands for.
    pub(super) copies: Vec<(PathBuf, PathBuf)>,
}

impl Local {
    pub(super) fn new(out: Option<&Path>) -> std::io::Result<Self> {
        let here = std::env::current_dir()?;
        let out = here.join(out.unwrap_or(Path::new("")));
        // It need not exist yet, and `..` from it follows the links above it.
        let real =
            out.ancestors().find_map(|above| Some(above.canonicalize().ok()?.join(out.strip_prefix(above).ok()?)));
        Ok(Self { out: normal(&real.unwrap_or(out)), here, copies: Vec::new() })
    }

    fn real(&self, path: &Path) -> PathBuf {
        let path = normal(&self.here.join(path));
        let original = self.copies.iter().find_map(|(copy, real)| Some(real.join(path.strip_prefix(copy).ok()?)));
        original.unwrap_or(path)
    }

    fn seen_from(&self, folder: &Path, path: &Path) -> PathBuf {
        let path = self.real(path);
        // With only the root in common, the two would not be moved together.
        let is_near = path.components().nth(1) == folder.components().nth(1);
        let relative = pathdiff::diff_paths(&path, folder).filter(|_| is_near);
        relative.map_or(path, |it| if it.as_os_str().is_empty() { ".".into() } else { it })
    }
}

impl Disk for Local {
    fn read(&self, path: &Path) -> Option<Result<Vec<u8>, Diagnostic>> {
        let path = self.real(path);
        path.is_file().then(|| read_argument(&path).map(|(_, bytes)| bytes))
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.real(path).is_dir()
    }

    fn shown(&self, path: &Path) -> String {
        self.seen_from(&self.here, path).display().to_string()
    }

    fn written(&self, path: &Path) -> PathBuf {
        self.seen_from(&self.out, path)
    }
}

/// Without `..`, which Helmfile and Kustomize resolve by the text alone.
fn normal(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normal, part| {
        match part {
            Component::ParentDir => drop(normal.pop()),
            part => normal.push(part),
        }
        normal
    })
}

/// The Git checkout that `path` is in.
pub(super) fn checkout_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

pub(super) fn check_paths(repositories: &[Repository]) -> Result<(), Error> {
    match repositories.iter().filter_map(Repository::path).find(|path| !path.exists()) {
        Some(path) => Err(Diagnostic::new("there is no such file or folder")
            .at(Place::file(path.display().to_string()))
            .hint("--repo takes a path, or a URL that starts with https://, http:// or oci://")
            .into()),
        None => Ok(()),
    }
}
