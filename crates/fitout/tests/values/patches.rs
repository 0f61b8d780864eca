use crate::support::Scene;
use crate::support::yaml::{config_map, deployment, job};

#[test]
fn patches_of_each_form_reach_a_charts_objects_and_hooks() {
    let scene = Scene::offline();
    let spec = r#"patches:
  - path: image.yaml
  - patch: {spec: {backoffLimit: 4}}
    target: {annotationSelector: helm.sh/hook}
  - patch: |
      - {op: add, path: /spec/replicas, value: 3}
    target: {group: apps, kind: Deployment}
  - patch: {kind: ConfigMap, metadata: {name: extra}, $patch: delete}"#;
    let hook = job("migrate", "helm.sh/hook: pre-install", "");
    scene.chart("web", spec, &[&deployment("web", "", ""), &hook, &config_map("extra", "", "")]);
    let containers = "containers: [{name: main, imagePullPolicy: Never}]";
    scene.write(
        "image.yaml",
        &format!("kind: Deployment\nmetadata: {{name: web}}\nspec: {{template: {{spec: {{{containers}}}}}}}"),
    );

    let ran = scene.fitout("render . -o json").ok().omits("ConfigMap");
    let (web, migrate) = (crate::rendered(&ran, "web"), crate::rendered(&ran, "migrate"));
    assert_eq!(web["spec"]["replicas"], 3);
    assert_eq!(
        web["spec"]["template"]["spec"]["containers"],
        serde_json::json!([{"name": "main", "image": "app:1", "imagePullPolicy": "Never"}])
    );
    assert_eq!(migrate["spec"]["backoffLimit"], 4);
}

#[test]
fn every_patch_that_misses_or_fails_is_reported_at_its_place() {
    let scene = Scene::offline();
    let spec = "patches:
  - {patch: {data: {a: b}}, target: {name: setings}}
  - {patch: [{op: remove, path: /data/gone}], target: {kind: ConfigMap}}";
    scene.addon("web", spec, &[&config_map("settings", "", "")]);
    let ran = scene.fitout("check .").exits(2).says("web.yaml:8:7").says("did you mean `settings`");
    ran.says("web.yaml:9:7").says("operation 1 at `/data/gone`");

    scene.addon("web", "patches: [{path: patch.yaml}]", &[&config_map("settings", "", "")]);
    scene.fitout("check .").exits(2).says("`patch.yaml` does not exist");
    scene.write("patch.yaml", "# Later\n- {op: remove, path: /data}");
    scene.fitout("check .").exits(2).says("patch.yaml:2:1").says("needs a `target`");
}

#[test]
fn a_changed_patch_file_is_an_upgrade_and_an_unchanged_one_writes_nothing() {
    let scene = Scene::new();
    scene.chart("web", "patches: [{path: patch.yaml, target: {kind: ConfigMap}}]", &[&config_map("c", "", "a: chart")]);
    for value in ["first", "second"] {
        scene.write("patch.yaml", &format!("data: {{a: {value}}}"));
        scene.fitout("apply .").ok();
        assert_eq!(scene.get("configmap/c")["data"]["a"], value);
    }
    assert_eq!(scene.writes_during(|| drop(scene.fitout("apply .").ok())), [""; 0]);
    assert_eq!(scene.status("web")["revision"], 2);
}
