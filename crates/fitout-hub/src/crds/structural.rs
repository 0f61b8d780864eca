//! From a type's JSON Schema to the dialect that the API server takes.
//!
//! It must accept what a file may say. What it lets pass, the hub reads as it reads a file.

use fitout_core::json::Lenient;
use serde_json::{Map, Value, json};

use super::rules;
use crate::api::Kind;

const KEEP_WHOLE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

/// `path` leads from the spec to this schema, like `.patches.*.target`, or else starts with `status`.
pub(super) fn of(schema: Value, path: &str, kind: Kind) -> Value {
    let mut schema = if let Value::Object(schema) = schema { schema } else { Map::new() };
    schema.remove("uniqueItems");
    if !path.starts_with("status") {
        loosen(&mut schema, path, kind);
    }
    match schema.get("type") {
        Some(Value::String(single)) => {
            if single == "object"
                && !schema.contains_key("properties")
                && schema.get("additionalProperties").is_none_or(Value::is_boolean)
            {
                schema.remove("additionalProperties");
                schema.insert(KEEP_WHOLE.to_owned(), true.into());
            }
            // Server-side apply would merge these, and turn a map that it has emptied into null.
            if schema.contains_key(KEEP_WHOLE) || path == ".clusters" {
                schema.insert("x-kubernetes-map-type".to_owned(), "atomic".into());
            }
        }
        // The dialect has one type a field, with one exception.
        several => {
            let marker = if several == Some(&json!(["integer", "string"])) { INT_OR_STRING } else { KEEP_WHOLE };
            schema.retain(|keyword, _| matches!(keyword.as_str(), "description" | "maxLength" | "multipleOf"));
            schema.insert(marker.to_owned(), true.into());
        }
    }
    for (keyword, inner) in &mut schema {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => {
                fields.iter_mut().for_each(|(name, field)| *field = of(field.take(), &format!("{path}.{name}"), kind));
            }
            ("items", item) => *item = of(item.take(), &format!("{path}.*"), kind),
            ("additionalProperties", value) => {
                *value = of(value.take(), &format!("{path}.*"), kind);
                // Or `matchLabels: {gpu: }` would lose its entry, and select every cluster.
                value["nullable"] = true.into();
            }
            _ => {}
        }
    }
    schema.extend(rules::limits(path).map(|(keyword, limit)| (keyword.to_owned(), limit.into())));
    let rules = rules::at(path, kind);
    schema.extend((!rules.is_empty()).then(|| ("x-kubernetes-validations".to_owned(), rules.into())));
    schema.into()
}

/// Admits the spellings that the readers take besides the type's own.
fn loosen(schema: &mut Map<String, Value>, path: &str, kind: Kind) {
    if path == ".vars.*" {
        schema.remove("type");
        // An unquoted `1.10` would arrive as `1.1`.
        schema.insert("multipleOf".to_owned(), 1.into());
    } else if [".soak", ".tags.*", ".tolerationSeconds"].iter().any(|end| path.ends_with(end)) {
        schema.insert("type".to_owned(), json!(["integer", "string"]));
    }
    let Some(Value::Array(words)) = schema.get_mut("enum") else { return };
    if path.starts_with(".tolerations") {
        words.push("".into());
    } else if kind == Kind::Addon && !path.starts_with(".clusters") {
        let words = Vec::from_iter(words.iter().map(Value::text)).join("|");
        schema.remove("enum");
        schema.insert("pattern".to_owned(), format!(r"^({words})$|\$\{{(cluster|vars)\.").into());
    }
}
