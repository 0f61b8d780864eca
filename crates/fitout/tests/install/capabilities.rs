//! What charts are told about the cluster.

use serde_json::json;

use crate::support::Scene;
use crate::support::order::{assert_at_rest, marker};
use crate::support::yaml::{config_map, widget, widget_crd};

fn has(api: &str) -> String {
    format!("'{{{{ .Capabilities.APIVersions.Has \"{api}\" }}}}'")
}

fn unless_served(template: &str) -> String {
    format!("{{{{ if not (.Capabilities.APIVersions.Has \"$ID.example.com/v1/Widget\") }}}}\n{template}{{{{ end }}}}")
}

#[test]
fn pitfall_07_a_chart_is_told_of_kinds_that_come_in_the_same_run() {
    let scene = Scene::new();
    let (group, kind) = (has("$ID.example.com/v1"), has("$ID.example.com/v1/Widget"));
    let told = format!("group: {group}, kind: {kind}, version: '{{{{ .Capabilities.KubeVersion.Version }}}}'");
    scene.chart("operator", "", &[&widget_crd("")]).chart("user", "", &[&config_map("told", "", &told)]);
    scene.fitout("apply .").ok();
    let server: serde_json::Value = serde_json::from_str(&scene.kubectl("get --raw /version")).unwrap();
    let expected = json!({"group": "true", "kind": "true", "version": server["gitVersion"]});
    assert_eq!(scene.get("configmap/told")["data"], expected);
    assert_at_rest(&scene);
    let writes = scene.writes_during(|| drop(scene.fitout("apply . --refresh").ok()));
    assert_eq!(writes, [""; 0]);
}

#[test]
fn a_chart_is_told_of_its_own_crds_folder_and_not_of_removed_apis() {
    let scene = Scene::new();
    let (own, old, new) = (has("$ID.example.com/v1"), has("policy/v1beta1"), has("policy/v1"));
    scene.write("op/crds/widget.yaml", &widget_crd(""));
    scene.chart("op", "", &[&config_map("told", "", &format!("own: {own}, old: {old}, new: {new}"))]);
    scene.fitout("apply .").ok();
    assert_eq!(scene.get("configmap/told")["data"], json!({"own": "true", "old": "false", "new": "true"}));
    assert_at_rest(&scene);
}

#[test]
fn a_new_api_renders_no_chart_again_that_does_not_ask_for_it() {
    let scene = Scene::new();
    let data = format!("asks: {}, names: $ID.example.com/v1, made: '{{{{ uuidv4 }}}}'", has("policy/v1"));
    scene.chart("app", "", &[&config_map("told", "", &data)]).fitout("apply .").ok();
    let before = scene.get("configmap/told")["data"].take();
    scene.addon("operator", "", &[&widget_crd("")]).fitout("apply .").ok();
    assert_eq!(scene.get("configmap/told")["data"], before);
}

#[test]
fn a_value_that_a_chart_runs_as_a_template_is_told_of_apis_too() {
    let scene = Scene::new();
    let values = format!("values: {{asks: {}}}", has("$ID.example.com/v1"));
    scene.chart("app", &values, &[&config_map("told", "", "served: '{{ tpl .Values.asks . }}'")]);
    for served in ["false", "true"] {
        scene.fitout("apply .").ok();
        assert_eq!(scene.get("configmap/told")["data"]["served"], served);
        scene.addon("operator", "", &[&widget_crd("")]);
    }
    assert_at_rest(&scene);
}

#[test]
fn a_value_from_the_cluster_is_not_told_of_removed_apis() {
    let scene = Scene::new();
    let asks = format!("old: {}, new: {}", has("policy/v1beta1"), has("policy/v1/PodDisruptionBudget"));
    scene.addon("source", "", &[&config_map("asks", "", &asks)]).fitout("apply .").ok();
    let from = |key| format!("{{kind: ConfigMap, name: asks, key: {key}, targetPath: {key}}}");
    let told = config_map("told", "", "old: '{{ tpl .Values.old . }}', new: '{{ tpl .Values.new . }}'");
    scene.chart("app", &format!("valuesFrom: [{}, {}]", from("old"), from("new")), &[&told]).fitout("apply .").ok();
    assert_eq!(scene.get("configmap/told")["data"], json!({"old": "false", "new": "true"}));
}

#[test]
fn a_chart_may_look_up_a_kind_that_another_chart_of_the_run_brings() {
    let scene = Scene::new();
    let found = r#"found: '{{ lookup "$ID.example.com/v1" "Widget" "$ID" "w" | len }}'"#;
    scene.chart("operator", "", &[&widget_crd("")]).chart("user", "", &[&config_map("told", "", found)]);
    scene.fitout("apply .").ok();
    assert_eq!(scene.get("configmap/told")["data"]["found"], "0");
    assert_at_rest(&scene);
}

#[test]
fn a_crd_that_is_defined_only_while_missing_stays_defined() {
    let scene = Scene::new();
    let templates = [&*unless_served(&widget_crd("")), &widget("w", ""), &config_map("op", "", "v: '{{ .Values.v }}'")];
    scene.chart("op", "values: {v: 1}", &templates).fitout("apply .").ok();
    assert_at_rest(&scene);
    scene.chart("op", "values: {v: 2}", &templates).fitout("apply . --purge").ok().says("(1 updated)");
    assert!(scene.exists("widgets.$ID.example.com/w"));
}

#[test]
fn a_crd_that_is_defined_only_while_missing_yields_to_another_charts() {
    for is_conditional in [false, true] {
        let (scene, full) = (Scene::new(), widget_crd("size: {type: integer}"));
        let first = if is_conditional { unless_served(&full) } else { full };
        scene.chart("first", "", &[&first, &marker("first")]);
        scene.chart("second", "", &[&unless_served(&widget_crd("")), &widget("w", "size: 1")]);
        scene.fitout("apply .").ok();
        assert_eq!(scene.get("widgets.$ID.example.com/w")["spec"]["size"], 1);
        assert_at_rest(&scene);
    }
}
