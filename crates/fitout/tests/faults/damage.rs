//! Records that cannot be read. None may pass for "nothing installed".

use crate::support::Scene;
use crate::support::yaml::config_map;

const READ_THE_STATE: [&str; 9] = [
    "status",
    "status --watch",
    "why web",
    "history web",
    "plan .",
    "apply .",
    "rollback web 1",
    "delete web --yes",
    "delete --all --yes",
];
const READ_THE_SNAPSHOT: [&str; 3] = ["plan .", "apply .", "delete web --yes"];

fn installed() -> Scene {
    let scene = Scene::new();
    scene.addon("web", "", &[&config_map("settings", "", "a: b")]).fitout("apply .").ok();
    scene
}

fn patch(scene: &Scene, object: &str, patch: &str) {
    scene.kubectl(&format!("patch {object} -n $ID-state --type merge -p '{patch}'"));
}

#[track_caller]
fn is_reported(scene: &Scene, commands: &[&str], record: &str, reason: &str) {
    let writes = scene.writes_during(|| {
        for command in commands {
            scene.fitout(command).exits(1).says(&scene.expand(record)).says(reason);
        }
    });
    assert!(writes.iter().all(|write| write.contains("/leases")), "{writes:?}");
}

#[test]
fn a_damaged_state_is_reported_by_every_command() {
    for (damage, reason) in [
        (r#"{"data": {"state": "{\"profile\":"}}"#, "its state cannot be read"),
        (r#"{"data": {"state": null}, "metadata": {"labels": null}}"#, "its state cannot be read"),
        (r#"{"data": {"format": null}}"#, "it states no format"),
        (r#"{"binaryData": {"inventory": "AAAA"}}"#, "its inventory cannot be read"),
        (r#"{"binaryData": null}"#, "its inventory cannot be read"),
    ] {
        let scene = installed();
        patch(&scene, "configmap/fitout.web", damage);
        is_reported(&scene, &READ_THE_STATE, "ConfigMap $ID-state/fitout.web is damaged", reason);
    }
}

#[test]
fn a_newer_format_is_reported_by_every_command() {
    let scene = installed();
    patch(&scene, "configmap/fitout.web", r#"{"data": {"format": "99", "state": "something new"}}"#);
    is_reported(&scene, &READ_THE_STATE, "ConfigMap $ID-state/fitout.web has format 99", "upgrade Fitout");
}

#[test]
fn once_a_damaged_state_is_deleted_the_files_take_the_objects_back() {
    let scene = installed();
    let uid = scene.get("configmap/settings")["metadata"]["uid"].clone();
    scene.kubectl("delete configmap fitout.web -n $ID-state");
    scene.fitout("apply .").exits(1).says("has no record in");
    scene.fitout("apply . --take-over").ok();
    assert_eq!(scene.get("configmap/settings")["metadata"]["uid"], uid);
    scene.fitout("delete web --yes").ok();
    assert!(!scene.exists("configmap/settings"));
}

#[test]
fn a_damaged_snapshot_is_reported_and_refresh_goes_on_without_it() {
    let scene = installed();
    patch(&scene, "secret/fitout.web.1.0", r#"{"data": {"chunk": "AAAA"}}"#);
    is_reported(&scene, &READ_THE_SNAPSHOT, "Secret $ID-state/fitout.web.1.0 is damaged", "it cannot be read");
    assert_eq!(scene.status("web")["status"], "Active");
    scene.fitout("apply . --refresh").ok();
    scene.fitout("apply .").ok().says("1 unchanged");
}

#[test]
fn a_missing_snapshot_is_reported_and_no_hooks_deletes_without_it() {
    let scene = installed();
    scene.kubectl("delete secret fitout.web.1.0 -n $ID-state");
    is_reported(&scene, &READ_THE_SNAPSHOT, "Secret $ID-state/fitout.web.1.0 is damaged", "it is missing");
    scene.fitout("delete web --yes --no-hooks").ok();
    assert!(!scene.exists("configmap/settings"));
}
