use serde_json::{Value, json};

use crate::support::Scene;
use crate::support::yaml::{config_map, deployment, job};
use crate::{PASSWORD, assert_at_rest, configure};

const CONFIG: &str = "imagePullSecret: {name: login, namespace: $ID-vault}";

fn login(namespace: &str, token: &str) -> String {
    let head = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: login, namespace: {namespace}}}");
    format!(
        "{head}\ntype: kubernetes.io/dockerconfigjson\nstringData: {{.dockerconfigjson: '{{\"a\": \"{token}\"}}'}}\n"
    )
}

/// Puts a login in a namespace, as somebody other than Fitout.
fn put_login(scene: &Scene, namespace: &str, token: &str) -> Value {
    let home = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {namespace}}}}}");
    scene.write(".login.yaml", &format!("---\n{home}\n---\n{}", login(namespace, token)));
    scene.kubectl(&format!("apply -n {namespace} -f .login.yaml"));
    std::fs::remove_file(scene.path().join(".login.yaml")).unwrap();
    scene.get(&format!("secret/login -n {namespace}"))["data"].take()
}

#[test]
fn a_copy_is_shared_comes_before_hooks_and_goes_with_its_last_user() {
    let scene = Scene::new();
    let data = put_login(&scene, "$ID-vault", "first-token");
    configure(&scene, "default", CONFIG);
    let hooks = [job("before", "helm.sh/hook: pre-install", ""), job("after", "helm.sh/hook: post-delete", "")];
    let podless = config_map("c", "", "").replace("name: c,", "name: c, namespace: $ID-podless,");
    scene.chart("a", "", &[&deployment("a", "", ""), &podless]).chart("b", "", &[&hooks[0], &hooks[1]]);
    let encoded = data[".dockerconfigjson"].as_str().unwrap();
    scene.fitout("plan .").ok().says("a copy of Secret").omits("first-token").omits(encoded);

    let at = |writes: &[String], path: &str| writes.iter().position(|write| write.ends_with(path)).unwrap();
    let writes = scene.writes_during(|| drop(scene.fitout("apply .").ok()));
    assert!(at(&writes, "/secrets/login") < at(&writes, "/jobs/before"), "{writes:#?}");
    assert_eq!(scene.get("secret/login")["data"], data);
    assert_eq!(scene.get("job/before")["spec"]["template"]["spec"]["imagePullSecrets"], json!([{"name": "login"}]));
    assert!(!scene.exists("secret/login -n $ID-podless"));
    assert_at_rest(&scene);

    scene.fitout("delete a --yes").ok();
    assert!(scene.exists("secret/login"));
    let writes = scene.writes_during(|| drop(scene.fitout("delete b --yes").ok()));
    assert!(at(&writes, "/jobs/after") < at(&writes, "/secrets/login"), "{writes:#?}");
    assert!(!scene.exists("secret/login") && scene.exists("secret/login -n $ID-vault"));
}

#[test]
fn a_copy_follows_its_source_with_no_new_revision_and_goes_with_the_setting() {
    let scene = Scene::new();
    put_login(&scene, "$ID-vault", "first-token");
    configure(&scene, "default", CONFIG);
    scene.chart("a", "", &[&deployment("a", "", ""), PASSWORD]).addon("b", "", &[&deployment("b", "", "")]);
    scene.fitout("apply .").ok();
    let password = scene.get("secret/password")["data"].take();

    let rotated = put_login(&scene, "$ID-vault", "second-token");
    scene.fitout("plan . --exit-code").exits(3).omits("second-token");
    scene.fitout("apply .").ok();
    assert_eq!(scene.get("secret/login")["data"], rotated);
    assert_eq!(
        (scene.status("a")["revision"].take(), scene.get("secret/password")["data"].take()),
        (json!(1), password)
    );

    scene.kubectl("delete secret/login -n $ID-vault");
    scene.fitout("apply .").ok().says("is gone");
    configure(&scene, "default", "imagePullPolicy: Always");
    scene.fitout("apply . --only a").ok();
    assert!(scene.exists("secret/login"));
    scene.fitout("apply .").ok();
    assert!(!scene.exists("secret/login"));
    assert_at_rest(&scene);
}

#[test]
fn somebody_elses_secret_of_that_name_is_left_alone() {
    let scene = Scene::new();
    put_login(&scene, "$ID-vault", "our-token");
    let theirs = put_login(&scene, "$ID", "their-token");
    configure(&scene, "default", CONFIG);
    scene.addon("a", "", &[&deployment("a", "", "")]);
    scene.fitout("apply .").ok().says("is no copy of");
    assert_at_rest(&scene);
    scene.fitout("delete a --yes --purge").ok();
    assert_eq!(scene.get("secret/login")["data"], theirs);
}

#[test]
fn the_source_must_exist_or_come_with_the_run() {
    let scene = Scene::new();
    configure(&scene, "default", CONFIG);
    scene.addon("a", "", &[&deployment("a", "", "")]);
    let refused = || drop(scene.fitout("apply .").exits(2).says("the pull secret does not exist").says("a.yaml"));
    assert_eq!(scene.writes_during(refused), [""; 0]);

    scene.addon("vault", "", &[&login("$ID-vault", "token").replace("kubernetes.io/dockerconfigjson", "Opaque")]);
    scene.fitout("apply .").exits(2).says("must have the type");
    scene.addon("vault", "", &[&login("$ID-vault", "token")]);
    scene.fitout("apply .").ok();
    assert_eq!(scene.get("secret/login")["data"], scene.get("secret/login -n $ID-vault")["data"]);
    assert!(scene.exists("secret/login"));
    assert_at_rest(&scene);
}

#[test]
fn one_copy_cannot_have_two_sources() {
    let scene = Scene::offline();
    configure(&scene, "default", "imagePullSecret: login");
    configure(&scene, "other", CONFIG);
    scene.addon("a", "", &[&deployment("a", "", "")]).addon("b", "configRef: other", &[&deployment("b", "", "")]);
    scene.fitout("check .").exits(2).says("fitout-system/login").says("different names");
}

#[test]
fn a_copy_that_becomes_the_source_is_not_pruned() {
    let scene = Scene::new();
    put_login(&scene, "$ID-vault", "first-token");
    configure(&scene, "default", CONFIG);
    scene.addon("a", "", &[&deployment("a", "", "")]).fitout("apply .").ok();
    configure(&scene, "default", "imagePullSecret: {name: login, namespace: $ID}");
    scene.fitout("apply .").ok();
    assert!(scene.exists("secret/login"));
}
