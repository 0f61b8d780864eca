//! A Kustomization, as an Addon for what it applies besides Flux's own objects.

use serde_json::{Value, json};

use super::common::{add_patches, corrects_drift, extend};
use super::tree::{Contents, Id, Layout, Object, Tree};
use crate::diagnostic::Diagnostic;
use crate::document::Kind;
use crate::import::release::{Disk, Missing, is_enabled, set_source};
use crate::import::{Document, Field};
use crate::json::Lenient;

/// Fitout always prunes, and waits for every object.
const IMPLIED: [&str; 3] = ["spec.sourceRef", "spec.path", "spec.wait"];
/// What has gone into the add-ons that were made of Flux's objects in its folder.
const APPLIED: [&str; 9] = [
    "sops",
    "spec.components",
    "spec.decryption",
    "spec.dependsOn",
    "spec.namePrefix",
    "spec.nameSuffix",
    "spec.patches",
    "spec.postBuild",
    "spec.targetNamespace",
];

pub(super) fn convert(tree: &Tree, object: &Object, name: &str, disk: &dyn Disk) -> Document {
    let (record, contents) = (&object.record, tree.contents.get(&object.id));
    let mut addon = Document::new(Kind::Addon, name, record.place());
    let note = |message: String, hint: &str| tree.import.note(Diagnostic::new(message).at(record.place()).hint(hint));
    drop(record.required("spec.sourceRef", "{kind: GitRepository, name: flux-system}"));
    set_source(&tree.import, &mut addon, source(tree, object, contents, disk));
    if contents.is_none() && is_enabled(&addon) {
        let hint = "HelmReleases in it are not imported, and it needs a kustomization.yaml, or `manifests` for its \
                    source; --checkout NAME=FOLDER says where its GitRepository is";
        note(format!("the folder of {} was not looked into", record.title()), hint);
    }
    // Flux's own namespace exists, where the add-on's name would make a new one.
    addon.set("namespace", object.id.namespace.as_str());
    if let Some(target) = record.get("spec.targetNamespace") {
        addon.copy("namespace", Some(target.clone()));
        target.note("now reaches only objects that name no namespace", "set `namespace` in its kustomization.yaml");
    }
    addon.set("resolveConflicts", corrects_drift());
    let replaces = record.get("spec.force").and_then(|flag| flag.boolean()) == Some(true);
    addon.set("onImmutableChange", replaces.then_some("Replace"));
    if let Some(spec) = record.get("spec") {
        // Those have gone into the add-ons that were made of its objects.
        add_patches(&mut addon, object, &spec, |patch| contents.is_none() || !is_for_flux(patch));
    }
    extend(&mut addon, "patches", contents.iter().flat_map(|it| it.keeping.clone()));
    let without = |target| json!({"target": target, "patch": {"$patch": "delete"}});
    if contents.is_some_and(|it| it.has_flux_objects) {
        extend(&mut addon, "patches", [without(json!({"group": r".*\.fluxcd\.io"}))]);
    }
    if contents.is_some_and(|it| it.has_flux) {
        extend(&mut addon, "patches", [without(json!({"labelSelector": "app.kubernetes.io/part-of=flux"}))]);
    }
    account_for_implied(object, contents);
    note_remains(record, contents);
    addon
}

fn source(tree: &Tree, object: &Object, contents: Option<&Contents>, disk: &dyn Disk) -> Result<Value, Missing> {
    let (repository, path) = tree.folder_of(object);
    let content = match contents.map(|contents| contents.layout) {
        None | Some(Layout::Kustomization) => "kustomize",
        Some(Layout::Manifests) => "manifests",
        Some(Layout::Mixed) => {
            let cause = format!("{} has no kustomization.yaml, but folders in it have", path.display());
            return Err(Missing::new(cause, "run `kustomize create --autodetect --recursive` there, and import again"));
        }
    };
    match contents.filter(|_| tree.find(&repository).is_none()) {
        Some(contents) => {
            let message = format!("the {repository} is not among the files, so the source is the local folder");
            tree.import.note(Diagnostic::new(message).at(object.record.place()));
            Ok(json!({content: {"path": disk.written(&contents.folder)}}))
        }
        None => tree.in_git(&repository, content, &path),
    }
}

fn is_for_flux(patch: &Field) -> bool {
    let kinds = ["HelmRelease", "Kustomization", "HelmRepository", "GitRepository", "OCIRepository"];
    let names_flux =
        |text: &str| text.lines().any(|line| line.starts_with("apiVersion:") && line.contains(".fluxcd.io/"));
    patch.peek("target.kind").is_some_and(|kind| kinds.contains(&kind))
        || patch.peek("target.group").is_some_and(|group| group.ends_with("fluxcd.io"))
        || (patch.get("target").is_none() && patch.peek("patch").is_some_and(names_flux))
}

fn account_for_implied(object: &Object, contents: Option<&Contents>) {
    let record = &object.record;
    IMPLIED.iter().filter_map(|path| record.get(path)).for_each(|field| field.take());
    if let Some(prune) = record.get("spec.prune").filter(|flag| flag.boolean() == Some(false)) {
        let hint = "mark what must stay with `helm.sh/resource-policy: keep`";
        prune.note("is not carried over: Fitout prunes what leaves an add-on", hint);
    }
    for check in record.items_at("spec.healthChecks") {
        let reference = check.value();
        let id = object.id.beside("", &reference);
        let without_namespace = Id::new(&id.kind, "", &id.name);
        let is_inside = contents.is_some_and(|it| it.all.contains(&id) || it.all.contains(&without_namespace));
        // With `wait`, Flux passes over the list too.
        if !is_inside && object.body["spec"]["wait"] != true {
            let what = format!(
                "is not carried over: the {} `{}` was not found in its folder",
                id.kind,
                reference["name"].text()
            );
            check.note(what, "Fitout waits for an add-on's own objects: name the add-on that has it in `requires`");
        }
    }
}

fn note_remains(record: &Field, contents: Option<&Contents>) {
    let note = |path, what, hint| record.get(path).iter().for_each(|field| field.note(what, hint));
    note("spec.decryption", "is not carried over", "Fitout runs `sops`, with the keys that it finds on this machine");
    note("spec.components", "is not carried over", "name them in its kustomization.yaml");
    record.get("spec.postBuild").iter().for_each(Field::take);
    if contents.is_none_or(|contents| contents.has_variables) {
        let hint =
            "Fitout would apply its objects with `${...}` in them: first write the values there, or in `patches`";
        note("spec.postBuild", "is not carried over", hint);
    }
}

/// Accounts for a Kustomization of Flux's objects alone, whose settings have been applied to those.
pub(super) fn dissolve(tree: &Tree, object: &Object) {
    let record = &object.record;
    object.take_header();
    account_for_implied(object, tree.contents.get(&object.id));
    APPLIED.iter().filter_map(|path| record.get(path)).for_each(|field| field.take());
    let flags = ["spec.force", "spec.suspend"].into_iter().filter(|path| record.peek(path) == Some("false"));
    flags.filter_map(|path| record.get(path)).for_each(|flag| flag.take());
    if let Some(cluster) = record.get("spec.kubeConfig") {
        cluster.note("is not carried over", "apply what is in it with that cluster's --context");
    }
    let message = format!("{} holds only Flux's objects, and needs no add-on of its own", object.record.title());
    tree.import.note(Diagnostic::new(message).at(object.record.place()));
}
