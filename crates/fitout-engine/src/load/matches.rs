//! The files and folders that a path with variables can come to.

use std::path::{Path, PathBuf};

use fitout_core::document::outline;
use glob::{MatchOptions, Pattern};

/// Each as it would be written, relative to `base`. A variable stands for part of one name, and not of a hidden one.
pub fn matches(base: &Path, text: &str) -> Vec<PathBuf> {
    // A variable's name may have a slash in it, and no path has a NUL.
    let outlined = outline(text, "\0", str::to_owned);
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut found = vec![PathBuf::from(if text.starts_with('/') { "/" } else { "" })];
    for part in outlined.split('/').filter(|part| !part.is_empty()) {
        if !part.contains('\0') {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let pattern = Pattern::new(&part.split('\0').map(Pattern::escape).collect::<Vec<_>>().join("?*"));
        let Ok(pattern) = pattern else { return Vec::new() };
        let within = |folder: &PathBuf| {
            let names = base.join(folder).read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
            let names = names.filter(|name| name.to_str().is_some_and(|name| pattern.matches_with(name, options)));
            names.map(|name| folder.join(name)).collect::<Vec<_>>()
        };
        found = found.iter().flat_map(within).collect();
    }
    found.retain(|path| base.join(path).exists());
    found
}
