use serde_json::json;

use crate::{applied, object, pod_under, workload, yaml};

const POD: &str = "{initContainers: [{name: init, image: a}], containers: [{name: main, image: a}]}";

#[test]
fn every_kind_of_template_is_reached() {
    let template = json!({"spec": yaml(POD)});
    let job = json!({"spec": {"template": template}});
    let cases = [
        (object("v1", "Pod", "a", template.clone()), "/spec"),
        (object("batch/v1", "Job", "a", job.clone()), "/spec/template/spec"),
        (
            object("batch/v1", "CronJob", "a", json!({"spec": {"jobTemplate": job}})),
            "/spec/jobTemplate/spec/template/spec",
        ),
        (workload("StatefulSet", "a", POD), "/spec/template/spec"),
        (
            object("example.com/v1", "Search", "a", json!({"spec": {"sets": [{"podTemplate": template}]}})),
            "/spec/sets/0/podTemplate/spec",
        ),
    ];
    let spec =
        "{nodeSelector: {a: b}, imagePullPolicy: Never, registries: [{source: docker.io/library, mirror: m.io}]}";
    let expected = yaml(
        "{nodeSelector: {a: b}, initContainers: [{name: init, image: m.io/a, imagePullPolicy: Never}],
          containers: [{name: main, image: m.io/a, imagePullPolicy: Never}]}",
    );
    for (body, pointer) in cases {
        assert_eq!(applied(spec, &[body])[0].pointer(pointer), Some(&expected), "{pointer}");
    }
}

#[test]
fn what_is_not_surely_a_template_is_left() {
    let objects = [
        object("kyverno.io/v1", "ClusterPolicy", "a", json!({"spec": {"template": {"spec": yaml(POD)}}})),
        object("example.com/v1", "Work", "a", json!({"spec": {"manifests": [workload("Deployment", "a", POD)]}})),
        object("example.com/v1", "Function", "a", yaml("spec: {template: {spec: {containers: [{image: a}]}}}")),
        object("apps/v1", "Deployment", "broken", yaml("spec: {template: 3}")),
        workload("Deployment", "odd", "{nodeSelector: [], containers: [7]}"),
    ];
    assert_eq!(applied("{nodeSelector: {a: b}, imagePullPolicy: Never}", &objects), objects);
}

#[test]
fn prometheus_gets_what_its_operator_passes_on() {
    let prometheus = object("monitoring.coreos.com/v1", "Prometheus", "a", yaml("spec: {replicas: 1}"));
    let spec = "{nodeSelector: {a: b}, imagePullSecret: login, proxy: {httpProxy: 'http://p'}}";
    let expected = yaml("{replicas: 1, nodeSelector: {a: b}, imagePullSecrets: [{name: login}]}");
    assert_eq!(applied(spec, &[prometheus])[0]["spec"], expected);
}

#[test]
fn daemon_sets_get_the_node_selector_only_on_request() {
    let agent = [workload("DaemonSet", "agent", "{nodeSelector: {os: linux, pool: any}, containers: []}")];
    let selector = |spec| applied(spec, &agent)[0]["spec"]["template"]["spec"]["nodeSelector"].take();
    assert_eq!(selector("nodeSelector: {pool: infra}"), yaml("{os: linux, pool: any}"));
    assert_eq!(
        selector("{nodeSelector: {pool: infra}, nodeSelectorOnDaemonSets: true}"),
        yaml("{os: linux, pool: infra}")
    );
}

#[test]
fn tolerations_are_added_once() {
    let pod = pod_under(
        "tolerations: [{key: a, value: b}, {key: c, operator: Exists, effect: NoExecute, tolerationSeconds: 5}, {key: d}]",
        "tolerations: [{key: a, operator: Equal, value: b}, {key: c, operator: Exists, effect: NoExecute}]",
    );
    let expected = "[{key: a, operator: Equal, value: b}, {key: c, operator: Exists, effect: NoExecute, tolerationSeconds: 5}, {key: d}]";
    assert_eq!(pod["tolerations"], yaml(expected));
}

#[test]
fn a_pod_keeps_the_pull_secrets_of_its_service_account() {
    let objects = [
        workload("Deployment", "a", "serviceAccountName: web"),
        workload("Deployment", "b", "{serviceAccountName: web, imagePullSecrets: [{name: own}]}"),
        object("v1", "ServiceAccount", "web", yaml("imagePullSecrets: [{name: vendor}]")),
    ];
    let after = applied("imagePullSecret: login", &objects);
    let secrets = |index: usize| &after[index]["spec"]["template"]["spec"]["imagePullSecrets"];
    assert_eq!(*secrets(0), yaml("[{name: vendor}, {name: login}]"));
    assert_eq!(*secrets(1), yaml("[{name: own}, {name: login}]"));
}

#[test]
fn the_last_matching_resources_replace_a_containers_own() {
    let pod = "{initContainers: [{name: init}], containers: [{name: main, resources: {limits: {memory: 1Mi}}}, {name: mainly}]}";
    let each = "resources:
      - {containerID: '*:*:*', resources: {requests: {cpu: 1}}}
      - {containerID: 'deployments:api|web:main', resources: {requests: {cpu: 2}}}
      - {containerID: 'jobs:*:*', resources: {requests: {cpu: 3}}}";
    let after = pod_under(each, pod);
    let found = [&after["initContainers"][0], &after["containers"][0], &after["containers"][1]];
    assert_eq!(found.map(|it| it["resources"].clone()), ["1", "2", "1"].map(|cpu| json!({"requests": {"cpu": cpu}})));
    assert_eq!(
        pod_under("resources: {limits: {cpu: 1}}", pod)["containers"][0]["resources"],
        yaml("limits: {cpu: '1'}")
    );
}
