//! What an add-on's objects ask of other add-ons and impose on them. It follows from the objects
//! alone, so a record of it stays true whatever is installed later.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::webhook::Webhook;
use crate::bundle::{Bundle, Item};
use crate::json::Lenient;
use crate::object::{GroupKind, ObjectId};
use crate::selector::Labels;
use crate::workload;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Footprint {
    /// The classes that its objects name.
    pub classes: BTreeSet<(Class, String)>,
    /// Where an object names none, and so gets the default.
    pub takes_default: BTreeSet<Class>,
    /// Its own classes that are marked as the default.
    pub defaults: BTreeSet<(Class, String)>,
    pub pods: BTreeSet<Pods>,
    pub webhooks: Vec<Webhook>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Class {
    Storage,
    Ingress,
    Priority,
    Runtime,
}

/// The pods of one workload.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pods {
    pub workload: ObjectId,
    pub labels: Labels,
    pub host_network: bool,
}

impl Class {
    pub fn of(kind: &GroupKind) -> Option<Self> {
        [Self::Storage, Self::Ingress, Self::Priority, Self::Runtime].into_iter().find(|it| it.parts() == kind.parts())
    }

    fn parts(self) -> (&'static str, &'static str) {
        match self {
            Self::Storage => ("storage.k8s.io", "StorageClass"),
            Self::Ingress => ("networking.k8s.io", "IngressClass"),
            Self::Priority => ("scheduling.k8s.io", "PriorityClass"),
            Self::Runtime => ("node.k8s.io", "RuntimeClass"),
        }
    }

    pub fn named(self, name: &str) -> ObjectId {
        let (group, kind) = self.parts();
        ObjectId::new(GroupKind::new(group, kind), None, name)
    }

    pub fn is_default(self, class: &Value) -> bool {
        let is_marked = |prefix: &str| class["metadata"]["annotations"][format!("{prefix}/is-default-class")] == "true";
        match self {
            Self::Storage => is_marked("storageclass.kubernetes.io") || is_marked("storageclass.beta.kubernetes.io"),
            Self::Ingress => is_marked("ingressclass.kubernetes.io"),
            Self::Priority => class["globalDefault"] == true,
            Self::Runtime => false,
        }
    }
}

/// What holds the `metadata` and `spec` of a workload's pods.
pub fn pod_template<'a>(kind: &GroupKind, body: &'a Value) -> Option<&'a Value> {
    body.pointer(workload::pod_spec_pointer(kind)?.strip_suffix("/spec")?)
}

impl Footprint {
    /// Parses only the kinds that can matter, and so no CRD.
    pub fn of(bundle: &Bundle) -> Self {
        let mut footprint = Self::default();
        for Item { object, .. } in bundle.unhosted_items() {
            let id = object.id();
            match id.kind.parts() {
                ("", "PersistentVolumeClaim") => footprint.claim(&object.body()),
                ("networking.k8s.io", "Ingress") => {
                    let ingress = object.body();
                    let name = ingress["spec"]["ingressClassName"].as_str();
                    footprint.refer(Class::Ingress, name.or(object.annotation("kubernetes.io/ingress.class")));
                }
                ("admissionregistration.k8s.io", _) => footprint.webhooks.extend(Webhook::all_in(object)),
                _ if workload::runs_pods(&id.kind) => footprint.workload(id, &object.body()),
                _ => {
                    let default = Class::of(&id.kind).filter(|class| class.is_default(&object.body()));
                    footprint.defaults.extend(default.map(|class| (class, id.name.clone())));
                }
            }
        }
        footprint
    }

    /// For the record that anybody may read: without the pod labels that hold one of these values.
    pub fn without(&self, secrets: &BTreeSet<String>) -> Self {
        let conceal = |mut pods: Pods| {
            pods.labels.retain(|_, value| !secrets.iter().any(|secret| value.contains(secret)));
            pods
        };
        Self { pods: self.pods.iter().cloned().map(conceal).collect(), ..self.clone() }
    }

    pub(crate) fn uses_pod_network(&self) -> bool {
        self.pods.iter().any(|pods| !pods.host_network)
    }

    fn workload(&mut self, id: &ObjectId, body: &Value) {
        let Some(template) = pod_template(&id.kind, body) else { return };
        let spec = &template["spec"];
        let named = |field: &str| spec[field].as_str().filter(|name| !name.is_empty());
        self.refer(Class::Priority, named("priorityClassName"));
        self.classes.extend(named("runtimeClassName").map(|name| (Class::Runtime, name.to_owned())));
        let ephemeral = spec["volumes"].items().iter().filter_map(|it| it.pointer("/ephemeral/volumeClaimTemplate"));
        body["spec"]["volumeClaimTemplates"].items().iter().chain(ephemeral).for_each(|claim| self.claim(claim));
        self.pods.insert(Pods {
            workload: id.clone(),
            labels: template["metadata"]["labels"].text_map(),
            host_network: spec["hostNetwork"] == true,
        });
    }

    fn claim(&mut self, claim: &Value) {
        let annotated = claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"].as_str();
        self.refer(Class::Storage, annotated.or(claim["spec"]["storageClassName"].as_str()));
    }

    /// An empty name asks for no class at all.
    fn refer(&mut self, class: Class, name: Option<&str>) {
        match name {
            Some("") => {}
            Some(name) => drop(self.classes.insert((class, name.to_owned()))),
            None => drop(self.takes_default.insert(class)),
        }
    }
}
