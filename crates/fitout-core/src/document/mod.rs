//! Fitout's own documents, read strictly and with every error reported.

mod addon;
mod catalog;
mod config;
mod eks;
mod embedded;
mod field;
mod header;
mod json_schema;
mod lock;
mod named;
mod names;
mod patches;
mod record;
mod requires;
mod site;
mod source;
mod suggest;
mod template;
mod variables;
mod written;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use self::embedded::{unpack, unpacked};
use self::field::Field;
pub use self::json_schema::{json_schema, schema_of};
pub use self::lock::read_lock;
pub use self::named::NamedPath;
pub(crate) use self::names::{KEY_RULE, VALUE_RULE, is_key, is_label_word};
pub use self::template::{Absence, Binding, Bound, Controls, Declared, Placement, Template, Values};
pub(crate) use self::variables::escaped;
pub use self::variables::outline;
pub use self::written::Written;
use crate::addon::API_VERSION;
use crate::catalog::{Entry, Location};
use crate::config::Config;
use crate::diagnostic::Place;
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::limits;
use crate::selector::Labels;
use crate::site::Cluster;
use crate::yaml::{Node, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Addon,
    AddonVersion,
    Catalog,
    Cluster,
    DeploymentConfig,
}

/// A document of any kind but `Addon`.
#[derive(Clone, Debug)]
pub struct Document<T> {
    pub name: String,
    pub labels: Labels,
    pub spec: T,
    pub written: Written,
}

impl<T> Document<T> {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        let value = &self.written.node.get("metadata")?.get("annotations")?.entry(key)?.value;
        Some(value.text().unwrap_or_default())
    }

    pub(crate) fn annotation_place(&self, key: &str) -> Place {
        self.written.nearest(["metadata", "annotations", key]).1.here()
    }
}

/// What a document with an error would have been.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Addon(String),
    /// A version of the add-on of this name.
    Entry(String),
    /// A Cluster or a DeploymentConfig.
    Settings,
    /// It was too broken to tell, so it might have been anything.
    Unknown,
}

/// What one file holds. The lists have the documents without an error.
#[derive(Debug, Default)]
pub struct Contents {
    /// Disabled ones too.
    pub addons: Vec<Template>,
    pub entries: Vec<Document<Entry>>,
    pub catalogs: Vec<Document<Location>>,
    pub clusters: Vec<Document<Cluster>>,
    pub configs: Vec<Document<Config>>,
    /// In the order of the file.
    pub problems: Vec<Diagnostic>,
    pub flaws: BTreeSet<Flaw>,
    /// The local files and folders that the documents name, those with an error too.
    pub named_paths: Vec<NamedPath>,
    /// How many Addons it has, and how many other documents of ours, with an error or without.
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    addons: usize,
    others: usize,
}

impl Counts {
    /// Adds `more`, and refuses a sum that is past a limit.
    pub fn add(&mut self, more: Self) -> Result<(), Diagnostic> {
        (self.addons, self.others) = (self.addons + more.addons, self.others + more.others);
        let refuse = |what, limit| Diagnostic::new(format!("there are more {what} than the limit of {limit}"));
        match () {
            () if self.addons > limits::ADDONS => {
                Err(refuse("add-ons", limits::ADDONS).hint("split them between several runs"))
            }
            () if self.others > limits::CATALOG_ENTRIES => {
                Err(refuse("catalog entries and settings", limits::CATALOG_ENTRIES).hint("leave out old versions"))
            }
            () => Ok(()),
        }
    }
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Addon, Self::AddonVersion, Self::Catalog, Self::Cluster, Self::DeploymentConfig];

    pub fn name(self) -> &'static str {
        match self {
            Self::Addon => "Addon",
            Self::AddonVersion => "AddonVersion",
            Self::Catalog => "Catalog",
            Self::Cluster => "Cluster",
            Self::DeploymentConfig => "DeploymentConfig",
        }
    }

    /// The path of every field that its reader takes, with `0` for a list's items.
    pub fn fields(self) -> Vec<Box<str>> {
        field::survey(&|field| match self {
            Self::Addon => drop(addon::addon(field)),
            Self::AddonVersion => drop(entry(field)),
            Self::Catalog => drop(location(field)),
            Self::Cluster => drop(cluster(field)),
            Self::DeploymentConfig => drop(settings(field)),
        })
    }
}

type Read<T> = Option<((String, Labels), T)>;

fn entry(field: &Field) -> Read<Entry> {
    let example = "{name: web, version: 1.0.0, source: {chart: {path: ./chart}}}";
    header::document(field, Kind::AddonVersion.name(), names::object_name, (example, catalog::entry))
}

fn location(field: &Field) -> Read<Location> {
    header::document(field, Kind::Catalog.name(), names::object_name, ("{path: ./catalog}", catalog::location))
}

fn cluster(field: &Field) -> Read<Cluster> {
    header::document(field, Kind::Cluster.name(), names::object_name, ("", site::cluster))
}

fn settings(field: &Field) -> Read<Config> {
    header::document(field, Kind::DeploymentConfig.name(), names::object_name, ("", config::spec))
}

/// Reads a file of Fitout documents. Reading stops soon after a limit on their [`Counts`], for the caller to refuse.
pub fn read(file: &str, bytes: &[u8]) -> Contents {
    let file = file.into();
    let mut contents = Contents::default();
    let mut foreign = Vec::new();
    for node in Stream::new(&file, bytes) {
        match node {
            Ok(node) => contents.document(&file, &node, &mut foreign),
            Err(problem) => {
                contents.problems.push(problem);
                contents.flaws.insert(Flaw::Unknown);
            }
        }
        if Counts::default().add(contents.counts).is_err() {
            break;
        }
    }
    // A stray manifest is one mistake, however many objects it has.
    let others = foreign.len().saturating_sub(1);
    contents.problems.extend(foreign.into_iter().next().map(|first| match others {
        0 => first,
        _ => Diagnostic { message: format!("{} (and {others} more in this file)", first.message), ..first },
    }));
    contents.problems.sort();
    contents.problems.dedup();
    contents
}

impl Contents {
    fn document(&mut self, file: &Arc<str>, node: &Node, foreign: &mut Vec<Diagnostic>) {
        if let Some(members) = node.list_members() {
            return members.iter().for_each(|member| self.document(file, member, foreign));
        }
        let text = |key| node.get(key).and_then(Node::text);
        let (api_version, kind) = (text("apiVersion"), text("kind"));
        let problem = |key, message: String, hint: &str| {
            Diagnostic::new(message).at(node.get(key).unwrap_or(node).at.in_file(file)).hint(hint)
        };
        let ours = api_version.is_some_and(|text| text.contains("fitout") || suggest::resembles(text, API_VERSION));
        // A slip in the header is reported with the document's other errors.
        let meant = Kind::ALL.into_iter().find(|it| kind.map_or(ours, |kind| suggest::resembles(kind, it.name())));
        // Other projects have a `Cluster` and a `DeploymentConfig` too.
        let meant = meant.filter(|it| ours || api_version.is_none() || *it == Kind::Addon);
        let own_problem = match (meant, kind) {
            (Some(kind), _) if ours || api_version.is_none() => return self.read_as(kind, Written::new(file, node)),
            (Some(_), _) => {
                problem("apiVersion", "unknown `apiVersion`".to_owned(), &format!("write `apiVersion: {API_VERSION}`"))
            }
            (None, Some(kind)) if ours => {
                let names = Kind::ALL.map(Kind::name);
                let hint = did_you_mean(kind, names).unwrap_or_else(|| format!("write {}", suggest::either(&names)));
                problem("kind", format!("unknown kind `{kind}`"), &hint)
            }
            (None, Some(kind)) => {
                let hint = "to install Kubernetes objects, name their file in an Addon's `spec.source.manifests.path`";
                return foreign.push(problem("kind", format!("`{kind}` is not a kind of Fitout's"), hint));
            }
            (None, None) if node.entries().is_some() => {
                let hint = "an add-on starts with `apiVersion` and `kind: Addon`; list a values file in its Addon's \
                            `spec.valuesFiles`, and keep other files out of this folder";
                return foreign.push(problem("kind", "the document has no `kind`".to_owned(), hint));
            }
            (None, None) => {
                let message = format!("a document must be a map, but this is {}", node.describe());
                return foreign.push(problem("kind", message, "separate documents with a line of `---`"));
            }
        };
        self.note(Kind::Addon, node);
        self.give_up(Kind::Addon, node, vec![own_problem]);
    }

    fn read_as(&mut self, kind: Kind, written: Written) {
        fn read<T>(
            written: &Written,
            reader: fn(&Field) -> Read<T>,
            into: &mut Vec<Document<T>>,
        ) -> Result<(), Vec<Diagnostic>> {
            let ((name, labels), spec) = field::read(&written.file, &written.node, reader)?;
            into.push(Document { name, labels, spec, written: written.clone() });
            Ok(())
        }
        self.note(kind, &written.node);
        let outcome = match kind {
            Kind::Addon => Template::read(written.clone()).map(|template| self.addons.push(template)),
            Kind::AddonVersion => read(&written, entry, &mut self.entries),
            Kind::Catalog => read(&written, location, &mut self.catalogs),
            Kind::Cluster => read(&written, cluster, &mut self.clusters),
            Kind::DeploymentConfig => read(&written, settings, &mut self.configs),
        };
        if let Err(problems) = outcome {
            self.give_up(kind, &written.node, problems);
        }
    }

    fn note(&mut self, kind: Kind, node: &Node) {
        self.named_paths.extend(named::paths(node));
        *if kind == Kind::Addon { &mut self.counts.addons } else { &mut self.counts.others } += 1;
    }

    fn give_up(&mut self, kind: Kind, node: &Node, problems: Vec<Diagnostic>) {
        let name_in = |holder| node.get(holder)?.get("name")?.text().map(str::to_owned);
        let entry = name_in("spec").filter(|_| kind == Kind::AddonVersion).and_then(|name| name.parse().ok());
        self.problems.extend(problems.into_iter().map(|problem| Diagnostic { addon: entry.clone(), ..problem }));
        self.flaws.insert(match kind {
            Kind::Addon => name_in("metadata").map_or(Flaw::Unknown, Flaw::Addon),
            Kind::AddonVersion => name_in("spec").map_or(Flaw::Unknown, Flaw::Entry),
            Kind::Catalog => Flaw::Unknown,
            Kind::Cluster | Kind::DeploymentConfig => Flaw::Settings,
        });
    }
}
