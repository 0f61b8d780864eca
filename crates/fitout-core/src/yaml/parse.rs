//! From the parser's events to nodes: aliases, merge keys, tags and the limits.

use std::collections::HashMap;
use std::sync::Arc;

use serde_saphyr::granit_parser::{self, ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::node::{Entry, Node, Position, Shape};
use super::scalar::{Meaning, Scalar};
use crate::diagnostic::Diagnostic;
use crate::limits;

/// How much a node holds once its aliases are expanded.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    nodes: usize,
    bytes: usize,
    height: usize,
}

impl Size {
    fn hold(&mut self, child: Self) {
        self.nodes += child.nodes;
        self.bytes += child.bytes;
        self.height = self.height.max(child.height + 1);
    }

    pub(super) fn is_past_alias_limit(self) -> bool {
        self.nodes > limits::ALIAS_NODES || self.bytes > limits::ALIAS_BYTES
    }
}

/// Adds to `nodes` the documents in `text`, which stands at `start` in its file, up to the first error.
/// `aliased` is what the file's aliases have added so far.
pub(super) fn documents(
    file: &Arc<str>,
    text: &str,
    start: Position,
    aliased: &mut Size,
    nodes: &mut Vec<Node>,
) -> Result<(), Diagnostic> {
    let events = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
    let mut builder = Builder { file, text, start, events, anchors: HashMap::new(), written: 0, aliased };
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(()),
            (event, at) if event.is_node() => {
                nodes.extend(Some(builder.node(event, at, 0)?.0).filter(|node| !node.is_null()));
            }
            _ => {}
        }
    }
}

struct Builder<'a> {
    file: &'a Arc<str>,
    text: &'a str,
    start: Position,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, (Shape, Size)>,
    written: usize,
    aliased: &'a mut Size,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Position), Diagnostic> {
        match self.events.next_event() {
            Some(Ok((event, span))) => Ok((event, self.position(&span.start))),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Err(self.error(self.start, "the document ends too early", "check that the file is complete")),
        }
    }

    /// Builds the node that `event` starts, inside `depth` maps and lists.
    fn node(&mut self, event: Event<'a>, at: Position, depth: usize) -> Result<(Node, Size), Diagnostic> {
        self.written += 1;
        if self.written > limits::DOCUMENT_NODES {
            let message = format!("the document is past the limit of {} keys and values", limits::DOCUMENT_NODES);
            return Err(self.error(at, message, "split it into several documents"));
        }
        let anchor = event.anchor_id();
        let (shape, size) = match event {
            Event::Scalar { value, style, tag, .. } => {
                let scalar = self.scalar(&value, style, tag.as_deref(), at)?;
                (Shape::Scalar(scalar), Size { nodes: 1, bytes: value.len(), height: 0 })
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, at, depth)?,
            _ if depth == limits::NESTING => return Err(self.too_deep(at)),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            _ => self.map(depth + 1)?,
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (shape.clone(), size));
        }
        Ok((Node { at, shape }, size))
    }

    /// As `node`, for a place where the result must be a JSON value.
    fn value(&mut self, event: Event<'a>, at: Position, depth: usize, parent: &mut Size) -> Result<Node, Diagnostic> {
        let (node, size) = self.node(event, at, depth)?;
        if matches!(node.shape, Shape::Scalar(Scalar { meaning: Meaning::Float(float), .. }) if !float.is_finite()) {
            return Err(self.error(
                at,
                "JSON has no infinity and no NaN",
                "put the value in quotes to make it a string",
            ));
        }
        parent.hold(size);
        Ok(node)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>, at: Position) -> Result<Scalar, Diagnostic> {
        match tag {
            None if matches!(style, ScalarStyle::Plain { .. }) => Ok(Scalar::new(text, Meaning::of(text))),
            None => Ok(Scalar::new(text, Meaning::Text)),
            Some(tag) => {
                let name = tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default();
                Scalar::tagged(text, &name).ok_or_else(|| {
                    self.error(at, format!("the value does not fit its tag `!!{name}`"), "remove the tag")
                })
            }
        }
    }

    fn alias(&mut self, anchor: usize, at: Position, depth: usize) -> Result<(Shape, Size), Diagnostic> {
        let Some((shape, size)) = self.anchors.get(&anchor).cloned() else {
            return Err(self.error(at, "the alias is inside its own anchor", "a value cannot contain itself"));
        };
        self.aliased.hold(size);
        if self.aliased.is_past_alias_limit() {
            let (nodes, mebibytes) = (limits::ALIAS_NODES, limits::ALIAS_BYTES >> 20);
            let message = format!("aliases expand past the limit of {nodes} keys and values, or {mebibytes} MiB");
            return Err(self.error(at, message, "look for anchors that are made of other aliases"));
        }
        if depth + size.height > limits::NESTING {
            return Err(self.too_deep(at));
        }
        Ok((shape, size))
    }

    fn list(&mut self, depth: usize) -> Result<(Shape, Size), Diagnostic> {
        let (mut items, mut size) = (Vec::new(), Size { nodes: 1, bytes: 0, height: 1 });
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok((Shape::List(items.into()), size)),
                (event, at) => items.push(self.value(event, at, depth, &mut size)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<(Shape, Size), Diagnostic> {
        let (mut entries, mut size) = (Vec::new(), Size { nodes: 1, bytes: 0, height: 1 });
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok((Shape::Map(entries.into()), size));
            }
            let merges = is_merge_key(&event);
            let (key, key_size) = self.node(event, at, depth)?;
            size.hold(key_size);
            let key = match key.shape {
                Shape::Scalar(scalar) if scalar.meaning != Meaning::Null => scalar,
                Shape::Scalar(_) => return Err(self.error(at, "a key cannot be null", "put the key in quotes")),
                _ => return Err(self.error(at, "a key cannot be a map or a list", TEMPLATE_HINT)),
            };
            let (event, value_at) = self.next()?;
            let value = self.value(event, value_at, depth, &mut size)?;
            if merges {
                self.merge(&value, at, &mut entries)?;
            } else {
                entries.push(Entry { key, at, value, merged: false });
            }
        }
    }

    /// As in `kubectl`, a merge overrides the keys above it, and the first of several maps wins.
    fn merge(&self, maps: &Node, at: Position, entries: &mut Vec<Entry>) -> Result<(), Diagnostic> {
        for map in maps.items().unwrap_or(std::slice::from_ref(maps)).iter().rev() {
            let more = map.entries().ok_or_else(|| {
                self.error(at, "`<<` takes a map or a list of maps", "write `<<: *name`, where `&name` marks a map")
            })?;
            entries.extend(more.iter().map(|entry| Entry { merged: true, ..entry.clone() }));
        }
        Ok(())
    }

    fn position(&self, marker: &Marker) -> Position {
        let (lines, columns) = (marker.line().saturating_sub(1) as u32, marker.col() as u32);
        Position { line: self.start.line + lines, column: columns + if lines == 0 { self.start.column } else { 1 } }
    }

    fn error(&self, at: Position, message: impl Into<String>, hint: &str) -> Diagnostic {
        Diagnostic::new(message).at(at.in_file(self.file)).hint(hint)
    }

    fn too_deep(&self, at: Position) -> Diagnostic {
        self.error(at, format!("nesting is deeper than the limit of {}", limits::NESTING), "flatten the data")
    }

    fn syntax_error(&self, error: &ScanError) -> Diagnostic {
        let at = self.position(error.marker());
        let line = |back| self.text.lines().nth(error.marker().line().saturating_sub(back)).unwrap_or_default();
        let message = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return self.too_deep(at),
            // The parser's own message shows the character.
            ErrorKind::UnexpectedCharacter { .. } => "unexpected character".to_owned(),
            kind => kind.to_string(),
        };
        self.error(at, format!("invalid YAML: {message}"), syntax_hint(error.kind(), line(2), line(1)))
    }
}

const TEMPLATE_HINT: &str = "this file is not a template: put a value that starts with `{{` in quotes";

fn is_merge_key(event: &Event<'_>) -> bool {
    let is_merge_tag = |tag: &Tag| tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|name| name == "merge");
    matches!(event.scalar(), Some(("<<", style)) if event.tag().map_or(matches!(style, ScalarStyle::Plain { .. }), is_merge_tag))
}

fn syntax_hint(kind: &ErrorKind, above: &str, line: &str) -> &'static str {
    let indentation = &line[..line.len() - line.trim_start().len()];
    match kind {
        _ if indentation.contains(|c| c != ' ') => "indent with ordinary spaces, not tabs or no-break spaces",
        _ if [above, line].iter().any(|line| line.contains(":\u{a0}")) => {
            "a no-break space follows a colon here or just above: type an ordinary one"
        }
        _ if line.starts_with("```") => "remove the Markdown fence",
        _ if line.contains("{{") => TEMPLATE_HINT,
        ErrorKind::UnknownAnchor => {
            "an `*alias` needs its `&anchor` earlier in the same document; put a value that starts with `*` in quotes"
        }
        ErrorKind::CommentNotSeparated => "put a space before the `#`",
        ErrorKind::UnclosedQuotedScalar => "close the quote that opens here",
        ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
            "inside double quotes, write a backslash as `\\\\`; or use single quotes"
        }
        ErrorKind::UnclosedFlowCollection { .. }
        | ErrorKind::MismatchedFlowCollectionEnd { .. }
        | ErrorKind::MisplacedFlowCollectionEnd
        | ErrorKind::ExpectedFlowMappingSeparator
        | ErrorKind::ExpectedFlowSequenceSeparator => "check the brackets and commas here and just above",
        ErrorKind::InvalidBlockScalarHeader
        | ErrorKind::MissingAnchorOrAliasName
        | ErrorKind::PlainScalarStartsWithDashFlowIndicator
        | ErrorKind::UnexpectedCharacter { .. } => {
            "put a value that starts with a sign such as `>`, `*` or `@` in quotes: `version: \">=1.14\"`"
        }
        _ => "check the indentation, colons and quotes here and just above; put a value that holds `: ` in quotes",
    }
}
