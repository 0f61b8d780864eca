//! The kinds that run pods.

use serde_json::{Map, Value};

use crate::addon::is_dns_label;
use crate::apis;
use crate::json::Lenient;
use crate::object::GroupKind;

/// The JSON pointer to the pod spec in an object of this kind.
pub(crate) fn pod_spec_pointer(kind: &GroupKind) -> Option<&'static str> {
    match kind.parts() {
        ("", "Pod") => Some("/spec"),
        ("", "ReplicationController")
        | ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
        | ("batch", "Job") => Some("/spec/template/spec"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        _ => None,
    }
}

pub fn runs_pods(kind: &GroupKind) -> bool {
    pod_spec_pointer(kind).is_some()
}

pub fn runs_to_completion(kind: &GroupKind) -> bool {
    matches!(kind.parts(), ("", "Pod") | ("batch", "Job"))
}

/// Whether `successor` can replace a StatefulSet and go on with its pods and their claims.
pub fn takes_over_pods(kind: &GroupKind, live: &Value, successor: &Value) -> bool {
    kind.parts() == ("apps", "StatefulSet") && live["spec"]["selector"] == successor["spec"]["selector"]
}

/// A place in an object that describes pods.
pub(crate) enum Pods<'a> {
    /// A map with a pod's `metadata` and `spec`.
    Template(&'a mut Map<String, Value>),
    /// A spec from which an operator builds the template. It has a pod's fields for placement and
    /// pulling, and `podMetadata`.
    Operated(&'a mut Map<String, Value>),
}

/// Visits the pods of a built-in workload, and those of a custom resource as far as there is no doubt.
pub(crate) fn each_pods(kind: &GroupKind, body: &mut Value, visit: &mut dyn FnMut(Pods)) {
    if let Some(pointer) = pod_spec_pointer(kind).and_then(|pointer| pointer.strip_suffix("/spec")) {
        let template = body.pointer_mut(pointer).filter(|template| template["spec"].is_object());
        return template.and_then(Value::as_object_mut).map(Pods::Template).into_iter().for_each(visit);
    }
    match kind.parts() {
        ("monitoring.coreos.com", "Alertmanager" | "Prometheus" | "PrometheusAgent" | "ThanosRuler") => {
            body.get_mut("spec").and_then(Value::as_object_mut).map(Pods::Operated).into_iter().for_each(visit);
        }
        // A policy's patterns look like the pods that they are about.
        (group, _) if group.ends_with("kyverno.io") || group.ends_with("gatekeeper.sh") => {}
        (group, kind) if !apis::is_built_in(group) || kind == "PodTemplate" => each_template(body, visit),
        _ => {}
    }
}

fn each_template(holder: &mut Value, visit: &mut dyn FnMut(Pods)) {
    let children: Vec<_> = match holder {
        Value::Object(fields) => fields.iter_mut().map(|(key, value)| (key.as_str(), value)).collect(),
        Value::Array(items) => items.iter_mut().map(|item| ("", item)).collect(),
        _ => return,
    };
    // An object that is carried whole may be meant for another cluster.
    for (key, child) in children.into_iter().filter(|(_, child)| !child["apiVersion"].is_string()) {
        let containers = child["spec"]["containers"].items();
        let is_template = (key == "template" || key.ends_with("Template"))
            && !containers.is_empty()
            && containers.iter().all(|container| is_dns_label(container["name"].text()));
        match child {
            Value::Object(template) if is_template => visit(Pods::Template(template)),
            _ => each_template(child, visit),
        }
    }
}

pub(crate) fn service_account(pod: &Map<String, Value>) -> &str {
    let named = ["serviceAccountName", "serviceAccount"].into_iter().filter_map(|key| pod.get(key)?.as_str());
    named.into_iter().find(|name| !name.is_empty()).unwrap_or("default")
}
