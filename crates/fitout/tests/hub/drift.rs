//! What the hub does when a member changes behind its back.

use serde_json::{Value, json};

use crate::support::fleet::{Fleet, condition};
use crate::support::place::Place;
use crate::support::web::{ADDON, has_issue, name_of, uid};

fn installed(member: &str, spec: &str) -> (Fleet, Place) {
    let fleet = Fleet::shared();
    fleet.declare_web(&format!("clusterName: {member}\n{spec}"), 1, "").until_ready(ADDON);
    let member = fleet.member(member);
    (fleet, member)
}

fn edit(member: &Place, revision: &str) {
    member.patch("configmap/settings", json!({"data": {"revision": revision}}));
}

#[track_caller]
fn comes_back(fleet: &Fleet, member: &Place, object: &str) {
    let before = uid(member, object);
    member.delete(object);
    fleet.until(&format!("{object} is back"), || {
        member.get(object)["metadata"]["uid"].as_str().is_some_and(|it| it != before)
    });
}

#[test]
fn by_default_an_edit_is_reported_and_a_deletion_repaired() {
    let (fleet, a) = installed("a", "");
    comes_back(&fleet, &a, "configmap/settings");
    fleet.until_event("$ID-web.a", "Normal", "Repaired");

    edit(&a, "9");
    let status = fleet.until_status(ADDON, |status| has_issue(status, "ConfigurationConflict"));
    assert!(status["status"] == "Degraded" && status["issues"].to_string().contains("editor"), "{status}");
    comes_back(&fleet, &a, "deployment/web");
    assert_eq!(fleet.revisions(), "9--");
    edit(&a, "1");
    fleet.until_ready(ADDON);
}

#[test]
fn overwrite_takes_an_edit_back() {
    let (fleet, b) = installed("b", "resolveConflicts: Overwrite");
    edit(&b, "9");
    fleet.until_revisions("-1-");
    b.patch("configmap/settings", json!({"data": {"revision": null, "theirs": "stays"}}));
    fleet.until_revisions("-1-");
    assert_eq!(b.get("configmap/settings")["data"]["theirs"], "stays");
    assert_eq!(fleet.until_ready("installation/$ID-web.b")["revision"], 1);
}

#[test]
fn preserve_keeps_an_edit_and_repairs_the_rest() {
    let (fleet, c) = installed("c", "resolveConflicts: Preserve");
    edit(&c, "9");
    comes_back(&fleet, &c, "deployment/web");
    fleet.until_ready(ADDON);
    assert_eq!(fleet.revisions(), "--9");
}

#[test]
fn health_is_followed_without_a_write() {
    let (fleet, a) = installed("a", "");
    let (before, pod) = (fleet.web_writes("a"), format!("pod/{}", name_of(&a.list("pod")[0])));
    let fail = |reason: Value| a.patch(&pod, json!({"metadata": {"annotations": {"sandbox.fitout.dev/fail": reason}}}));
    fail("CrashLoopBackOff".into());
    let status = fleet.until_status(ADDON, |status| status["status"] == "Degraded");
    assert!(has_issue(&status, "InsufficientNumberOfReplicas") && status["issues"][0]["cluster"] == "a", "{status}");
    assert_eq!((&status["clusters"]["failed"], &condition(&status, "Ready")["status"]), (&json!(1), &json!("False")));
    fleet.until_event("$ID-web.a", "Warning", "Degraded");

    fail(Value::Null);
    fleet.until_ready(ADDON);
    assert_eq!(fleet.web_writes("a"), before);
}

#[test]
fn a_suspended_addon_is_left_alone_until_it_is_resumed() {
    let (fleet, b) = installed("b", "");
    fleet.declare_web("clusterName: b\nsuspend: true", 2, "");
    fleet.until("it is suspended", || fleet.get("installation/$ID-web.b")["spec"]["suspend"] == true);
    fleet.until_status("installation/$ID-web.b", |_| true);
    let before = fleet.web_writes("b");
    b.delete("deployment/web");
    fleet.catch_up(&["b"]);
    assert_eq!((fleet.revisions().as_str(), fleet.web_writes("b")), ("-1-", before));

    fleet.until_status(ADDON, |status| has_issue(status, "K8sResourceNotFound"));

    fleet.declare_web("clusterName: b", 2, "").until_ready(ADDON);
    assert!(fleet.revisions() == "-2-" && b.exists("deployment/web"));
}

#[test]
fn a_controller_that_fights_back_is_noticed_and_repairs_slow_down() {
    let (fleet, c) = installed("c", "resolveConflicts: Overwrite");
    let fight_until = |what, holds: &dyn Fn() -> bool| {
        fleet.until(what, || {
            edit(&c, "9");
            holds()
        });
    };
    fight_until("the fight is noticed", &|| has_issue(&fleet.get(ADDON)["status"], "FieldContested"));
    let repairs = || {
        let (path, writes) = (fleet.expand("/$ID/configmaps/settings"), fleet.all_writes(&c));
        writes.into_iter().filter(|it| it.uri.contains(&path)).map(|it| it.received_at).collect::<Vec<_>>()
    };
    let (before, pause) = (repairs().len(), jiff::SignedDuration::from_millis(1500));
    fight_until("repairs slow down", &|| repairs()[before - 1..].windows(2).any(|pair| pair[0] + pause < pair[1]));

    fleet.until_revisions("--1");
    fleet.until_ready(ADDON);
}

#[test]
fn what_cannot_be_watched_is_not_reported_healthy() {
    let own = Fleet::own();
    let (fleet, _hub) = (own.within("fitout-system"), own.run("--state-namespace fitout-system"));
    fleet.declare_web("", 1, "").until_ready(ADDON);
    let record = "configmap/fitout.$ID-web";
    let state = fleet.get(record)["data"]["state"].take();
    fleet.patch(record, json!({"data": {"state": "?"}}));
    fleet.until_status(ADDON, |status| status["issues"].to_string().contains("cannot be watched"));
    fleet.patch(record, json!({"data": {"state": state}}));
    fleet.until_ready(ADDON);
}
