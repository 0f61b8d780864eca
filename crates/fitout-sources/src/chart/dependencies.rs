//! Which dependencies a chart lacks, and at which versions.

use std::path::PathBuf;

use fitout_core::version::{Range, Version};

use super::Files;
use super::metadata::{Dependency, Metadata};
use crate::error::{Problem, Result};
use crate::location::Location;

pub(super) struct Needed {
    pub(super) name: String,
    /// Exact, or a range.
    pub(super) version: String,
    pub(super) origin: Origin,
    locked: bool,
}

pub(super) enum Origin {
    Repository(String),
    /// A name given to `helm repo add`.
    Alias(String),
    Folder(PathBuf),
}

pub(super) fn needed(files: &Files) -> Result<Vec<Needed>> {
    let declared: Vec<Dependency> = files.declared_dependencies()?;
    if declared.is_empty() {
        return Ok(Vec::new());
    }
    // Like `helm template`, go by name alone, and read no lock if everything is there.
    let vendored = files.subchart_names()?;
    let lacks = |dependency: &Dependency| !vendored.contains(&dependency.name);
    if !declared.iter().any(lacks) {
        return Ok(Vec::new());
    }

    let (chosen, locked) = match files.locked_dependencies()? {
        Some(lock) => {
            check_lock(&declared, &lock).map_err(|reason| Problem::StaleLock { chart: files.name().into(), reason })?;
            (lock, true)
        }
        None => (declared, false),
    };
    let need = |dependency: Dependency| {
        let origin = Origin::parse(dependency.repository()).ok_or_else(|| {
            files.invalid(format!("dependency `{}` is not in charts/, and names no repository", dependency.name))
        })?;
        Ok(Needed { version: dependency.version().to_owned(), name: dependency.name, origin, locked })
    };
    chosen.into_iter().filter(lacks).map(need).collect()
}

/// Helm compares a hash, which a new `condition` changes too. Comparing the entries finds just the
/// changes that bear on what is downloaded, and can name them.
fn check_lock(declared: &[Dependency], lock: &[Dependency]) -> Result<(), String> {
    if let Some(new) = declared.iter().find(|wanted| !lock.iter().any(|locked| fulfils(locked, wanted))) {
        return Err(format!("it has no `{}` {} from the repository that the chart names", new.name, new.version()));
    }
    match lock.iter().find(|locked| !declared.iter().any(|wanted| fulfils(locked, wanted))) {
        Some(old) => Err(format!("it has `{}` {}, which the chart does not ask for", old.name, old.version())),
        None => Ok(()),
    }
}

fn fulfils(locked: &Dependency, wanted: &Dependency) -> bool {
    // The lock holds the URL that an alias stood for.
    let same_place = matches!(Origin::parse(wanted.repository()), Some(Origin::Alias(_)))
        || locked.repository().trim_end_matches('/') == wanted.repository().trim_end_matches('/');
    locked.name == wanted.name && same_place && satisfies(locked.version(), wanted.version())
}

fn satisfies(version: &str, range: &str) -> bool {
    match (version.parse::<Version>(), range.parse::<Range>()) {
        (Ok(version), Ok(range)) => range.contains(&version),
        _ => version == range,
    }
}

impl Origin {
    fn parse(repository: &str) -> Option<Self> {
        if let Some(alias) = repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:")) {
            Some(Self::Alias(alias.to_owned()))
        } else if let Some(path) = repository.strip_prefix("file://") {
            Some(Self::Folder(path.into()))
        } else {
            (!repository.is_empty()).then(|| Self::Repository(repository.to_owned()))
        }
    }
}

impl Needed {
    /// Checks that the chart `found` in the folder `location` is the one that `parent` asks for.
    pub(super) fn check(&self, found: &Metadata, parent: &Location, location: &Location) -> Result<()> {
        if found.name == self.name && satisfies(&found.version, &self.version) {
            return Ok(());
        }
        let chart = parent.to_string();
        let reason = format!("{location} is `{}` {}, not `{}` {}", found.name, found.version, self.name, self.version);
        Err(if self.locked { Problem::StaleLock { chart, reason } } else { Problem::InvalidChart { chart, reason } }
            .into())
    }
}
