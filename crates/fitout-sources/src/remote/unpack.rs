//! Writes an artifact's layers into one folder. Only plain files are ever made, and none outside it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tar::EntryType;
use tempfile::TempDir;

use super::registry::CHART_TYPES;
use super::session::Layer;
use crate::error::{FetchError, Problem, Result};
use crate::limits;

const TITLE: &str = "org.opencontainers.image.title";
const ORAS_FOLDER: &str = "io.deis.oras.content.unpack";
/// They make a folder a chart that `helm push` takes, and are no part of the catalog in it.
const CHART_FILES: [&str; 4] = ["Chart.yaml", "Chart.lock", "values.yaml", "values.schema.json"];

pub(super) enum Packing {
    File {
        name: String,
    },
    Archive,
    /// An archive with one folder at its top.
    Chart,
}

impl Packing {
    /// `None` for a layer that holds no files, such as a signature.
    pub(super) fn of(layer: &Layer, layers: usize) -> Option<Self> {
        let is_archive = ["tar+gzip", "tar.gzip"].iter().any(|end| layer.media_type.ends_with(end));
        match layer.annotations.get(TITLE) {
            _ if layer.annotations.get(ORAS_FOLDER).is_some_and(|unpack| unpack == "true") => Some(Self::Archive),
            // Among other files, an archive is a packaged chart that one of them names.
            Some(name) if !is_archive || layers > 1 => Some(Self::File { name: name.clone() }),
            _ if layer.media_type == CHART_TYPES[0] => Some(Self::Chart),
            _ => is_archive.then_some(Self::Archive),
        }
    }
}

pub(super) struct Unpacker {
    /// Holds `folder`.
    _scratch: TempDir,
    folder: PathBuf,
    artifact: String,
    /// Bytes that may still be unpacked.
    room: u64,
    /// Files and folders made so far.
    made: usize,
}

impl Unpacker {
    pub(super) fn new(scratch: TempDir, artifact: String) -> Self {
        Self { folder: scratch.path().join("files"), _scratch: scratch, artifact, room: limits::CATALOG, made: 0 }
    }

    pub(super) fn add(&mut self, packing: &Packing, bytes: &[u8]) -> Result<()> {
        if let Packing::File { name } = packing {
            self.room = self.room.checked_sub(bytes.len() as u64).ok_or_else(|| self.too_large())?;
            return self.write(&self.parts(name)?, bytes);
        }
        let mut stream = MultiGzDecoder::new(bytes).take(self.room);
        let outcome = self.add_entries(&mut stream, matches!(packing, Packing::Chart));
        self.room = stream.limit();
        if self.room == 0 { Err(self.too_large()) } else { outcome }
    }

    pub(super) fn finish(&self) -> Result<&Path> {
        if self.made == 0 { Err(self.invalid("it holds no files")) } else { Ok(&self.folder) }
    }

    pub(super) fn too_large(&self) -> FetchError {
        Problem::TooLarge { what: self.artifact.clone(), limit: limits::CATALOG }.into()
    }

    fn add_entries(&mut self, stream: impl Read, is_chart: bool) -> Result<()> {
        let mut archive = tar::Archive::new(stream);
        for entry in archive.entries().map_err(|error| self.damaged(&error))? {
            let mut entry = entry.map_err(|error| self.damaged(&error))?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            match entry.header().entry_type() {
                EntryType::Directory | EntryType::XGlobalHeader => continue,
                EntryType::Regular => {}
                _ => return Err(self.invalid(format!("`{}` is a link or a special file", name.escape_debug()))),
            }
            if entry.size() > self.room {
                return Err(self.too_large());
            }
            let mut bytes = Vec::new();
            if entry.read_to_end(&mut bytes).map_err(|error| self.damaged(&error))? as u64 != entry.size() {
                return Err(self.damaged(&io::ErrorKind::UnexpectedEof.into()));
            }
            match &self.parts(&name)?[..] {
                [_, file] if is_chart && CHART_FILES.contains(file) => {}
                [_, inside @ ..] if is_chart && !inside.is_empty() => self.write(inside, &bytes)?,
                parts => self.write(parts, &bytes)?,
            }
        }
        Ok(())
    }

    fn parts<'a>(&self, name: &'a str) -> Result<Vec<&'a str>> {
        let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if name.starts_with('/') || parts.is_empty() || parts.contains(&"..") {
            return Err(self.invalid(format!("`{}` is outside its folder", name.escape_debug())));
        }
        Ok(parts)
    }

    fn write(&mut self, parts: &[&str], bytes: &[u8]) -> Result<()> {
        // `oras push .` takes it along, and the cache's digests do not cover it.
        if parts.contains(&".git") {
            return Ok(());
        }
        let path = self.folder.join(parts.join("/"));
        self.made += path.ancestors().take(parts.len()).take_while(|it| !it.exists()).count();
        if self.made > limits::FILES {
            return Err(Problem::TooManyFiles { what: self.artifact.clone() }.into());
        }
        let written = fs_err::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs_err::write(&path, bytes));
        written.map_err(|error| {
            use io::ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory};
            match error.kind() {
                kind @ (AlreadyExists | InvalidFilename | InvalidInput | IsADirectory | NotADirectory) => {
                    self.invalid(format!("`{}` cannot be made: {kind}", parts.join("/").escape_debug()))
                }
                _ => Problem::Cache(error).into(),
            }
        })
    }

    fn damaged(&self, error: &io::Error) -> FetchError {
        self.invalid(format!("cannot unpack a layer as a .tgz: {}", error.to_string().escape_debug()))
    }

    fn invalid(&self, reason: impl Into<String>) -> FetchError {
        Problem::InvalidArtifact { artifact: self.artifact.clone(), reason: reason.into() }.into()
    }
}
