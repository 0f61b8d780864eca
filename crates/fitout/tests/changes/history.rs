use serde_json::{Value, json};

use crate::support::Scene;
use crate::support::yaml::{BROKEN, config_map, deployment, job};

fn history(scene: &Scene) -> Vec<String> {
    let describe = |it: &Value| {
        format!("{} {} {}", it["revision"], it["operation"].as_str().unwrap(), it["outcome"].as_str().unwrap())
    };
    scene.fitout("history app -o json").ok().json()["revisions"].as_array().unwrap().iter().map(describe).collect()
}

fn failing_job() -> String {
    job("check", "helm.sh/hook: post-upgrade", BROKEN)
}

#[test]
fn rollback_goes_to_the_last_healthy_revision_from_the_record_alone() {
    let scene = Scene::new();
    let hook = config_map("rolled", "helm.sh/hook: post-rollback", "");
    scene.addon("app", "", &[&config_map("c", "", "v: one"), &hook]).fitout("apply .").ok();
    scene.fitout("rollback app").exits(2).says("no healthy revision before");
    scene.addon("app", "", &[&config_map("c", "", "v: two"), &hook]).fitout("apply .").ok();
    for value in ["v: three", "v: four"] {
        scene
            .addon("app", "", &[&config_map("c", "", value), &config_map("added", "", ""), &failing_job()])
            .fitout("apply .")
            .exits(1);
    }
    std::fs::remove_dir_all(scene.path().join("app")).unwrap();

    scene.fitout("rollback app").ok().says("1 rolled back");
    assert_eq!(scene.get("configmap/c")["data"]["v"], "two");
    assert!(scene.exists("configmap/rolled") && !scene.exists("configmap/added") && !scene.exists("job/check"));
    scene.fitout("rollback app 1").ok();
    assert_eq!(scene.get("configmap/c")["data"]["v"], "one");
    let expected = [
        "1 Install Healthy",
        "2 Upgrade Healthy",
        "3 Upgrade Failed",
        "4 Upgrade Failed",
        "5 Rollback Healthy",
        "6 Rollback Healthy",
    ];
    assert_eq!(history(&scene), expected);
    scene.fitout("history app").ok().says("Rollback to 2");
    scene.fitout("rollback app 9").exits(2).says("no revision 9");
    scene.fitout("history ap").exits(2).says("did you mean `app`");

    scene.addon("app", "", &[&config_map("c", "", "v: one"), &hook]).assert_at_rest("");
}

#[test]
fn on_failure_rollback_restores_the_add_on_and_still_fails_the_run() {
    let scene = Scene::new();
    scene.addon("app", "onFailure: Rollback", &[&deployment("app", "", "")]).fitout("apply .").ok();
    let pods = scene.pods();
    scene.addon(
        "app",
        "onFailure: Rollback\ntimeout: 10s",
        &[&deployment("app", "", BROKEN), &config_map("added", "", "")],
    );
    scene.addon("top", "requires: [{name: app}]", &[&config_map("top", "", "")]);
    scene.fitout("apply .").exits(1).says("ImagePullBackOff").says("rolled back to revision 1").says("top is blocked");
    assert_eq!(history(&scene), ["1 Install Healthy", "2 Upgrade Failed", "3 Rollback Healthy"]);
    assert_eq!(scene.status("app")["status"], "Active");
    assert!(scene.pods().contains(&pods) && !scene.exists("configmap/added"));
}

#[test]
fn ten_revisions_are_kept_and_the_last_healthy_one_among_them() {
    let scene = Scene::new();
    scene.addon("app", "", &[&config_map("c", "", "v: good")]).fitout("apply .").ok();
    for attempt in 0..11 {
        let invalid = config_map(&format!("NOT_VALID_{attempt}"), "helm.sh/hook: post-upgrade", "");
        scene.addon("app", "", &[&config_map("c", "", "v: bad"), &invalid]).fitout("apply .").exits(1);
    }
    let history = history(&scene);
    assert_eq!(
        (history.len(), history[0].as_str(), history[1].as_str()),
        (10, "1 Install Healthy", "4 Upgrade Failed")
    );
    assert_eq!(scene.kubectl("get secrets -n $ID-state -o name").lines().count(), 10);
    scene.fitout("rollback app").ok();
    assert_eq!(scene.get("configmap/c")["data"], json!({"v": "good"}));
}

#[test]
fn a_request_token_returns_the_first_result_and_refuses_other_input() {
    let scene = Scene::new();
    let files = |value| scene.addon("app", "", &[&config_map("c", "", value)]);
    let first = files("v: one").fitout("apply . --request-token a -o json").ok().json();
    files("v: two").fitout("apply . --request-token b").ok();
    let writes = scene.writes_during(|| {
        assert_eq!(files("v: one").fitout("apply . --request-token a -o json").ok().json(), first);
        files("v: three").fitout("apply . --request-token a").exits(2).says("with other input");
        files("v: one").fitout("apply . --request-token a --purge").exits(2).says("with other input");
    });
    assert_eq!(writes, [""; 0]);
    assert_eq!(scene.get("configmap/c")["data"]["v"], "two");
}
