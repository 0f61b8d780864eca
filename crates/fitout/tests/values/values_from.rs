use serde_json::json;

use crate::support::Scene;
use crate::support::yaml::config_map;

const ALL_VALUES: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: out}, data: {{ toJson .Values }} }";
const NEEDS_PASSWORD: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: out}, data: {a: {{ required \"no password\" .Values.password }} } }";
const FROM_SECRET: &str = "valuesFrom: [{kind: Secret, name: db, key: password, targetPath: password}]";

fn scene_with_password() -> Scene {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("create secret generic db --from-literal=password=Correct_Horse");
    scene
}

#[test]
fn values_come_from_files_then_the_cluster_then_the_addon_and_follow_it() {
    let scene = scene_with_password();
    scene.kubectl("create configmap site '--from-literal=values.yaml={c: site, d: site}'");
    scene.write("1.yaml", "{a: one, b: one, c: one, d: one}").write("2.yaml", "{b: two, c: two}");
    let spec = "valuesFiles: [1.yaml, 2.yaml]
valuesFrom:
  - {kind: ConfigMap, name: site}
  - {kind: Secret, name: db, key: password, targetPath: e}
  - {kind: Secret, name: db, key: absent, optional: true}
  - {kind: Secret, name: absent, namespace: default, optional: true}
values: {d: addon}";
    scene.chart("web", spec, &[ALL_VALUES]).fitout("apply .").ok().omits("Correct_Horse");
    let expected = json!({"a": "one", "b": "two", "c": "site", "d": "addon", "e": "Correct_Horse"});
    assert_eq!(scene.get("configmap/out")["data"], expected);
    assert_eq!(scene.writes_during(|| drop(scene.fitout("apply .").ok())), [""; 0]);

    scene.kubectl(r#"patch secret db -p '{"stringData": {"password": "rotated"}}'"#);
    scene.fitout("apply .").ok();
    assert_eq!(scene.get("configmap/out")["data"]["e"], "rotated");
}

#[test]
fn an_addon_renders_once_its_requirement_has_made_the_secret() {
    let scene = Scene::new();
    scene.addon(
        "db",
        "",
        &["{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: made-by-db}}"],
    );
    scene.chart("web", &format!("{FROM_SECRET}\nrequires: [{{name: db}}]"), &[NEEDS_PASSWORD]);
    scene.fitout("apply .").ok().says("is rendered once its requirements are in place");
    assert_eq!(scene.get("configmap/out")["data"]["a"], "made-by-db");
    assert_eq!(scene.writes_during(|| drop(scene.fitout("apply .").ok())), [""; 0]);
}

#[test]
fn values_that_are_missing_or_unreadable_are_refused_before_any_write() {
    let scene = scene_with_password();
    for (entry, words) in [
        ("name: other", "/other, which holds values, does not exist"),
        ("name: db, key: pasword", "did you mean `password`"),
        ("name: db", "set `key` to one of `password`"),
        ("name: db, key: password", "add a `targetPath`"),
    ] {
        scene.chart("web", &format!("valuesFrom: [{{kind: Secret, {entry}}}]"), &[ALL_VALUES]);
        let refused = || drop(scene.fitout("apply .").exits(2).says("web.yaml:7:16").says(words).omits("Horse"));
        assert_eq!(scene.writes_during(refused), [""; 0]);
    }
}

#[test]
fn a_secret_value_is_in_no_error_from_helm_or_the_server() {
    let scene = scene_with_password();
    scene.chart("web", FROM_SECRET, &["{{ fail (printf \"bad: %s %s\" .Values.password (b64enc .Values.password)) }}"]);
    scene.fitout("apply .").exits(2).says("bad: (hidden) (hidden)");

    let service = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {type: {{ .Values.password }} } }";
    scene.chart("web", FROM_SECRET, &[service]);
    scene.fitout("apply . -o json").exits(1).says("(hidden)").omits("Correct_Horse");
    scene.fitout("status -o json").omits("Correct_Horse");
    assert!(!scene.kubectl("get configmaps -n $ID-state -o yaml").contains("Correct_Horse"));
}

#[test]
fn without_a_cluster_the_values_are_left_out_with_a_note() {
    let scene = Scene::offline();
    let spec = format!("{FROM_SECRET}\npatches: [{{patch: {{data: {{a: b}}}}, target: {{name: conditional}}}}]");
    scene.chart("web", &spec, &[&config_map("plain", "", "")]);
    let ran = scene.fitout("render .").ok().says("name: plain").says("the patch matches no object");
    assert_eq!(ran.stderr.matches("goes without the values in Secret").count(), 1);

    scene.chart("web", FROM_SECRET, &[NEEDS_PASSWORD]).fitout("check .").ok().says("is left out").says("no password");
    scene.chart("web", FROM_SECRET, &["{{ if }}"]).fitout("check .").exits(2).says("does not render");
}
