//! Rewrites a rendered object into one that server-side apply takes, and that means the same.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use crate::apis::{self, Resource, Scope};
use crate::diagnostic::Diagnostic;
use crate::json::Lenient;
use crate::object::Object;
use crate::workload;

/// `resource` is absent when the kind will be known only once an add-on registers it.
pub(super) fn normalise(object: &Object, resource: Option<&Resource>, namespace: &str) -> Result<Value, Diagnostic> {
    let kind = &object.id().kind;
    let mut body = object.body();
    if apis::is_built_in(&kind.group) {
        drop_nulls(&mut body, &Value::Null);
    }
    tidy_metadata(&mut body["metadata"], resource.map_or(Scope::Namespaced, |resource| resource.scope), namespace);
    if resource.is_none_or(|resource| resource.has_status) {
        remove(&mut body, "status");
    }
    match kind.parts() {
        ("", "Secret") => encode_string_data(&mut body)?,
        ("", "Service") => collapse(body.pointer_mut("/spec/ports"), "port", |item| port_key(item, "port"))?,
        // The aggregation controller fills these in.
        ("rbac.authorization.k8s.io", "ClusterRole") if body["aggregationRule"].is_object() => {
            remove(&mut body, "rules");
        }
        ("admissionregistration.k8s.io", _) => {
            for webhook in items_mut(body.get_mut("webhooks")) {
                drop_placeholder_ca(webhook.get_mut("clientConfig"));
            }
        }
        ("apiextensions.k8s.io", _) => drop_placeholder_ca(body.pointer_mut("/spec/conversion/webhook/clientConfig")),
        ("apiregistration.k8s.io", _) => drop_placeholder_ca(body.get_mut("spec")),
        _ => {}
    }
    if let Some(pod) = workload::pod_spec_pointer(kind).and_then(|pointer| body.pointer_mut(pointer)) {
        collapse_in_containers(pod)?;
    }
    Ok(body)
}

/// Removes null map values, but for those that the OpenAPI `schema` marks as nullable.
pub fn drop_nulls(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(map) => map.retain(|key, value| {
            let schema = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            drop_nulls(value, schema);
            !value.is_null() || schema["nullable"] == true
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls(item, &schema["items"])),
        _ => {}
    }
}

fn tidy_metadata(metadata: &mut Value, scope: Scope, namespace: &str) {
    drop_nulls(metadata, &Value::Null);
    for field in ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"] {
        remove(metadata, field);
    }
    match scope {
        Scope::Cluster => remove(metadata, "namespace"),
        Scope::Namespaced if metadata["namespace"].text().is_empty() => metadata["namespace"] = namespace.into(),
        Scope::Namespaced => {}
    }
}

/// The server moves `stringData` to `data` without moving its ownership, so edits and removed keys
/// would go unnoticed.
fn encode_string_data(secret: &mut Value) -> Result<(), Diagnostic> {
    let Some(plain) = secret.as_object_mut().and_then(|secret| secret.remove("stringData")) else { return Ok(()) };
    let mut data = match secret["data"].take() {
        Value::Object(data) => data,
        Value::Null => Map::new(),
        _ => return Err(Diagnostic::new("`data` is not a map")),
    };
    for (key, value) in plain.as_object().ok_or_else(|| Diagnostic::new("`stringData` is not a map"))? {
        let text = value.as_str().ok_or_else(|| {
            Diagnostic::new(format!("`stringData.{key}` is not a string")).hint("put the value in quotes")
        })?;
        data.insert(key.clone(), STANDARD.encode(text).into());
    }
    secret["data"] = data.into();
    Ok(())
}

/// A blank bundle only holds the place for one that is injected later.
fn drop_placeholder_ca(holder: Option<&mut Value>) {
    let Some(holder) = holder else { return };
    if STANDARD.decode(holder["caBundle"].text()).is_ok_and(|pem| pem.trim_ascii().is_empty()) {
        remove(holder, "caBundle");
    }
}

fn collapse_in_containers(pod: &mut Value) -> Result<(), Diagnostic> {
    for list in ["initContainers", "containers"] {
        for container in items_mut(pod.get_mut(list)) {
            let name = container["name"].text().to_owned();
            collapse(container.get_mut("env"), "variable", |item| item["name"].text().to_owned())
                .and_then(|()| collapse(container.get_mut("ports"), "port", |item| port_key(item, "containerPort")))
                .map_err(|problem| Diagnostic {
                    message: format!("in container `{name}`, {}", problem.message),
                    ..problem
                })?;
        }
    }
    Ok(())
}

fn port_key(port: &Value, number: &str) -> String {
    format!("{}/{}", port[number], port["protocol"].as_str().unwrap_or("TCP"))
}

/// Server-side apply refuses two list items with one key, which a plain create accepts.
fn collapse(list: Option<&mut Value>, noun: &str, key_of: impl Fn(&Value) -> String) -> Result<(), Diagnostic> {
    let Some(Value::Array(items)) = list else { return Ok(()) };
    let mut first = std::collections::BTreeMap::new();
    for item in std::mem::take(items) {
        let key = key_of(&item);
        match first.get(&key).and_then(|&index: &usize| items.get(index)) {
            Some(earlier) if *earlier == item => {}
            Some(_) => {
                return Err(Diagnostic::new(format!("the {noun} `{key}` is listed twice, and the entries differ"))
                    .hint("server-side apply takes one entry for each: remove the other"));
            }
            None => {
                first.insert(key, items.len());
                items.push(item);
            }
        }
    }
    Ok(())
}

fn items_mut(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

fn remove(map: &mut Value, key: &str) {
    if let Some(map) = map.as_object_mut() {
        map.remove(key);
    }
}
