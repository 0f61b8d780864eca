//! Where things were written, for errors that are found after a document has been read.

use std::fmt;
use std::sync::Arc;

use crate::diagnostic::Place;
use crate::yaml::{Node, Position};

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

/// Only the place, since the content may be secret.
impl fmt::Debug for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.here())
    }
}
