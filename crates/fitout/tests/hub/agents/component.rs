//! What the component `agent` renders.

use serde_json::{Value, json};

use crate::support::Scene;

fn pod(values: &str) -> Value {
    let scene = Scene::offline();
    let rendered =
        scene.document("fitout-agent", "component: agent", &format!("values: {values}")).fitout("render . -o json");
    let objects = rendered.ok().json()["items"].take();
    objects.as_array().unwrap().iter().find(|it| it["kind"] == "Deployment").unwrap()["spec"]["template"]["spec"]
        .clone()
}

#[test]
fn the_global_values_reach_its_pod() {
    let pod = pod("{global: {imagePullPolicy: Always, imagePullSecret: login, nodeSelector: {pool: infra}, \
                   proxyConfig: {HTTPS_PROXY: 'http://proxy:3128', NO_PROXY: ''}, imageOverrides: {fitout_agent: 'a/b:1'}}}");
    let container = &pod["containers"][0];
    assert_eq!((&container["image"], &container["imagePullPolicy"]), (&json!("a/b:1"), &json!("Always")));
    assert_eq!(
        container["env"].as_array().unwrap()[1..],
        [
            json!({"name": "MALLOC_ARENA_MAX", "value": "2"}),
            json!({"name": "HTTPS_PROXY", "value": "http://proxy:3128"})
        ]
    );
    assert_eq!((&pod["imagePullSecrets"][0]["name"], &pod["nodeSelector"]["pool"]), (&json!("login"), &json!("infra")));
}

#[test]
fn its_pod_has_a_reaper_and_prefers_the_images_architecture_unless_told_otherwise() {
    let usual = pod("{}");
    assert_eq!(usual["shareProcessNamespace"], true);
    let preferred = &usual["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"];
    assert_eq!(preferred[0]["preference"]["matchExpressions"][0]["values"], json!(["amd64"]));
    assert_eq!(pod("{affinity: {podAffinity: {}}}")["affinity"], json!({"podAffinity": {}}));
}

#[test]
fn on_the_nodes_network_the_next_pod_has_another_port() {
    let port = |image: &str| {
        let container = pod(&format!("{{hostNetwork: true, global: {{imageOverrides: {{fitout_agent: '{image}'}}}}}}"))
            ["containers"][0]
            .take();
        assert_eq!(container["args"][0], format!("--listen=[::]:{}", container["ports"][0]["containerPort"]));
        container["ports"][0]["containerPort"].clone()
    };
    assert_ne!(port("a/b:1"), port("a/b:2"));
    assert_eq!(port("a/b:1"), port("a/b:1"));
}

#[test]
fn another_name_and_a_misspelt_value_are_refused() {
    let scene = Scene::offline();
    scene
        .document("helper", "component: agent", "")
        .fitout("check helper.yaml")
        .exits(2)
        .says("name the Addon `fitout-agent`");
    scene.document("fitout-agent", "component: agent", "values: {global: {imageOverrides: {fitout-agent: x}}}");
    scene.fitout("check fitout-agent.yaml").exits(2).says("did you mean `fitout_agent`?");
}
