//! What a set of workloads has a use for, among the other objects of its add-on.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::graph::pod_template;
use crate::json::Lenient;
use crate::object::{GroupKind, ObjectId};
use crate::selector::{Labels, Selector};
use crate::workload;

/// Fields of a pod's volumes, variables and logins that name another object, and the kind of that.
const REFERENCES: [(&str, &str); 9] = [
    ("/configMap/name", "ConfigMap"),
    ("/configMapRef/name", "ConfigMap"),
    ("/valueFrom/configMapKeyRef/name", "ConfigMap"),
    ("/secret/secretName", "Secret"),
    ("/secret/name", "Secret"),
    ("/secretRef/name", "Secret"),
    ("/valueFrom/secretKeyRef/name", "Secret"),
    ("/csi/nodePublishSecretRef/name", "Secret"),
    ("/persistentVolumeClaim/claimName", "PersistentVolumeClaim"),
];

/// All its ids have a namespace, and no host.
#[derive(Default)]
pub(super) struct Uses {
    workloads: BTreeSet<ObjectId>,
    named: BTreeSet<ObjectId>,
    pods: Vec<(Option<String>, Labels)>,
}

pub(super) fn beside(id: &ObjectId, kind: &str, name: &str) -> ObjectId {
    ObjectId { kind: GroupKind::new("", kind), name: name.to_owned(), ..id.clone() }
}

/// Visits the kind and name of each object that a pod mounts or reads its variables from.
pub(super) fn each_mount(holder: &mut Value, visit: &mut dyn FnMut(&'static str, &mut String)) {
    for (pointer, kind) in REFERENCES {
        if let Some(Value::String(name)) = holder.pointer_mut(pointer) {
            visit(kind, name);
        }
    }
    for list in ["/volumes", "/projected/sources", "/initContainers", "/containers", "/env", "/envFrom"] {
        holder
            .pointer_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .for_each(|it| each_mount(it, visit));
    }
}

/// Those, and what it pulls with.
pub(super) fn mounts(pod: &Value) -> Vec<(&'static str, String)> {
    let mut all =
        Vec::from_iter(pod["imagePullSecrets"].items().iter().map(|it| ("Secret", it["name"].text().to_owned())));
    each_mount(&mut pod.clone(), &mut |kind, name| all.push((kind, name.clone())));
    all
}

impl Uses {
    pub(super) fn add(&mut self, id: &ObjectId, body: &Value) {
        let Some(template) = pod_template(&id.kind, body) else { return };
        let account =
            template["spec"].as_object().map(|pod| ("ServiceAccount", workload::service_account(pod).to_owned()));
        self.named
            .extend(mounts(&template["spec"]).into_iter().chain(account).map(|(kind, name)| beside(id, kind, &name)));
        self.pods.push((id.namespace.clone(), template["metadata"]["labels"].text_map()));
        self.workloads.insert(id.clone());
    }

    /// `body` is parsed only for a kind that may matter.
    pub(super) fn include(&self, id: &ObjectId, body: impl FnOnce() -> Value) -> bool {
        match id.kind.parts() {
            ("", "Service") => {
                let match_labels = body()["spec"]["selector"].text_map();
                !match_labels.is_empty() && self.has_pod(id, &Selector { match_labels, ..Selector::default() })
            }
            ("policy", "PodDisruptionBudget") => {
                Selector::deserialize(&body()["spec"]["selector"]).is_ok_and(|selector| self.has_pod(id, &selector))
            }
            ("autoscaling", "HorizontalPodAutoscaler") => {
                let target = &body()["spec"]["scaleTargetRef"];
                let kind = GroupKind::of(target["apiVersion"].text(), target["kind"].text());
                self.workloads.contains(&ObjectId { kind, name: target["name"].text().to_owned(), ..id.clone() })
            }
            _ => self.named.contains(id),
        }
    }

    fn has_pod(&self, id: &ObjectId, selector: &Selector) -> bool {
        self.pods.iter().any(|(namespace, labels)| *namespace == id.namespace && selector.matches(labels))
    }
}
