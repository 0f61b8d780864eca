//! Walking the arguments for files that may hold Addons.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::document::{self, Contents, Counts, Flaw, NamedPath};
use fitout_core::paths::{is_hidden, is_yaml_or_json};
use fitout_core::source::KUSTOMIZATION_FILES;
use walkdir::WalkDir;

use super::disk::{cannot_read, folder_of, is_stdin, label, read_file, read_limited, real};

const CHART_FILE: &str = "Chart.yaml";

/// A file that may hold Addons.
#[derive(Debug)]
pub(super) struct File {
    pub path: PathBuf,
    /// Its identity: the path without links.
    pub real: PathBuf,
    pub base: PathBuf,
    pub size: u64,
    /// Whether it is an object on a hub, which may name only what is in `base`.
    pub is_on_hub: bool,
}

#[derive(Default)]
pub(super) struct Search {
    pub files: Vec<Arc<File>>,
    /// The real paths of the files and folders met so far.
    seen: HashSet<PathBuf>,
    pub problems: Vec<Diagnostic>,
}

impl Search {
    pub(super) fn argument(&mut self, path: &Path) {
        if is_stdin(path) {
            return self.file(path, 0);
        }
        match fs::metadata(path) {
            Ok(metadata) if !metadata.is_dir() => self.file(path, metadata.len()),
            Ok(_) if path.join(CHART_FILE).is_file() => self.problems.push(
                Diagnostic::new("this folder is a Helm chart, not a folder of Addons")
                    .at(Place::file(label(path)))
                    .hint("write an Addon that names it in `spec.source.chart.path`, and give that file"),
            ),
            Ok(_) => self.folder(path),
            Err(error) => self.problems.push(cannot_read(path, &error)),
        }
    }

    fn folder(&mut self, root: &Path) {
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let mut walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry.path(), entry.file_type()));
        while let Some(entry) = walk.next() {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                // A folder that two links lead to is read once.
                Ok((metadata, path)) if metadata.is_dir() => {
                    if !self.seen.insert(real(&path)) {
                        walk.skip_current_dir();
                    }
                }
                Ok((metadata, path)) => self.file(&path, metadata.len()),
                // A link loop has no I/O error, and leads to nothing new.
                Err(error) => {
                    let (path, Some(error)) = (error.path().unwrap_or(root), error.io_error()) else { continue };
                    if !is_hidden(path) && (path.is_dir() || is_yaml_or_json(path)) {
                        self.problems.push(cannot_read(path, error));
                    }
                }
            }
        }
    }

    fn file(&mut self, path: &Path, size: u64) {
        let real = real(path);
        if self.seen.insert(real.clone()) {
            // A link's paths are relative to the file that holds them. A pipe has no folder.
            let holder = if path.is_symlink() { &real } else { path };
            let base = if !is_stdin(path) && holder.is_file() { folder_of(holder) } else { Path::new(".") };
            self.files.push(Arc::new(File {
                path: path.to_owned(),
                base: base.to_owned(),
                real,
                size,
                is_on_hub: false,
            }));
        }
    }
}

const SMALL: u64 = 256 << 10;
const READ_AHEAD: usize = 256;

/// Gives a file's name in messages.
pub(super) type Title<'a> = dyn Fn(&Path) -> String + Sync + 'a;

/// Reads `files`, less those that a document among them names.
pub(super) fn read_unnamed<'a>(
    files: &'a [Arc<File>],
    stdin: &mut dyn Read,
    title: &Title,
) -> Result<Vec<(&'a Arc<File>, Contents)>, Diagnostic> {
    // Documents tend to be above and smaller than what they name, which then need not be read at all.
    let mut queue: Vec<_> = files.iter().enumerate().collect();
    queue.sort_by_cached_key(|(_, file)| (file.real.components().count(), file.size));
    let is_under = |file: &File, paths: &HashSet<PathBuf>| file.real.ancestors().any(|path| paths.contains(path));
    // A folder that holds the Addon which names it, as `path: .` does, may hold other Addons. So may
    // whatever a path with variables could name.
    let (mut named, mut shared, mut seen) = (HashSet::new(), HashSet::new(), HashSet::new());
    let (mut read, mut counts) = (BTreeMap::new(), Counts::default());
    let (mut queue, mut ahead) = (queue.into_iter().peekable(), Vec::new().into_iter());
    while ahead.len() > 0 || queue.peek().is_some() {
        if ahead.len() == 0 {
            // Small files cost little, should one of them turn out to be named.
            let is_small = |(_, file): &(usize, &Arc<File>)| file.size <= SMALL && !is_stdin(&file.path);
            let mut batch: Vec<_> = std::iter::from_fn(|| queue.next_if(is_small)).take(READ_AHEAD).collect();
            batch.extend(batch.is_empty().then(|| queue.next()).flatten());
            batch.retain(|(_, file)| !is_under(file, &named));
            ahead = match batch[..] {
                [(index, file)] if is_stdin(&file.path) => {
                    vec![(index, file, parse(file, read_limited(&file.path, &mut *stdin), title))]
                }
                _ => read_together(&batch, title),
            }
            .into_iter();
        }
        let Some((index, file, mut contents)) = ahead.next().filter(|(_, file, _)| !is_under(file, &named)) else {
            continue;
        };
        for path in
            std::mem::take(&mut contents.named_paths).into_iter().filter(|it| seen.insert((&file.base, it.clone())))
        {
            match path {
                NamedPath::Varying(text) => {
                    shared.extend(super::matches(&file.base, &text).iter().map(|it| real(&file.base.join(it))))
                }
                NamedPath::Exact(path) => {
                    let path = real(&file.base.join(path));
                    if file.real.starts_with(&path) { &mut shared } else { &mut named }.insert(path);
                }
            }
        }
        counts.add(contents.counts)?;
        read.insert(index, (file, contents));
    }
    let may_be_ours =
        |contents: &Contents| contents.counts != Counts::default() || contents.flaws.contains(&Flaw::Unknown);
    let is_wanted = |file: &File, contents: &Contents| {
        !is_under(file, &named) && (may_be_ours(contents) || !is_under(file, &shared))
    };
    Ok(read.into_values().filter(|(file, contents)| is_wanted(file, contents)).collect())
}

fn parse(file: &File, bytes: Result<Vec<u8>, Diagnostic>, title: &Title) -> Contents {
    match bytes {
        Ok(bytes) => document::read(&title(&file.path), &bytes),
        Err(problem) => Contents { problems: vec![problem], flaws: [Flaw::Unknown].into(), ..Contents::default() },
    }
}

/// On all cores, and in order.
fn read_together<'a>(batch: &[(usize, &'a Arc<File>)], title: &Title) -> Vec<(usize, &'a Arc<File>, Contents)> {
    let next = AtomicUsize::new(0);
    let read = || -> Vec<_> {
        let turns =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).map_while(|at| Some((at, batch.get(at)?)));
        turns.map(|(at, &(index, file))| (at, (index, file, parse(file, read_file(&file.path), title)))).collect()
    };
    let helpers = std::thread::available_parallelism().map_or(1, usize::from).min(batch.len()).saturating_sub(1);
    let all: BTreeMap<_, _> = std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(read)).collect();
        let theirs =
            helpers.into_iter().flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        read().into_iter().chain(theirs).collect()
    });
    all.into_values().collect()
}

fn is_skipped(path: &Path, kind: fs::FileType) -> bool {
    if is_hidden(path) {
        true
    } else if kind.is_dir() {
        KUSTOMIZATION_FILES.iter().chain(&[CHART_FILE]).any(|name| path.join(name).is_file())
    } else {
        !kind.is_file() || !is_yaml_or_json(path) || KUSTOMIZATION_FILES.iter().any(|name| path.ends_with(name))
    }
}
