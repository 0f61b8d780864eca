//! SHA-256 digests, as lower-case hex.

use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::error::{Problem, Result};
use crate::redact;

pub(crate) fn of(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The digest of a sequence. Lengths are included, so that no two sequences run together.
pub(crate) fn of_parts<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// The digest of the names and contents below `folder`. A symbolic link counts as its text.
pub(crate) fn of_tree(folder: &Path) -> io::Result<String> {
    let mut parts = Vec::new();
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        let content = if entry.file_type().is_file() {
            of_file(entry.path())?
        } else if entry.file_type().is_symlink() {
            format!("-> {}", fs_err::read_link(entry.path())?.display())
        } else {
            continue;
        };
        parts.extend([entry.path().strip_prefix(folder).unwrap_or(entry.path()).display().to_string(), content]);
    }
    Ok(of_parts(parts.iter().map(String::as_bytes)))
}

pub(crate) fn of_file(path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(64 << 10, fs_err::File::open(path)?);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}

pub(crate) fn is_valid(digest: &str) -> bool {
    digest.len() == 64 && digest.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Checks what was downloaded from `url` against its published digest.
pub(crate) fn verify(url: &url::Url, bytes: &[u8], expected: &str) -> Result<()> {
    let actual = of(bytes);
    if actual != expected {
        return Err(Problem::Checksum { url: redact::url(url), expected: expected.to_owned(), actual }.into());
    }
    Ok(())
}
