//! Telling what came first. Order is read from the audit log, and a wait is shown by holding a pod back.

use fitout_sandbox::Tool;
use serde_json::Value;

use crate::support::yaml::{BROKEN, config_map, deployment, job};
use crate::support::{Ran, Scene, eventually, tool};

/// For `pod`: it starts only on [`release`].
pub(crate) const HELD: &str = "sandbox.fitout.dev/ready-after: 1h";

pub(crate) fn marker(name: &str) -> String {
    config_map(name, "", "a: b")
}

/// A Deployment whose pod is in trouble, which Fitout reports, until [`release`].
pub(crate) fn stuck(name: &str, annotations: &str) -> String {
    deployment(name, annotations, BROKEN)
}

/// Fails its add-on without a timeout.
pub(crate) fn failing(name: &str, annotations: &str) -> String {
    job(name, annotations, "sandbox.fitout.dev/fail: Error")
}

/// Lets the selected pods start.
pub(crate) fn release(scene: &Scene, selector: &str) {
    eventually("a pod to release", || !scene.kubectl(&format!("get pods -l {selector} -o name")).is_empty());
    scene.kubectl(&format!("annotate pods -l {selector} sandbox.fitout.dev/fail- sandbox.fitout.dev/ready-after-"));
}

/// kubectl, where it may fail.
pub(crate) fn try_kubectl(scene: &Scene, arguments: &str) -> Ran {
    Ran::of(&mut scene.program(tool(Tool::Kubectl), &format!("-n $ID {arguments}")))
}

/// The accepted writes so far, Fitout's and kubectl's, as `verb plural/name`. Records are left out.
pub(crate) fn history(scene: &Scene) -> Vec<String> {
    let state = scene.expand("$ID-state");
    let mut events = scene.cluster().audit_events().unwrap();
    events.sort_by_key(|event| event.received_at);
    let writes = events.into_iter().filter(|event| event.is_write && !event.is_dry_run && event.code < 300);
    let own = writes.filter(|event| event.uri.contains(&scene.id) && !event.uri.contains(&state));
    own.map(|event| {
        let path: Vec<_> = event.uri.split('?').next().unwrap().split('/').collect();
        format!("{} {}", event.verb, path[path.len() - 2..].join("/"))
    })
    .collect()
}

/// Checks that the first write that starts with each of `expected` comes in this order.
#[track_caller]
pub(crate) fn assert_order(scene: &Scene, expected: &[&str]) {
    let history = history(scene);
    let place = |write: &&str| history.iter().position(|seen| seen.starts_with(&scene.expand(write)));
    let places: Vec<_> = expected.iter().map(place).collect();
    assert!(places.iter().all(Option::is_some) && places.is_sorted(), "wanted {expected:?} in {history:#?}");
}

pub(crate) fn count(scene: &Scene, write: &str) -> usize {
    history(scene).iter().filter(|seen| **seen == scene.expand(write)).count()
}

/// Applies the folder again, which must write nothing at all.
#[track_caller]
pub(crate) fn assert_at_rest(scene: &Scene) {
    assert_eq!(scene.writes_during(|| drop(scene.fitout("apply .").ok())), [""; 0]);
}

/// `name=result` of each add-on in a report.
#[track_caller]
pub(crate) fn results(ran: &Ran) -> String {
    let describe = |addon: &Value| format!("{}={}", addon["name"], addon["result"]).replace('"', "");
    ran.json()["addons"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join(" ")
}
