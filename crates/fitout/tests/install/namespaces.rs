//! Namespaces come first, and can be shared.

use crate::support::Scene;
use crate::support::order::{assert_at_rest, assert_order, count, marker};
use crate::support::yaml::{deployment, job};

#[test]
fn pitfall_05_namespace_labels_precede_hooks_and_pods_and_spare_other_labels() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("label namespace $ID team=blue");
    let spec = "namespaceMetadata: {labels: {pod-security.kubernetes.io/enforce: privileged}, annotations: {a: b}}";
    scene.chart("agent", spec, &[&deployment("agent", "", ""), &job("setup", "helm.sh/hook: pre-install", "")]);
    scene.fitout("apply .").ok();
    assert_order(&scene, &["patch namespaces/$ID", "patch jobs/setup", "patch deployments/agent"]);
    let metadata = &scene.get("namespace/$ID")["metadata"];
    assert_eq!(metadata["labels"]["pod-security.kubernetes.io/enforce"], "privileged");
    assert_eq!((&metadata["labels"]["team"], &metadata["annotations"]["a"]), (&"blue".into(), &"b".into()));
}

#[test]
fn a_shared_namespace_has_every_claim_before_the_first_pod() {
    let scene = Scene::new();
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $ID, labels: {istio-injection: enabled}}}";
    scene.addon("first", "namespaceMetadata: {labels: {team: blue}}", &[&deployment("first", "", "")]);
    scene.addon("mesh", "requires: [{name: first}]", &[&marker("mesh"), namespace]);
    scene.fitout("apply .").ok();
    assert_order(&scene, &["patch namespaces/$ID", "patch deployments/first"]);
    assert_eq!(count(&scene, "patch namespaces/$ID"), 1);
    let labels = || scene.get("namespace/$ID")["metadata"]["labels"].clone();
    assert_eq!((&labels()["istio-injection"], &labels()["team"]), (&"enabled".into(), &"blue".into()));
    assert_at_rest(&scene);

    scene.addon("first", "", &[&deployment("first", "", "")]).fitout("apply first.yaml").ok();
    assert_eq!((&labels()["istio-injection"], labels().get("team")), (&"enabled".into(), None));
    assert_at_rest(&scene);
}

#[test]
fn two_values_for_one_label_are_bad_input() {
    let scene = Scene::offline();
    scene.addon("a", "namespaceMetadata: {labels: {team: blue}}", &[&marker("a")]);
    scene.addon("b", "namespaceMetadata: {labels: {team: red}}", &[&marker("b")]);
    scene.fitout("check .").exits(2).says("b.yaml:").says("the label `team` is `red` in b, but `blue` in a");
}
