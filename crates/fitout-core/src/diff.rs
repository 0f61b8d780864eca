//! The fields in which two versions of an object differ, with secret values masked.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value};

use crate::fields::write_field;
use crate::object::{GroupKind, Object};
use crate::record::Rendering;
use crate::redact::{MASK, Redactor, is_secret};
use crate::{adoption, marks};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub path: String,
    /// Absent for a field that is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// Absent for a field that is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

/// How one object differs between two revisions.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectDiff {
    pub resource: String,
    pub presence: Presence,
    /// Empty unless both have it.
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Added,
    Removed,
    Changed,
}

/// The objects that differ, with every Secret's values and all from `valuesFrom` masked.
pub fn between(before: &Rendering, after: &Rendering) -> Vec<ObjectDiff> {
    let mut redactor = Redactor::default();
    let [old, new] = [before, after].map(|rendering| {
        rendering.teach_all(&mut redactor);
        rendering.objects().map(|object| (object.id(), object)).collect::<BTreeMap<_, &Object>>()
    });
    let ids: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let of_objects = ids.into_iter().map(|id| {
        let (presence, changes) = match (old.get(id), new.get(id)) {
            (Some(old), Some(new)) if old == new => (Presence::Changed, Vec::new()),
            (Some(old), Some(new)) => (Presence::Changed, changes(&id.kind, old.body(), new.body(), &redactor)),
            (Some(_), None) => (Presence::Removed, Vec::new()),
            (None, _) => (Presence::Added, Vec::new()),
        };
        ObjectDiff { resource: id.to_string(), presence, changes }
    });
    let of_eks = before.eks.as_ref().zip(after.eks.as_ref()).map(|(old, new)| {
        let [old, new] = [old, new].map(|settings| serde_json::json!(settings));
        let changes = changes(&GroupKind::new("", ""), old, new, &redactor);
        ObjectDiff { resource: "The settings in Amazon EKS".to_owned(), presence: Presence::Changed, changes }
    });
    of_objects.chain(of_eks).filter(|diff| diff.presence != Presence::Changed || !diff.changes.is_empty()).collect()
}

/// What changes from `before`, which is null for a new object, to `after`.
pub fn changes(kind: &GroupKind, mut before: Value, mut after: Value, redactor: &Redactor) -> Vec<Change> {
    adoption::drop_ownership_marks(&mut before, &after);
    for object in [&mut before, &mut after] {
        strip_bookkeeping(object);
    }
    let mut changes = Vec::new();
    compare(&mut String::new(), Some(&before), Some(&after), &mut changes);
    for Change { path, before, after } in &mut changes {
        let is_hidden = is_secret(kind) && (path.starts_with(".data") || path.starts_with(".stringData"));
        before.iter_mut().chain(after).for_each(|value| mask(value, is_hidden, redactor));
        redactor.mask(path);
    }
    changes
}

/// Masks what `redactor` knows in `value`, or if it `is_hidden`, all but its keys.
pub fn mask(value: &mut Value, is_hidden: bool, redactor: &Redactor) {
    match value {
        Value::Object(map) if is_hidden => map.values_mut().for_each(|value| *value = MASK.into()),
        _ if is_hidden => *value = MASK.into(),
        _ => redactor.mask_value(value),
    }
}

/// Removes what the server, Fitout and earlier tools keep about an object, as against the object.
fn strip_bookkeeping(object: &mut Value) {
    const ANNOTATIONS: [&str; 5] = [
        marks::DIGEST,
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
        crate::marks::LAST_APPLIED,
        marks::CREATED,
    ];
    let mut fields = object.as_object_mut().map(std::mem::take).unwrap_or_default();
    fields.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "status"));
    let mut metadata = Map::new();
    for (section, noise) in [
        ("labels", &[marks::MANAGED, marks::ADDON][..]),
        ("annotations", &ANNOTATIONS),
        ("finalizers", &[]),
        ("ownerReferences", &[]),
    ] {
        let mut value =
            fields.get_mut("metadata").and_then(|all| all.get_mut(section)).map(Value::take).unwrap_or_default();
        if let Value::Object(map) = &mut value {
            map.retain(|key, _| !noise.contains(&key.as_str()));
        }
        if !noise.is_empty() && value.is_null() {
            value = Map::new().into();
        }
        metadata.extend((!value.is_null()).then(|| (section.to_owned(), value)));
    }
    fields.insert("metadata".to_owned(), metadata.into());
    *object = fields.into();
}

fn compare(path: &mut String, before: Option<&Value>, after: Option<&Value>, changes: &mut Vec<Change>) {
    if before == after {
        return;
    }
    let length = path.len();
    let mut descend = |step: String, before: Option<&Value>, after: Option<&Value>| {
        path.push_str(&step);
        compare(path, before, after, changes);
        path.truncate(length);
    };
    match (before, after) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let mut step = String::new();
                let _ = write_field(&mut step, key);
                descend(step, old.get(key), new.get(key));
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if let Some((old, new)) = by_name(old, new) => {
            let added = new.iter().filter(|(name, _)| !old.iter().any(|(other, _)| other == name));
            for (name, _) in old.iter().chain(added) {
                let [before, after] =
                    [&old, &new].map(|items| items.iter().find(|(other, _)| other == name).map(|(_, item)| *item));
                descend(format!("[name={}]", Value::from(*name)), before, after);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new)))
            if old.len() == new.len() && old.iter().all(Value::is_object) =>
        {
            old.iter()
                .zip(new)
                .enumerate()
                .for_each(|(index, (old, new))| descend(format!("[{index}]"), Some(old), Some(new)));
        }
        _ => changes.push(Change { path: path.clone(), before: before.cloned(), after: after.cloned() }),
    }
}

type Named<'a> = Vec<(&'a str, &'a Value)>;

/// Both lists by their items' names, if those tell the items apart and nothing was merely moved.
fn by_name<'a>(old: &'a [Value], new: &'a [Value]) -> Option<(Named<'a>, Named<'a>)> {
    let named = |items: &'a [Value]| {
        let named: Named = items.iter().map(|item| Some((item["name"].as_str()?, item))).collect::<Option<_>>()?;
        let names: BTreeSet<_> = named.iter().map(|(name, _)| *name).collect();
        (names.len() == named.len()).then_some((named, names))
    };
    let ((old, old_names), (new, new_names)) = (named(old)?, named(new)?);
    let in_both = |items: &Named<'a>| -> Vec<&str> {
        items
            .iter()
            .map(|(name, _)| *name)
            .filter(|name| old_names.contains(name) && new_names.contains(name))
            .collect()
    };
    (in_both(&old) == in_both(&new)).then_some((old, new))
}
