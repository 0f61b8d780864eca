//! Telling which chart values must not be written to a file.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

/// How the names of credentials end, in lower case and without punctuation.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(pass(word|wd|phrase)|^pass|token|secret|credentials?|dsn|connectionstring\
                   |(api|app|access|account|secret|private|license|licence|encryption|master|signing)key)$";
    Regex::new(pattern).expect("the pattern is valid")
});
/// Such a value names a Secret, or a key in one.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("existing|(pull|tls|cert|certificate|ca)secret$").expect("the pattern is valid"));
static CONTENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"PRIVATE KEY-----|://[^/\s:@]*:[^/\s@]+@").expect("the pattern is valid"));

/// Whether `text` is a private key or a URL with a password, or `key` is the name of a credential.
pub(in crate::import) fn looks_secret(key: &str, text: &str) -> bool {
    let key: String = key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let is_switch = matches!(text, "" | "true" | "false");
    (!is_switch && CREDENTIAL.is_match(&key) && !REFERENCE.is_match(&key)) || CONTENT.is_match(text)
}

/// Removes the values for which `is_secret(key, text)` holds, and those that differ in `twin`, and returns
/// them with their paths. A list goes whole, since no layer of values can add to one.
pub(in crate::import) fn take_out(
    values: &mut Map<String, Value>,
    twin: Option<&Map<String, Value>>,
    is_secret: &dyn Fn(&str, &str) -> bool,
) -> Vec<(Vec<String>, Value)> {
    let mut taken = Vec::new();
    values.retain(|key, value| {
        let other = twin.map(|twin| twin.get(key).unwrap_or(&Value::Null));
        let has_keys = |other: &Map<String, Value>| value.as_object().is_some_and(|map| map.keys().eq(other.keys()));
        let is_alike = other.is_none_or(|other| other == value || other.as_object().is_some_and(has_keys));
        match value {
            Value::Object(map) if is_alike && !map.is_empty() => {
                let below = take_out(map, other.and_then(Value::as_object), is_secret);
                taken.extend(below.into_iter().map(|(path, value)| ([vec![key.clone()], path].concat(), value)));
                !map.is_empty()
            }
            _ if is_alike && !holds(key, value, is_secret) => true,
            _ => {
                taken.push((vec![key.clone()], value.take()));
                false
            }
        }
    });
    taken
}

fn holds(key: &str, value: &Value, is_secret: &dyn Fn(&str, &str) -> bool) -> bool {
    match value {
        Value::String(text) => is_secret(key, text),
        Value::Number(number) => is_secret(key, &number.to_string()),
        Value::Array(items) => items.iter().any(|item| holds(key, item, is_secret)),
        Value::Object(map) => map.iter().any(|(key, value)| {
            // As in a container's `env`.
            let name = map.get("name").and_then(Value::as_str).filter(|_| key == "value");
            holds(name.unwrap_or(key), value, is_secret)
        }),
        Value::Null | Value::Bool(_) => false,
    }
}
