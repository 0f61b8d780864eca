//! Keeps secret values out of messages and printed objects, whoever wrote them.
//!
//! To mask `1` or `web` wherever it occurs would garble a message, and the gaps would spell the value.
//! So a long value is masked anywhere, a short one as a word of its own, and the shortest in quotes.

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value;

use crate::issue::{Issue, IssueCode};
use crate::object::{GroupKind, Object};

pub const MASK: &str = "(hidden)";
const SHORTEST_ANYWHERE: usize = 6;
const SHORTEST_WORD: usize = 4;
const SECRET_FIELDS: [&str; 2] = ["data", "stringData"];

#[derive(Default)]
pub struct Redactor {
    /// Indexed by their first bytes, so that masking is one pass however many there are.
    forms: HashMap<[u8; SHORTEST_WORD], HashSet<Box<str>>>,
    /// Values that are too short for `forms`, and are masked where they are all of a text.
    shortest: HashSet<Box<str>>,
    /// Short values that are masked in a field of any type.
    scalars: HashSet<Box<str>>,
}

pub fn is_secret(kind: &GroupKind) -> bool {
    kind.parts() == ("", "Secret")
}

/// Adds the strings and numbers within `value`. A boolean or a small number cannot be told from any other.
pub fn collect(value: &Value, secrets: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => fields.values().for_each(|value| collect(value, secrets)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, secrets)),
        Value::String(text) => secrets.extend(Some(text.clone()).filter(|text| !text.trim().is_empty())),
        Value::Number(number) => secrets.extend(Some(number.to_string()).filter(|text| text.len() >= SHORTEST_WORD)),
        Value::Bool(_) | Value::Null => {}
    }
}

/// Adds every string, number and boolean within `value`.
pub fn collect_all(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => fields.values().for_each(|value| collect_all(value, found)),
        Value::Array(items) => items.iter().for_each(|item| collect_all(item, found)),
        Value::Bool(_) | Value::Number(_) => drop(found.insert(value.to_string())),
        Value::String(_) | Value::Null => collect(value, found),
    }
}

impl Redactor {
    /// As `learn`, and a boolean or a small number is masked too, where it is all of a field.
    pub(crate) fn learn_exactly(&mut self, value: &str) {
        self.learn(value);
        self.scalars.extend((value.len() < SHORTEST_ANYWHERE).then(|| value.into()));
    }

    /// Learns a value in the forms that templates and error messages give it.
    pub fn learn(&mut self, secret: &str) {
        let text = secret.trim();
        if matches!(text, "" | "true" | "false" | "null") {
            return;
        }
        self.add(&STANDARD.encode(secret));
        if text.len() < SHORTEST_WORD {
            self.shortest.insert(text.into());
            return self.learn_quoted(text);
        }
        let json = Value::from(text).to_string();
        let json = &json[1..json.len() - 1];
        let go_json = json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        let forms = [text, json, &go_json, &text.replace('\'', "''"), &url_query(text), &go_float(text)];
        forms.into_iter().for_each(|form| self.add(form));
        // Templates indent the lines of a key or a file.
        text.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORTEST_WORD).for_each(|line| self.add(line));
        if text.len() >= SHORTEST_ANYWHERE {
            (0..3).for_each(|offset| self.add(&within_base64(text, offset)));
        }
    }

    /// Learns the values of `object`, if it is a Secret.
    pub(crate) fn learn_from(&mut self, object: &Object) {
        if is_secret(&object.id().kind) {
            self.learn_from_secret(&object.body());
        }
    }

    /// Secrets also hold user names and ports, so their short values are masked only in quotes.
    pub fn learn_from_secret(&mut self, secret: &Value) {
        for value in SECRET_FIELDS.iter().filter_map(|field| secret[field].as_object()).flat_map(|map| map.values()) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let decoded = STANDARD.decode(&text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            for text in decoded.iter().chain([&text]) {
                if text.trim().len() >= SHORTEST_ANYWHERE { self.learn(text) } else { self.learn_quoted(text.trim()) }
            }
        }
    }

    fn learn_quoted(&mut self, text: &str) {
        if !matches!(text, "true" | "false") {
            ['"', '\'', '`'].into_iter().for_each(|quote| self.add(&format!("{quote}{text}{quote}")));
        }
    }

    fn add(&mut self, form: &str) {
        if let Some(start) = form.as_bytes().first_chunk() {
            self.forms.entry(*start).or_default().insert(form.into());
        }
    }

    pub fn mask(&self, text: &mut String) {
        if self.shortest.contains(text.trim()) {
            return MASK.clone_into(text);
        }
        let (mut masked, mut copied) = (String::new(), 0);
        for (start, _) in text.char_indices() {
            let Some(end) = self.longest_at(text, start) else { continue };
            // Secrets that overlap share one mask.
            if start >= copied {
                masked.extend([&text[copied..start], MASK]);
            }
            copied = copied.max(end);
        }
        if copied > 0 {
            *text = masked + &text[copied..];
        }
    }

    /// The end of the longest secret that begins at `start`.
    fn longest_at(&self, text: &str, start: usize) -> Option<usize> {
        let (before, rest) = text.split_at(start);
        let is_found = |form: &str| {
            rest.strip_prefix(form).is_some_and(|after| {
                form.len() >= SHORTEST_ANYWHERE
                    || !(before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric))
            })
        };
        let forms = self.forms.get(rest.as_bytes().first_chunk::<SHORTEST_WORD>()?)?;
        forms.iter().filter(|form| is_found(form)).map(|form| start + form.len()).max()
    }

    /// Masks the strings, numbers and keys within `value`.
    pub fn mask_value(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.scalars.contains(text.as_str()) => *value = MASK.into(),
            Value::Bool(_) | Value::Number(_) if self.scalars.contains(value.to_string().as_str()) => {
                *value = MASK.into();
            }
            Value::String(text) => self.mask(text),
            Value::Number(number) => {
                let text = number.to_string();
                if self.longest_at(&text, 0) == Some(text.len()) {
                    *value = MASK.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Object(fields) => {
                for (mut key, mut value) in std::mem::take(fields) {
                    // A short secret may well be a field's name too, and a long one hardly.
                    if key.len() >= 2 * SHORTEST_ANYWHERE {
                        self.mask(&mut key);
                    }
                    self.mask_value(&mut value);
                    fields.insert(key, value);
                }
            }
            Value::Bool(_) | Value::Null => {}
        }
    }

    /// An object that is fit to print. A Secret keeps only its keys, as a chart may derive any of its values.
    pub fn masked(&self, object: &Object) -> Value {
        let mut body = object.body();
        self.mask_value(&mut body);
        (body["apiVersion"], body["kind"]) = (object.api_version().into(), object.kind().into());
        for field in SECRET_FIELDS.iter().filter(|_| is_secret(&object.id().kind)) {
            let values = body.get_mut(field).and_then(Value::as_object_mut).into_iter().flatten();
            values.for_each(|(_, value)| *value = MASK.into());
        }
        body
    }

    pub fn mask_issue(&self, issue: &mut Issue) {
        // It names other add-ons, and quotes nobody.
        if issue.code == IssueCode::DependencyNotReady {
            return;
        }
        self.mask(&mut issue.message);
        issue.hint.iter_mut().for_each(|hint| self.mask(hint));
    }
}

/// The base64 digits that depend on `text` alone, where it follows `offset` bytes of something else.
fn within_base64(text: &str, offset: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], text.as_bytes()].concat());
    encoded[(offset * 8).div_ceil(6)..(offset + text.len()) * 8 / 6].to_owned()
}

/// As a template's `urlquery` writes it.
fn url_query(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        match byte {
            b' ' => escaped.push('+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => escaped.push(byte.into()),
            _ => escaped.extend(["%", &hex::encode_upper([byte])]),
        }
    }
    escaped
}

/// As Helm prints a large number among its values: `1.2345678e+07`. Empty for anything else.
fn go_float(text: &str) -> String {
    let number = text.parse::<f64>().ok().filter(|number| number.abs() >= 1e6);
    let written = number.map(|number| format!("{number:e}")).unwrap_or_default();
    written.split_once('e').map(|(digits, exponent)| format!("{digits}e+{exponent:0>2}")).unwrap_or_default()
}
