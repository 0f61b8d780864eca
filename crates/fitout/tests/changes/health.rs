//! `status` and `why` long after the install, and for users with few permissions.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::yaml::{config_map, deployment, job};
use crate::support::{Scene, eventually};

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: very-secret}";

fn break_pods(scene: &Scene, name: &str) {
    let template = r#"{"metadata": {"annotations": {"sandbox.fitout.dev/fail": "CrashLoopBackOff"}}}"#;
    scene.patch(&format!("deployment/{name}"), "chaos", &format!(r#"{{"spec": {{"template": {template}}}}}"#));
}

#[test]
fn why_follows_the_chain_to_a_pod_and_its_event_for_a_user_who_cannot_read_secrets() {
    let scene = Scene::new();
    scene.addon("db", "", &[&deployment("db", "", ""), SECRET]);
    scene.addon("web", "requires: [{name: db}]", &[&config_map("web", "", "a: b"), &config_map("gone", "", "")]);
    scene.fitout("apply .").ok();
    scene.kubectl("create clusterrole $ID --verb get,list,watch --resource configmaps,deployments.apps,pods,events,leases.coordination.k8s.io");
    scene.kubectl("create clusterrolebinding $ID --clusterrole $ID --user $ID-viewer");

    break_pods(&scene, "db");
    scene.kubectl("delete configmap/gone");
    scene.patch("configmap/web", "person", r#"{"data": {"a": "c"}}"#);
    let mut message = String::new();
    eventually("the pod fails", || {
        message = scene.status("db")["issues"][0]["message"].to_string();
        message.contains("CrashLoopBackOff")
    });
    let pod = message.split("; pod ").nth(1).unwrap().split(':').next().unwrap();
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "type": "Warning", "message": "disk is full",
        "involvedObject": {"kind": "Pod", "name": pod, "namespace": scene.id},
    });
    scene.write(".events/e.json", &event.to_string()).kubectl("create -f .events");

    let status = scene.fitout("status --as $ID-viewer -o json").ok();
    let (db, web) = (status.addon("db"), status.addon("web"));
    assert_eq!([&db["status"], &db["issues"][0]["code"]], ["Degraded", "InsufficientNumberOfReplicas"]);
    assert_eq!(db["unreadable"], json!([scene.expand("Secret $ID/login")]));
    assert_eq!([&web["status"], &web["issues"][0]["code"]], ["Degraded", "K8sResourceNotFound"]);
    assert_eq!(
        web["drift"],
        json!([{"resource": scene.expand("ConfigMap $ID/web"), "field": ".data.a", "manager": "person"}])
    );
    scene
        .fitout("why web --as $ID-viewer")
        .ok()
        .says("└─ db is Degraded")
        .says("CrashLoopBackOff")
        .says("disk is full")
        .says("Root cause: web, db");
    scene.fitout("history web --as $ID-viewer").ok().says("Healthy");

    scene.kubectl("rollout undo deployment/db");
    eventually("it recovers by itself", || scene.status("db")["status"] == "Active");
}

#[test]
fn status_watch_prints_each_change() {
    let scene = Scene::new();
    scene.addon("db", "", &[&deployment("db", "", "")]).fitout("apply .").ok();
    let mut watch = scene.command("status --watch -o json").stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut seen = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["addons"].take());
    let first = seen.next().unwrap();
    break_pods(&scene, "db");
    let degraded =
        seen.any(|addons| addons[0]["status"] == "Degraded" && addons.to_string().contains("CrashLoopBackOff"));
    scene.fitout("delete db --yes").ok();
    let emptied = seen.any(|addons| addons == json!([]));
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert_eq!((&first[0]["status"], degraded, emptied), (&json!("Active"), true, true));
}

#[test]
fn a_user_confined_to_a_namespace_manages_add_ons_there() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID-state");
    scene.kubectl("create rolebinding own -n $ID-state --clusterrole cluster-admin --user $ID-tenant");
    let run = |command: &str| scene.fitout(&format!("{command} --as $ID-tenant"));
    let objects = [deployment("web", "", ""), SECRET.to_owned(), job("check", "helm.sh/hook: post-install", "")];
    let files =
        |extra: &str| scene.chart("web", "namespace: $ID-state", &[&objects[0], &objects[1], &objects[2], extra]);

    files(&config_map("old", "", ""));
    run("plan .").ok().says("1 to install");
    run("apply .").ok();
    scene.assert_at_rest("--as $ID-tenant");
    files(&config_map("new", "", ""));
    run("apply .").ok().says("1 created, 1 deleted");
    assert_eq!(run("status -o json").ok().addon("web")["status"], "Active");
    run("rollback web").ok();
    files("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $ID}}");
    run("apply .").exits(1).says("AccessDenied").says("permission denied");
    run("delete web --purge --yes").ok();
    assert!(!scene.exists("deployment/web -n $ID-state"));
}

#[test]
fn a_failed_add_on_says_when_its_objects_have_recovered() {
    let scene = Scene::new();
    scene.addon("db", "timeout: 8s", &[&deployment("db", "", crate::support::yaml::BROKEN)]).fitout("apply .").exits(1);
    scene.patch("deployment/db", "person", r#"{"spec": {"template": {"metadata": {"annotations": null}}}}"#);
    eventually("it recovers", || scene.fitout("why db").ok().stdout.contains("was not healthy in time, and is now"));
}
