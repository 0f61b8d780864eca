use crate::support::yaml::{config_map, widget, widget_crd};
use crate::support::{Scene, eventually};

#[test]
fn a_rule_holds_the_addon_until_it_is_true_and_status_keeps_judging_by_it() {
    let scene = Scene::new();
    let spec = "health: [{kind: Widget, ready: \"status.phase == 'Up'\"}, {kind: Widget, name: spare, skip: true}]";
    scene.addon("app", spec, &[&widget_crd(""), &widget("main", ""), &widget("spare", "")]);
    let report = |phase: &str| {
        let patch = format!(r#"{{"status": {{"phase": "{phase}"}}}}"#);
        scene.kubectl(&format!("patch widgets.$ID.example.com main --subresource status --type merge -p '{patch}'"));
    };
    let mut apply = scene.spawn("apply .");
    eventually("the widget exists", || {
        scene.exists("crd/widgets.$ID.example.com") && scene.exists("widgets.$ID.example.com/main")
    });
    apply.until("no `phase` yet");
    report("Up");
    apply.finish().ok();
    assert_eq!(scene.status("app")["status"], "Active");

    report("Down");
    let status = scene.status("app");
    assert_eq!(status["status"], "Degraded");
    assert!(status["issues"][0]["message"].as_str().unwrap().contains("status.phase == 'Up'"), "{status}");
}

#[test]
fn a_rule_sees_all_of_a_kind_that_is_watched_as_metadata() {
    let scene = Scene::new();
    scene.addon(
        "app",
        "health: [{kind: ConfigMap, ready: \"self.data.state == 'done'\"}]",
        &[&config_map("c", "", "a: b")],
    );
    let mut apply = scene.spawn("apply .");
    apply.until("no `state` yet");
    scene.kubectl(r#"patch configmap c -p '{"data": {"state": "done"}}'"#);
    apply.finish().ok();
    assert_eq!(scene.status("app")["status"], "Active");
    scene.kubectl(r#"patch configmap c -p '{"data": {"state": "undone"}}'"#);
    assert_eq!(scene.status("app")["status"], "Degraded");
}
