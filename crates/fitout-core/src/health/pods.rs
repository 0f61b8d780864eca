//! Pods: their own health, and why one does not start.

use serde::Deserialize;
use serde_json::Value;

use super::{Health, condition, explain};
use crate::json::Lenient;
use crate::object::GroupKind;
use crate::selector::Selector;

pub(super) fn pod(live: &Value) -> Health {
    let is_ready = condition(live, "Ready").is_some_and(|ready| ready["status"] == "True");
    match finished(live) {
        Health::Progressing(_) if is_ready => Health::Ready,
        Health::Progressing(_) => Health::Progressing(pod_trouble(live).unwrap_or_else(|| "not ready yet".to_owned())),
        ended => ended,
    }
}

pub(super) fn finished(live: &Value) -> Health {
    match live["status"]["phase"].text() {
        "Succeeded" => Health::Ready,
        "Failed" => Health::Failed(pod_trouble(live).unwrap_or_else(|| explain(&live["status"]))),
        _ => Health::Progressing(pod_trouble(live).unwrap_or_else(|| "not finished yet".to_owned())),
    }
}

/// What is wrong with a pod, if it is more than slow.
pub fn pod_trouble(pod: &Value) -> Option<String> {
    if pod["metadata"]["deletionTimestamp"].is_string() {
        return None;
    }
    if let Some(unscheduled) = condition(pod, "PodScheduled").filter(|found| found["status"] == "False") {
        return Some(explain(unscheduled));
    }
    let status = &pod["status"];
    let mut containers = status["initContainerStatuses"].items().iter().chain(status["containerStatuses"].items());
    containers.find_map(|container| {
        let (name, state) = (container["name"].text(), &container["state"]);
        let code = state["terminated"]["exitCode"].count();
        match state["waiting"]["reason"].text() {
            _ if code != 0 => Some(format!("container {name} exited with {code}: {}", explain(&state["terminated"]))),
            "" | "ContainerCreating" | "PodInitializing" => None,
            _ => Some(format!("container {name}: {}", explain(&state["waiting"]))),
        }
    })
}

/// A few words of what `pod_trouble` says, such as `ImagePullBackOff`.
pub fn gist(trouble: &str) -> &str {
    trouble.split(": ").nth(usize::from(trouble.starts_with("container "))).unwrap_or(trouble)
}

/// Selects the pods that a live workload runs.
pub fn pod_selector(kind: &GroupKind, live: &Value) -> Option<Selector> {
    let selector = &live["spec"]["selector"];
    match kind.parts() {
        ("", "ReplicationController") => Some(Selector { match_labels: selector.text_map(), ..Selector::default() }),
        ("apps", _) | ("batch", "Job") if selector.is_object() => Selector::deserialize(selector).ok(),
        _ => None,
    }
}
