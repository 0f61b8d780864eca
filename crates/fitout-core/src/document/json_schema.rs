//! JSON Schemas of Fitout's own kinds, generated from their types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::Kind;
use crate::addon::{API_VERSION, Spec};
use crate::catalog::{Entry, Location};
use crate::config::Config;
use crate::json::Lenient;
use crate::site::Cluster;

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

impl Kind {
    /// The schema of its `spec`, with the fields of all alternatives side by side.
    pub fn spec_schema(self) -> Value {
        let mut schema = match self {
            Self::Addon => schema_of::<Spec>(),
            Self::AddonVersion => schema_of::<Entry>(),
            Self::Catalog => schema_of::<Location>(),
            Self::Cluster => schema_of::<Cluster>(),
            Self::DeploymentConfig => schema_of::<Config>(),
        };
        if self == Self::Addon {
            schema["properties"]["configurationValues"] =
                json!({"description": "`values`, as a JSON or YAML string.", "type": ["object", "string"]});
        }
        schema
    }

    /// For editors: a whole document of this kind.
    pub fn json_schema(self) -> Value {
        let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
        let text = json!({"type": "string"});
        let metadata = json!({"name": text, "namespace": text, "labels": texts, "annotations": texts});
        let needs_spec = !matches!(self, Self::Cluster | Self::DeploymentConfig);
        let mut schema = json!({
            "$schema": DRAFT,
            "title": self.name(),
            "type": "object",
            "required": Vec::from_iter(["apiVersion", "kind", "metadata"].into_iter().chain(needs_spec.then_some("spec"))),
            "properties": {
                "apiVersion": {"const": API_VERSION},
                "kind": {"const": self.name()},
                "metadata": {"type": "object", "required": ["name"], "properties": metadata},
                "spec": self.spec_schema(),
            },
        });
        each_schema(&mut schema, &as_the_readers_see_it);
        schema
    }
}

/// A type's schema with no references, and with the fields of all alternatives side by side.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    each_schema(&mut schema, &flatten);
    schema
}

/// For editors: a document of any kind.
pub fn json_schema() -> Value {
    let case = |kind: Kind| {
        let mut schema = kind.json_schema();
        schema.as_object_mut().map(|schema| schema.remove("$schema"));
        json!({"if": {"required": ["kind"], "properties": {"kind": {"const": kind.name()}}}, "then": schema})
    };
    json!({
        "$schema": DRAFT,
        "title": "A Fitout document",
        "properties": {"apiVersion": {"const": API_VERSION}, "kind": {"enum": Kind::ALL.map(Kind::name)}},
        "allOf": Kind::ALL.map(case),
    })
}

/// Visits a schema, and then those of its fields and items.
pub(crate) fn each_schema(schema: &mut Value, visit: &dyn Fn(&mut Map<String, Value>)) {
    let Some(schema) = schema.as_object_mut() else { return };
    visit(schema);
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|field| each_schema(field, visit)),
            ("items" | "additionalProperties", inner) => each_schema(inner, visit),
            _ => {}
        }
    }
}

/// Which alternatives exclude each other is left to the readers, whose errors say it better.
fn flatten(schema: &mut Map<String, Value>) {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        for mut variant in
            schema.remove(keyword).unwrap_or_default().items().iter().filter_map(Value::as_object).cloned()
        {
            flatten(&mut variant);
            let word = variant.remove("const");
            let words =
                variant.remove("enum").unwrap_or_default().items().iter().cloned().chain(word).collect::<Vec<_>>();
            if !words.is_empty() {
                let known = schema.entry("enum").or_insert(json!([]));
                *known = known.items().iter().cloned().chain(words).collect();
            }
            let mut types = [schema.remove("type"), variant.remove("type")].map(listed).concat();
            types.sort_by(|a, b| a.text().cmp(b.text()));
            types.dedup();
            schema.extend((!types.is_empty()).then(|| ("type".to_owned(), types.into())));
            let description = variant.remove("description");
            let first = variant.remove("required").and_then(|required| Some(required[0].as_str()?.to_owned()));
            if let Some(Value::Object(mut fields)) = variant.remove("properties") {
                if let Some((Value::Object(field), description)) =
                    first.and_then(|name| fields.get_mut(&name)).zip(description)
                {
                    field.entry("description").or_insert(description);
                }
                schema
                    .entry("properties")
                    .or_insert(json!({}))
                    .as_object_mut()
                    .into_iter()
                    .for_each(|all| all.append(&mut fields));
            }
            for (key, value) in variant {
                schema.entry(key).or_insert(value);
            }
        }
    }
    for keyword in ["type", "enum"] {
        if let Some(Value::Array(list)) = schema.get_mut(keyword) {
            list.retain(|item| !item.is_null() && item != "null");
        }
    }
    if let Some([only]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        schema.insert("type".to_owned(), only.clone());
    }
    schema.retain(|key, value| {
        !matches!(key.as_str(), "title" | "default" | "format") && (key != "additionalProperties" || *value != false)
    });
}

fn listed(one_or_more: Option<Value>) -> Vec<Value> {
    match one_or_more {
        Some(Value::Array(list)) => list,
        one => Vec::from_iter(one),
    }
}

/// They refuse unknown fields, take a string as it is written, and count an empty field as absent.
fn as_the_readers_see_it(schema: &mut Map<String, Value>) {
    if schema.contains_key("properties") {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
    match schema.get("type").cloned() {
        _ if schema.contains_key("enum") => {}
        Some(kind) if kind == "string" => {
            drop(schema.insert("type".to_owned(), json!(["string", "number", "boolean", "null"])))
        }
        Some(Value::String(kind)) => drop(schema.insert("type".to_owned(), json!([kind, "null"]))),
        Some(Value::Array(kinds)) => {
            drop(schema.insert("type".to_owned(), kinds.into_iter().chain(["null".into()]).collect()))
        }
        _ => {}
    }
}
