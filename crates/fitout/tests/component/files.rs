//! The commands that need no cluster.

use serde_json::{Value, json};

use crate::support::Scene;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/control-plane");
const SOURCE: &str = "component: kube-controller-manager";

fn rendered(scene: &Scene, arguments: &str) -> Vec<Value> {
    scene.fitout(&format!("render {arguments} -o json")).ok().json()["items"].as_array().unwrap().clone()
}

#[test]
fn values_patches_and_configs_act_as_on_a_chart() {
    let scene = Scene::offline();
    let patch = "{target: {kind: Deployment}, patch: '[{op: add, path: /spec/minReadySeconds, value: 7}]'}";
    let spec = format!("valuesFiles: [values.yaml]\nvalues: {{replicas: 3, namePrefix: null}}\npatches: [{patch}]");
    scene.document("kcm", SOURCE, &spec).write("values.yaml", "{replicas: 2, namePrefix: a-, priorityClassName: high}");
    let config = "{registries: [{source: registry.k8s.io, mirror: mirror.example.com}]}";
    let head = "apiVersion: fitout.dev/v1alpha1\nkind: DeploymentConfig\nmetadata: {name: default}";
    scene.write("config.yaml", &format!("{head}\nspec: {config}"));

    let objects = rendered(&scene, ".");
    let deployment = objects.iter().find(|it| it["kind"] == "Deployment").unwrap();
    let pointers = ["/metadata/name", "/metadata/namespace", "/spec/replicas", "/spec/minReadySeconds"];
    let found = pointers.map(|pointer| deployment.pointer(pointer));
    assert_eq!(json!(found), json!(["kube-controller-manager", scene.id, 3, 7]));
    assert_eq!(deployment["spec"]["template"]["spec"]["priorityClassName"], "high");
    scene.fitout("images . --kube-version 1.33.4").ok().says("mirror.example.com/kube-controller-manager:v1.33.4");
    scene.fitout("pull .").ok();
    for name in ["kcm", "kube-controller-manager"] {
        let schema = scene.fitout(&format!("schema {name} .")).ok().json();
        assert_eq!(schema["properties"]["controllerWorkers"]["properties"]["statefulSet"]["minimum"], 1);
    }
}

#[test]
fn mistakes_are_placed_in_the_files() {
    let scene = Scene::offline();
    scene.document("kcm", "component: kube-controler-manager", "");
    scene.fitout("check .").exits(2).says("kcm.yaml:5").says("did you mean `kube-controller-manager`?");
    scene.document("kcm", SOURCE, "valuesFiles: [values.yaml]\nvalues:\n  isWorkerles: true");
    scene.write("values.yaml", "replicas: 1\ncontrollerWorkers:\n  statefulSet: 0");
    let ran = scene.fitout("check .").exits(2).says("kcm.yaml:9").says("did you mean `isWorkerless`?");
    ran.says("values.yaml:3").says("`controllerWorkers.statefulSet` of kcm must be at least 1");
    scene.document("kcm", SOURCE, "values:\n  podNetworks: [10.0.0.0/8, 11.0.0.0/8, 'fd00::/56']");
    std::fs::remove_file(scene.path().join("values.yaml")).unwrap();
    scene.fitout("check .").exits(2).says("kcm.yaml:8").says("`podNetworks` of kcm has 3 CIDRs");
}

#[test]
fn the_example_leaves_only_rbac_on_its_target() {
    let objects = rendered(&Scene::offline(), &format!("'{EXAMPLE}' --cluster shoot"));
    let (hosted, rest): (Vec<_>, Vec<_>) =
        objects.iter().partition(|it| it["metadata"]["annotations"]["fitout.dev/host"] == "seed");
    assert_eq!(
        Value::from_iter(rest.iter().map(|it| it["kind"].clone())),
        json!(["ServiceAccount", "ClusterRoleBinding"])
    );
    assert_eq!(hosted.iter().filter(|it| it["metadata"]["namespace"] == "klusterlet-shoot").count(), 5);
}
