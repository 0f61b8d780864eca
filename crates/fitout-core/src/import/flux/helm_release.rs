//! A HelmRelease, as an Addon.

use serde_json::{Map, Value, json};

use super::common::add_patches;
use super::tree::{Object, Tree};
use crate::addon::LONGEST_RELEASE_NAME;
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::import::release::{Withheld, adopting, looks_secret, set_source, take_out};
use crate::import::{Document, Field};
use crate::json::Lenient;
use crate::sops::CIPHERTEXT;

pub(super) fn convert(tree: &Tree, object: &Object, name: &str) -> (Document, Option<Withheld>) {
    let (record, id) = (&object.record, &object.id);
    let target = record.text_at("spec.targetNamespace");
    let default_name = || target.as_ref().map_or_else(|| id.name.clone(), |target| format!("{target}-{}", id.name));
    let release = shortened(record.text_at("spec.releaseName").unwrap_or_else(default_name));
    let namespace = target.as_deref().unwrap_or(&id.namespace);
    let mut addon = adopting(name, &release, namespace, record.place());
    let note = |message: String, hint: &str| tree.import.note(Diagnostic::new(message).at(record.place()).hint(hint));
    if target.is_none() && object.body["metadata"]["namespace"].is_null() {
        let hint = "if something else gives it one, set `namespace`";
        note(format!("{} names no namespace, and is taken to be in `default`", record.title()), hint);
    }
    let storage = record.text_at("spec.storageNamespace").unwrap_or_else(|| id.namespace.clone());
    if storage != namespace {
        let hint = format!(
            "its objects are taken over all the same, with no revision to roll back to; afterwards, run \
             `kubectl -n {storage} delete secret -l owner=helm,name={release}`"
        );
        note(format!("Helm's record of `{release}` is in {storage}, where Fitout does not look for it"), &hint);
    }
    set_source(&tree.import, &mut addon, tree.chart(object));
    set_behaviour(record, &mut addon);
    for renderer in record.items_at("spec.postRenderers").iter().filter_map(|renderer| renderer.get("kustomize")) {
        add_patches(&mut addon, object, &renderer, |_| true);
    }
    let mut values = record.get("spec.values").and_then(|values| values.values()).unwrap_or_default();
    let references = record.items_at("spec.valuesFrom");
    let references: Vec<_> =
        references.iter().map(|it| values_from(it, &id.namespace, namespace, &mut values)).collect();
    addon.set("valuesFrom", references);
    let is_unknown = |text: &str| object.unknown.iter().any(|it| text.contains(it));
    let is_secret = |key: &str, text: &str| {
        text.contains(CIPHERTEXT) || is_unknown(text) || (object.is_live() && looks_secret(key, text))
    };
    for key in values.keys().filter(|key| is_unknown(key)) {
        let message =
            format!("the key `{key}` of its values has a variable that only the cluster knows, and is left out");
        note(message, "add it to `values` as `helm get values` shows it: --create-secrets cannot find it");
    }
    values.retain(|key, _| !is_unknown(key));
    // A key with such a variable has another name in the running release, so the map around it goes whole.
    let known = without_keys(&values, &is_unknown);
    let paths = take_out(&mut values, Some(&known), &is_secret).into_iter().map(|(path, _)| path).collect();
    addon.set("values", values);
    let withheld = Withheld::of(&mut addon, paths).map(|withheld| withheld.recorded_in(&storage));
    (addon, withheld)
}

fn without_keys(map: &Map<String, Value>, is_dropped: &dyn Fn(&str) -> bool) -> Map<String, Value> {
    let kept = map.iter().filter(|(key, _)| !is_dropped(key));
    kept.map(|(key, value)| (key.clone(), without_keys_inside(value, is_dropped))).collect()
}

fn without_keys_inside(value: &Value, is_dropped: &dyn Fn(&str) -> bool) -> Value {
    match value {
        Value::Object(map) => without_keys(map, is_dropped).into(),
        Value::Array(items) => items.iter().map(|item| without_keys_inside(item, is_dropped)).collect(),
        other => other.clone(),
    }
}

/// As Flux fits a name to Helm's limit.
fn shortened(name: String) -> String {
    match name.get(..40).filter(|_| name.len() > LONGEST_RELEASE_NAME) {
        Some(start) => format!("{start}-{}", &Digest::of_bytes(name.as_bytes()).as_str()[..12]),
        None => name,
    }
}

fn set_behaviour(record: &Field, addon: &mut Document) {
    addon.copy("timeout", record.get("spec.upgrade.timeout"));
    record.get("spec.install.createNamespace").iter().for_each(Field::take);
    for crds in ["spec.install.crds", "spec.upgrade.crds"].iter().filter_map(|path| record.get(path)) {
        if crds.text().is_some_and(|policy| policy == "Skip") {
            crds.note(
                "is not carried over: a chart's `crds/` are always applied",
                "a `$patch: delete` leaves them out",
            );
        }
    }
    if let Some(remediation) = record.get("spec.upgrade.remediation") {
        let retries = remediation.peek("retries").is_some_and(|count| count != "0");
        let remediates_last = remediation.get("remediateLastFailure").and_then(|flag| flag.boolean());
        if remediation.peek("strategy") != Some("uninstall") {
            remediation.get("strategy").iter().for_each(Field::take);
            addon.set("onFailure", remediates_last.unwrap_or(retries).then_some("Rollback"));
        }
    }
    if record.text_at("spec.driftDetection.mode").is_some_and(|mode| mode == "enabled") {
        addon.set("resolveConflicts", super::common::corrects_drift());
    }
}

/// In Flux an entry with a `targetPath` overrides `values`, and in Fitout nothing does.
fn values_from(entry: &Field, home: &str, namespace: &str, values: &mut Map<String, Value>) -> Value {
    let text = |key, example| entry.required(key, example).and_then(|field| field.text());
    let mut reference = json!({"kind": text("kind", "Secret"), "name": text("name", "podinfo-values")});
    if home != namespace {
        reference["namespace"] = home.into();
    }
    for (own, key) in [("valuesKey", "key"), ("targetPath", "targetPath")] {
        if let Some(text) = entry.text_at(own).filter(|text| !text.is_empty()) {
            reference[key] = text.into();
        }
    }
    if entry.get("optional").and_then(|flag| flag.boolean()) == Some(true) {
        reference["optional"] = true.into();
    }
    entry.get("literal").iter().for_each(Field::take);
    let target = reference["targetPath"].text().replace("\\.", "\0");
    let (keys, is_in_list) = target.split_once('[').map_or((&*target, false), |(keys, _)| (keys, true));
    let keys: Vec<_> = keys.split('.').map(|key| key.replace('\0', ".")).collect();
    if let Some((last, above)) = keys.split_last().filter(|_| !target.is_empty())
        && let Some(map) = above.iter().try_fold(values, |map, key| map.get_mut(key)?.as_object_mut())
        && map.contains_key(last)
    {
        if is_in_list {
            let hint = "Fitout's `values` come last: move that list to a file in `valuesFiles`";
            entry.get("targetPath").iter().for_each(|it| it.note("is in a list that `values` replaces", hint));
        } else {
            map.remove(last);
        }
    }
    reference
}
