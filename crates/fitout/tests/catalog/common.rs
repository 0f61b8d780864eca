use serde_json::{Value, json};

use crate::support::Scene;

pub(crate) fn document(kind: &str, metadata: &str, spec: &str) -> String {
    format!("apiVersion: fitout.dev/v1alpha1\nkind: {kind}\nmetadata: {{{metadata}}}\nspec: {{{spec}}}\n---\n")
}

/// A ConfigMap of the add-on's name, which holds the version.
pub(crate) fn manifest(name: &str, version: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"version": version}})
        .to_string()
}

/// An entry that installs its `manifest`.
pub(crate) fn entry(name: &str, version: &str, spec: &str) -> String {
    sourced(name, version, &format!("manifests: {{inline: {}}}", json!(manifest(name, version))), spec)
}

pub(crate) fn sourced(name: &str, version: &str, source: &str, spec: &str) -> String {
    let spec = format!("name: {name}, version: {version}, source: {{{source}}}, {spec}");
    document("AddonVersion", &format!("name: {name}-{version}"), &spec)
}

impl Scene {
    /// Writes an Addon for the catalog's `name`. An empty `version` is left out.
    pub(crate) fn wish(&self, name: &str, version: &str, spec: &str) -> &Self {
        let version = if version.is_empty() { String::new() } else { format!(", version: '{version}'") };
        self.document(name, &format!("catalog: {{name: {name}{version}}}"), spec)
    }

    /// The version that `check` gives the add-on.
    pub(crate) fn resolved(&self, name: &str, arguments: &str) -> Value {
        self.fitout(&format!("check . -o json {arguments}")).ok().addon(name)["version"].clone()
    }

    pub(crate) fn installed(&self, name: &str) -> Value {
        self.get(&format!("configmap/{name}"))["data"]["version"].clone()
    }

    pub(crate) fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path().join(file)).unwrap_or_default()
    }
}
