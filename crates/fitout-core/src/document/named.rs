//! The local files and folders that a document names, which are then not read as documents.

use std::path::PathBuf;

use super::variables;
use crate::yaml::Node;

/// A path as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NamedPath {
    Exact(PathBuf),
    /// It holds variables, and so names other files on other clusters. See [`outline`](super::outline).
    Varying(String),
}

/// Looks at the raw document, so that one with an error does not turn its files into errors too.
pub(super) fn paths(document: &Node) -> Vec<NamedPath> {
    let Some(spec) = document.get("spec") else { return Vec::new() };
    let overrides = spec.get("clusters").and_then(|clusters| clusters.get("overrides")?.items()).unwrap_or_default();
    let files = std::iter::once(spec).chain(overrides).flat_map(|holder| {
        let values = holder.get("valuesFiles").map(|files| files.items().unwrap_or(std::slice::from_ref(files)));
        let patches = holder.get("patches").and_then(Node::items).unwrap_or_default();
        values.into_iter().flatten().chain(patches.iter().filter_map(|patch| patch.get("path")))
    });
    let is_local = |holder: &&Node| holder.get("git").is_none_or(Node::is_null);
    let contents = spec.get("source").filter(is_local).and_then(Node::entries).unwrap_or_default();
    let sources = contents.iter().map(|content| content.value.get("path").unwrap_or(&content.value));
    let catalog = Some(spec).filter(is_local).and_then(|spec| spec.get("path"));
    let written = files.chain(sources).chain(catalog).filter_map(Node::text).filter(|path| !path.is_empty());
    written
        .map(|path| match variables::is_mentioned_in(path) {
            true => NamedPath::Varying(path.to_owned()),
            false => NamedPath::Exact(path.into()),
        })
        .collect()
}
