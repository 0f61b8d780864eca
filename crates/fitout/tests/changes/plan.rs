use serde_json::{Value, json};

use crate::support::Scene;
use crate::support::yaml::{config_map, deployment, job, widget, widget_crd};

fn steps(addon: &Value) -> Vec<String> {
    let describe = |step: &Value| ["action", "kind", "name"].map(|key| step[key].as_str().unwrap()).join(" ");
    addon["steps"].as_array().unwrap().iter().map(describe).collect()
}

fn secret(password: &str) -> String {
    format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData: {{password: {password}}}\n")
}

#[test]
fn pitfall_2_a_first_install_is_planned_with_a_crd_that_is_not_there() {
    let scene = Scene::new();
    scene.addon("app", "", &[&widget("one", "size: 3"), &widget_crd("size: {type: integer}")]);
    let writes = scene.writes_during(|| {
        let plan = scene.fitout("plan . -o json --exit-code").exits(3).addon("app");
        let expected =
            ["Create Namespace $ID", "Create CustomResourceDefinition widgets.$ID.example.com", "Create Widget one"];
        assert_eq!(steps(&plan), expected.map(|step| scene.expand(step)));
        assert_eq!(plan["steps"][2]["unchecked"], "its kind is not served yet");
        assert_eq!(plan["steps"][2]["changes"], json!([{"path": ".spec", "after": {"size": 3}}]));
    });
    assert_eq!(writes, [""; 0]);
    assert!(!scene.exists("namespace/$ID-state"));

    scene.addon("app", "", &[&widget("one", "")]);
    scene.fitout("plan .").exits(2).says("example.com/v1/Widget");
}

#[test]
fn an_upgrade_is_shown_field_by_field_in_the_order_of_work() {
    let scene = Scene::new();
    let hook = job("migrate", "helm.sh/hook: pre-upgrade", "");
    let settings = |port| config_map("settings", "", &format!(r#"app.conf: "a\nport {port}\nz\n""#));
    scene.chart("web", "", &[&deployment("web", "", ""), &settings(80), &config_map("old", "", ""), &hook]);
    scene.fitout("apply .").ok();
    scene.assert_at_rest("");

    let newer = deployment("web", "", "").replace("app:1", "app:2");
    scene.chart("web", "", &[&newer, &settings(81), &config_map("new", "", ""), &hook]);
    let plan = scene.fitout("plan . -o json").ok().addon("web");
    let order = [
        "Hook Job migrate",
        "Update ConfigMap settings",
        "Create ConfigMap new",
        "Update Deployment web",
        "Prune ConfigMap old",
    ];
    assert_eq!(steps(&plan), order);
    let image = r#".spec.template.spec.containers[name="main"].image"#;
    assert_eq!(plan["steps"][3]["changes"], json!([{"path": image, "before": "app:1", "after": "app:2"}]));
    scene.fitout("plan .").ok().says("-     port 80\n+     port 81").says("1 to upgrade");
    scene.fitout("plan . -o markdown").ok().says("<summary>web: upgrade 1.0.0</summary>\n\n```diff\n> hook Job");
    assert!(scene.exists("configmap/old") && !scene.exists("configmap/new"));
}

#[test]
fn secret_values_are_masked_and_changed_keys_are_shown() {
    let scene = Scene::new();
    scene.addon("app", "", &[&secret("first-password")]);
    scene.fitout("plan .").ok().says(r#"password: "(hidden)""#).omits("first-password").omits("Zmlyc3Qt");
    scene.fitout("apply .").ok();
    scene.addon("app", "", &[&secret("abc")]);
    for format in ["text", "json", "markdown"] {
        scene.fitout(&format!("plan . -o {format}")).ok().says(".data.password").omits("Zmlyc3Qt").omits("YWJj");
    }
    scene.patch("secret/login", "person", r#"{"data": {"password": "eHl6"}}"#);
    scene.fitout("plan . -o json").ok().omits("eHl6");
    scene.fitout("apply .").exits(1).says("person set .data.password").omits("eHl6").omits("YWJj");
}

#[test]
fn drift_and_conflicts_are_shown() {
    let scene = Scene::new();
    scene.addon("app", "", &[&config_map("edited", "", "a: one, b: two"), &config_map("deleted", "", "")]);
    scene.fitout("apply .").ok();
    scene.patch("configmap/edited", "person", r#"{"data": {"a": "mine", "b": null}}"#);
    scene.kubectl("delete configmap/deleted");
    scene
        .fitout("plan . --exit-code")
        .exits(3)
        .says("app: repair, which would fail")
        .says("conflict: person set .data.a")
        .says("drift: .data.b was removed")
        .says("deleted (it was deleted)");
}

#[test]
fn text_in_a_value_cannot_leave_the_markdown_fence() {
    let scene = Scene::new();
    scene.addon("app", "", &[&config_map("notes", "", r#"a: "x\n```\n</details>\e[31m""#)]);
    scene.fitout("plan . -o markdown").ok().says("````diff\n").omits("\u{1b}");
}

#[test]
fn changing_one_add_on_writes_to_that_add_on_alone() {
    let scene = Scene::new();
    scene.addon("base", "", &[&config_map("base", "", "a: one")]);
    scene.addon("top", "requires: [{name: base}]", &[&config_map("top", "", "")]);
    scene.fitout("apply .").ok();
    scene.addon("base", "", &[&config_map("base", "", "a: two")]);
    let writes = scene.writes_during(|| drop(scene.fitout("apply .").ok().says("1 upgraded, 1 unchanged")));
    assert!(writes.iter().all(|write| write.contains("base") || write.contains("/leases")), "{writes:?}");
}

#[test]
fn an_invalid_new_object_is_found_before_the_first_write() {
    let scene = Scene::new();
    let typo = deployment("web", "", "").replace("\nspec:\n", "\nspec:\n  replica: 2\n");
    scene.addon("app", "", &[&typo]).fitout("plan .").ok().says("which would fail").says("replica");
    scene.addon("app", "", &[&config_map("c", "", "a: one")]).fitout("apply .").ok();
    scene.addon("app", "", &[&config_map("c", "", "a: two"), &typo]);
    assert_eq!(scene.object_writes(|| drop(scene.fitout("apply .").exits(1).says("InvalidObject"))), [""; 0]);

    // It runs as before, so others can build on it.
    scene.addon("top", "requires: [{name: app}]", &[&config_map("top", "", "")]).fitout("apply top.yaml").ok();
}

#[test]
fn a_rule_that_is_about_no_object_is_pointed_out() {
    let scene = Scene::offline();
    let rules =
        "ignoreFields: [{kind: Deploymnet, paths: [.spec]}]\nhealth: [{kind: Deployment, name: web, skip: true}]";
    scene
        .addon("app", rules, &[&deployment("web", "", "")])
        .fitout("check .")
        .ok()
        .says("`ignoreFields` names Deploymnet")
        .omits("`health`");
}
