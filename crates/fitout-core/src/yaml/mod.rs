//! YAML and JSON, read as `kubectl` reads them and written so that it reads them back.
//!
//! No error quotes the input, which may hold secrets.

mod node;
mod parse;
mod scalar;
mod stream;
mod write;

use serde_json::Value;

pub(crate) use self::node::{Entry, Node, Position, Shape};
pub(crate) use self::scalar::{Meaning, Scalar};
pub(crate) use self::stream::Stream;
pub use self::write::to_string;
use crate::diagnostic::{Diagnostic, Place};

/// One document of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub value: Value,
    pub place: Place,
}

/// Parses one document at a time, and leaves out the empty ones. A document with an error does not
/// hide those after it.
pub fn read<'a>(file: &str, bytes: &'a [u8]) -> impl Iterator<Item = Result<Document, Diagnostic>> + use<'a> {
    let file = file.into();
    Stream::new(&file, bytes)
        .map(move |node| node.map(|node| Document { value: node.to_value(), place: node.at.in_file(&file) }))
}
