//! The paths of `ignoreFields`, written as conflicts print them.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::fields::{FieldPath, Segment};

/// `.spec.replicas`, `.data["a.b"]`, `.spec.containers[name="web"].image` or `.webhooks[*].rules`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct FieldPattern {
    text: String,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Field(String),
    Keys(Map<String, Value>),
    Any,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "a field is written like `.spec.replicas`, `.data[\"a.b\"]`, `.spec.containers[name=\"web\"].image` or \
     `.webhooks[*].rules`"
)]
pub struct InvalidPattern;

impl FieldPattern {
    /// The field that the pattern names, if `path` is that field or lies beneath it.
    pub(crate) fn root_of(&self, path: &FieldPath) -> Option<FieldPath> {
        let matches = self.parts.iter().zip(path.segments()).all(|pair| match pair {
            (Part::Any, _) => true,
            (Part::Field(wanted), Segment::Field(name)) => wanted == name,
            (Part::Keys(wanted), Segment::Keys(keys)) => wanted.iter().all(|(key, value)| keys.get(key) == Some(value)),
            _ => false,
        });
        path.prefixes().nth(self.parts.len() - 1).filter(|_| matches)
    }
}

impl FromStr for FieldPattern {
    type Err = InvalidPattern;

    fn from_str(text: &str) -> Result<Self, InvalidPattern> {
        let dotted = if text.starts_with(['.', '[']) { text.to_owned() } else { format!(".{text}") };
        let mut rest = dotted.as_str();
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let (part, after) = next_part(rest).ok_or(InvalidPattern)?;
            parts.push(part);
            rest = after;
        }
        Ok(Self { text: text.to_owned(), parts })
    }
}

fn next_part(text: &str) -> Option<(Part, &str)> {
    if let Some(rest) = text.strip_prefix('.') {
        let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        return (!name.is_empty() && !name.contains(['/', ' ', ']'])).then(|| (Part::Field(name.to_owned()), rest));
    }
    let mut rest = text.strip_prefix('[')?;
    if let Some(rest) = rest.strip_prefix("*]") {
        return Some((Part::Any, rest));
    }
    if rest.starts_with('"') {
        let (name, rest) = literal(rest)?;
        return Some((Part::Field(name.as_str()?.to_owned()), rest.strip_prefix(']')?));
    }
    let mut keys = Map::new();
    loop {
        let (key, after) = rest.split_once('=').filter(|(key, _)| !key.is_empty() && !key.contains(']'))?;
        let (value, after) = literal(after)?;
        keys.insert(key.to_owned(), value);
        match after.strip_prefix(',') {
            Some(more) => rest = more,
            None => return Some((Part::Keys(keys), after.strip_prefix(']')?)),
        }
    }
}

/// Reads a JSON string or number, or else a bare word.
fn literal(text: &str) -> Option<(Value, &str)> {
    if text.starts_with('"') {
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        return Some((values.next()?.ok()?, &text[values.byte_offset()..]));
    }
    let (word, rest) = text.split_at(text.find([',', ']'])?);
    Some((word.parse::<i64>().map_or_else(|_| word.into(), Value::from), rest))
}

crate::written_as_text!(FieldPattern);

impl fmt::Display for FieldPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
