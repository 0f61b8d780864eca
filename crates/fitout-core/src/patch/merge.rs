//! Strategic merge, as `kubectl patch` does it.

use std::collections::VecDeque;

use serde_json::{Map, Value};

use crate::diagnostic::Diagnostic;
use crate::json::Lenient;
use crate::object::GroupKind;
use crate::{apis, workload};

type Fields = Map<String, Value>;

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";

/// How Kubernetes' Go types say that a field is patched, where that is not the default.
#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    ByKey(&'static str),
    Union,
    Replace,
}

/// `path` is a JSON pointer without list indexes.
fn strategy(kind: &GroupKind, path: &str) -> Option<Strategy> {
    if !apis::is_built_in(&kind.group) {
        return None;
    }
    let pod_spec = workload::pod_spec_pointer(kind).or((kind.kind == "PodTemplate").then_some("/template/spec"));
    if let Some(within) = pod_spec.and_then(|pointer| path.strip_prefix(pointer)?.strip_prefix('/')) {
        return Some(Strategy::ByKey(match within.split('/').collect::<Vec<_>>()[..] {
            ["containers" | "initContainers" | "ephemeralContainers"]
            | ["imagePullSecrets" | "resourceClaims" | "schedulingGates" | "volumes"]
            | [_, "env"] => "name",
            ["hostAliases"] => "ip",
            ["topologySpreadConstraints"] => "topologyKey",
            [_, "ports"] => "containerPort",
            [_, "volumeMounts"] => "mountPath",
            [_, "volumeDevices"] => "devicePath",
            _ => return None,
        }));
    }
    match (kind.parts(), path) {
        _ if path.ends_with("/metadata/finalizers") => Some(Strategy::Union),
        _ if path.ends_with("/metadata/ownerReferences") => Some(Strategy::ByKey("uid")),
        (("", "Service"), "/spec/ports") => Some(Strategy::ByKey("port")),
        (("", "ServiceAccount"), "/secrets")
        | (("storage.k8s.io", "CSINode"), "/spec/drivers")
        | (("admissionregistration.k8s.io", _), "/webhooks" | "/webhooks/matchConditions")
        | (("admissionregistration.k8s.io", _), "/spec/matchConditions" | "/spec/variables") => {
            Some(Strategy::ByKey("name"))
        }
        (("", "Node"), "/spec/podCIDRs") => Some(Strategy::Union),
        (("policy", "PodDisruptionBudget"), "/spec/selector") => Some(Strategy::Replace),
        _ => None,
    }
}

/// `None` if the patch deletes the object.
pub(super) fn object(kind: &GroupKind, fields: Fields, patch: &Fields) -> Result<Option<Fields>, Diagnostic> {
    map(kind, "", fields, patch)
}

fn map(kind: &GroupKind, path: &str, mut fields: Fields, patch: &Fields) -> Result<Option<Fields>, Diagnostic> {
    match patch.get(DIRECTIVE).map(Lenient::text) {
        Some("delete") => return Ok(None),
        Some("replace") => fields.clear(),
        None if strategy(kind, path) == Some(Strategy::Replace) => fields.clear(),
        None | Some("merge") => {}
        Some(_) => return Err(problem(path, "has an unknown `$patch`", "write `$patch: delete` or `$patch: replace`")),
    }
    if let Some(kept) = patch.get(RETAIN_KEYS) {
        fields.retain(|key, _| kept.items().iter().any(|name| name == key));
    }
    for (key, change) in patch.iter().filter(|(key, _)| ![DIRECTIVE, RETAIN_KEYS].contains(&key.as_str())) {
        if key.starts_with("$setElementOrder/") || key.starts_with("$deleteFromPrimitiveList/") {
            return Err(problem(path, &format!("has `{key}`, which is not supported"), "use a JSON patch for this"));
        }
        let merged = value(kind, &format!("{path}/{key}"), fields.remove(key).unwrap_or_default(), change)?;
        fields.extend(merged.map(|merged| (key.clone(), merged)));
    }
    Ok(Some(fields))
}

fn value(kind: &GroupKind, path: &str, old: Value, change: &Value) -> Result<Option<Value>, Diagnostic> {
    Ok(match (old, change) {
        (_, Value::Null) => None,
        (Value::Object(old), Value::Object(patch)) => map(kind, path, old, patch)?.map(Value::Object),
        (_, Value::Object(patch)) => map(kind, path, Fields::new(), patch)?.map(Value::Object),
        (Value::Array(old), Value::Array(patch)) => list(kind, path, old, patch)?.map(Value::Array),
        (_, Value::Array(patch)) => list(kind, path, Vec::new(), patch)?.map(Value::Array),
        (_, scalar) => Some(scalar.clone()),
    })
}

fn list(kind: &GroupKind, path: &str, mut old: Vec<Value>, patch: &[Value]) -> Result<Option<Vec<Value>>, Diagnostic> {
    // An item that is nothing but a directive speaks of the whole list.
    let is_directive = |item: &&Value| item.as_object().is_some_and(|it| it.len() == 1 && it.contains_key(DIRECTIVE));
    let (directives, items): (Vec<_>, Vec<_>) = patch.iter().partition(is_directive);
    for directive in directives {
        match directive[DIRECTIVE].text() {
            "replace" => old.clear(),
            "delete" => return Ok(None),
            "merge" => {}
            _ => return Err(problem(path, "has an unknown `$patch`", "write `- $patch: replace`")),
        }
    }
    let strategy = strategy(kind, path);
    if !matches!(strategy, Some(Strategy::ByKey(_) | Strategy::Union)) {
        if items.iter().any(|item| item.get(DIRECTIVE).is_some()) {
            let hint = "give the whole list, or use a JSON patch";
            return Err(problem(path, "has no merge key, so `$patch` cannot pick an item of it", hint));
        }
        return Ok(Some(items.into_iter().cloned().collect()));
    }
    let mut untouched: Vec<_> = old.into_iter().enumerate().collect();
    let mut touched = Vec::new();
    for item in items {
        let found = match strategy {
            Some(Strategy::ByKey(key)) if item[key].is_null() => {
                let hint = "give it to each item, or add an item `$patch: replace` to replace the list";
                return Err(problem(path, &format!("has an item with no `{key}`, by which it is merged"), hint));
            }
            Some(Strategy::ByKey(key)) => find(&untouched, item, key),
            _ => untouched.iter().position(|(_, old)| old == item),
        };
        let (position, old) = found.map(|index| untouched.remove(index)).unzip();
        touched.extend(value(kind, path, old.unwrap_or_default(), item)?.map(|merged| (position, merged)));
    }
    Ok(Some(interleave(untouched.into(), touched)))
}

/// One port number may be there for two protocols, as DNS's is.
fn find(items: &[(usize, Value)], wanted: &Value, key: &str) -> Option<usize> {
    let protocol = |item: &Value| item["protocol"].as_str().unwrap_or("TCP").to_owned();
    let exact = items.iter().position(|(_, item)| item[key] == wanted[key] && protocol(item) == protocol(wanted));
    exact.or_else(|| items.iter().position(|(_, item)| item[key] == wanted[key] && wanted["protocol"].is_null()))
}

/// Keeps the order of each side. An untouched item stays ahead of the patched ones that it preceded.
fn interleave(mut untouched: VecDeque<(usize, Value)>, touched: Vec<(Option<usize>, Value)>) -> Vec<Value> {
    let mut merged = Vec::new();
    for (position, item) in touched {
        while let Some((_, earlier)) = untouched.pop_front_if(|(other, _)| Some(*other) < position) {
            merged.push(earlier);
        }
        merged.push(item);
    }
    merged.extend(untouched.into_iter().map(|(_, item)| item));
    merged
}

fn problem(path: &str, predicate: &str, hint: &str) -> Diagnostic {
    let subject = if path.is_empty() { "it".to_owned() } else { format!("`{}`", path[1..].replace('/', ".")) };
    Diagnostic::new(format!("{subject} {predicate}")).hint(hint)
}
