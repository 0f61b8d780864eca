//! Health of the controllers that run pods, once they have seen the current generation.

use serde_json::Value;

use super::{Health, condition, explain};
use crate::json::Lenient;

pub(super) fn deployment(live: &Value) -> Health {
    if live["spec"]["paused"] == true {
        return Health::Noted("paused, so its rollout was not awaited".to_owned());
    }
    let status = &live["status"];
    let wanted = replicas(live);
    let old = status["replicas"].count() - status["updatedReplicas"].count();
    let shortfall = short(status["updatedReplicas"].count(), wanted, "updated")
        .or_else(|| (old > 0).then(|| format!("the new pods have not replaced {old} of the old")))
        .or_else(|| short(status["availableReplicas"].count(), wanted, "available"));
    with_refusal(live, shortfall)
}

pub(super) fn replica_set(live: &Value) -> Health {
    with_refusal(live, short(live["status"]["availableReplicas"].count(), replicas(live), "available"))
}

pub(super) fn stateful_set(live: &Value) -> Health {
    let status = &live["status"];
    let wanted = replicas(live);
    let held_back = live["spec"]["updateStrategy"]["rollingUpdate"]["partition"].count();
    let surplus = status["replicas"].count() - wanted;
    if surplus > 0 {
        return Health::Progressing(format!("{surplus} surplus pods are still there"));
    }
    rollout(live, wanted, status["readyReplicas"].count(), status["updatedReplicas"].count(), held_back)
}

pub(super) fn daemon_set(live: &Value) -> Health {
    let count = |field: &str| live["status"][field].count();
    rollout(live, count("desiredNumberScheduled"), count("numberAvailable"), count("updatedNumberScheduled"), 0)
}

pub(super) fn job(live: &Value) -> Health {
    let holding = |name| condition(live, name).filter(|found| found["status"] == "True");
    if let Some(failed) = holding("Failed") {
        Health::Failed(explain(failed))
    } else if holding("Complete").is_some() {
        Health::Ready
    } else if live["spec"]["suspend"] == true {
        Health::Noted("suspended, so it was not awaited".to_owned())
    } else {
        Health::Progressing("not finished yet".to_owned())
    }
}

fn rollout(live: &Value, wanted: i64, ready: i64, updated: i64, held_back: i64) -> Health {
    let on_delete = live["spec"]["updateStrategy"]["type"] == "OnDelete";
    let to_update = if on_delete { 0 } else { wanted - held_back };
    match short(updated, to_update, "updated").or_else(|| short(ready, wanted, "ready")) {
        Some(shortfall) => Health::Progressing(shortfall),
        None if updated + 1 == wanted => Health::Noted("1 pod runs the old template".to_owned()),
        None if updated < wanted => Health::Noted(format!("{} pods run the old template", wanted - updated)),
        None => Health::Ready,
    }
}

/// Adds why pods cannot even be created, such as a quota or an admission policy.
fn with_refusal(live: &Value, shortfall: Option<String>) -> Health {
    let refusal = condition(live, "ReplicaFailure").filter(|found| found["status"] == "True");
    match (shortfall, refusal) {
        (None, _) => Health::Ready,
        (Some(shortfall), None) => Health::Progressing(shortfall),
        (Some(shortfall), Some(refusal)) => Health::Progressing(format!("{shortfall}; {}", explain(refusal))),
    }
}

fn replicas(live: &Value) -> i64 {
    live["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn short(have: i64, wanted: i64, state: &str) -> Option<String> {
    (have < wanted).then(|| format!("{have} of {wanted} pods {state}"))
}
