//! Readers of the names, labels and annotations that Kubernetes and Helm restrict.

use std::collections::BTreeMap;

use super::field::{Field, checked};
use crate::addon::{InvalidName, is_dns_label};

pub(crate) const KEY_RULE: &str = "a key has up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end, \
                        after an optional prefix such as `example.com/`";
pub(crate) const VALUE_RULE: &str =
    "a label value has up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

pub(super) fn namespace(field: &Field) -> Option<String> {
    checked(field, is_dns_label, &InvalidName.to_string())
}

pub(super) fn release_name(field: &Field) -> Option<String> {
    let rule =
        "a release name has up to 63 lower-case letters, digits, `-` and `.`, with a letter or digit at each end";
    checked(field, |text| text.len() <= 63 && is_dns_subdomain(text), rule)
}

pub(super) fn object_name(field: &Field) -> Option<String> {
    let is_name = |text: &str| {
        text.len() <= 253
            && text.split('.').all(|part| !part.is_empty() && part.trim_matches('-') == part)
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    let rule = "a name has up to 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end";
    checked(field, is_name, rule)
}

pub(super) fn capability(field: &Field) -> Option<String> {
    let is_word = |text: &str| !text.contains(|c: char| c.is_whitespace() || c == ',');
    checked(field, is_word, "a capability is one word, such as `ingresscontroller`")
}

pub(super) fn kind(field: &Field) -> Option<String> {
    let is_kind = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_uppercase())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    checked(field, is_kind, "write it as the object's `kind` is written, such as `DaemonSet`")
}

pub(super) fn label_key(field: &Field) -> Option<String> {
    checked(field, is_key, KEY_RULE)
}

pub(super) fn label_value(field: &Field) -> Option<String> {
    let text = possibly_empty(field)?;
    if text.is_empty() || is_label_word(&text) { Some(text) } else { field.fail("is not valid", VALUE_RULE) }
}

pub(super) fn labels(field: &Field) -> Option<BTreeMap<String, String>> {
    keyed(field, "{tier: edge}", (is_key, KEY_RULE), label_value)
}

pub(super) fn annotations(field: &Field) -> Option<BTreeMap<String, String>> {
    keyed(field, "{tier: edge}", (is_key, KEY_RULE), possibly_empty)
}

/// Within the limits of Amazon EKS, which counts characters.
pub(super) fn tags(field: &Field) -> Option<BTreeMap<String, String>> {
    const MOST: usize = 50;
    let is_key = |key: &str| (1..=128).contains(&key.chars().count());
    let tags = keyed(field, "{team: platform}", (is_key, "a tag's key has 1 to 128 characters"), |field| {
        let text = possibly_empty(field)?;
        if text.chars().count() <= 256 {
            Some(text)
        } else {
            field.fail("is too long", "a tag's value has up to 256 characters")
        }
    })?;
    match tags.len() {
        ..=MOST => Some(tags),
        count => field.fail(format!("has {count} entries"), format!("an add-on has up to {MOST} tags")),
    }
}

/// A map with keys of the user's choice. `rule` says which keys are valid.
pub(super) fn keyed<T>(
    field: &Field,
    example: &str,
    (is_key, rule): (fn(&str) -> bool, &str),
    value: fn(&Field) -> Option<T>,
) -> Option<BTreeMap<String, T>> {
    let entries = field.entries(format_args!("write it like `{example}`"))?.iter().map(|entry| {
        let key = &*entry.key.text;
        if !is_key(key) {
            field.notes.report(entry.at, format!("the key `{key}` in {} is not valid", field.subject()), rule);
        }
        Some((key.to_owned(), value(&field.child(key, entry.at, &entry.value))?))
    });
    entries.collect::<Vec<_>>().into_iter().collect()
}

pub(super) fn possibly_empty(field: &Field) -> Option<String> {
    match field.node.text() {
        None if !field.node.is_null() => field.mismatch("a string", "put the value in quotes"),
        text => Some(text.unwrap_or_default().to_owned()),
    }
}

pub(crate) fn is_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_word(name),
        None => is_label_word(text),
    }
}

pub(crate) fn is_label_word(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || matches!(c, '-' | '_' | '.'))
}

fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}
