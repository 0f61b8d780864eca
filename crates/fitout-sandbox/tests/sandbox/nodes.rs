use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Cluster, pod, workload};

const PODS: &str = "/api/v1/namespaces/default/pods";
const SERVICES: &str = "/api/v1/namespaces/default/services";
const READY_AFTER: &str = "sandbox.fitout.dev/ready-after";
const FAIL: &str = "sandbox.fitout.dev/fail";

fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn state(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]["state"]
}

fn address(service: &Value) -> &Value {
    &service["status"]["loadBalancer"]["ingress"][0]["ip"]
}

fn load_balancer(name: &str, annotations: Value) -> Value {
    json!({
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
    })
}

async fn annotate(cluster: &Cluster, path: &str, annotations: Value) {
    cluster.send("PATCH", path, json!({"metadata": {"annotations": annotations}})).await.unwrap();
}

#[tokio::test]
async fn a_pod_runs_with_its_init_containers_and_goes_when_deleted() {
    let cluster = Cluster::shared().await;
    let mut pod = pod("plain", json!({}));
    pod["spec"]["nodeName"] = json!("sandbox-2");
    pod["spec"]["initContainers"] =
        json!([{"name": "setup", "image": "app:1"}, {"name": "proxy", "image": "app:1", "restartPolicy": "Always"}]);
    let path = cluster.create(PODS, pod).await;

    let pod = cluster.until(&path, is_ready).await;
    assert_eq!(pod["spec"]["nodeName"], "sandbox-2");
    assert_eq!(pod["status"]["phase"], "Running");
    assert!(state(&pod)["running"].is_object());
    assert_eq!(pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["exitCode"], 0);
    assert!(pod["status"]["initContainerStatuses"][1]["state"]["running"].is_object());

    cluster.delete(&path, "Background").await;
    cluster.until_gone(&path).await;
}

#[tokio::test]
async fn a_deployment_rolls_out_a_new_image() {
    let cluster = Cluster::shared().await;
    let path = cluster.deploy("default", "rolling").await;
    let change = json!({"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "app:2"}]}}}});
    cluster.send("PATCH", &path, change).await.unwrap();
    let is_new = |pod: &Value| is_ready(pod) && pod["status"]["containerStatuses"][0]["image"] == "app:2";
    let are_new =
        |list: &Value| list["items"].as_array().is_some_and(|pods| pods.len() == 2 && pods.iter().all(is_new));
    cluster.until(&format!("{PODS}?labelSelector=app=rolling"), are_new).await;
}

#[tokio::test]
async fn a_daemon_set_gets_one_pod_on_each_node() {
    let cluster = Cluster::shared().await;
    let mut daemon_set = workload("agent");
    daemon_set["spec"]["template"]["spec"]["nodeSelector"] = json!({"kubernetes.io/os": "linux"});
    let path = cluster.create("/apis/apps/v1/namespaces/default/daemonsets", daemon_set).await;
    cluster.until(&path, |set| set["status"]["numberAvailable"] == 3).await;

    let pods = cluster.get(&format!("{PODS}?labelSelector=app=agent")).await;
    let nodes: BTreeSet<_> =
        pods["items"].as_array().unwrap().iter().map(|pod| pod["spec"]["nodeName"].as_str()).collect();
    assert_eq!(nodes, BTreeSet::from(["sandbox-1", "sandbox-2", "sandbox-3"].map(Some)));
}

#[tokio::test]
async fn a_job_completes_or_fails_as_annotated() {
    let cluster = Cluster::shared().await;
    for (name, annotations, outcome, exit_code) in
        [("good-job", json!({}), "Complete", 0), ("bad-job", json!({FAIL: "OOMKilled"}), "Failed", 1)]
    {
        let mut template = pod(name, annotations);
        template["spec"]["restartPolicy"] = json!("OnFailure");
        let job = json!({"metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": template}});
        let path = cluster.create("/apis/batch/v1/namespaces/default/jobs", job).await;
        let has_ended =
            |job: &Value| job["status"]["conditions"].as_array().into_iter().flatten().any(|c| c["type"] == outcome);
        cluster.until(&path, has_ended).await;
        let pods = cluster.get(&format!("{PODS}?labelSelector=app={name}")).await;
        assert_eq!(state(&pods["items"][0])["terminated"]["exitCode"], exit_code);
    }
}

#[tokio::test]
async fn ready_after_holds_a_pod_back_until_it_has_passed() {
    let cluster = Cluster::shared().await;
    let slow = cluster.create(PODS, pod("slow", json!({READY_AFTER: "1h"}))).await;
    let quick = cluster.create(PODS, pod("quick", json!({READY_AFTER: "1500ms"}))).await;
    cluster.until(&quick, is_ready).await;
    let pod = cluster.until(&slow, |pod| state(pod)["waiting"]["reason"] == "ContainerCreating").await;
    assert_eq!(pod["status"]["phase"], "Pending");
    assert!(!is_ready(&pod));
}

#[tokio::test]
async fn a_pod_fails_and_recovers_with_its_annotation() {
    let cluster = Cluster::shared().await;
    let path = cluster.create(PODS, pod("failing", json!({FAIL: "ImagePullBackOff"}))).await;
    let pod = cluster.until(&path, |pod| state(pod)["waiting"]["reason"] == "ImagePullBackOff").await;
    assert!(state(&pod)["waiting"]["message"].as_str().unwrap().contains(FAIL));
    assert_eq!(pod["status"]["phase"], "Pending");

    annotate(&cluster, &path, json!({FAIL: null})).await;
    cluster.until(&path, is_ready).await;

    annotate(&cluster, &path, json!({FAIL: "CrashLoopBackOff"})).await;
    let pod = cluster.until(&path, |pod| !is_ready(pod)).await;
    assert_eq!(state(&pod)["waiting"]["reason"], "CrashLoopBackOff");
    assert_eq!(pod["status"]["phase"], "Running");
}

#[tokio::test]
async fn a_malformed_annotation_shows_in_the_status() {
    let cluster = Cluster::shared().await;
    for (name, key, value) in [("bad-delay", READY_AFTER, "soon"), ("bad-reason", FAIL, "not a reason")] {
        let path = cluster.create(PODS, pod(name, json!({key: value}))).await;
        let pod = cluster.until(&path, |pod| state(pod)["waiting"]["reason"] == "InvalidSandboxAnnotation").await;
        let message = state(&pod)["waiting"]["message"].as_str().unwrap();
        assert!(message.contains(key) && message.contains(value), "{message}");
    }
}

#[tokio::test]
async fn a_load_balancer_gets_an_address_unless_something_says_otherwise() {
    let cluster = Cluster::shared().await;
    let mut classed = load_balancer("classed", json!({}));
    classed["spec"]["loadBalancerClass"] = json!("example.com/other");
    let classed = cluster.create(SERVICES, classed).await;
    let slow = cluster.create(SERVICES, load_balancer("slow", json!({READY_AFTER: "1h"}))).await;
    let failing = cluster.create(SERVICES, load_balancer("failing", json!({FAIL: "QuotaExceeded"}))).await;
    let quick = cluster.create(SERVICES, load_balancer("quick", json!({READY_AFTER: "300ms"}))).await;

    cluster.until(&quick, |service| address(service) == "127.0.0.1").await;
    cluster.until(&failing, |service| service["status"]["conditions"][0]["reason"] == "QuotaExceeded").await;
    for path in [&classed, &slow, &failing] {
        assert!(address(&cluster.get(path).await).is_null(), "{path}");
    }

    annotate(&cluster, &failing, json!({FAIL: null})).await;
    let service = cluster.until(&failing, |service| address(service) == "127.0.0.1").await;
    assert!(service["status"]["conditions"].is_null());
}

#[tokio::test]
async fn a_claim_of_any_class_is_bound_and_its_volume_goes_with_it() {
    let cluster = Cluster::shared().await;
    let class = json!({
        "metadata": {"name": "late"}, "provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer",
    });
    cluster.create("/apis/storage.k8s.io/v1/storageclasses", class).await;
    for class in [None, Some(""), Some("unknown"), Some("late")] {
        let claim = json!({
            "metadata": {"generateName": "data-"},
            "spec": {
                "storageClassName": class,
                "accessModes": ["ReadWriteMany"],
                "resources": {"requests": {"storage": "3Gi"}},
            },
        });
        let path = cluster.create("/api/v1/namespaces/default/persistentvolumeclaims", claim).await;
        let claim = cluster.until(&path, |claim| claim["status"]["phase"] == "Bound").await;
        assert_eq!(claim["status"]["capacity"]["storage"], "3Gi");

        cluster.delete(&path, "Background").await;
        cluster
            .until_gone(&format!("/api/v1/persistentvolumes/{}", claim["spec"]["volumeName"].as_str().unwrap()))
            .await;
    }
}

#[tokio::test]
async fn deletion_finishes_while_an_api_service_is_unavailable() {
    let cluster = Cluster::shared().await;
    let api_service = json!({
        "metadata": {"name": "v1.metrics.example.com"},
        "spec": {
            "group": "metrics.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": "default", "name": "absent"},
        },
    });
    let api_service = cluster.create("/apis/apiregistration.k8s.io/v1/apiservices", api_service).await;
    cluster.until(&api_service, |service| service["status"]["conditions"][0]["status"] == "False").await;

    for propagation in ["Background", "Foreground"] {
        let name = propagation.to_lowercase();
        let path = cluster.deploy("default", &name).await;
        cluster.delete(&path, propagation).await;
        cluster.until_gone(&path).await;
        cluster.until(&format!("{PODS}?labelSelector=app={name}"), |pods| pods["items"] == json!([])).await;
    }

    let namespace = cluster.create("/api/v1/namespaces", json!({"metadata": {"name": "doomed"}})).await;
    let deployment = cluster.deploy("doomed", "tenant").await;
    let held = json!({"metadata": {"name": "held", "finalizers": ["example.com/hold"]}});
    let held = cluster.create(&format!("{namespace}/configmaps"), held).await;
    cluster.delete(&namespace, "Background").await;
    // What would hold up a real cluster still does.
    cluster.until(&namespace, |namespace| namespace["status"].to_string().contains("example.com/hold")).await;
    cluster.send("PATCH", &held, json!({"metadata": {"finalizers": null}})).await.unwrap();
    cluster.until_gone(&namespace).await;
    assert!(cluster.get(&deployment).await.is_null());
}
