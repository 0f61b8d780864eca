//! From a file's bytes to its documents.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::node::{Node, Position};
use super::parse::{self, Size};
use crate::diagnostic::Diagnostic;
use crate::limits;

/// The documents of a file, less the empty ones.
///
/// As in `kubectl`, the text is cut at its separators first and each piece is parsed alone. So one
/// document is in memory at a time, and a syntax error costs only its own.
pub(crate) struct Stream<'a> {
    file: Arc<str>,
    text: Cow<'a, str>,
    offset: usize,
    position: Position,
    aliased: Size,
    ready: VecDeque<Result<Node, Diagnostic>>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(file: &Arc<str>, bytes: &'a [u8]) -> Self {
        let (text, ready) = match decode(file, bytes) {
            Ok(text) => (text, VecDeque::new()),
            Err(problem) => (Cow::Borrowed(""), VecDeque::from([Err(problem)])),
        };
        Self { file: Arc::clone(file), text, offset: 0, position: Position::START, aliased: Size::default(), ready }
    }
}

impl Iterator for Stream<'_> {
    type Item = Result<Node, Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && self.offset < self.text.len() && !self.aliased.is_past_alias_limit() {
            let rest = &self.text[self.offset..];
            let (piece, length) = json_piece(rest).unwrap_or_else(|| yaml_piece(rest));
            let mut nodes = Vec::new();
            let outcome = parse::documents(&self.file, piece, self.position, &mut self.aliased, &mut nodes);
            self.ready.extend(nodes.into_iter().map(Ok).chain(outcome.err().map(Err)));
            self.position = self.position.after(&rest[..length]);
            self.offset += length;
        }
        self.ready.pop_front()
    }
}

fn decode<'a>(file: &Arc<str>, bytes: &'a [u8]) -> Result<Cow<'a, str>, Diagnostic> {
    limits::check_file_size(file, bytes.len() as u64)?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    let place = |offset: usize| Position::START.after(&text[..offset]).in_file(file);
    if malformed {
        return Err(Diagnostic::new(format!("the file is not valid {}", encoding.name()))
            .at(place(text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0)))
            .hint("save it as UTF-8"));
    }
    if let Some(offset) = text.bytes().position(|byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')) {
        return Err(Diagnostic::new("YAML allows no control character")
            .at(place(offset))
            .hint("save the file as UTF-8 text; inside double quotes, write an escape such as `\\x1b`"));
    }
    Ok(text)
}

/// A JSON object that another follows with no separator, as `jq` prints them, and its length.
fn json_piece(text: &str) -> Option<(&str, usize)> {
    let opens_object = |text: &str| text.trim_start().starts_with('{');
    if !opens_object(text) {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (piece, rest) = text.split_at(values.byte_offset());
    opens_object(rest).then_some((piece, piece.len()))
}

/// The text before the next `---` line, and its length with that line.
fn yaml_piece(text: &str) -> (&str, usize) {
    let mut length = 0;
    let mut after_directive = false;
    for line in text.split_inclusive('\n') {
        // The parser needs to see the `---` that ends a `%YAML` header.
        if is_separator(line) && !std::mem::take(&mut after_directive) {
            return (&text[..length], length + line.len());
        }
        after_directive |= line.starts_with('%');
        length += line.len();
    }
    (text, length)
}

fn is_separator(line: &str) -> bool {
    // Files that were joined with `cat` keep their byte order marks.
    let rest = line.strip_prefix('\u{feff}').unwrap_or(line).strip_prefix("---").map(str::trim);
    rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with('#') && !rest.contains('\r')))
}
