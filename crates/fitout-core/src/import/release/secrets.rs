//! Telling which chart values must not be written to a file.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::json::Lenient;
use crate::yaml;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// How the names of credentials end. This and the next three are for a [`plain`] name.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(pass(word|wd|phrase)?|pwd?|token|secret|credentials?|dsn|connectionstring\
         |(api|app|access|account|auth|secret|private|license|licence|encryption|master|signing|session|shared\
         |cookie|hmac|jwt|admin)key|secretkeybase)[0-9]*$",
    )
});
/// Such a value names a Secret or a key in one, or its name only happens to end like a credential's.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "existing|(pull|tls|certs?|certificates?|ca|password|credentials?|from|vars|config|kubernetesio.*)secrets?$\
         |(by|com|proxy|ask)pass$",
    )
});
/// A map of credentials, whatever their own names are.
static HOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern("(secrets|passwords|tokens|apikeys|stringdata|secret(data|envs?|values|files))$"));
/// What says how a Secret is made or found, beside its content.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(name|namespace|ref|path|mode|seconds|policy|annotations|labels)$\
         |^(enabled|create|type|kind|apiversion|valuefrom|provider|algorithm|encoding|size)$",
    )
});
/// A whole value that the program fills in: `${A}`, `$(A)`, Grafana's `$__env{A}` or Argo CD's `$a.b`.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\$(\{\w+\}|\(\w+\)|__\w+\{[^{}]+\}|[a-z][\w-]*([.:][\w-]+){2,})$"));
static CONTENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"PRIVATE KEY-----|://[^/\s:@]*:[^/\s@]+@|://hooks\.slack\.com/services/"));
/// A name with what leads to its value: `name=`, `name: ` or `--name `.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([A-Za-z0-9_.-]+)["']?[ \t]*(?:=|:[ \t"'])|--([A-Za-z0-9_.-]+)[ \t]"#));

/// The name that a value goes by if only its place shows it to be a credential.
const HELD: &str = "credentials";

/// In lower case and without punctuation.
fn plain(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn is_credential(key: &str, text: &str) -> bool {
    let key = plain(key);
    let says_nothing = matches!(text, "" | "true" | "false") || PLACEHOLDER.is_match(text);
    !says_nothing && CREDENTIAL.is_match(&key) && !HARMLESS.is_match(&key)
}

/// Whether `key` is the name of a credential, or `text` has one in it.
pub(in crate::import) fn looks_secret(key: &str, text: &str) -> bool {
    is_credential(key, text) || CONTENT.is_match(text) || assigns_credential(text) || embeds_credential(text)
}

/// As a flag, a query or a line of a configuration file does.
fn assigns_credential(text: &str) -> bool {
    ASSIGNMENT.captures_iter(text).any(|found| {
        let (Some(whole), Some(name)) = (found.get(0), found.get(1).or_else(|| found.get(2))) else { return false };
        let rest = text[whole.end()..].trim_start_matches([' ', '\t']);
        let rest = rest.strip_prefix(['"', '\'']).unwrap_or(rest);
        let value = rest.split(|c: char| c.is_whitespace() || "\"',;&}".contains(c)).next().unwrap_or_default();
        let is_placeholder = ["${", "$(", "$__", "{", "--"].iter().any(|start| value.starts_with(start));
        !is_placeholder && is_credential(name.as_str(), value)
    })
}

/// YAML or JSON in a string, such as a patch.
fn embeds_credential(text: &str) -> bool {
    let has_credential = |value: &Value| (value.is_object() || value.is_array()) && holds("", value, &looks_secret);
    (text.contains('\n') || text.starts_with(['[', '{']) || text.starts_with("- "))
        && yaml::read("", text.as_bytes()).map_while(Result::ok).any(|document| has_credential(&document.value))
}

/// The name that the entry `key` goes by, in a map that goes by `above`.
fn name_below<'a>(above: &str, key: &'a str) -> &'a str {
    let (above, own) = (plain(above), plain(key));
    let is_held = (HOLDER.is_match(&above) || CREDENTIAL.is_match(&above)) && !HARMLESS.is_match(&above);
    let speaks_for_itself = SETTING.is_match(&own) || HARMLESS.is_match(&own) || CREDENTIAL.is_match(&own);
    if is_held && !speaks_for_itself { HELD } else { key }
}

/// As [`name_below`], where the other entries of `map` may tell more.
fn name_in<'a>(above: &str, key: &'a str, map: &'a Map<String, Value>) -> &'a str {
    let beside = |key: &str| map.get(key).and_then(Value::as_str);
    match (key, beside("name"), beside("op").and(beside("path"))) {
        ("value", _, Some(pointer)) => pointer.split('/').fold("", name_below),
        // As in a container's `env`.
        ("value", Some(name), _) if is_credential(name, HELD) => name,
        ("data", ..) if beside("kind") == Some("Secret") => HELD,
        ("key", ..) if ["name", "secretName", "path"].into_iter().any(|it| beside(it).is_some()) => key,
        _ => name_below(above, key),
    }
}

/// Whether a patch, with its `target`, has a value for which `is_secret(key, text)` holds.
pub(in crate::import) fn holds_secret(patch: &Value, is_secret: &dyn Fn(&str, &str) -> bool) -> bool {
    let text = patch["patch"].as_str().map_or_else(|| patch["patch"].to_string(), str::to_owned);
    let sets_data = patch["target"]["kind"].text() == "Secret" && text.replace("metadata", "").contains("data");
    holds("", patch, is_secret)
        || (sets_data && holds(HELD, &patch["patch"], &|key, it| key == HELD && is_secret(key, it)))
}

/// Removes the values for which `is_secret(key, text)` holds, and those that differ in `twin`, and returns
/// them with their paths. A list goes whole, since no layer of values can add to one.
pub(in crate::import) fn take_out(
    values: &mut Map<String, Value>,
    twin: Option<&Map<String, Value>>,
    is_secret: &dyn Fn(&str, &str) -> bool,
) -> Vec<(Vec<String>, Value)> {
    take_below("", values, twin, is_secret)
}

fn take_below(
    above: &str,
    values: &mut Map<String, Value>,
    twin: Option<&Map<String, Value>>,
    is_secret: &dyn Fn(&str, &str) -> bool,
) -> Vec<(Vec<String>, Value)> {
    let names: HashMap<_, _> = values.keys().map(|key| (key.clone(), name_in(above, key, values).to_owned())).collect();
    let mut taken = Vec::new();
    values.retain(|key, value| {
        let name = names.get(key).unwrap_or(key);
        let other = twin.map(|twin| twin.get(key).unwrap_or(&Value::Null));
        let has_keys = |other: &Map<String, Value>| value.as_object().is_some_and(|map| map.keys().eq(other.keys()));
        let is_alike = other.is_none_or(|other| other == value || other.as_object().is_some_and(has_keys));
        match value {
            Value::Object(map) if is_alike && !map.is_empty() => {
                let below = take_below(name, map, other.and_then(Value::as_object), is_secret);
                taken.extend(below.into_iter().map(|(path, value)| ([vec![key.clone()], path].concat(), value)));
                !map.is_empty()
            }
            _ if is_alike && !holds(name, value, is_secret) => true,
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
        Value::Array(items) => items.iter().enumerate().any(|(index, item)| {
            // As in `[--password, word]`.
            let before = index.checked_sub(1).map_or("", |index| items[index].text());
            let is_argument = before.starts_with("--") && !before.contains('=') && !item.text().starts_with('-');
            holds(if is_argument { before } else { key }, item, is_secret)
        }),
        Value::Object(map) => map.iter().any(|(own, value)| holds(name_in(key, own, map), value, is_secret)),
        Value::Null | Value::Bool(_) => false,
    }
}
