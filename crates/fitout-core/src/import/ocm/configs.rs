//! AddOnDeploymentConfigs as DeploymentConfigs.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{ADDON, AGENT_NAMESPACE, Hub};
use crate::diagnostic::Place;
use crate::document::Kind;
use crate::import::text::{FirstCome, url_without_login};
use crate::import::{Document, Field, Record};
use crate::site::DEFAULT_CONFIG;

pub(super) struct Configs {
    /// By their new names.
    documents: BTreeMap<String, Document>,
    /// The new name for each old namespace and name.
    renamed: BTreeMap<(String, String), String>,
    /// The name of one that sets nothing.
    blank: String,
}

impl Configs {
    pub(super) fn read(hub: &Hub) -> Self {
        let mut names = FirstCome::default();
        // One of that name would apply to every add-on.
        names.claim(DEFAULT_CONFIG, "");
        let (mut documents, mut renamed) = (BTreeMap::new(), BTreeMap::new());
        for record in hub.all(ADDON, "AddOnDeploymentConfig") {
            let (Some(old), (namespace, _)) = (record.name(), record.id()) else { continue };
            record.take_id();
            let name = names.claim(&old, namespace);
            documents.insert(name.clone(), config(record, &name));
            renamed.insert((namespace.to_owned(), old), name);
        }
        Self { documents, renamed, blank: names.claim("none", "config") }
    }

    pub(super) fn name_of(&self, namespace: &str, name: &str) -> Option<&str> {
        self.renamed.get(&(namespace.to_owned(), name.to_owned())).map(String::as_str)
    }

    pub(super) fn install_namespace(&self, name: &str) -> Option<&str> {
        self.documents.get(name)?.spec.get("installNamespace")?.as_str()
    }

    pub(super) fn defines(&self, name: &str, variable: &str) -> bool {
        self.documents.get(name).and_then(|it| it.spec.get("vars")?.get(variable)).is_some()
    }

    /// The name of one that sets nothing, for the clusters that have none where others have one.
    pub(super) fn blank(&mut self, origin: Place) -> String {
        self.document(&self.blank.clone(), origin).name.clone()
    }

    /// Gives a variable its value wherever no Cluster and no other config does.
    pub(super) fn set_default(&mut self, variable: &str, value: &str, origin: Place) {
        self.document(DEFAULT_CONFIG, origin).set(&format!("vars.{variable}"), value);
    }

    fn document(&mut self, name: &str, origin: Place) -> &mut Document {
        self.documents.entry(name.to_owned()).or_insert_with(|| Document::new(Kind::DeploymentConfig, name, origin))
    }

    pub(super) fn into_documents(self) -> impl Iterator<Item = Document> {
        self.documents.into_values()
    }
}

fn config(record: &Record, name: &str) -> Document {
    let mut document = Document::new(Kind::DeploymentConfig, name, record.place());
    document.labels = record.own_labels();
    match record.get("spec.agentInstallNamespace") {
        // The API server fills it in, so only an empty string means none.
        None => document.set("installNamespace", AGENT_NAMESPACE),
        namespace => document.copy("installNamespace", namespace),
    }
    let mut convert = |to, from, read: fn(&Field) -> Value| {
        if let Some(field) = record.get(from) {
            document.set_from(to, read(&field), &field);
        }
    };
    convert("vars", "spec.customizedVariables", |field| field.items().iter().filter_map(variable).collect());
    convert("nodeSelector", "spec.nodePlacement.nodeSelector", |field| json!(field.labels()));
    convert("tolerations", "spec.nodePlacement.tolerations", |field| field.items().iter().map(toleration).collect());
    convert("registries", "spec.registries", registries);
    convert("proxy", "spec.proxyConfig", proxy);
    convert("resources", "spec.resourceRequirements", |field| field.items().iter().filter_map(resources).collect());
    document.set("nodeSelectorOnDaemonSets", document.spec.contains_key("nodeSelector").then_some(true));
    document
}

fn variable(field: &Field) -> Option<(String, String)> {
    Some((field.required("name", "LOG_LEVEL")?.text()?, field.text_at("value").unwrap_or_default()))
}

fn toleration(field: &Field) -> Value {
    let texts = ["key", "operator", "value", "effect"].map(|key| Some((key, field.text_at(key)?.into())));
    let seconds = field.get("tolerationSeconds").map(|seconds| ("tolerationSeconds", seconds.value()));
    texts.into_iter().chain([seconds]).flatten().collect()
}

/// In OCM the last rule that matches wins, and in Fitout the longest. So a rule that a later one covers must go.
fn registries(field: &Field) -> Value {
    let mut rules = Vec::<(String, String)>::new();
    for rule in field.items().iter().rev() {
        let [source, mirror] = ["source", "mirror"].map(|key| rule.text_at(key).unwrap_or_default());
        let [source, mirror] = [source, mirror].map(|text| text.trim_end_matches('/').to_owned());
        if mirror.is_empty() {
            rule.note("has no mirror, and is left out", "to shorten an image's name, use `imageOverrides`");
        } else if rules.iter().any(|(later, _)| source.starts_with(later)) {
            rule.note("is left out, since a later rule covers its images", "add it again if it was meant to win");
        } else {
            rules.push((source, mirror));
        }
    }
    let rule = |(source, mirror): (String, String)| match source.is_empty() {
        true => json!({"mirror": mirror}),
        false => json!({"source": source, "mirror": mirror}),
    };
    rules.into_iter().rev().map(rule).collect()
}

fn proxy(field: &Field) -> Value {
    let hint = "add it to the DeploymentConfig again, if all who can read that may know it";
    let urls = ["httpProxy", "httpsProxy"].map(|key| Some((key, url_without_login(&field.get(key)?, hint)?)));
    let others = ["noProxy", "caBundle"].map(|key| Some((key, field.text_at(key).filter(|it| !it.is_empty())?)));
    urls.into_iter().chain(others).flatten().collect()
}

fn resources(field: &Field) -> Option<Value> {
    let id = field.required("containerID", "'*:*:*'")?.text()?;
    let quantities = |key: &str| {
        let quantities = field.get("resources")?.get(key)?.labels();
        (!quantities.is_empty()).then(|| (key.to_owned(), json!(quantities)))
    };
    let resources: Map<_, _> = ["requests", "limits"].into_iter().filter_map(quantities).collect();
    if resources.is_empty() {
        field.note("has no requests or limits, and is left out", "to clear a container's own, use a patch");
        return None;
    }
    Some(json!({"containerID": id, "resources": resources}))
}
