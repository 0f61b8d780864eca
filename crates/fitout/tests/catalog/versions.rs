//! Which version an add-on gets, and what is then known of it.

use serde_json::json;

use crate::common::{entry, sourced};
use crate::support::Scene;

/// For a cluster of the minor version `this`.
fn dns(this: u32) -> String {
    let last = this - 1;
    [
        entry(
            "dns",
            "v1.9.0-eksbuild.9",
            &format!(
                "compatibilities: [{{clusterVersion: '1.{last}', default: true}}, {{clusterVersion: '1.{this}'}}]"
            ),
        ),
        entry(
            "dns",
            "v1.9.0-eksbuild.10",
            &format!(
                "compatibilities: [{{clusterVersion: '1.{last}'}}, {{clusterVersion: '1.{this}', default: true}}]"
            ),
        ),
        entry(
            "dns",
            "v2.0.0",
            &format!("compatibilities: [{{clusterVersion: '>=1.{this}'}}], architectures: [amd64, arm64]"),
        ),
        entry("dns", "v3.0.0", "architectures: [arm64]"),
        entry("dns", "v4.0.0", "compatibilities: [{clusterVersion: '>=1.40'}]"),
    ]
    .concat()
}

#[test]
fn the_cluster_gets_its_default_and_versions_marks_what_is_installed() {
    let scene = Scene::new();
    scene.write("catalog/dns.yaml", &dns(scene.minor_version())).wish("dns", "", "");
    scene.fitout("apply .").ok();
    assert_eq!(scene.installed("dns"), "v1.9.0-eksbuild.10");
    scene.wish("dns", "latest", "").fitout("apply .").ok().says("moves from v1.9.0-eksbuild.10 to v2.0.0");
    assert_eq!(scene.installed("dns"), "v2.0.0", "the nodes are amd64, and the cluster is new enough");

    let listed = scene.fitout("versions dns . -o json").ok().json();
    let marks =
        listed["versions"].as_array().unwrap().iter().map(|it| json!([it["version"], it["default"], it["installed"]]));
    let expected =
        json!([["v2.0.0", false, true], ["v1.9.0-eksbuild.10", true, false], ["v1.9.0-eksbuild.9", false, false]]);
    assert_eq!(json!(marks.collect::<Vec<_>>()), expected);
    scene
        .fitout("versions dns . --all")
        .ok()
        .says("does not support amd64 nodes")
        .says(&format!("does not support Kubernetes 1.{}", scene.minor_version()));
    let older = format!("versions dns . --kube-version 1.{} --arch amd64", scene.minor_version() - 1);
    scene.fitout(&older).ok().omits("v2.0.0").says("3 versions not shown");
    scene
        .wish("dns", "3.0.0", "")
        .fitout("apply .")
        .exits(2)
        .says("dns v3.0.0 does not support amd64 nodes")
        .says("v2.0.0 would do");
}

#[test]
fn an_installed_dependant_holds_back_what_it_requires() {
    let scene = Scene::new();
    scene.write("catalog/dns.yaml", &dns(scene.minor_version())).wish("dns", "1.9.0", "");
    scene.addon("app", "requires: [{name: dns, version: '<2'}]", &[&crate::common::manifest("app", "1")]);
    scene.fitout("apply . --stack main").ok();
    std::fs::remove_file(scene.path().join("app.yaml")).unwrap();
    std::fs::remove_dir_all(scene.path().join("app")).unwrap();
    scene.wish("dns", "latest", "").fitout("apply . --stack main").ok();
    assert_eq!(scene.installed("dns"), "v1.9.0-eksbuild.10");
    scene
        .wish("dns", "2.0.0", "")
        .fitout("apply . --stack main")
        .exits(2)
        .says("app, which is installed, requires dns <2");
    scene.fitout("apply . --stack main --prune").ok();
    assert_eq!(scene.installed("dns"), "v2.0.0");
}

#[test]
fn an_entry_brings_its_values_requirements_and_publisher() {
    let scene = Scene::new();
    scene.write("catalog/chart/Chart.yaml", "{apiVersion: v2, name: web, version: 0.0.1}");
    let template =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {a: {{ .Values.a }}, b: {{ .Values.b }} }}";
    scene.write("catalog/chart/templates/all.yaml", template);
    let about = "owner: platform, publisher: Example, marketplaceInformation: {productID: p-1, productURL: 'https://example.com/p'}";
    let spec = format!("values: {{a: entry, b: entry}}, requires: [{{provides: dns}}], {about}");
    scene.write(
        "catalog/all.yaml",
        &(sourced("web", "1.0.0", "chart: {path: chart}", &spec) + &entry("dns", "1.0.0", "provides: [dns]")),
    );
    scene.wish("web", "", "values: {b: mine}\ntags: {team: 'a=b', cost centre: 'Zürich, 7'}");
    scene.fitout("apply .").exits(2).says("catalog/all.yaml:4").says("web requires capability dns");
    scene.wish("dns", "", "tags: {team: net}").fitout("apply .").ok();
    assert_eq!(scene.get("configmap/web")["data"], json!({"a": "entry", "b": "mine"}));

    let status = scene.status("web");
    assert_eq!(
        json!([status["version"], status["owner"], status["publisher"]]),
        json!(["1.0.0", "platform", "Example"])
    );
    assert_eq!(status["marketplaceInformation"], json!({"productID": "p-1", "productURL": "https://example.com/p"}));
    scene.fitout("status web").ok().says("PUBLISHER").says("https://example.com/p").says("cost centre=Zürich, 7");
    for (filter, names) in
        [("team", json!(["dns", "web"])), ("team=a=b", json!(["web"])), ("team=net --tag other", json!([]))]
    {
        let found = scene.fitout(&format!("status -o json --tag {filter}")).ok().json();
        assert_eq!(json!(found["addons"].as_array().unwrap().iter().map(|it| &it["name"]).collect::<Vec<_>>()), names);
    }
    assert!(!scene.get("configmap/dns").to_string().contains("net\""), "tags reach no object");
    let writes = scene.writes_during(|| drop(scene.wish("dns", "", "tags: {team: other}").fitout("apply .").ok()));
    assert!(writes.iter().all(|write| write.contains("-state/")), "{writes:?}");
    assert_eq!(scene.status("dns")["tags"], json!({"team": "other"}));
}

/// Pitfall 43.
#[test]
fn configuration_values_are_compared_as_data() {
    let scene = Scene::new();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {all: {{ toJson .Values | quote }}, random: r{{ randAlpha 9 }} }}";
    let apply = |values: &str| scene.chart("web", values, &[template]).fitout("apply .").ok();
    apply("configurationValues: '{\"a\":1,\"b\":{\"c\":[true]}}'");
    assert_eq!(scene.get("configmap/web")["data"]["all"], r#"{"a":1,"b":{"c":[true]}}"#);
    for same in [
        "configurationValues: |\n  {\n    \"b\": {\"c\": [ true ]},\n    \"a\": 1\n  }\n",
        "configurationValues: |\n  b:\n    c: [true]\n  a: 1\n",
        "values: {b: {c: [true]}, a: 1}",
    ] {
        assert_eq!(scene.writes_during(|| drop(apply(same).says("1 unchanged"))), [""; 0]);
    }
    assert_eq!(scene.status("web")["revision"], 1);
}

#[test]
fn what_is_not_in_the_catalog_is_named_with_what_is_near() {
    let scene = Scene::offline();
    scene.write("catalog/dns.yaml", &dns(34));
    scene.wish("dnss", "", "").wish("dns", "1.9.1", "");
    let ran = scene.fitout("check .").exits(2).says("2 errors");
    let ran = ran.says("dnss.yaml:5:28: there is no add-on named dnss in the files").says("did you mean `dns`?");
    ran.says("dns.yaml:5:42: the catalog has no version 1.9.1 of dns").says("v2.0.0, v1.9.0-eksbuild.10");
    scene.fitout("versions dnz catalog").exits(2).says("did you mean `dns`?");
    scene.write("catalog/again.yaml", &entry("dns", "2.0.0", ""));
    scene.fitout("check .").exits(2).says("dns 2.0.0 is in the catalog already, at ./catalog/again.yaml");
}

#[test]
fn schema_prints_the_entrys_or_the_charts_or_a_kinds() {
    let scene = Scene::offline();
    let schema = json!({"type": "object", "required": ["size"]});
    scene.write(
        "catalog.yaml",
        &(entry("db", "1.0.0", &format!("configurationSchema: '{schema}'")) + &entry("db", "0.9.0", "")),
    );
    scene.chart("web", "", &[""]).write("web/values.schema.json", r#"{"title": "web"}"#);
    assert_eq!(scene.fitout("schema db .").ok().json(), schema);
    assert_eq!(scene.fitout("schema web .").ok().json(), json!({"title": "web"}));
    scene.fitout("schema db . --version 0.9.0").ok().says("has no schema");
    assert_eq!(scene.fitout("schema Cluster").ok().json()["title"], "Cluster");
    scene.fitout("schema Adon").exits(2).says("did you mean `Addon`?");
}

#[test]
fn a_dependant_steps_back_for_an_add_on_whose_version_is_given() {
    let scene = Scene::offline();
    let (new, old) = ("requires: [{name: base, version: '>=2'}]", "requires: [{name: base, version: <2}]");
    scene.write("catalog.yaml", &(entry("app", "2.0.0", new) + &entry("app", "1.0.0", old))).wish("app", "", "");
    scene.addon("base", "version: 1.5.0", &[&crate::common::manifest("base", "1.5.0")]);
    assert_eq!(scene.resolved("app", ""), "1.0.0");
}
