use serde_json::{Value, json};

use crate::{of_kind, render};

const OPERATORS: &[&str] = &[
    "autoscaling.k8s.io/v1/VerticalPodAutoscaler",
    "monitoring.coreos.com/v1/ServiceMonitor",
    "monitoring.coreos.com/v1/PrometheusRule",
    "fluentbit.fluent.io/v1alpha2/ClusterParser",
    "fluentbit.fluent.io/v1alpha2/ClusterFilter",
];

fn names(values: &str, apis: &[&str]) -> Vec<String> {
    let name = |it: &Value| format!("{} {}", it["kind"].as_str().unwrap(), it["metadata"]["name"].as_str().unwrap());
    render(values, apis).unwrap().iter().map(|it| name(it).replace("kube-controller-manager", "N")).collect()
}

#[test]
fn the_prefix_is_on_all_but_the_targets_objects() {
    let expected = [
        "Secret g-N-server",
        "Secret shoot-access-g-N",
        "Service g-N",
        "PodDisruptionBudget g-N",
        "Deployment g-N",
        "VerticalPodAutoscaler g-N-vpa",
        "ServiceMonitor garden-g-N",
        "PrometheusRule garden-g-N",
        "ClusterParser g-N-parser.shoot",
        "ClusterFilter g-N.shoot",
        "ServiceAccount N",
        "ClusterRoleBinding gardener.cloud:target:N",
    ];
    assert_eq!(names("namePrefix: g-", OPERATORS), expected);
}

#[test]
fn the_extras_need_their_apis_and_the_alert_a_replica() {
    assert_eq!(names("", &[]).len(), 7);
    assert_eq!(names("", &OPERATORS[4..]).len(), 7);
    assert_eq!(names("replicas: 0", &OPERATORS[1..3])[5..7], ["ServiceMonitor shoot-N", "ServiceAccount N"]);
}

#[test]
fn scaling_down_is_ruled_out_without_gardeners_controller() {
    let policy =
        |values| of_kind(&render(values, OPERATORS).unwrap(), "VerticalPodAutoscaler")["spec"]["updatePolicy"].clone();
    assert_eq!(policy("")["evictionRequirements"], Value::Null);
    assert_eq!(
        policy("isScaleDownDisabled: true")["evictionRequirements"][0]["changeRequirement"],
        "TargetHigherThanRequests"
    );
}

#[test]
fn the_budget_follows_the_runtime_version() {
    let budget = |values| of_kind(&render(values, &[]).unwrap(), "PodDisruptionBudget")["spec"].clone();
    assert_eq!(budget("runtimeVersion: 1.26.0")["unhealthyPodEvictionPolicy"], "AlwaysAllow");
    assert_eq!(budget("runtimeVersion: 1.25.9")["unhealthyPodEvictionPolicy"], Value::Null);
}

#[test]
fn the_callers_keys_are_mounted_where_the_flags_look() {
    let secrets = "{ca: {name: root}, caClient: {name: clients, certificate: tls.crt, privateKey: tls.key}}";
    let objects = render(&format!("isWorkerless: true, targetVersion: '1.33', secrets: {secrets}"), &[]).unwrap();
    let pod = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"];
    let volume = |at: usize| json!([pod["volumes"][at]["secret"]["secretName"], pod["volumes"][at]["secret"]["items"]]);
    assert_eq!(volume(0), json!(["root", [{"key": "bundle.crt", "path": "bundle.crt"}]]));
    assert_eq!(
        volume(1),
        json!(["clients", [{"key": "tls.crt", "path": "ca.crt"}, {"key": "tls.key", "path": "ca.key"}]])
    );
    assert!(!pod.to_string().contains("ca-kubelet"));
    assert_eq!(pod["containers"][0]["image"], "registry.k8s.io/kube-controller-manager:v1.33.0");
}
