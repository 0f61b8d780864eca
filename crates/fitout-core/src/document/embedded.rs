//! Fields whose string is itself a YAML or JSON document.

use std::sync::Arc;

use super::Written;
use super::field::Field;
use crate::diagnostic::Diagnostic;
use crate::yaml::{Entry, Node, Position, Shape, Stream};

/// The one document in a scalar's text, placed where the scalar is. Anything else is itself.
pub(crate) fn unpack(node: &Node) -> Result<Node, Diagnostic> {
    let Some(text) = node.text() else { return Ok(node.clone()) };
    let documents: Vec<_> = Stream::new(&Arc::from(""), text.as_bytes()).take(2).collect::<Result<_, _>>()?;
    // Only a block scalar keeps its lines and columns.
    let is_block = text.ends_with('\n') || text.lines().nth(1).is_some();
    let shift = |at: Position| match is_block {
        true => Position { line: node.at.line + at.line - 1, column: node.at.column + at.column - 1 },
        false => node.at,
    };
    match &documents[..] {
        [] => Ok(Node { at: node.at, shape: Shape::Map([].into()) }),
        [only] => Ok(moved(only, &shift)),
        _ => Err(Diagnostic::new("it holds more than one document").hint("remove the `---`")),
    }
}

/// Reads a field that is written either in place or as a string.
pub(super) fn read<T>(field: &Field, reader: impl FnOnce(&Field) -> Option<T>) -> Option<T> {
    match unpack(field.node) {
        Ok(node) => reader(&Field { notes: field.notes, node: &node, path: field.path.clone(), at: field.at }),
        Err(Diagnostic { place, message, hint, .. }) => {
            let line = place.and_then(|place| place.line).map(|line| format!(" (its line {line})"));
            field.fail(format!("is not valid: {message}{}", line.unwrap_or_default()), hint.unwrap_or_default())
        }
    }
}

fn moved(node: &Node, shift: &impl Fn(Position) -> Position) -> Node {
    let entry = |entry: &Entry| Entry { at: shift(entry.at), value: moved(&entry.value, shift), ..entry.clone() };
    let shape = match &node.shape {
        Shape::Scalar(_) => node.shape.clone(),
        Shape::List(items) => Shape::List(items.iter().map(|item| moved(item, shift)).collect()),
        Shape::Map(entries) => Shape::Map(entries.iter().map(entry).collect()),
    };
    Node { at: shift(node.at), shape }
}

/// The document that a field's string holds, if it is a string that has been read once.
pub(crate) fn unpacked(mut written: Written) -> Written {
    written.node = unpack(&written.node).unwrap_or(written.node);
    written
}
