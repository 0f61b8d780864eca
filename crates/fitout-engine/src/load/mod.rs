//! Finds and reads the documents that a command is given.

mod bind;
mod disk;
mod fetch;
mod input;
mod matches;
mod search;
#[cfg(test)]
mod tests;

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitout_core::catalog::{Entry, Location};
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::document::{self, Contents, Document, Flaw, Template};
use fitout_core::limits;
use fitout_core::site::{Cluster, Configs, other_names};

pub use self::bind::Loaded;
pub(crate) use self::disk::{folder_of, label, read_file};
pub use self::disk::{read_argument, tidy};
pub use self::fetch::{Sealed, SecretData};
pub use self::input::{Input, Stored, ValuesLayer};
pub use self::matches::matches;
use self::search::{File, Search, Title, read_unnamed};
use crate::error::Error;

/// What the files say, for any cluster: what could be read beside what could not, so that one run can
/// report every error.
#[derive(Debug, Default)]
pub struct Documents {
    /// In the order of the arguments, then by path.
    addons: Vec<(Template, Arc<File>)>,
    pub configs: Configs,
    pub clusters: BTreeMap<String, Document<Cluster>>,
    /// Each with the folder that its paths are relative to.
    pub(crate) entries: Vec<(Arc<Document<Entry>>, Arc<PathBuf>)>,
    /// In the order in which they are searched.
    pub catalogs: Vec<NamedCatalog>,
    pub problems: Vec<Diagnostic>,
    pub(crate) flaws: BTreeSet<Flaw>,
    /// On a hub, the Cluster that stands for its own, if this namespace may use that.
    pub own_cluster: Option<String>,
    pub(crate) is_on_hub: bool,
}

#[derive(Clone, Debug)]
pub struct NamedCatalog {
    pub name: String,
    pub location: Location,
    pub base: PathBuf,
    /// Absent for one from the command line.
    pub place: Option<Place>,
}

/// Reads files, folders, and standard input for `-`. They must hold an Addon.
pub fn load(paths: &[PathBuf]) -> Documents {
    let mut documents = read(paths);
    if documents.addons.is_empty() && documents.problems.is_empty() {
        let names: Vec<_> = paths.iter().map(|path| label(path)).collect();
        documents.problems.push(Diagnostic::new(format!("no Addon found in {}", names.join(", "))).hint(
            "an add-on is a document of `kind: Addon` in a .yaml, .yml or .json file, which `fitout add NAME` \
             writes; hidden files, and chart and kustomization folders, are not read",
        ));
    }
    documents
}

/// As `load`, for a command that can do without an Addon.
pub fn read(paths: &[PathBuf]) -> Documents {
    read_from(paths, &mut io::stdin(), &label)
}

/// Messages call a downloaded catalog's files by its name, not by their place in the cache.
pub(crate) fn read_catalog(folder: PathBuf, downloaded: Option<(PathBuf, String)>) -> Documents {
    let title =
        |path: &Path| match downloaded.as_ref().and_then(|(root, name)| Some((name, path.strip_prefix(root).ok()?))) {
            Some((name, within)) => format!("<catalog {name}>/{}", within.display()),
            None => label(path),
        };
    read_from(&[folder], &mut io::empty(), &title)
}

fn read_from(paths: &[PathBuf], stdin: &mut dyn Read, title: &Title) -> Documents {
    let mut search = Search::default();
    paths.iter().for_each(|path| search.argument(path));
    let mut documents = Documents::default();
    documents.flaws.extend((!search.problems.is_empty()).then_some(Flaw::Unknown));
    documents.problems = search.problems;
    match read_unnamed(&search.files, stdin, title) {
        Ok(files) => files.into_iter().for_each(|(file, contents)| documents.add(file, contents)),
        Err(problem) => {
            documents.problems.push(problem);
            documents.flaws.insert(Flaw::Unknown);
        }
    }
    documents
}

impl Documents {
    fn add(&mut self, file: &Arc<File>, contents: Contents) {
        self.problems.extend(contents.problems);
        self.flaws.extend(contents.flaws);
        self.addons.extend(contents.addons.into_iter().map(|template| (template, file.clone())));
        let base = Arc::new(file.base.clone());
        self.entries.extend(contents.entries.into_iter().map(|entry| (entry.into(), base.clone())));
        self.problems.extend(index(&mut self.configs, contents.configs, "DeploymentConfig"));
        self.problems.extend(index(&mut self.clusters, contents.clusters, "Cluster"));
        for Document { name, spec: location, written, .. } in contents.catalogs {
            let first = self.catalogs.iter().find(|it| it.name == name).and_then(|it| it.place.as_ref());
            self.problems.extend(first.map(|first| repeated("Catalog", &name, first, written.place("metadata.name"))));
            self.catalogs.push(NamedCatalog {
                name,
                location,
                base: file.base.clone(),
                place: Some(written.place("spec")),
            });
        }
        if self.catalogs.len() > limits::CATALOGS {
            let message = format!("there are more Catalogs than the limit of {}", limits::CATALOGS);
            let place = self.catalogs.drain(limits::CATALOGS..).next().and_then(|it| it.place);
            self.problems.push(Diagnostic::new(message).at(place).hint("merge some of them"));
        }
    }

    /// Puts catalogs from the command line ahead of those in the files.
    pub fn prefer_catalogs(&mut self, locations: &[Location]) {
        let named = |location: &Location| NamedCatalog {
            name: location.to_string(),
            location: location.clone(),
            base: ".".into(),
            place: None,
        };
        self.catalogs.splice(..0, locations.iter().map(named));
    }

    /// Puts the Addons in `text` in the place of those in the files.
    pub fn replace_addons(&mut self, text: &str) {
        let file = Arc::new(File { path: "-".into(), real: "-".into(), base: ".".into(), size: 0, is_on_hub: false });
        self.addons.clear();
        self.add(&file, document::read("<command line>", text.as_bytes()));
    }

    /// Adds an object of a hub, whose files are in `base`. Its problems are its own, and are only returned.
    pub fn add_object(&mut self, title: &str, json: &[u8], base: PathBuf) -> Vec<Diagnostic> {
        let mut contents = document::read(title, json);
        contents.flaws.retain(|flaw| matches!(flaw, Flaw::Entry(_)));
        let problems = std::mem::take(&mut contents.problems);
        self.is_on_hub = true;
        self.add(&Arc::new(File { path: title.into(), real: title.into(), base, size: 0, is_on_hub: true }), contents);
        problems
    }

    pub fn has_entries(&self) -> bool {
        !self.entries.is_empty()
    }

    pub fn uses_catalog(&self) -> bool {
        self.templates().any(Template::uses_catalog)
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.addons.iter().map(|(template, _)| template)
    }

    /// Each Addon, with the folder that its paths are relative to.
    pub fn addons(&self) -> impl Iterator<Item = (&Template, &Path)> {
        self.addons.iter().map(|(template, file)| (template, file.base.as_path()))
    }

    /// The `Cluster` that `--cluster` names.
    pub fn cluster(&self, name: &str) -> Result<&Document<Cluster>, Error> {
        self.clusters.get(name).ok_or_else(|| {
            let hint = other_names(name, self.clusters.keys(), "add a document of `kind: Cluster` to the files");
            let unknown = Diagnostic::new(format!("there is no Cluster named `{name}`")).hint(hint);
            Error::Invalid(self.problems.iter().cloned().chain(self.has_sound_settings().then_some(unknown)).collect())
        })
    }

    /// Whether every Cluster and DeploymentConfig could be read.
    fn has_sound_settings(&self) -> bool {
        !self.flaws.contains(&Flaw::Settings) && !self.flaws.contains(&Flaw::Unknown)
    }
}

fn index<T>(by_name: &mut BTreeMap<String, Document<T>>, more: Vec<Document<T>>, kind: &str) -> Vec<Diagnostic> {
    let place = |document: &Document<T>| document.written.place("metadata.name");
    let insert = |document: Document<T>| match by_name.entry(document.name.clone()) {
        Slot::Occupied(first) => Some(repeated(kind, &document.name, &place(first.get()), place(&document))),
        Slot::Vacant(slot) => {
            slot.insert(document);
            None
        }
    };
    more.into_iter().filter_map(insert).collect()
}

fn repeated(kind: &str, name: &str, first: &Place, again: Place) -> Diagnostic {
    let article = if kind.starts_with('a') { "an" } else { "a" };
    Diagnostic::new(format!("there is already {article} {kind} named `{name}`, at {first}"))
        .at(again)
        .hint("rename or remove one of them")
}
