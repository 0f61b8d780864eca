//! The fields that HelmReleases and Kustomizations have in common.

use serde_json::{Map, Value, json};

use super::marks;
use super::substitute::first_variable;
use super::tree::{Object, Tree};
use crate::addon::HealthRule;
use crate::diagnostic::Diagnostic;
use crate::document::Kind;
use crate::fields::write_field;
use crate::import::release::{Names, holds_secret, looks_secret};
use crate::import::{Document, Field};
use crate::json::Lenient;
use crate::sops::CIPHERTEXT;

/// As Flux does, though not on taking over, where a conflict is worth a look.
pub(super) fn corrects_drift() -> Value {
    json!({"onCreate": "None", "onUpdate": "Overwrite"})
}

pub(super) fn extend(addon: &mut Document, key: &str, more: impl IntoIterator<Item = Value>) {
    let all: Vec<_> = addon.spec.get(key).map(Lenient::items).unwrap_or_default().iter().cloned().chain(more).collect();
    addon.set(key, all);
}

/// The patches of a Kustomization or a post-renderer, in their present form and in the two older ones.
pub(super) fn add_patches(addon: &mut Document, object: &Object, holder: &Field, is_kept: impl Fn(&Field) -> bool) {
    let mut add = |entry: &Field, patch: Value| {
        if object.is_live() && holds_secret(&patch, &looks_secret) {
            let hint = "put it in a SOPS file, and name that in `patches` by its `path`";
            entry.note("holds a secret, and is not carried over", hint);
        } else {
            extend(addon, "patches", [patch]);
        }
    };
    for entry in holder.items_at("patches") {
        if is_kept(&entry) {
            add(&entry, entry.value());
        }
        entry.take();
    }
    holder.items_at("patchesStrategicMerge").iter().for_each(|it| add(it, json!({"patch": it.value()})));
    holder.items_at("patchesJson6902").iter().for_each(|it| add(it, it.value()));
}

/// Returns the DeploymentConfig that its `images` need.
pub(super) fn convert(tree: &Tree, object: &Object, addon: &mut Document) -> Option<Document> {
    let record = &object.record;
    object.take_header();
    // What SOPS knows of an encrypted object.
    record.get("sops").iter().for_each(Field::take);
    if !addon.spec.contains_key("timeout") {
        addon.copy("timeout", record.get("spec.timeout"));
    }
    if let Some(metadata) = record.get("spec.commonMetadata") {
        extend(addon, "patches", [json!({"target": {"name": ".*"}, "patch": {"metadata": metadata.value()}})]);
        if object.id.kind == super::KUSTOMIZATION {
            extend(addon, "patches", marks::keeping(&metadata.value()));
        }
    }
    addon.set("health", record.items_at("spec.healthCheckExprs").iter().filter_map(health).collect::<Vec<_>>());
    let ignored = ["spec.driftDetection.ignore", "spec.ignore"].iter().flat_map(|path| record.items_at(path));
    addon.set("ignoreFields", ignored.filter_map(|rule| ignore_fields(&rule)).collect::<Vec<_>>());
    if let Some(suspend) = record.get("spec.suspend").filter(|flag| flag.boolean() == Some(true)) {
        suspend
            .note("is not carried over, since the move needs it", "if the add-on is to be left alone, remove its file");
    }
    record.get("spec.kubeConfig").iter().for_each(Field::take);
    if let Some(sender) = tree.sent_away_by(object) {
        addon.set("enabled", false);
        let message = format!(
            "the `kubeConfig` of the {} names another cluster, so the add-on `{}` is disabled",
            sender.id, addon.name
        );
        let hint =
            "move it to a folder for that cluster, remove `enabled: false`, and apply it with that one's --context";
        tree.import.note(Diagnostic::new(message).at(record.place()).hint(hint));
    }
    let written = json!(addon.spec).to_string();
    let unknown = object.unknown.iter().map(String::as_str).chain([CIPHERTEXT]).filter(|it| written.contains(it));
    for text in unknown {
        let what = if text == CIPHERTEXT { "an encrypted value".to_owned() } else { format!("the variable `{text}`") };
        let message = format!("the add-on `{}` has {what} outside its values", addon.name);
        tree.import.note(Diagnostic::new(message).at(record.place()).hint("replace it with what the cluster has"));
    }
    if object.parent.is_none()
        && !object.is_live()
        && let Some(variable) = first_variable(&object.body["spec"].to_string())
    {
        let message = format!("the add-on `{}` has `{variable}`, and no Kustomization here replaces it", addon.name);
        let hint = "if a `postBuild` does, import the cluster's folder, which has that Kustomization";
        tree.import.note(Diagnostic::new(message).at(record.place()).hint(hint));
    }
    images(record, addon)
}

fn health(check: &Field) -> Option<Value> {
    check.get("apiVersion").iter().for_each(Field::take);
    let rule = json!({"kind": check.text_at("kind"), "ready": check.text_at("current")});
    if serde_json::from_value::<HealthRule>(rule.clone()).is_err() {
        check.note("is not carried over", "write it in `health`, without Kubernetes' additions to CEL");
        return None;
    }
    Some(rule)
}

/// Fitout names a list's items by their keys and objects by one name, so not every rule has a counterpart.
fn ignore_fields(rule: &Field) -> Option<Value> {
    let path = |pointer: &Value| {
        let mut path = String::new();
        for step in pointer.text().strip_prefix('/')?.split('/') {
            step.parse::<usize>().err()?;
            write_field(&mut path, &step.replace("~1", "/").replace("~0", "~")).ok()?;
        }
        Some(path)
    };
    let body = rule.value();
    let mut converted: Map<_, _> = body["target"].as_object().cloned().unwrap_or_default();
    converted.retain(|key, _| !matches!(key.as_str(), "group" | "version" | "namespace"));
    let is_plain = |(key, value): (&String, &Value)| {
        matches!(key.as_str(), "kind" | "name")
            && value.text().chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
    };
    let paths: Option<Vec<_>> = body["paths"].items().iter().map(path).collect();
    let Some(paths) = paths.filter(|paths| !paths.is_empty() && converted.iter().all(is_plain)) else {
        rule.note("is not carried over", "write it in `ignoreFields`, which takes a `kind`, a `name` and `paths`");
        return None;
    };
    converted.insert("paths".to_owned(), paths.into());
    Some(converted.into())
}

fn images(record: &Field, addon: &mut Document) -> Option<Document> {
    let renderers = record.items_at("spec.postRenderers");
    let of_renderers = renderers.iter().flat_map(|renderer| renderer.items_at("kustomize.images"));
    let replacement = |image: Field| {
        let name = image.required("name", "nginx")?.text()?;
        let part = |key, lead| image.text_at(key).map(|text| format!("{lead}{text}")).unwrap_or_default();
        let new_name = image.text_at("newName").unwrap_or_else(|| name.clone());
        Some((name, Value::from(format!("{new_name}{}{}", part("newTag", ':'), part("digest", '@')))))
    };
    let overrides: Map<_, _> =
        record.items_at("spec.images").into_iter().chain(of_renderers).filter_map(replacement).collect();
    if overrides.is_empty() {
        return None;
    }
    // Never `default`, which would apply to every add-on.
    let mut config = Document::new(
        Kind::DeploymentConfig,
        Names::default().give(&format!("{}-images", addon.name), ""),
        record.place(),
    );
    config.set("imageOverrides", overrides);
    addon.set("configRef", config.name.as_str());
    Some(config)
}
