//! `${cluster.*}` and `${vars.*}` in the parsed strings of an Addon.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::embedded;
use crate::diagnostic::Diagnostic;
use crate::site::{Site, Vars, other_names};
use crate::yaml::{Entry, Meaning, Node, Position, Scalar, Shape};

/// A doubled `$` makes it plain text. One that is never closed is caught too, to be reported.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$?)\$\{((?:cluster|vars)\.[^}]*)(\}?)").expect("the pattern is valid"));

/// Fields that say which add-on this is and where it goes, and text that is not the Addon's own.
fn is_verbatim(path: &[&str]) -> bool {
    matches!(
        path,
        ["apiVersion" | "kind" | "status"]
            | ["metadata", "name" | "namespace" | "annotations" | "managedFields"]
            | ["spec", "clusterName" | "clusterRef" | "files" | "pins"]
            | ["spec", "source", "manifests", "inline"]
            | ["spec", "clusters", "selector" | "rollout"]
            | ["spec", "clusters", "overrides", _, "selector"]
    )
}

/// Strings that hold a document. They are parsed first, so that a variable cannot change their structure.
fn is_embedded(path: &[&str]) -> bool {
    matches!(path, ["spec", "configurationValues"] | ["spec", "patches", _, "patch"])
        || matches!(path, ["spec", "clusters", "overrides", _, "patches", _, "patch"])
}

pub(super) fn is_mentioned_in(text: &str) -> bool {
    REFERENCE.is_match(text)
}

/// `text` with `stand_in` for each variable, and the rest as `literal` gives it.
pub fn outline(text: &str, stand_in: &str, literal: impl Fn(&str) -> String) -> String {
    REFERENCE.split(text).map(literal).collect::<Vec<_>>().join(stand_in)
}

/// The part of an Addon at `path`, written so that what looks like a variable stays text.
pub(crate) fn escaped<'a>(value: &'a Value, path: &mut Vec<&'a str>) -> Value {
    if is_verbatim(path) {
        return value.clone();
    }
    let escape = |text: &str| REFERENCE.replace_all(text, "$$$0").into_owned();
    let mut below = |step, child| {
        path.push(step);
        let child = escaped(child, path);
        path.pop();
        child
    };
    match value {
        Value::String(text) => escape(text).into(),
        Value::Array(items) => items.iter().map(|item| below("", item)).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (escape(key), below(key, value))).collect(),
        other => other.clone(),
    }
}

/// A copy of an Addon in which `edit` has replaced each string that mentions a variable.
pub(super) fn rewrite(document: &Node, edit: &mut dyn FnMut(&str, Position) -> String) -> Node {
    rewrite_at(document, &mut Vec::new(), edit)
}

fn rewrite_at<'a>(node: &'a Node, path: &mut Vec<&'a str>, edit: &mut dyn FnMut(&str, Position) -> String) -> Node {
    if is_verbatim(path) || !mentions_any(node) {
        return node.clone();
    }
    let mut below = |step, child, edit: &mut dyn FnMut(&str, Position) -> String| {
        path.push(step);
        let is_packed = is_embedded(path) && Node::text(child).is_some_and(is_mentioned_in);
        let rewritten = match is_packed.then(|| embedded::unpack(child)) {
            Some(Ok(inner)) => rewrite_at(&inner, &mut vec!["embedded"], edit),
            // Its reader says what is wrong.
            Some(Err(_)) => child.clone(),
            None => rewrite_at(child, path, edit),
        };
        path.pop();
        rewritten
    };
    let shape = match &node.shape {
        Shape::Scalar(scalar) => Shape::Scalar(rewrite_scalar(scalar, node.at, edit)),
        Shape::List(items) => Shape::List(items.iter().map(|item| below("", item, edit)).collect()),
        Shape::Map(entries) => {
            let entry = |entry: &'a Entry| Entry {
                key: rewrite_scalar(&entry.key, entry.at, edit),
                value: below(&entry.key.text, &entry.value, edit),
                ..*entry
            };
            Shape::Map(entries.iter().map(entry).collect())
        }
    };
    Node { at: node.at, shape }
}

fn rewrite_scalar(scalar: &Scalar, at: Position, edit: &mut dyn FnMut(&str, Position) -> String) -> Scalar {
    match is_mentioned_in(&scalar.text) {
        true => Scalar { text: edit(&scalar.text, at).into(), meaning: Meaning::Text },
        false => scalar.clone(),
    }
}

fn mentions_any(node: &Node) -> bool {
    let mentions = |text: &str| text.contains("${") && is_mentioned_in(text);
    match &node.shape {
        Shape::Scalar(scalar) => mentions(&scalar.text),
        Shape::List(items) => items.iter().any(mentions_any),
        Shape::Map(entries) => entries.iter().any(|entry| mentions(&entry.key.text) || mentions_any(&entry.value)),
    }
}

/// The variables of one add-on on one site.
pub(super) struct Scope<'a> {
    pub(super) site: Site<'a>,
    /// Those of its configs, which the cluster's own override.
    pub(super) defaults: &'a Vars,
    /// How much more text variables may add.
    pub(super) room: usize,
}

impl Scope<'_> {
    /// What a variable holds is never searched for variables itself.
    pub(super) fn expand(&mut self, text: &str, problems: &mut Vec<Diagnostic>) -> String {
        let replace = |found: &Captures| {
            if !found[1].is_empty() {
                return found[0][1..].to_owned();
            }
            let value = match &found[3] {
                "" => Err(Diagnostic::new("a variable has no closing `}`")
                    .hint("inside `{ }` or `[ ]`, put the whole string in quotes")),
                _ => self.value(&found[2]).and_then(|value| self.make_room(value)),
            };
            value.map_err(|problem| problems.push(problem)).unwrap_or_default()
        };
        REFERENCE.replace_all(text, replace).into_owned()
    }

    fn make_room(&mut self, value: String) -> Result<String, Diagnostic> {
        self.room = self.room.checked_sub(value.len()).ok_or_else(|| {
            Diagnostic::new("variables add more than the limit of 1 MiB to this add-on")
                .hint("keep large values in `valuesFiles`")
        })?;
        Ok(value)
    }

    fn value(&self, name: &str) -> Result<String, Diagnostic> {
        let Site { cluster, clusters, kubernetes, .. } = self.site;
        let unknown = |hint: String| Diagnostic::new(format!("`${{{name}}}` is not defined")).hint(hint);
        let unpicked = || Diagnostic::new(format!("`${{{name}}}` depends on the cluster")).hint(self.site.pick_one());
        if let Some(key) = name.strip_prefix("vars.") {
            if cluster.is_none() && clusters.values().any(|cluster| cluster.spec.vars.contains_key(key)) {
                return Err(unpicked());
            }
            let own = cluster.map(|cluster| &cluster.spec.vars);
            let all = own.into_iter().chain([self.defaults]);
            return all.clone().find_map(|vars| vars.get(key)).cloned().ok_or_else(|| {
                let none = "define it in the `vars` of a Cluster or a DeploymentConfig";
                unknown(other_names(key, all.flat_map(Vars::keys), none))
            });
        }
        match (name, name.strip_prefix("cluster.labels.")) {
            ("cluster.version", _) => Ok(format!("{}.{}", kubernetes.major(), kubernetes.minor())),
            ("cluster.name", _) => Ok(cluster.ok_or_else(unpicked)?.name.clone()),
            (_, Some(key)) => {
                let cluster = cluster.ok_or_else(unpicked)?;
                let none = format!("the Cluster {} has no labels", cluster.name);
                cluster.labels.get(key).cloned().ok_or_else(|| unknown(other_names(key, cluster.labels.keys(), &none)))
            }
            _ => Err(unknown("`cluster` has `name`, `version` and `labels.KEY`".to_owned())),
        }
    }
}
