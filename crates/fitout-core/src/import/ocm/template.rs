//! An AddOnTemplate as inline manifests, with what OCM adds to them when it installs.

use serde_json::{Value, json};

use super::variables::{CLUSTER_NAME, HUB_KUBECONFIG, HUB_MOUNT, INSTALL_NAMESPACE, Meaning, Variables};
use crate::import::{Document, Field, Record};
use crate::json::Lenient;
use crate::yaml;

pub(super) struct Template<'a> {
    record: &'a Record,
    manifests: Vec<(Value, Field)>,
}

impl<'a> Template<'a> {
    pub(super) fn read(record: &'a Record) -> Self {
        record.get("spec.addonName").inspect(Field::take);
        let list = record.required("spec.agentSpec.workload.manifests", "[...]");
        Self {
            record,
            manifests: list.map(|it| it.items()).unwrap_or_default().into_iter().filter_map(manifest).collect(),
        }
    }

    /// That of the first object which names one outright.
    pub(super) fn namespace(&self) -> Option<&str> {
        let mut all = self.manifests.iter().map(|(manifest, _)| manifest["metadata"]["namespace"].text());
        all.find(|namespace| !namespace.is_empty() && !namespace.contains("{{"))
    }

    /// `moves` says whether a config names the install namespace.
    pub(super) fn write(self, document: &mut Document, moves: bool, mut variables: Variables) {
        let mut namespaces = self.manifests.iter().map(|(it, field)| (it["metadata"]["namespace"].text(), field));
        let is_other = |(namespace, _): &(&str, _)| !namespace.is_empty() && Some(*namespace) != self.namespace();
        if let Some((_, field)) =
            namespaces.find(is_other).filter(|_| matches!(variables.namespace, Meaning::Variable(_)))
        {
            let hint = "on a cluster with no `agentInstallNamespace`, put it back with a patch in an override";
            field.remark("goes to the add-on's namespace on every cluster, as do the other manifests", hint);
        }
        let registrations = self.record.items_at("spec.registration");
        let has_access = registrations.iter().filter(|it| is_for_hub_api(it, &document.name)).count() > 0;
        document.set("hubAccess", has_access.then_some(true));
        let policy = self.record.get("spec.agentSpec.deleteOption.propagationPolicy");
        let policy = policy
            .filter(|_| self.record.peek("spec.agentSpec.deleteOption.propagationPolicy") != Some("SelectivelyOrphan"));
        document.set(
            "deletionPolicy",
            (policy.and_then(|it| it.word(&["Foreground", "Orphan"])) == Some("Orphan")).then_some("Retain"),
        );

        let environment =
            [(HUB_KUBECONFIG, !registrations.is_empty()), (CLUSTER_NAME, true), (INSTALL_NAMESPACE, moves)];
        let environment: Vec<_> = environment.into_iter().filter_map(|(name, is_set)| is_set.then_some(name)).collect();
        let (mut texts, mut patches) = (Vec::new(), Vec::new());
        for (mut manifest, field) in self.manifests {
            if matches!(manifest["kind"].text(), "Deployment" | "DaemonSet")
                && let Some(pod) = manifest.pointer_mut("/spec/template/spec")
            {
                equip(pod, &environment, has_access.then(|| format!("{}-hub-kubeconfig", document.name)));
            }
            if moves {
                relocate(&mut manifest);
            }
            patches.extend(variables.patch(&mut manifest, &field));
            texts.push(yaml::to_string(&manifest));
        }
        if texts.is_empty() {
            self.record.error("has no manifest that can be carried over", "leave this add-on out of the files");
        }
        document.set("source.manifests.inline", texts.join("---\n"));
        document.set("patches", patches);
    }
}

fn manifest(field: Field) -> Option<(Value, Field)> {
    for (path, example) in [("apiVersion", "v1"), ("kind", "ConfigMap"), ("metadata.name", "agent")] {
        field.required(path, example)?.text()?;
    }
    let manifest = field.value();
    let has = |key| manifest[key].as_object().is_some_and(|data| !data.is_empty());
    if manifest["kind"] == "Secret" && (has("data") || has("stringData")) {
        let what = format!("is the Secret `{}`, which is left out", manifest["metadata"]["name"].text());
        field.note(what, "keep it on the clusters, or put it in a manifest file that SOPS encrypts");
        return None;
    }
    Some((manifest, field))
}

fn is_for_hub_api(registration: &Field, addon: &str) -> bool {
    if registration.required("type", "KubeClient").and_then(|it| it.word(&["KubeClient", "CustomSigner"]))
        != Some("KubeClient")
    {
        registration
            .note("is not carried over: Fitout signs no certificates", "have cert-manager issue one, and mount it");
        return false;
    }
    if let Some(permissions) = registration.get("kubeClient.hubPermissions").filter(|it| !it.items().is_empty()) {
        permissions
            .note("is not carried over", format!("on the hub, put its rules in a ClusterRole `fitout:addons:{addon}`"));
    }
    true
}

/// Gives each container OCM's variables, and the hub's kubeconfig from `secret`.
fn equip(pod: &mut Value, environment: &[&str], secret: Option<String>) {
    const VOLUME: &str = "hub-kubeconfig";
    for container in pod.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten() {
        for name in environment {
            append(container, "env", json!({"name": name, "value": placeholder(name)}));
        }
        if secret.is_some() {
            append(container, "volumeMounts", json!({"name": VOLUME, "mountPath": HUB_MOUNT}));
        }
    }
    if let Some(secret) = secret {
        append(pod, "volumes", json!({"name": VOLUME, "secret": {"secretName": secret}}));
    }
}

/// In place of an item with its key, since server-side apply takes no two.
fn append(holder: &mut Value, list: &str, item: Value) {
    let Some(holder) = holder.as_object_mut() else { return };
    let key = if list == "volumeMounts" { "mountPath" } else { "name" };
    let mut items = holder.get(list).map_or(&[][..], Value::items).to_vec();
    match items.iter_mut().find(|it| it[key] == item[key]) {
        Some(same) => *same = item,
        None => items.push(item),
    }
    holder.insert(list.to_owned(), items.into());
}

/// Puts the object, and those that it gives rights to, in the install namespace.
fn relocate(manifest: &mut Value) {
    if let Some(metadata) = manifest["metadata"].as_object_mut() {
        metadata.remove("namespace");
    }
    let namespace = Value::from(placeholder(INSTALL_NAMESPACE));
    match manifest["kind"].text() {
        "Namespace" => manifest["metadata"]["name"] = namespace,
        "RoleBinding" | "ClusterRoleBinding" => {
            let subjects = manifest.get_mut("subjects").and_then(Value::as_array_mut).into_iter().flatten();
            subjects.filter(|it| it["kind"] == "ServiceAccount").for_each(|it| it["namespace"] = namespace.clone());
        }
        _ => {}
    }
}

fn placeholder(name: &str) -> String {
    format!("{{{{{name}}}}}")
}
