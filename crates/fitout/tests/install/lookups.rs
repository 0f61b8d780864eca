//! Charts that read the cluster, or roll dice.

use crate::support::Scene;
use crate::support::order::assert_at_rest;
use crate::support::yaml::config_map;

const SOURCE: &str = r#"(lookup "v1" "ConfigMap" .Release.Namespace "source")"#;

#[test]
fn a_random_password_stays_until_an_input_changes_or_a_refresh() {
    let scene = Scene::new();
    scene.chart("db", "", &[&config_map("db", "", "password: '{{ randAlphaNum 20 }}'")]).fitout("apply .").ok();
    let first = scene.get("configmap/db")["data"].clone();
    assert_at_rest(&scene);
    scene.kubectl("delete configmap db");
    scene.fitout("apply .").ok();
    assert_eq!(scene.get("configmap/db")["data"], first);
    scene.fitout("apply . --refresh").ok();
    assert_ne!(scene.get("configmap/db")["data"], first);
}

#[test]
fn a_chart_finds_its_own_password_on_upgrade() {
    let scene = Scene::new();
    let password = format!(r#"{{{{ dig "data" "password" (randAlphaNum 20) {SOURCE} }}}}"#);
    let template = config_map("source", "", &format!("password: '{password}', v: '{{{{ .Values.v }}}}'"));
    scene.chart("db", "values: {v: 1}", &[&template]).fitout("apply .").ok();
    let first = scene.get("configmap/source")["data"]["password"].clone();
    assert_at_rest(&scene);
    scene.chart("db", "values: {v: 2}", &[&template]).fitout("apply .").ok();
    assert_eq!(scene.get("configmap/source")["data"], serde_json::json!({"password": first, "v": "2"}));
}

#[test]
fn a_chart_sees_what_its_requirement_writes_in_the_same_run() {
    let scene = Scene::new();
    let lenient = config_map("lenient", "", &format!(r#"v: '{{{{ dig "data" "v" "none" {SOURCE} }}}}'"#));
    let strict = config_map("strict", "", &format!(r#"v: '{{{{ required "no source" {SOURCE}.data.v }}}}'"#));
    scene.chart("lenient", "requires: [{name: source}]", &[&lenient]);
    scene.chart("strict", "requires: [{name: source}]", &[&strict]);
    for (value, is_first) in [("one", true), ("two", false)] {
        let ran =
            scene.addon("source", "", &[&config_map("source", "", &format!("v: {value}"))]).fitout("apply .").ok();
        assert_eq!(ran.text().contains("strict: is rendered once its requirements are in place"), is_first);
        assert_eq!(scene.get("configmap/lenient")["data"]["v"], value);
        assert_eq!(scene.get("configmap/strict")["data"]["v"], value);
        assert_at_rest(&scene);
    }
}

#[test]
fn a_lookup_that_nothing_will_answer_is_bad_input() {
    let scene = Scene::new();
    let strict = config_map("strict", "", &format!(r#"v: '{{{{ required "no source" {SOURCE}.data }}}}'"#));
    scene.chart("strict", "", &[&strict]).fitout("apply .").exits(2).says("no source").says("all.yaml:4");
}

#[test]
fn a_lookup_in_the_values_sees_the_cluster() {
    let scene = Scene::new();
    scene.chart("app", "", &[&config_map("source", "", "v: found")]).fitout("apply .").ok();
    let values = format!("values: {{text: '{{{{ {SOURCE}.data.v }}}}'}}");
    let templates = [config_map("copy", "", "v: '{{ tpl .Values.text . }}'")];
    scene.chart("reader", &values, &[&templates[0]]).fitout("apply .").ok();
    assert_eq!(scene.get("configmap/copy")["data"]["v"], "found");
    assert_at_rest(&scene);
}
