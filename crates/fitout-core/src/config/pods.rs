//! What a config does to one pod template.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::edit::{Fields, list_at, map_at, put_named};
use super::{Config, Toleration};
use crate::json::Lenient;
use crate::object::ObjectId;
use crate::workload::{self, Pods};

/// The pull secrets of each of an add-on's service accounts, by namespace and name.
pub(super) type Accounts = BTreeMap<(String, String), Vec<Value>>;

pub(super) struct Workload<'a> {
    pub id: &'a ObjectId,
    pub namespace: &'a str,
    pub accounts: &'a Accounts,
}

impl Config {
    pub(super) fn configure(&self, pods: Pods, workload: &Workload) {
        match pods {
            Pods::Template(template) => {
                self.proxy.iter().for_each(|proxy| proxy.add_volume(template));
                let Some(pod) = map_at(template, &["spec"]) else { return };
                self.configure_pod(pod, workload);
                let lists = pod.iter_mut().filter(|(key, _)| matches!(key.as_str(), "containers" | "initContainers"));
                let containers = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
                containers.filter_map(Value::as_object_mut).for_each(|it| self.configure_container(it, workload.id));
            }
            Pods::Operated(spec) => {
                self.configure_pod(spec, workload);
                self.set_pull_policy(spec);
            }
        }
    }

    fn configure_pod(&self, pod: &mut Fields, workload: &Workload) {
        let is_placed =
            !workload.id.kind.kind.ends_with("DaemonSet") || self.node_selector_on_daemon_sets == Some(true);
        for (key, value) in self.node_selector.iter().flatten().filter(|_| is_placed) {
            map_at(pod, &["nodeSelector"]).map(|selector| selector.insert(key.clone(), value.as_str().into()));
        }
        self.tolerations.iter().flatten().for_each(|toleration| tolerate(pod, toleration));
        if let Some(secret) = &self.image_pull_secret {
            // A pod gets its service account's pull secrets only while it names none itself.
            if pod.get("imagePullSecrets").is_none_or(|own| own.items().is_empty()) {
                let account = (workload.namespace.to_owned(), workload::service_account(pod).to_owned());
                let inherited = workload.accounts.get(&account).cloned().unwrap_or_default();
                pod.insert("imagePullSecrets".to_owned(), inherited.into());
            }
            put_named(pod, "imagePullSecrets", json!({"name": secret.name()}));
        }
    }

    fn configure_container(&self, container: &mut Fields, workload: &ObjectId) {
        self.set_pull_policy(container);
        self.proxy.iter().for_each(|proxy| proxy.configure(container));
        let name = container.get("name").map(Value::text).unwrap_or_default();
        if let Some(wanted) = self.resources.as_ref().and_then(|it| it.of(&workload.kind, &workload.name, name)) {
            let mut resources = json!(wanted);
            // A claim on a device is no amount.
            if let Some(claims) = container.get("resources").and_then(|own| own.get("claims")) {
                resources["claims"] = claims.clone();
            }
            container.insert("resources".to_owned(), resources);
        }
    }

    fn set_pull_policy(&self, holder: &mut Fields) {
        holder.extend(self.image_pull_policy.map(|policy| ("imagePullPolicy".to_owned(), json!(policy))));
    }
}

/// Takes the place of a toleration of the same taint, which may differ in how long it lasts.
fn tolerate(pod: &mut Fields, toleration: &Toleration) {
    fn taint(it: &Value) -> (&str, bool, &str, &str) {
        (it["key"].text(), it["operator"] == "Exists", it["value"].text(), it["effect"].text())
    }
    let (Some(list), wanted) = (list_at(pod, "tolerations"), json!(toleration)) else { return };
    match list.iter().position(|own| taint(own) == taint(&wanted)) {
        Some(at) if list[at]["tolerationSeconds"] == wanted["tolerationSeconds"] => {}
        Some(at) => list[at] = wanted,
        None => list.push(wanted),
    }
}
