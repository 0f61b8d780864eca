//! Changes that move through three clusters in stages.

use jiff::Timestamp;
use serde_json::json;

use crate::support::fleet::{Fleet, MEMBERS, condition};
use crate::support::web::{ADDON, HELD, WEB, staged};
use crate::support::yaml::BROKEN;

fn installed(spec: &str) -> Fleet {
    let fleet = Fleet::shared();
    fleet.declare_web(spec, 1, "").until_ready(ADDON);
    fleet
}

fn order(fleet: &Fleet, order: &str) {
    fleet.patch(ADDON, json!({"metadata": {"annotations": {"fitout.dev/order": order}}}));
    fleet.until_status(ADDON, |status| status["rollout"]["lastOrder"] == order);
}

/// When the hub last wrote to an object of the add-on, on each member.
fn last_writes(fleet: &Fleet, verb: &str, object: &str) -> [Timestamp; 3] {
    MEMBERS.map(|name| {
        let (path, writes) = (fleet.expand(&format!("/$ID/{object}")), fleet.all_writes(&fleet.member(name)));
        writes.iter().rfind(|write| write.verb == verb && write.uri.contains(&path)).unwrap().received_at
    })
}

#[test]
fn a_bad_revision_stops_at_the_first_stage_and_is_rolled_back() {
    let spec = staged("onFailure: Rollback");
    let fleet = installed(&spec);
    let later = || ["b", "c"].map(|name| fleet.web_writes(name));
    let before = later();

    fleet.declare_web(&format!("{spec}\ntimeout: 2s"), 2, BROKEN);
    let status = fleet.until_phase(WEB, "RolledBack");
    assert_eq!(condition(&status, "Stalled")["reason"], "RolledBack");
    let message = status["rollout"]["message"].as_str().unwrap();
    assert!(message.starts_with("it failed on a") && message.contains("a: Deployment"), "{status}");
    fleet.until_event(WEB, "Warning", "RolledBack");
    fleet.until_ready("installation/$ID-web.a");
    let template = &fleet.member("a").get("deployment/web")["spec"]["template"];
    assert_eq!(template["metadata"]["annotations"], json!({"revision": "1"}));

    let canary = fleet.web_writes("a");
    fleet.catch_up(&MEMBERS);
    assert_eq!((fleet.revisions().as_str(), later(), fleet.web_writes("a")), ("111", before, canary));
    fleet.declare_web(&spec, 3, "").until_ready(ADDON);
    assert_eq!(fleet.revisions(), "333");
}

#[test]
fn a_revision_that_fails_in_a_later_stage_is_taken_from_the_earlier_ones_too() {
    let spec = staged("onFailure: Rollback");
    let fleet = installed(&spec);
    let before = fleet.web_writes("c");
    fleet.declare_web(&spec, 2, HELD).release("a");
    fleet.until_revisions("221");
    // The canary turns sick while the next stage is under way.
    let sick = json!({"metadata": {"annotations": {"sandbox.fitout.dev/fail": "CrashLoopBackOff"}}});
    let (a, is_new) = (fleet.member("a"), |pod: &serde_json::Value| pod["metadata"]["annotations"]["revision"] == "2");
    a.patch(&format!("pod/{}", crate::support::web::name_of(&a.list("pod").into_iter().find(is_new).unwrap())), sick);

    fleet.until_phase(WEB, "RolledBack");
    fleet.until_revisions("111");
    assert_eq!(fleet.web_writes("c"), before);
}

/// Pitfall 48.
#[test]
fn a_stage_waits_for_the_health_of_the_new_revision_and_can_be_paused_and_undone() {
    let fleet = installed(&staged(""));
    let pause =
        |value: Option<&str>| fleet.patch(ADDON, json!({"metadata": {"annotations": {"fitout.dev/paused": value}}}));
    fleet.declare_web(&staged(""), 2, HELD).until_revisions("211");
    fleet.catch_up(&MEMBERS);
    let status = fleet.until_phase(WEB, "Progressing");
    assert_eq!((fleet.revisions().as_str(), &status["rollout"]["message"]), ("211", &json!("stage a: waiting for a")));

    pause(Some("true"));
    fleet.until_phase(WEB, "Paused");
    fleet.release("a");
    fleet.until_status(ADDON, |status| status["rollout"]["stages"][0]["done"] == 1);
    fleet.catch_up(&MEMBERS);
    assert_eq!(fleet.revisions(), "211");

    pause(None);
    fleet.until_revisions("221");
    order(&fleet, "undo/1");
    fleet.until_revisions("111");
    fleet.until_phase(WEB, "RolledBack");
}

#[test]
fn a_completed_rollout_can_be_undone_and_resumed() {
    let fleet = installed(&staged(""));
    fleet.declare_web(&staged(""), 2, "").until_ready(ADDON);
    order(&fleet, "undo/1");
    fleet.until_revisions("111");
    order(&fleet, "resume/2");
    fleet.until_ready(ADDON);
    assert_eq!(fleet.revisions(), "222");
}

#[test]
fn a_missed_deadline_pauses_and_resuming_goes_on_without_that_cluster() {
    let fleet = installed(&staged(""));
    fleet.declare_web(&staged("deadline: 1s"), 2, HELD);
    let status = fleet.until_phase(WEB, "Paused");
    assert_eq!(status["rollout"]["message"], "it failed on a, where `maxFailures` allows 0");
    fleet.until_revisions("211");
    order(&fleet, "resume/1");
    fleet.until_revisions("221");
}

#[test]
fn a_fix_overtakes_a_revision_that_is_still_waiting_for_its_timeout() {
    let spec = format!("{}\ntimeout: 1h", staged(""));
    let fleet = installed(&spec);
    fleet.declare_web(&spec, 2, BROKEN);
    fleet.until_status(ADDON, |status| status["issues"].to_string().contains("ImagePullBackOff"));
    assert_eq!(fleet.revisions(), "211");
    fleet.declare_web(&spec, 3, "").until_ready(ADDON);
    assert_eq!(fleet.revisions(), "333");
}

#[test]
fn a_change_of_config_and_a_removal_keep_the_pace_too() {
    let (fleet, soak) = (Fleet::shared(), jiff::SignedDuration::from_secs(1));
    let configure = |pool: &str| {
        let head = "apiVersion: fitout.dev/v1alpha1\nkind: DeploymentConfig\nmetadata: {name: $ID}";
        fleet.apply(&format!("{head}\nspec: {{tolerations: [{{key: {pool}, operator: Exists}}]}}"));
    };
    let is_paced = |[a, b, c]: [Timestamp; 3]| assert!(a + soak <= b && b + soak <= c, "{a} {b} {c}");
    configure("old");
    fleet.declare_web(&format!("{}\nconfigRef: $ID", staged("soak: 1s")), 1, "").until_ready(ADDON);

    configure("new");
    let pool =
        |name| fleet.member(name).get("deployment/web")["spec"]["template"]["spec"]["tolerations"][0]["key"].take();
    fleet.until("all have the new config", || MEMBERS.map(pool) == ["new"; 3]);
    fleet.until_ready(ADDON);
    is_paced(last_writes(&fleet, "patch", "deployments/web"));

    fleet.delete(ADDON);
    fleet.until_gone(ADDON);
    assert_eq!(fleet.revisions(), "---");
    is_paced(last_writes(&fleet, "delete", "deployments/web"));
    assert!(fleet.list("installation?labelSelector=fitout.dev/addon=$ID-web").is_empty());
}
