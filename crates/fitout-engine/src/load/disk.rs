//! Reading and naming files, with errors that say what to do.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fitout_core::diagnostic::{Diagnostic, Place, did_you_mean};
use fitout_core::limits;

pub(super) const ACCESS_HINT: &str = "check the path and its permissions";

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let file = fs::File::open(path).map_err(|error| cannot_read(path, &error))?;
    limits::check_file_size(&label(path), file.metadata().map_err(|error| cannot_read(path, &error))?.len())?;
    read_limited(path, file)
}

/// One file, or standard input for `-`, with what to call it.
pub fn read_argument(path: &Path) -> Result<(String, Vec<u8>), Diagnostic> {
    let bytes = if path == Path::new("-") { read_limited(path, io::stdin()) } else { read_file(path) };
    Ok((label(path), bytes?))
}

/// A pipe has no size, so this stops one byte past the limit, for the parser to refuse.
pub(super) fn read_limited(path: &Path, source: impl Read) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    source.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| cannot_read(path, &error))?;
    Ok(bytes)
}

pub(super) fn cannot_read(path: &Path, error: &io::Error) -> Diagnostic {
    let (message, hint) = match error.kind() {
        io::ErrorKind::NotFound if path.is_symlink() => ("the link leads nowhere".to_owned(), None),
        io::ErrorKind::NotFound => ("there is no such file or folder".to_owned(), similar(path)),
        _ => (format!("cannot read it: {error}"), None),
    };
    Diagnostic::new(message).at(Place::file(label(path))).hint(hint.as_deref().unwrap_or(ACCESS_HINT))
}

/// A hint that names what is beside a missing `path` and nearly has its name.
pub(super) fn similar(path: &Path) -> Option<String> {
    // Bounded, as each of thousands of add-ons may miss a file in one large folder.
    let neighbours = fs::read_dir(folder_of(path)).ok()?.take(200);
    let names: Vec<_> = neighbours.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    did_you_mean(path.file_name()?.to_str()?, names.iter().map(String::as_str))
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

pub(super) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(crate) fn label(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Without a leading `./`, as people would write it.
pub fn tidy(path: &Path) -> std::path::PathBuf {
    path.strip_prefix(".").ok().filter(|rest| *rest != Path::new("")).unwrap_or(path).components().collect()
}
