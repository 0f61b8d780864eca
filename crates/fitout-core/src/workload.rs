//! The kinds that run pods.

use serde_json::Value;

use crate::object::GroupKind;

/// The JSON pointer to the pod spec in an object of this kind.
pub fn pod_spec_pointer(kind: &GroupKind) -> Option<&'static str> {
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
