//! Where things were written, for errors that are found after a document has been read.

use std::fmt;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::Kind;
use crate::addon::API_VERSION;
use crate::diagnostic::Place;
use crate::json::Lenient;
use crate::yaml::{Entry, Node, Position, Shape};

/// A part of a file, still with its positions.
#[derive(Clone)]
pub struct Written {
    pub(crate) file: Arc<str>,
    pub(crate) node: Node,
    at: Position,
}

impl Written {
    pub(crate) fn new(file: &Arc<str>, node: &Node) -> Self {
        Self { file: file.clone(), node: node.clone(), at: node.at }
    }

    /// Where a field such as `spec.requires.2` is, or else its nearest ancestor. `""` is the whole.
    pub fn place(&self, path: &str) -> Place {
        self.nearest(path.split('.')).1.here()
    }

    /// A whole document as JSON that its reader takes to mean the same, and that fits its schema.
    pub fn to_object(&self, kind: Kind) -> Value {
        static SCHEMAS: LazyLock<[Value; 5]> = LazyLock::new(|| Kind::ALL.map(Kind::spec_schema));
        let (text, texts) = (json!({"type": "string"}), json!({"additionalProperties": {"type": "string"}}));
        let metadata = json!({"properties": {"name": text, "namespace": text, "labels": texts, "annotations": texts}});
        let part = |name, schema| self.get(name).map_or_else(|| json!({}), |part| typed(&part.node, schema));
        let (metadata, spec) = (part("metadata", &metadata), part("spec", &SCHEMAS[kind as usize]));
        json!({"apiVersion": API_VERSION, "kind": kind.name(), "metadata": metadata, "spec": spec})
    }

    /// A whole document's `metadata.namespace`.
    pub fn namespace(&self) -> Option<&str> {
        self.node.get("metadata")?.get("namespace")?.text()
    }

    pub(crate) fn here(&self) -> Place {
        self.at.in_file(&self.file)
    }

    /// The field at exactly this path, unless it is empty.
    pub(crate) fn get(&self, path: &str) -> Option<Self> {
        let (depth, found) = self.nearest(path.split('.'));
        (depth == path.split('.').count() && !found.node.is_null()).then_some(found)
    }

    /// Follows keys and list indexes as far as they lead, and counts them. A scalar is placed at its
    /// value, and anything else at its key.
    pub(crate) fn nearest<'a>(&self, steps: impl IntoIterator<Item = &'a str>) -> (usize, Self) {
        let (mut depth, mut node, mut at) = (0, &self.node, self.at);
        for step in steps {
            let item = || node.items()?.get(step.parse::<usize>().ok()?).map(|item| (item, item.at));
            let Some((child, key_at)) = node.entry(step).map(|entry| (&entry.value, entry.at)).or_else(item) else {
                break;
            };
            (depth, node, at) = (depth + 1, child, if child.text().is_some() { child.at } else { key_at });
        }
        (depth, Self { file: self.file.clone(), node: node.clone(), at })
    }
}

/// Text stays as it was written, and an empty field is left out. What `schema` leaves open is read as Helm would.
fn typed(node: &Node, schema: &Value) -> Value {
    let allows = |kind: &str| schema["type"] == kind || schema["type"].items().iter().any(|it| it == kind);
    match &node.shape {
        Shape::Scalar(_) if allows("string") => {
            let (value, text) = (node.to_value(), node.text().unwrap_or_default());
            let is_plain_count = value.as_u64().is_some_and(|count| count.to_string() == text);
            if is_plain_count && allows("integer") { value } else { text.into() }
        }
        Shape::List(items) => items.iter().map(|item| typed(item, &schema["items"])).collect(),
        Shape::Map(entries) if schema["properties"].is_object() => {
            let field = |Entry { key, value, .. }: &Entry| {
                (key.text.to_string(), (!value.is_null()).then(|| typed(value, &schema["properties"][&*key.text])))
            };
            let fields: std::collections::BTreeMap<_, _> = entries.iter().map(field).collect();
            fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
        }
        Shape::Map(entries) if schema["additionalProperties"].is_object() => entries
            .iter()
            .map(|it| (it.key.text.to_string(), typed(&it.value, &schema["additionalProperties"])))
            .collect(),
        _ => node.to_value(),
    }
}

/// Only the place, since the content may be secret.
impl fmt::Debug for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.here())
    }
}
