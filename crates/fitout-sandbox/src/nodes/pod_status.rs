//! The status that a kubelet would report for a pod.

use k8s_openapi::api::core::v1::{Container, ContainerStatus, Pod, PodSpec};
use serde_json::{Value, json};

use super::{
    behaviour::{Problem, Stage},
    now,
};

/// What a container is doing.
#[derive(Clone, Copy)]
enum State<'a> {
    Waiting { reason: &'a str, message: Option<&'a str> },
    Running,
    Completed,
    Failed(&'a Problem),
}

pub(super) fn has_ended(pod: &Pod) -> bool {
    matches!(phase_of(pod), Some("Succeeded" | "Failed"))
}

fn phase_of(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}

/// The status to write for this stage, or `None` if the pod has it already.
pub(super) fn update(pod: &Pod, spec: &PodSpec, stage: &Stage) -> Option<Value> {
    let runs_to_completion = matches!(spec.restart_policy.as_deref(), Some("Never" | "OnFailure"));
    let state = match stage {
        Stage::Starting { .. } => State::Waiting { reason: "ContainerCreating", message: None },
        Stage::Started if runs_to_completion => State::Completed,
        Stage::Started => State::Running,
        Stage::Failed(problem) if runs_to_completion => State::Failed(problem),
        Stage::Failed(problem) | Stage::Unfit(problem) => {
            State::Waiting { reason: &problem.reason, message: Some(&problem.message) }
        }
    };
    let reported = pod.status.as_ref().and_then(|status| status.container_statuses.as_deref()).unwrap_or_default();
    if spec.containers.iter().all(|container| reported.iter().any(|status| state.is_reported(container, status))) {
        return None;
    }

    let phase = match state {
        State::Running | State::Waiting { reason: "CrashLoopBackOff", .. } => "Running",
        State::Waiting { .. } => phase_of(pod).unwrap_or("Pending"),
        State::Completed => "Succeeded",
        State::Failed(_) => "Failed",
    };
    let now = now();
    let init_statuses = spec.init_containers.iter().flatten().map(|container| {
        let is_sidecar = container.restart_policy.as_deref() == Some("Always");
        let still_runs = is_sidecar && matches!(state, State::Running | State::Waiting { .. });
        if still_runs { State::Running } else { State::Completed }.container_status(container, &now)
    });
    let start_time = pod.status.as_ref().and_then(|status| status.start_time.as_ref());
    Some(json!({
        "phase": phase,
        "startTime": start_time.map_or_else(|| json!(now), |time| json!(time)),
        "conditions": state.conditions(&now),
        "initContainerStatuses": Value::from_iter(init_statuses),
        "containerStatuses": Value::from_iter(spec.containers.iter().map(|each| state.container_status(each, &now))),
    }))
}

impl State<'_> {
    fn is_reported(self, container: &Container, status: &ContainerStatus) -> bool {
        let Some(actual) = &status.state else { return false };
        let is_same_state = match self {
            Self::Waiting { reason, message } => actual.waiting.as_ref().is_some_and(|waiting| {
                waiting.reason.as_deref() == Some(reason) && waiting.message.as_deref() == message
            }),
            Self::Running => actual.running.is_some(),
            Self::Completed | Self::Failed(_) => actual.terminated.is_some(),
        };
        is_same_state && status.name == container.name && Some(&status.image) == container.image.as_ref()
    }

    fn container_status(self, container: &Container, now: &str) -> Value {
        let terminated = |exit_code: i32, reason: &str, message: Option<&str>| {
            json!({"terminated": {
                "exitCode": exit_code, "reason": reason, "message": message, "startedAt": now, "finishedAt": now,
            }})
        };
        let state = match self {
            Self::Waiting { reason, message } => json!({"waiting": {"reason": reason, "message": message}}),
            Self::Running => json!({"running": {"startedAt": now}}),
            Self::Completed => terminated(0, "Completed", None),
            Self::Failed(problem) => terminated(1, &problem.reason, Some(&problem.message)),
        };
        let is_running = matches!(self, Self::Running);
        json!({
            "name": container.name,
            "image": container.image,
            "imageID": "",
            "ready": is_running,
            "started": is_running,
            "restartCount": 0,
            "state": state,
        })
    }

    fn conditions(self, now: &str) -> Value {
        let not_ready = match self {
            Self::Running => None,
            Self::Waiting { .. } => Some("ContainersNotReady"),
            Self::Completed => Some("PodCompleted"),
            Self::Failed(_) => Some("PodFailed"),
        };
        [("PodScheduled", None), ("Initialized", None), ("ContainersReady", not_ready), ("Ready", not_ready)]
            .into_iter()
            .map(|(name, reason)| {
                let status = if reason.is_none() { "True" } else { "False" };
                json!({"type": name, "status": status, "reason": reason, "lastTransitionTime": now})
            })
            .collect()
    }
}
