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
struct SchemaField(Vec<Option<String>>);

/// Fields of one served version that the server would prune under a new CRD, and does not now.
pub struct Loss<'a> {
    pub version: &'a str,
    fields: Vec<SchemaField>,
    schema: &'a Value,
}

/// `status` does not count: controllers write it again.
pub fn losses<'a>(live: &'a Value, new: &'a Value) -> Vec<Loss<'a>> {
    let storage = |crd: &'a Value| crd["spec"]["versions"].items().iter().find(|version| version["storage"] == true);
    let name_of = |version: Option<&'a Value>| version.map(|version| version["name"].text());
    // With no webhook to convert it, an object is pruned by the schema of the version that it is stored in.
    let is_moving =
        name_of(storage(new)) != name_of(storage(live)) && new["spec"]["conversion"]["strategy"] != "Webhook";
    let mut losses = Vec::new();
    for old in live["spec"]["versions"].items().iter().filter(|old| old["served"] == true) {
        let name = old["name"].text();
        for successor in version(new, name).into_iter().chain(storage(new).filter(|_| is_moving)) {
            let (mut fields, schema) = (Vec::new(), &successor["schema"]["openAPIV3Schema"]);
            collect(&old["schema"]["openAPIV3Schema"], schema, &mut Vec::new(), &mut fields);
            fields.retain(|SchemaField(path)| !matches!(path.first(), Some(Some(top)) if is_implied(top)));
            losses.extend((!fields.is_empty()).then_some(Loss { version: name, fields, schema }));
        }
    }
    losses
}

fn is_implied(top_level_field: &str) -> bool {
    matches!(top_level_field, "apiVersion" | "kind" | "metadata" | "status")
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

impl Loss<'_> {
    /// The fields in which `object` has a value that the new schema has no place for.
    pub fn fields_of(&self, object: &Value) -> Vec<String> {
        self.fields
            .iter()
            .filter(|field| is_lost(&field.0, object, self.schema, true))
            .map(ToString::to_string)
            .collect()
    }
}

fn is_lost(path: &[Option<String>], value: &Value, schema: &Value, is_root: bool) -> bool {
    let Some((step, rest)) = path.split_first() else { return !schema.is_object() };
    match value {
        Value::Array(items) => step.is_none() && items.iter().any(|item| is_lost(rest, item, &schema["items"], false)),
        Value::Object(map) => {
            map.iter().filter(|(key, _)| step.as_ref().is_none_or(|name| name == *key)).any(|(key, child)| {
                !(is_root && is_implied(key))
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
