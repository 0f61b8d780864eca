//! Fitout's own documents, read strictly and with every error reported.

mod addon;
mod field;
mod names;
mod patches;
mod record;
mod requires;
mod source;
mod suggest;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::addon::{API_VERSION, Addon};
use crate::diagnostic::{Diagnostic, Place, did_you_mean};
use crate::limits;
use crate::yaml::{Node, Position, Stream};

type ReadKind = fn(&mut Contents, &Arc<str>, &Node);

const KINDS: [(&str, ReadKind); 1] = [("Addon", Contents::addon)];

/// An add-on, and where each of its fields was written.
#[derive(Clone, Debug)]
pub struct Declared {
    pub addon: Addon,
    document: Place,
    fields: BTreeMap<Box<str>, Position>,
}

impl Declared {
    /// Where a field such as `spec.requires.2` is, or else its nearest ancestor. `""` is the document.
    pub fn place(&self, path: &str) -> Place {
        std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0))
            .find_map(|path| self.fields.get(path))
            .map_or_else(|| self.document.clone(), |at| at.in_file(&self.document.file))
    }
}

/// What one file holds.
#[derive(Debug, Default)]
pub struct Contents {
    /// The add-ons without an error, disabled ones too.
    pub addons: Vec<Declared>,
    /// In the order of the file.
    pub problems: Vec<Diagnostic>,
    /// The names of the add-ons with an error.
    pub unreadable: BTreeSet<String>,
    /// A document was too broken to tell its name, so it might have been any add-on.
    pub incomplete: bool,
    /// The local files and folders that the documents name, those with an error too, as written.
    pub named_paths: Vec<PathBuf>,
}

/// Reads a file of Fitout documents. Reading stops soon after [`limits::ADDONS`], for the caller to refuse.
pub fn read(file: &str, bytes: &[u8]) -> Contents {
    let file = file.into();
    let mut contents = Contents::default();
    let mut foreign = Vec::new();
    for node in Stream::new(&file, bytes) {
        match node {
            Ok(node) => contents.document(&file, &node, &mut foreign),
            Err(problem) => {
                contents.problems.push(problem);
                contents.incomplete = true;
            }
        }
        if contents.addon_count() > limits::ADDONS {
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
    /// Counts those with an error too.
    pub fn addon_count(&self) -> usize {
        self.addons.len() + self.unreadable.len()
    }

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
        let meant = KINDS.iter().find(|(name, _)| kind.map_or(ours, |kind| suggest::resembles(kind, name)));
        let own_problem = match (meant, kind) {
            (Some((_, read)), _) if ours || api_version.is_none() => return read(self, file, node),
            (Some(_), _) => {
                problem("apiVersion", "unknown `apiVersion`".to_owned(), &format!("write `apiVersion: {API_VERSION}`"))
            }
            (None, Some(kind)) if ours => {
                let names = KINDS.map(|(name, _)| name);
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
        self.problems.push(own_problem);
        self.named_paths.extend(named_paths(node));
        self.give_up(node);
    }

    fn addon(&mut self, file: &Arc<str>, node: &Node) {
        self.named_paths.extend(named_paths(node));
        match field::read(file, node, addon::addon) {
            Ok((addon, fields)) => self.addons.push(Declared { addon, document: node.at.in_file(file), fields }),
            Err(problems) => {
                self.problems.extend(problems);
                self.give_up(node);
            }
        }
    }

    fn give_up(&mut self, node: &Node) {
        match node.get("metadata").and_then(|metadata| metadata.get("name")?.text()) {
            Some(name) => {
                self.unreadable.insert(name.to_owned());
            }
            None => self.incomplete = true,
        }
    }
}

/// Looks at the raw document, so that an Addon with an error does not turn its files into errors too.
fn named_paths(document: &Node) -> Vec<PathBuf> {
    let in_spec = |key| document.get("spec")?.get(key);
    let values_files =
        in_spec("valuesFiles").into_iter().flat_map(|files| files.items().unwrap_or(std::slice::from_ref(files)));
    let local_source = in_spec("source").filter(|source| source.get("git").is_none_or(Node::is_null));
    let contents = local_source.and_then(Node::entries).unwrap_or_default();
    let sources = contents.iter().map(|content| content.value.get("path").unwrap_or(&content.value));
    let patches = in_spec("patches").and_then(Node::items).unwrap_or_default().iter().filter_map(|it| it.get("path"));
    values_files
        .chain(patches)
        .chain(sources)
        .filter_map(Node::text)
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
        .collect()
}
