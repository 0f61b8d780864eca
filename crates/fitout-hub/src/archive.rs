//! One file or folder as bytes that depend on nothing but its content, and back.
//!
//! An archive is a `.tgz` with the file `content`, or the files below `content/`, and perhaps `secrets.json`.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fitout_core::diagnostic::Diagnostic;
pub(crate) use fitout_engine::Tree;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

const CONTENT: &str = "content";
const SECRETS: &str = "secrets.json";
/// Unpacked. It is Helm's limit for a chart.
const MOST_BYTES: u64 = 100 << 20;
/// Files and folders.
const MOST_FILES: usize = 20_000;
/// A header, a long name's header and their padding.
const BYTES_AN_ENTRY: u64 = 2048;

#[derive(Default)]
pub(crate) struct Unpacked {
    /// Values that `fitout push` decrypted, and that must be masked.
    pub secrets: BTreeSet<String>,
}

pub(crate) fn pack(tree: &Tree, secrets: &BTreeSet<String>) -> Result<Vec<u8>, Diagnostic> {
    let listed = serde_json::Value::from_iter(secrets.iter().map(String::as_str)).to_string();
    let mut files: Vec<(String, &[u8])> = match tree {
        Tree::File(bytes) => vec![(CONTENT.to_owned(), bytes)],
        Tree::Folder(files) => files.iter().map(|(name, bytes)| (format!("{CONTENT}/{name}"), &bytes[..])).collect(),
    };
    files.extend((!secrets.is_empty()).then(|| (SECRETS.to_owned(), listed.as_bytes())));
    let mut room = Room::default();
    for (name, bytes) in &files {
        room.take(&parts(name)?, bytes.len() as u64)?;
    }
    let write = || {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        for (name, bytes) in files {
            let mut header = Header::new_gnu();
            header.set_entry_type(EntryType::Regular);
            header.set_mode(0o644);
            header.set_size(bytes.len() as u64);
            archive.append_data(&mut header, name, bytes)?;
        }
        archive.into_inner()?.finish()
    };
    write().map_err(|error| Diagnostic::new(format!("cannot pack it: {error}")))
}

/// Makes the file or folder `to`, and its parents. Only plain files are ever made, and none outside it.
pub(crate) fn unpack(bytes: &[u8], to: &Path) -> Result<Unpacked, Diagnostic> {
    // Tar reads a long name whole, before it hands out an entry whose size can be checked.
    let stream = GzDecoder::new(bytes).take(MOST_BYTES + MOST_FILES as u64 * BYTES_AN_ENTRY);
    let mut archive = tar::Archive::new(stream);
    let (mut unpacked, mut room, mut has_content) = (Unpacked::default(), Room::default(), false);
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let parts = parts(&name)?;
        room.take(&parts, entry.size())?;
        match (entry.header().entry_type(), &parts[..]) {
            (EntryType::Directory, [CONTENT, ..]) => {}
            (EntryType::Regular, [SECRETS]) => {
                let secrets = serde_json::from_reader(io::BufReader::new(entry));
                // The parser's message may quote one.
                unpacked.secrets = secrets.map_err(|_| invalid(format!("its {SECRETS} is not a list of strings")))?;
            }
            (EntryType::Regular, [CONTENT, inside @ ..]) => {
                let mut path = to.to_owned();
                path.extend(inside);
                let size = entry.size();
                let written = write(&path, &mut entry);
                if written.map_err(|error| invalid(format!("cannot make {}: {}", shown(&name), error.kind())))? != size
                {
                    return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
                }
                has_content = true;
            }
            (EntryType::Regular | EntryType::Directory, _) => return Err(outside(&name)),
            _ => return Err(invalid(format!("{} is a link or a special file", shown(&name)))),
        }
    }
    if !has_content {
        std::fs::create_dir_all(to).map_err(|error| invalid(format!("cannot make its folder: {}", error.kind())))?;
    }
    Ok(unpacked)
}

fn write(path: &Path, content: &mut impl Read) -> io::Result<u64> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    io::copy(content, &mut std::fs::File::create(path)?)
}

fn parts(name: &str) -> Result<Vec<&str>, Diagnostic> {
    const LONGEST: usize = 1024;
    if name.len() > LONGEST {
        return Err(invalid(format!("a path in it is longer than the limit of {LONGEST} bytes")));
    }
    let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if name.starts_with('/') || parts.contains(&"..") { Err(outside(name)) } else { Ok(parts) }
}

/// What an archive has used of the limits.
#[derive(Default)]
struct Room {
    bytes: u64,
    entries: usize,
    folders: BTreeSet<PathBuf>,
}

impl Room {
    fn take(&mut self, parts: &[&str], size: u64) -> Result<(), Diagnostic> {
        (self.bytes, self.entries) = (self.bytes.saturating_add(size), self.entries + 1);
        let path = PathBuf::from_iter(parts);
        path.ancestors().skip(1).take_while(|folder| self.folders.insert(folder.to_path_buf())).for_each(drop);
        let limit = match () {
            () if self.bytes > MOST_BYTES => format!("{} MiB", MOST_BYTES >> 20),
            () if self.entries + self.folders.len() > MOST_FILES => format!("{MOST_FILES} files and folders"),
            () => return Ok(()),
        };
        Err(Diagnostic::new(format!("it holds more than the limit of {limit} for what is sent to a hub"))
            .hint("serve it from a chart repository or from Git"))
    }
}

fn shown(name: &str) -> String {
    format!("`{}`", name.escape_debug())
}

fn outside(name: &str) -> Diagnostic {
    invalid(format!("{} is outside its folder", shown(name)))
}

fn damaged(error: io::Error) -> Diagnostic {
    invalid(format!("it is damaged ({})", error.kind()))
}

fn invalid(reason: String) -> Diagnostic {
    Diagnostic::new(format!("the archive cannot be used: {reason}")).hint("send the files again with `fitout push`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn raw(kind: EntryType, name: &str, size: u64) -> Vec<u8> {
        let mut header = Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        archive.append(&header, io::empty()).unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn files_folders_and_secrets_come_back() {
        let scratch = tempfile::tempdir().unwrap();
        let (long, secrets) = (format!("templates/{}.yaml", "x".repeat(200)), BTreeSet::from(["hunter2".to_owned()]));
        let folder = Tree::Folder([(long.clone(), b"a".to_vec())].into());
        let to = scratch.path().join("deep/chart");
        assert_eq!(unpack(&pack(&folder, &secrets).unwrap(), &to).unwrap().secrets, secrets);
        assert_eq!(std::fs::read(to.join(long)).unwrap(), b"a");
        let to = scratch.path().join("other/values.yaml");
        unpack(&pack(&Tree::File(b"b".to_vec()), &BTreeSet::new()).unwrap(), &to).unwrap();
        assert_eq!(std::fs::read(to).unwrap(), b"b");
    }

    #[test]
    fn links_escapes_and_excess_are_refused() {
        let scratch = tempfile::tempdir().unwrap();
        for (archive, expected) in [
            (raw(EntryType::Symlink, "content/link", 0), "is a link"),
            (raw(EntryType::Link, "content/link", 0), "is a link"),
            (raw(EntryType::Regular, "content/../beside", 0), "outside its folder"),
            (raw(EntryType::Regular, "/content/file", 0), "outside its folder"),
            (raw(EntryType::Regular, "beside", 0), "outside its folder"),
            (raw(EntryType::Regular, "content/large", MOST_BYTES + 1), "limit of 100 MiB"),
            (b"not an archive".to_vec(), "damaged"),
        ] {
            let problem = unpack(&archive, &scratch.path().join("to")).err().unwrap();
            assert!(problem.message.contains(expected), "{problem}");
            assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
        }
    }
}
