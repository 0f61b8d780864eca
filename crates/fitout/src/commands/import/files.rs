//! Finding and reading another tool's files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::Args;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::import::File;
use fitout_core::paths::is_yaml_or_json;
use fitout_engine::Error;
use fitout_engine::load::{read_argument, tidy};
use walkdir::{DirEntry, WalkDir};

#[derive(Args)]
pub(super) struct Paths {
    /// Files or folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
}

impl Paths {
    /// A file that is reached twice counts once.
    pub(super) fn read(&self) -> Result<Vec<File>, Error> {
        let (mut files, mut problems, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut is_new = |path: &PathBuf| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
        for argument in &self.paths {
            let paths = if argument.is_dir() { walk(argument, &mut problems) } else { vec![argument.clone()] };
            for path in paths.into_iter().filter(&mut is_new) {
                match read_argument(&path) {
                    Ok((name, bytes)) => files.push(File { name, bytes }),
                    Err(problem) => problems.push(problem),
                }
            }
        }
        if problems.is_empty() { Ok(files) } else { Err(Error::Invalid(problems)) }
    }
}

/// The YAML and JSON files below `root`, less hidden ones and charts, whose templates are not YAML.
fn walk(root: &Path, problems: &mut Vec<Diagnostic>) -> Vec<PathBuf> {
    let is_skipped = |entry: &DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(b".") || entry.path().join("Chart.yaml").is_file()
    };
    let mut paths = Vec::new();
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_yaml_or_json(entry.path()) => paths.push(tidy(entry.path())),
            Ok(_) => {}
            Err(error) => {
                // A link loop has no I/O error, and leads to nothing new.
                let (path, Some(cause)) = (error.path().unwrap_or(root), error.io_error()) else { continue };
                if path.is_dir() || is_yaml_or_json(path) {
                    let problem = Diagnostic::new(format!("cannot read it: {cause}"));
                    let place = Place::file(path.display().to_string());
                    problems.push(problem.at(place).hint("check the path and its permissions"));
                }
            }
        }
    }
    paths
}
