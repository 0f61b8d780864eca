//! `check`, `render`, `graph`, `status` and `why`.

use serde_json::json;

use crate::support::Scene;
use crate::support::order::marker;
use crate::support::yaml::{config_map, widget, widget_crd};

fn site(scene: &Scene) -> &Scene {
    scene.chart(
        "operator",
        "provides: [widgets]",
        &[&config_map("hook", "helm.sh/hook: pre-install", ""), &widget_crd("")],
    );
    scene.addon("app", "requires: [{provides: widgets}]", &[&widget("w", ""), &config_map("app", "", "switch: 'on'")])
}

#[test]
fn completions_offer_commands_and_flags() {
    let scene = Scene::offline();
    scene.write("completions", &scene.fitout("completions bash").ok().stdout);
    let complete = |words: &str, at| {
        let script = format!(
            "source completions; COMP_WORDS=({words}); COMP_CWORD={at}; _fitout fitout ${{COMP_WORDS[{at}]}}; echo ${{COMPREPLY[*]}}"
        );
        crate::support::Ran::of(scene.program("bash", "-c").arg(script)).ok().stdout
    };
    assert_eq!(
        (complete("fitout roll", 1), complete("fitout apply --san", 2)),
        ("rollback rollout\n".into(), "--sandbox\n".into())
    );
    scene.fitout("completions zsh").ok().says("#compdef fitout");
    scene.fitout("completions tcsh").exits(2).says("fish");
}

#[test]
fn offline_forbids_downloading_a_control_plane() {
    let scene = Scene::offline();
    scene.addon("app", "", &[&config_map("app", "", "a: b")]);
    for command in ["tools fetch", "sandbox up", "apply . --sandbox"] {
        let mut command = scene.command(&format!("{command} --offline"));
        command.env("PATH", "").env_remove("KUBEBUILDER_ASSETS").env("FITOUT_CACHE_DIR", scene.path().join(".empty"));
        crate::support::Ran::of(&mut command).exits(1).says("--offline forbids downloading it");
    }
}

#[test]
fn graph_refuses_flags_that_a_hub_has_no_use_for() {
    Scene::offline().fitout("graph --hub --only app").exits(2).says("cannot be used with");
}

#[test]
fn check_counts_add_ons_and_objects_without_a_cluster() {
    let scene = Scene::offline();
    site(&scene).fitout("check .").ok().says("No problems in 2 add-ons with 4 objects.");
    let ran = scene.fitout("check . -o json").ok();
    assert_eq!(ran.addon("operator"), json!({"name": "operator", "version": "1.0.0", "objects": 2}));
    assert_eq!(ran.json()["errors"], json!([]));
}

#[test]
fn render_prints_objects_and_hooks_in_order() {
    let scene = Scene::offline();
    let list = site(&scene).fitout("render . -o json").ok().json();
    assert_eq!((&list["apiVersion"], &list["kind"]), (&json!("v1"), &json!("List")));
    let kinds: Vec<_> = list["items"].as_array().unwrap().iter().map(|item| item["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["CustomResourceDefinition", "ConfigMap", "ConfigMap", "Widget"]);
    assert_eq!(list["items"][3]["metadata"]["namespace"], scene.id);
    scene.fitout("render . --only app").ok().says("# Add-on: app").says("switch: \"on\"").omits("# Add-on: operator");
}

#[test]
fn graph_shows_declared_and_inferred_edges() {
    let scene = Scene::offline();
    let edges = site(&scene).fitout("graph . -o json").ok().json()["edges"].clone();
    let edge = |reason: &str, inferred: bool| json!({"from": "app", "to": "operator", "reason": scene.expand(reason), "inferred": inferred, "critical": !inferred});
    assert_eq!(
        edges,
        json!([edge("requires capability widgets", false), edge("uses the CRD widgets.$ID.example.com", true)])
    );
    let tree = scene.fitout("graph .").ok().stdout;
    assert!(tree.starts_with("operator\n└─ app") && tree.contains("capability widgets (operator)"), "{tree}");
}

#[test]
fn status_and_why_need_no_files_and_write_nothing() {
    let scene = Scene::new();
    assert_eq!(scene.fitout("status -o json").ok().json(), json!({"addons": []}));
    scene.chart("web", "", &[&marker("web")]).fitout("apply .").ok();
    std::fs::remove_file(scene.path().join("web.yaml")).unwrap();
    let writes = scene.writes_during(|| {
        let web = scene.status("web");
        let fields = ["namespace", "version", "revision", "status", "issues"].map(|field| web[field].clone());
        assert_eq!(fields, [json!(scene.id), json!("1.0.0"), json!(1), json!("Active"), json!([])]);
        assert!(web["createdAt"].is_string() && web["modifiedAt"].is_string());
        scene.fitout("status").ok().says("NAMESPACE").says("Active");
        scene.fitout("why web").ok().says("web is Active");
        scene.fitout("why wep").exits(2).says("did you mean `web`?");
    });
    assert_eq!(writes, [""; 0]);

    scene.kubectl("delete configmap web");
    let web = scene.status("web");
    assert_eq!((&web["status"], &web["issues"][0]["code"]), (&json!("Degraded"), &json!("K8sResourceNotFound")));
    assert_eq!(web["issues"][0]["resources"], json!([scene.expand("ConfigMap $ID/web")]));
}
