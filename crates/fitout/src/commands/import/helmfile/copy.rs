//! A view of the user's files in which no template can fetch a secret. Helmfile has no switch for that.

use std::path::Path;

use fitout_core::import::helmfile::{self, Variant};
use walkdir::{DirEntry, WalkDir};

fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// The text of a file that Helmfile may evaluate.
fn template(path: &Path) -> Option<String> {
    let is_evaluated =
        path.extension().is_some_and(|it| ["gotmpl", "tpl", "hcl", "yaml", "yml"].iter().any(|known| it == *known));
    is_evaluated.then(|| std::fs::read_to_string(path).ok()).flatten()
}

fn fetching(path: &Path) -> Option<String> {
    template(path).filter(|text| helmfile::fetches_secrets(text))
}

/// The text of each file below `root` that Helmfile may evaluate.
pub(super) fn templates(root: &Path) -> impl Iterator<Item = String> {
    let entries = WalkDir::new(root).into_iter().filter_entry(|entry| !is_hidden(entry));
    entries.flatten().filter_map(|entry| template(entry.path()))
}

/// Folders are made anew, so that `..` stays in the copy. All files but those that fetch are links.
pub(super) fn defused(root: &Path, copy: &Path, variant: Variant) -> anyhow::Result<()> {
    let mut entries = WalkDir::new(root).into_iter();
    while let Some(entry) = entries.next() {
        // Helmfile could not read it either.
        let Ok(entry) = entry else { continue };
        let target = copy.join(entry.path().strip_prefix(root)?);
        match (entry.file_type().is_dir(), is_hidden(&entry)) {
            (true, false) => fs_err::create_dir_all(target)?,
            (true, true) => {
                entries.skip_current_dir();
                fs_err::os::unix::fs::symlink(entry.path(), target)?;
            }
            (false, _) => match fetching(entry.path()) {
                Some(text) => fs_err::write(target, helmfile::defused(&text, variant))?,
                None => fs_err::os::unix::fs::symlink(entry.path(), target)?,
            },
        }
    }
    Ok(())
}
