//! A chart's files in memory. Archives are never unpacked to disk.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::Path;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::EntryType;

use super::ignore::Rules;
use super::metadata::Metadata;
use crate::error::{FetchError, Problem, Result};
use crate::location::Location;
use crate::{digest, limits};

/// The files that Helm would load, by their path in the chart.
pub(crate) struct Files {
    /// What to call the chart in messages.
    name: String,
    files: BTreeMap<String, Vec<u8>>,
}

impl Files {
    /// Reads a chart folder or archive.
    pub(super) fn read(location: &Location) -> Result<Self> {
        let name = location.to_string();
        if !location.path().is_dir() {
            return Self::unpack(&location.read(limits::CHART)?, &name);
        }
        if !location.path().join("Chart.yaml").exists() {
            return Err(Problem::NotAChart { path: name }.into());
        }
        let ignore = match location.path().join(".helmignore").exists() {
            true => location.join(Path::new(".helmignore"))?.read(limits::CHART)?,
            false => Vec::new(),
        };
        let mut chart = Self { name, files: BTreeMap::new() };
        let rules = Rules::parse(&String::from_utf8_lossy(&ignore)).map_err(|reason| chart.invalid(reason))?;
        for file in location.walk(limits::CHART, |path, is_folder| !rules.ignores(path, is_folder))? {
            chart.files.insert(file.name, file.location.read(limits::CHART)?);
        }
        Ok(chart)
    }

    pub(crate) fn unpack(archive: &[u8], name: &str) -> Result<Self> {
        Self::unpack_within(archive, name, &mut { limits::CHART })
    }

    /// `room` is shared by nested archives, which could otherwise multiply the limit.
    fn unpack_within(archive: &[u8], name: &str, room: &mut u64) -> Result<Self> {
        let mut chart = Self { name: name.to_owned(), files: BTreeMap::new() };
        let mut stream = MultiGzDecoder::new(archive).take(*room);
        let outcome = chart.read_entries(&mut stream, *room);
        *room = stream.limit();
        if *room == 0 {
            return Err(chart.too_large());
        }
        match outcome {
            Ok(()) => Ok(chart),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(chart.too_large()),
            Err(error) => Err(chart.invalid(format!("cannot unpack it as a .tgz: {error}"))),
        }
    }

    fn read_entries(&mut self, stream: impl Read, room: u64) -> io::Result<()> {
        for entry in tar::Archive::new(stream).entries()? {
            let mut entry = entry?;
            // Helm on Windows once wrote backslashes.
            let full = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            let refuse = |why: &str| io::Error::other(format!("`{}` {why}", full.escape_debug()));
            match entry.header().entry_type() {
                EntryType::Directory | EntryType::XGlobalHeader => continue,
                EntryType::Regular => {}
                _ => return Err(refuse("is a link or a special file")),
            }
            let (top, path) = full.split_once('/').unwrap_or_default();
            if top.is_empty() || path.starts_with('/') || full.split('/').any(|part| part == "..") {
                return Err(refuse("is outside the chart's folder"));
            }
            if entry.size() > room {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let mut bytes = Vec::with_capacity(entry.size() as usize);
            entry.read_to_end(&mut bytes)?;
            let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
            self.files.insert(parts.join("/"), bytes);
        }
        Ok(())
    }

    /// An archive that is the same for the same files, and so is stored once.
    pub(super) fn pack(&self) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, bytes) in &self.files {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, format!("chart/{path}"), bytes.as_slice())?;
        }
        archive.into_inner()?.finish()
    }

    pub(super) fn add_subchart(&mut self, subchart: Self) -> Result<()> {
        // Helm ignores the folder's name. This one is safe, and a chart used under two aliases gets one.
        let folder = subchart.digest();
        self.files.extend(subchart.files.into_iter().map(|(path, bytes)| (format!("charts/{folder}/{path}"), bytes)));
        if self.files.values().map(|bytes| bytes.len() as u64).sum::<u64>() > limits::CHART {
            return Err(self.too_large());
        }
        Ok(())
    }

    /// The names of the charts directly in `charts/`.
    pub(super) fn subchart_names(&self) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        let mut room = limits::CHART;
        for (path, bytes) in &self.files {
            if is_packed_subchart(path) {
                names.insert(Self::unpack_within(bytes, &format!("{}/{path}", self.name), &mut room)?.metadata()?.name);
            } else if in_subchart(path) == Some("Chart.yaml") {
                names.extend(self.parse::<Metadata>(path)?.map(|metadata| metadata.name));
            }
        }
        Ok(names)
    }

    /// The charts directly in `charts/`, packed or not.
    pub(super) fn subcharts(&self, room: &mut u64) -> Result<Vec<Self>> {
        let (mut packed, mut folders) = (Vec::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
        for (path, bytes) in &self.files {
            if is_packed_subchart(path) {
                packed.push(Self::unpack_within(bytes, &format!("{}/{path}", self.name), room)?);
            } else if let Some((folder, inside)) = in_charts(path).and_then(|rest| rest.split_once('/')) {
                folders.entry(folder).or_default().insert(inside.to_owned(), bytes.clone());
            }
        }
        let folders = folders.into_iter().filter(|(_, files)| files.contains_key("Chart.yaml"));
        packed.extend(folders.map(|(folder, files)| Self { name: format!("{}/charts/{folder}", self.name), files }));
        Ok(packed)
    }

    pub(super) fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > limits::SUBCHART_DEPTH {
            return Err(self.invalid(format!("subcharts nest more than {} deep", limits::SUBCHART_DEPTH)));
        }
        Ok(())
    }

    /// Every packed subchart, at any depth.
    pub(super) fn packed_subcharts(&self) -> Result<Vec<Self>> {
        self.packed_below(0, &mut { limits::CHART })
    }

    fn packed_below(&self, depth: usize, room: &mut u64) -> Result<Vec<Self>> {
        self.check_depth(depth)?;
        let mut found = Vec::new();
        for (path, bytes) in self.by_chart().filter(|(path, _)| is_packed_subchart(path)) {
            let subchart = Self::unpack_within(bytes, &format!("{}/{path}", self.name), room)?;
            found.extend(subchart.packed_below(depth + 1, room)?);
            found.push(subchart);
        }
        Ok(found)
    }

    /// Every file, by its path in the chart or unpacked subchart that it belongs to.
    pub(super) fn by_chart(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|(path, bytes)| {
            let own = std::iter::successors(Some(path.as_str()), |path| in_subchart(path)).last();
            (own.unwrap_or(path), bytes.as_slice())
        })
    }

    pub(super) fn digest(&self) -> String {
        digest::of_parts(self.files.iter().flat_map(|(path, bytes)| [path.as_bytes(), bytes]))
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn get(&self, path: &str) -> Option<&[u8]> {
        self.files.get(path).map(Vec::as_slice)
    }

    pub(super) fn invalid(&self, reason: String) -> FetchError {
        Problem::InvalidChart { chart: self.name.clone(), reason }.into()
    }

    fn too_large(&self) -> FetchError {
        Problem::TooLarge { what: format!("{}, unpacked,", self.name), limit: limits::CHART }.into()
    }
}

/// The part of `path` below `charts/`, unless Helm skips it.
fn in_charts(path: &str) -> Option<&str> {
    path.strip_prefix("charts/").filter(|rest| !rest.starts_with(['_', '.']))
}

fn in_subchart(path: &str) -> Option<&str> {
    Some(in_charts(path)?.split_once('/')?.1)
}

fn is_packed_subchart(path: &str) -> bool {
    in_charts(path).is_some_and(|name| name.ends_with(".tgz") && !name.contains('/'))
}
