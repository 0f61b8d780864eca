//! A parsed document that still knows where and how each part was written.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::scalar::{Meaning, Scalar};
use crate::diagnostic::Place;

/// A line and a column, from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    pub(crate) fn in_file(self, file: &Arc<str>) -> Place {
        Place::at(Arc::clone(file), self.line, self.column)
    }

    /// Where `text` ends if it starts here. The limit on a file's size keeps the counts in range.
    pub(super) fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            Some((_, last)) => {
                Self { line: self.line + text.matches('\n').count() as u32, column: 1 + last.chars().count() as u32 }
            }
            None => Self { line: self.line, column: self.column + text.chars().count() as u32 },
        }
    }
}

/// Clones share their content, which makes anchors and aliases cheap.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) at: Position,
    pub(crate) shape: Shape,
}

#[derive(Clone)]
pub(crate) enum Shape {
    Scalar(Scalar),
    List(Arc<[Node]>),
    /// Merge keys are already replaced by their entries. Of two entries with one key, the later wins.
    Map(Arc<[Entry]>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) key: Scalar,
    pub(crate) at: Position,
    pub(crate) value: Node,
    /// Brought in by `<<`, so that to repeat its key is no mistake.
    pub(crate) merged: bool,
}

impl Node {
    pub(crate) fn is_null(&self) -> bool {
        matches!(&self.shape, Shape::Scalar(Scalar { meaning: Meaning::Null, .. }))
    }

    /// A scalar other than null, as it was written: `1.10`, not `1.1`.
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Scalar(scalar) if !self.is_null() => Some(&scalar.text),
            _ => None,
        }
    }

    pub(crate) fn items(&self) -> Option<&[Node]> {
        match &self.shape {
            Shape::List(items) => Some(items),
            _ => None,
        }
    }

    pub(crate) fn entries(&self) -> Option<&[Entry]> {
        match &self.shape {
            Shape::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries()?.iter().rfind(|entry| &*entry.key.text == key)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The members, if this is a Kubernetes `List`, `RoleList` or the like.
    pub(crate) fn list_members(&self) -> Option<&[Node]> {
        self.get("kind")?.text()?.strip_suffix("List")?;
        let is_named = || self.get("metadata").and_then(|metadata| metadata.get("name")).is_some();
        match self.get("items") {
            Some(items) if items.is_null() && !is_named() => Some(&[]),
            items => items?.items(),
        }
    }

    /// What this is, for a message.
    pub(crate) fn describe(&self) -> &'static str {
        match &self.shape {
            Shape::Map(_) => "a map",
            Shape::List(_) => "a list",
            Shape::Scalar(scalar) => match scalar.meaning {
                Meaning::Null => "empty",
                Meaning::Bool(_) => "a boolean",
                Meaning::Integer(_) | Meaning::Float(_) => "a number",
                Meaning::Text => "a string",
            },
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match &self.shape {
            Shape::Scalar(scalar) => scalar.to_value(),
            Shape::List(items) => items.iter().map(Self::to_value).collect(),
            Shape::Map(entries) => Value::Object(Self::map_of(entries)),
        }
    }

    pub(crate) fn to_map(&self) -> Option<Map<String, Value>> {
        self.entries().map(Self::map_of)
    }

    fn map_of(entries: &[Entry]) -> Map<String, Value> {
        entries.iter().map(|entry| (entry.key.to_key(), entry.value.to_value())).collect()
    }
}
