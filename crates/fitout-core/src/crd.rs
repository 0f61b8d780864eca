//! What a change to a CRD would take away from the objects that exist.

use std::fmt;

use serde_json::Value;

use crate::fields::write_field;
use crate::json::Lenient;

/// Versions that objects may be stored in, and that `new` no longer has.
pub fn dropped_versions<'a>(live: &'a Value, new: &Value) -> Vec<&'a str> {
    let stored = live["status"]["storedVersions"].items().iter().map(Lenient::text);
    stored.filter(|stored| version(new, stored).is_none()).collect()
}

/// A field of a custom resource. `None` stands for each item of a list or value of a map.
#[derive(Clone, Debug, PartialEq)]
pub struct SchemaField(Vec<Option<String>>);

/// For each served version, the fields that the server would prune under `new` and does not now.
/// `status` does not count: controllers write it again.
pub fn dropped_fields<'a>(live: &'a Value, new: &Value) -> Vec<(&'a str, Vec<SchemaField>)> {
    let served = live["spec"]["versions"].items().iter().filter(|old| old["served"] == true);
    let compared = served.filter_map(|old| {
        let name = old["name"].text();
        let mut dropped = Vec::new();
        collect(&old["schema"]["openAPIV3Schema"], &version(new, name)?["schema"]["openAPIV3Schema"], &mut Vec::new(), &mut dropped);
        dropped.retain(|SchemaField(path)| !matches!(path.first(), Some(Some(top)) if ["status", "metadata", "apiVersion", "kind"].contains(&top.as_str())));
        (!dropped.is_empty()).then_some((name, dropped))
    });
    compared.collect()
}

fn version<'a>(crd: &'a Value, name: &str) -> Option<&'a Value> {
    crd["spec"]["versions"].items().iter().find(|version| version["name"] == name)
}

fn keeps_unknown(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
}

fn collect(old: &Value, new: &Value, path: &mut Vec<Option<String>>, dropped: &mut Vec<SchemaField>) {
    let mut descend = |step: Option<&str>, old: &Value, successor: &Value| {
        path.push(step.map(str::to_owned));
        match successor.is_object() {
            true => collect(old, successor, path, dropped),
            false if keeps_unknown(new) => {}
            false => dropped.push(SchemaField(path.clone())),
        }
        path.pop();
    };
    for (name, schema) in old["properties"].as_object().into_iter().flatten() {
        descend(Some(name), schema, new["properties"].get(name).unwrap_or(&new["additionalProperties"]));
    }
    for each in ["items", "additionalProperties"].into_iter().filter(|each| old[each].is_object()) {
        descend(None, &old[each], &new[each]);
    }
    if keeps_unknown(old) && !keeps_unknown(new) && !new["additionalProperties"].is_object() {
        dropped.push(SchemaField(path.iter().cloned().chain([None]).collect()));
    }
}

impl SchemaField {
    /// Whether `object` has a value here that the schema of `version` in `new` has no place for.
    pub fn is_lost_from(&self, object: &Value, new: &Value, version_name: &str) -> bool {
        let schema = version(new, version_name).map_or(&Value::Null, |version| &version["schema"]["openAPIV3Schema"]);
        is_lost(&self.0, object, schema, true)
    }
}

fn is_lost(path: &[Option<String>], value: &Value, schema: &Value, is_root: bool) -> bool {
    let Some((step, rest)) = path.split_first() else { return !schema.is_object() };
    match value {
        Value::Array(items) => step.is_none() && items.iter().any(|item| is_lost(rest, item, &schema["items"], false)),
        Value::Object(map) => {
            map.iter().filter(|(key, _)| step.as_ref().is_none_or(|name| name == *key)).any(|(key, child)| {
                let is_implied = is_root && matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status");
                !is_implied
                    && is_lost(
                        rest,
                        child,
                        schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]),
                        false,
                    )
            })
        }
        _ => false,
    }
}

impl fmt::Display for SchemaField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            Some(name) => write_field(f, name),
            None => f.write_str("[*]"),
        })
    }
}
