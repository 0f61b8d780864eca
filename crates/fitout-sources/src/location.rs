//! A file or folder that a source names, and reading it within limits.

use std::fmt;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use fitout_core::diagnostic::did_you_mean;
use walkdir::WalkDir;

use crate::error::{FetchError, Problem, Result};
use crate::limits;

/// A path that exists. It displays as the user knows it, never as a path in the cache.
#[derive(Clone)]
pub(crate) struct Location {
    /// Canonical.
    path: PathBuf,
    name: String,
    /// The downloaded folder that nothing reached from here may leave.
    fence: Option<(Arc<Path>, Bounds)>,
}

/// What kind of folder a path is confined to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Bounds {
    Repository,
    Catalog,
    /// What was sent to a hub.
    Upload,
}

/// A file found by [`Location::walk`].
pub(crate) struct File {
    /// Relative to the folder that was walked.
    pub(crate) name: String,
    pub(crate) location: Location,
}

impl Location {
    pub(crate) fn local(path: &Path) -> Result<Self> {
        let tidy: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let path = if tidy.as_os_str().is_empty() { Path::new(".") } else { &tidy };
        Self::named(path, path.display().to_string())
    }

    pub(crate) fn named(path: &Path, name: String) -> Result<Self> {
        match path.canonicalize() {
            Ok(path) => Ok(Self { path, name, fence: None }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(Problem::Missing { path: name, suggestion: similar_sibling(path) }.into())
            }
            Err(cause) => Err(Problem::Unreadable { path: name, cause }.into()),
        }
    }

    pub(crate) fn confined(path: &Path, name: String, bounds: Bounds) -> Result<Self> {
        let top = Self::named(path, name)?;
        Ok(Self { fence: Some((top.path.as_path().into(), bounds)), ..top })
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.fence.is_some()
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn join(&self, relative: &Path) -> Result<Self> {
        self.reach(&self.path.join(relative), self.name_of(relative))
    }

    /// As Go programs join: `link/..` is this folder, wherever the link leads.
    pub(crate) fn join_by_name(&self, relative: &Path) -> Result<Self> {
        let mut path = self.path.clone();
        for part in relative.components() {
            match part {
                Component::ParentDir => _ = path.pop(),
                part => path.push(part),
            }
        }
        self.reach(&path, self.name_of(relative))
    }

    fn reach(&self, path: &Path, name: String) -> Result<Self> {
        // Judged by the part that exists, so that errors tell nothing about files outside.
        if let Some((top, bounds)) = &self.fence
            && !path.ancestors().find_map(|part| part.canonicalize().ok()).is_some_and(|real| real.starts_with(top))
        {
            return Err(Problem::OutOfBounds { path: name, bounds: *bounds }.into());
        }
        Ok(Self { fence: self.fence.clone(), ..Self::named(path, name)? })
    }

    pub(crate) fn read(&self, limit: u64) -> Result<Vec<u8>> {
        let metadata = self.path.metadata().map_err(|error| self.unreadable(error))?;
        // Opening a pipe would block for ever.
        if !metadata.is_file() {
            return Err(self.unreadable(io::Error::other("it is not a regular file")));
        }
        if metadata.len() > limit {
            return Err(self.too_large(limit));
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        let read = std::fs::File::open(&self.path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        read.map_err(|error| self.unreadable(error))?;
        Ok(bytes)
    }

    /// The files below this folder in order of path, following symbolic links. `wanted` is asked
    /// about each relative path, and told whether it is a folder. `limit` bounds their total size.
    pub(crate) fn walk(&self, limit: u64, wanted: impl Fn(&Path, bool) -> bool) -> Result<Vec<File>> {
        let relative = |path: &Path| path.strip_prefix(&self.path).unwrap_or(path).to_owned();
        let entries = WalkDir::new(&self.path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        let (mut files, mut total) = (Vec::new(), 0);
        let entries = entries.filter_entry(|entry| wanted(&relative(entry.path()), entry.file_type().is_dir()));
        for (count, entry) in entries.enumerate() {
            if count == limits::FILES {
                return Err(Problem::TooManyFiles { what: self.to_string() }.into());
            }
            let entry = match entry {
                Ok(entry) => entry,
                // Such as the dangling links that editors use as locks.
                Err(error) if error.path().is_some_and(|path| !wanted(&relative(path), path.is_dir())) => continue,
                Err(error) => return Err(self.unreadable(error.into())),
            };
            let name = relative(entry.path());
            let location = self.join(&name)?;
            if !entry.file_type().is_dir() {
                total += entry.metadata().map_err(|error| location.unreadable(error.into()))?.len();
                if total > limit {
                    return Err(self.too_large(limit));
                }
                files.push(File { name: name.display().to_string(), location });
            }
        }
        Ok(files)
    }

    /// Refuses a downloaded folder with a symbolic link, anywhere, to something outside it.
    pub(crate) fn check_links(&self) -> Result<()> {
        let Some((top, bounds)) = &self.fence else { return Ok(()) };
        for entry in WalkDir::new(top) {
            let entry = entry.map_err(|error| self.unreadable(error.into()))?;
            if entry.path_is_symlink() && entry.path().canonicalize().is_ok_and(|real| !real.starts_with(top)) {
                let link = entry.path().strip_prefix(top).unwrap_or(entry.path());
                return Err(Problem::OutOfBounds { path: link.display().to_string(), bounds: *bounds }.into());
            }
        }
        Ok(())
    }

    pub(crate) fn unreadable(&self, cause: io::Error) -> FetchError {
        Problem::Unreadable { path: self.to_string(), cause }.into()
    }

    fn too_large(&self, limit: u64) -> FetchError {
        Problem::TooLarge { what: self.to_string(), limit }.into()
    }

    fn name_of(&self, relative: &Path) -> String {
        let relative = relative.strip_prefix(".").unwrap_or(relative);
        Path::new(&self.name).join(relative).display().to_string()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Repository => "git repository",
            Self::Catalog => "catalog",
            Self::Upload => "files that were sent to the hub",
        })
    }
}

fn similar_sibling(path: &Path) -> Option<String> {
    let path = std::path::absolute(path).ok()?;
    let name = path.file_name()?.to_str()?;
    let entries = std::fs::read_dir(path.parent()?).ok()?.flatten();
    let siblings: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    did_you_mean(name, siblings.iter().map(String::as_str).filter(|sibling| *sibling != name))
}
