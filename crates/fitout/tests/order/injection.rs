//! No pod in a labelled namespace starts before the injector answers.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::Scene;
use crate::support::endpoint::Endpoint;
use crate::support::order::{assert_at_rest, assert_order, failing, marker, release, results, stuck};
use crate::support::yaml::deployment;

const LABELLED: &str = "namespace: $ID-app\nnamespaceMetadata: {labels: {inject: $ID}}";

/// A webhook for the pods of the namespaces that have the scene's label.
fn injector(endpoint: &Endpoint, policy: &str) -> String {
    let webhook = json!({
        "name": "sidecar.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": policy,
        "namespaceSelector": {"matchLabels": {"inject": "$ID"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "clientConfig": endpoint.client_config(),
    });
    let kind = "MutatingWebhookConfiguration";
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "$ID"}, "webhooks": [webhook]})
        .to_string()
}

fn add_sidecar(_: &Value) -> Value {
    let patch = json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": "sidecar", "image": "proxy:1"}}]);
    json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
}

fn containers(scene: &Scene) -> String {
    scene.kubectl("get pods -n $ID-app -o jsonpath={.items[*].spec.containers[*].name}")
}

#[track_caller]
fn assert_no_probe_is_left(scene: &Scene) {
    let owners = scene.kubectl("get mutatingwebhookconfigurations -o jsonpath={..ownerReferences[*].name}");
    assert!(!owners.contains(&scene.id), "{owners}");
}

#[test]
fn no_pod_starts_before_an_injector_that_fails_open_answers() {
    let (scene, endpoint) = (Scene::new(), Endpoint::new());
    scene.addon("mesh", "", &[&stuck("mesh", ""), &injector(&endpoint, "Ignore")]);
    scene.addon("app", LABELLED, &[&deployment("app", "", "")]);
    scene.addon("plain", "", &[&deployment("plain", "", "")]);
    let mut apply = scene.spawn("apply .");
    apply.until("app: waiting for the webhook sidecar.example.com from mesh").until("plain: installed");
    release(&scene, "app=mesh");
    apply.until("mesh: installed").until("of mesh does not answer").until("connection refused");
    assert!(!scene.exists("-n $ID-app deployment/app"));
    let _serving = endpoint.serve(add_sidecar);
    apply.finish().ok().omits("could not check");
    assert_eq!(containers(&scene), "main sidecar");
    assert_no_probe_is_left(&scene);
    assert_at_rest(&scene);

    let impact = scene.fitout("why --impact mesh -o json").ok().json();
    let reason = scene.expand("the webhook sidecar.example.com mutates the pods of Deployment $ID-app/app");
    assert_eq!(impact["addons"], json!([{"name": "app", "needs": "mesh", "reason": reason, "inferred": true}]));
    scene.fitout("delete --all --yes").ok();
    assert_order(&scene, &["delete deployments/app", "delete mutatingwebhookconfigurations/$ID"]);
}

#[test]
fn a_recorded_injector_is_awaited_in_a_namespace_that_somebody_else_labelled() {
    let (scene, endpoint) = (Scene::new(), Endpoint::new());
    scene.addon("mesh", "", &[&injector(&endpoint, "Ignore")]).fitout("apply .").ok();
    scene.kubectl("create namespace $ID-app");
    scene.kubectl("label namespace $ID-app inject=$ID");
    scene.addon("app", "namespace: $ID-app", &[&deployment("app", "", "")]);

    let mut killed = scene.spawn("apply app.yaml");
    killed.until("of mesh does not answer").signal(rustix::process::Signal::INT);
    killed.finish();
    assert!(!scene.exists("-n $ID-app deployment/app"));
    // This one leaves the pod as it is, which a plain dry run could not tell from silence.
    let _serving = endpoint.serve(|_| json!({"allowed": true}));
    scene.fitout("apply app.yaml").ok().omits("could not check");
    assert_eq!(containers(&scene), "main");
    assert_no_probe_is_left(&scene);
}

#[test]
fn an_injector_that_never_answers_fails_the_add_on_with_no_pod() {
    let (scene, endpoint) = (Scene::new(), Endpoint::new());
    scene.addon("mesh", "", &[&injector(&endpoint, "Ignore")]);
    scene.addon("app", &format!("{LABELLED}\ntimeout: 3s"), &[&deployment("app", "", "")]);
    assert_eq!(results(&scene.fitout("apply . -o json").exits(1)), "app=Failed mesh=Installed");
    assert!(!scene.exists("-n $ID-app deployment/app"));
    assert_no_probe_is_left(&scene);
}

#[test]
fn a_failed_injector_blocks_a_new_add_on_and_not_one_that_is_in_place() {
    let (scene, endpoint) = (Scene::new(), Endpoint::new());
    let hook = injector(&endpoint, "Fail");
    let _serving = endpoint.serve(add_sidecar);
    scene.addon("mesh", "", &[&hook]).addon("old", LABELLED, &[&deployment("old", "", "")]).fitout("apply .").ok();
    scene.addon("mesh", "", &[&hook, &failing("setup", "")]).addon("new", LABELLED, &[&deployment("new", "", "")]);
    let ran = scene.fitout("apply . -o json").exits(1).says("needs the webhook sidecar.example.com from mesh");
    assert_eq!(results(&ran), "mesh=Failed new=Blocked old=Unchanged");
    scene.fitout("why new").ok().says("Root cause: mesh");
}

#[test]
fn what_the_injector_requires_goes_first_with_a_note() {
    let (scene, endpoint) = (Scene::new(), Endpoint::new());
    scene.addon("mesh", "requires: [{name: certs}]", &[&marker("mesh"), &injector(&endpoint, "Ignore")]);
    scene.addon("certs", LABELLED, &[&deployment("certs", "", "")]);
    scene.fitout("apply .").ok().says("which would be a cycle: certs -> mesh -> certs");
    assert_order(&scene, &["patch deployments/certs", "patch configmaps/mesh"]);
    // The silent injector, now only on record, must not hold up a repair of what it needs.
    scene.addon("certs", LABELLED, &[&deployment("certs", "", "fixed: 'yes'")]).fitout("apply certs.yaml").ok();
}

#[test]
fn a_rehearsal_does_not_wait_for_an_answer() {
    let (scene, endpoint) = (Scene::offline(), Endpoint::new());
    scene.addon("mesh", "", &[&injector(&endpoint, "Ignore")]).addon("app", LABELLED, &[&deployment("app", "", "")]);
    let ran = scene.fitout("apply . --sandbox -o json").ok().omits("could not check");
    assert_eq!(ran.addon("app")["after"], "mesh");
}
