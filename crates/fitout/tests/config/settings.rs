use serde_json::json;

use crate::support::Scene;
use crate::support::yaml::{config_map, deployment, job};
use crate::{PASSWORD, assert_at_rest, configure};

const NIGHTLY: &str = "apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: '0 0 31 2 *'
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          initContainers: [{name: init, image: 'quay.io/x/init:1@sha256:0123456789abcdef0123456789abcdef'}]
          containers: [{name: main, image: 'quay.io/x-dev/main:1', env: [{name: HTTPS_PROXY, value: ''}]}]
";
const NIGHTLY_POD: &str = "/spec/jobTemplate/spec/template/spec";

fn bundle(body: &str) -> String {
    format!(r#"caBundle: "-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n""#)
}

#[test]
fn a_config_that_sets_only_placement_does_not_move_the_namespace() {
    let scene = Scene::new();
    let agent = deployment("agent", "", "").replace("name: agent,", "name: agent, namespace: $ID-own,");
    scene.addon("agent", "configRef: placement", &[&agent, &config_map("settings", "", "")]);
    configure(&scene, "placement", "tolerations: [{key: dedicated, operator: Exists}]");
    scene.fitout("plan .").ok().says(&scene.expand("$ID-own/agent")).says(&scene.expand("$ID/settings"));
    scene.fitout("apply .").ok();
    let pod = &scene.get("deployment/agent -n $ID-own")["spec"]["template"]["spec"];
    assert_eq!(pod["tolerations"], json!([{"key": "dedicated", "operator": "Exists"}]));
}

#[test]
fn a_changed_mapping_is_an_upgrade_that_reaches_hooks_and_init_containers() {
    let scene = Scene::new();
    let hook = job("migrate", "helm.sh/hook: 'pre-install,pre-upgrade'", "");
    scene.chart("web", "", &[&deployment("web", "", ""), &hook, NIGHTLY, PASSWORD]);
    for mirror in ["one.example.com", "two.example.com"] {
        let rules = format!("[{{source: quay.io/x, mirror: {mirror}/x}}, {{source: docker.io, mirror: {mirror}}}]");
        configure(&scene, "default", &format!("registries: {rules}"));
        scene.fitout("apply .").ok();
        let image = |object| scene.get(object)["spec"]["template"]["spec"]["containers"][0]["image"].take();
        assert_eq!(image("deployment/web"), format!("{mirror}/library/app:1"));
        assert_eq!(image("job/migrate"), format!("{mirror}/library/job:1"));
        let nightly = scene.get("cronjob/nightly");
        let init = &nightly.pointer(NIGHTLY_POD).unwrap()["initContainers"][0]["image"];
        assert_eq!(*init, format!("{mirror}/x/init:1@sha256:0123456789abcdef0123456789abcdef"));
    }
    assert_eq!(scene.status("web")["revision"], 2);
    assert_at_rest(&scene);
}

#[test]
fn images_are_listed_with_their_addons_and_what_they_became() {
    let scene = Scene::offline();
    scene.addon("a", "", &[&deployment("a", "", ""), NIGHTLY]).addon("b", "", &[&deployment("b", "", "")]);
    scene.fitout("images .").ok().says("3 images, 3 matched by no rule");

    configure(&scene, "default", "registries: [{source: quay.io/x, mirror: m.io}]\nimageOverrides: {app: m.io/app}");
    let images = scene.fitout("images . -o json").ok().json()["images"].take();
    assert_eq!(images[0], json!({"image": "app:1", "effective": "m.io/app:1", "matched": true, "addons": ["a", "b"]}));
    let left = "quay.io/x-dev/main:1";
    assert_eq!(images[1], json!({"image": left, "effective": left, "matched": false, "addons": ["a"]}));
    let text = scene.fitout("images .").ok().says("3 images, 1 matched by no rule").stdout;
    assert!(text.lines().any(|line| line.starts_with(left) && line.contains("(no rule)")), "{text}");
}

#[test]
fn every_container_gets_the_proxy_and_a_new_bundle_restarts_pods() {
    let scene = Scene::new();
    scene.addon("web", "", &[&deployment("web", "", ""), NIGHTLY]);
    let api_server = scene.get("service/kubernetes -n default")["spec"]["clusterIP"].as_str().unwrap().to_owned();
    let proxy = |rest: &str| configure(&scene, "default", &format!("proxy: {{httpsProxy: 'http://p:1', {rest}}}"));
    proxy(&format!("noProxy: localhost, {}", bundle("AAAA")));
    scene.fitout("apply .").ok().says("does not cover .svc").says(&format!("does not cover {api_server}"));
    let nightly = scene.get("cronjob/nightly");
    for list in ["initContainers", "containers"] {
        let container = &nightly.pointer(NIGHTLY_POD).unwrap()[list][0];
        let variables = container["env"].as_array().unwrap().iter().filter(|it| it["name"] == "HTTPS_PROXY");
        assert_eq!(variables.map(|it| &it["value"]).collect::<Vec<_>>(), ["http://p:1"]);
        assert_eq!(container["volumeMounts"][0]["name"], "fitout-proxy-ca");
    }

    let covered = format!("noProxy: '.svc,{api_server}/24'");
    for body in ["AAAA", "BBBB"] {
        proxy(&format!("{covered}, {}", bundle(body)));
        scene.fitout("apply .").ok().omits("does not cover");
        assert!(scene.kubectl("get pods -o json").contains(body));
    }
    assert_at_rest(&scene);
}

#[test]
fn a_proxys_password_is_never_printed() {
    let scene = Scene::new();
    scene.addon("web", "", &[&deployment("web", "", "")]);
    let login = |it: &str| configure(&scene, "default", &format!("proxy: {{httpProxy: 'http://{it}@proxy.test:1'}}"));
    login("me:first-password");
    for command in ["render .", "plan .", "plan . -o json"] {
        scene.fitout(command).ok().says("proxy.test").omits("first-password");
    }
    scene.fitout("apply .").ok().omits("first-password");
    assert!(scene.get("deployment/web").to_string().contains("http://me:first-password@proxy.test:1"));
    login("me:zq");
    scene.fitout("plan .").ok().says("http_proxy").omits("first-password").omits("me:zq");
}
