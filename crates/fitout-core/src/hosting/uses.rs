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

/// The kind and name of each object that a pod mounts, reads its variables from or pulls with.
pub(super) fn mounts(pod: &Value) -> impl Iterator<Item = (&'static str, &str)> {
    let volumes = pod["volumes"].items();
    let containers = ["initContainers", "containers"].into_iter().flat_map(|list| pod[list].items());
    let variables = containers.flat_map(|it| it["env"].items().iter().chain(it["envFrom"].items()));
    let holders =
        volumes.iter().chain(volumes.iter().flat_map(|it| it["projected"]["sources"].items())).chain(variables);
    let named = holders.flat_map(|holder| {
        REFERENCES.iter().filter_map(|(pointer, kind)| Some((*kind, holder.pointer(pointer)?.as_str()?)))
    });
    named.chain(pod["imagePullSecrets"].items().iter().map(|login| ("Secret", login["name"].text())))
}

impl Uses {
    pub(super) fn add(&mut self, id: &ObjectId, body: &Value) {
        let Some(template) = pod_template(&id.kind, body) else { return };
        let account = template["spec"].as_object().map(|pod| ("ServiceAccount", workload::service_account(pod)));
        self.named.extend(mounts(&template["spec"]).chain(account).map(|(kind, name)| beside(id, kind, name)));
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
