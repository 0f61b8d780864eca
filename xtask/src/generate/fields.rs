//! The reference of the documents' fields, from their schemas.

use fitout_core::document::Kind;
use fitout_core::json::Lenient;
use serde_json::Value;

pub(super) fn page() -> String {
    let mut page = "# Field reference\n\nEach kind's `spec`, with `apiVersion: fitout.dev/v1alpha1`. [Files](../files.md) says how documents are read.\n".to_owned();
    for kind in Kind::ALL {
        page += &format!("\n## {}\n\n| Field | Type | Meaning |\n|---|---|---|\n", kind.name());
        rows("", &kind.spec_schema(), &mut page);
    }
    page
}

fn rows(prefix: &str, schema: &Value, page: &mut String) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let need = if schema["required"].items().contains(&name.as_str().into()) { ", required" } else { "" };
        let meaning = field["description"].text().split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|");
        *page += &format!("| `{prefix}{name}` | {}{need} | {meaning} |\n", kind(field));
        rows(&format!("{prefix}{name}."), field, page);
        rows(&format!("{prefix}{name}[]."), &field["items"], page);
    }
}

fn kind(schema: &Value) -> String {
    let mut words: Vec<String> = Vec::new();
    for choice in schema["enum"].items().iter().filter_map(Value::as_str).map(|choice| format!("`{choice}`")) {
        words.extend((!words.iter().any(|word| word.eq_ignore_ascii_case(&choice))).then_some(choice));
    }
    if words.is_empty() {
        let types = schema["type"].items().iter().chain([&schema["type"]]).filter_map(Value::as_str);
        words.extend(types.filter(|name| *name != "null").map(|name| match name {
            "array" => format!("list of {}", kind(&schema["items"])),
            "object" if schema["additionalProperties"].is_object() => {
                format!("map of {}", kind(&schema["additionalProperties"]))
            }
            name => name.to_owned(),
        }));
    }
    if words.is_empty() { "any".to_owned() } else { words.join(" or ") }
}
