//! Values are checked against the catalog entry's schema and the chart's own.

use std::io::ErrorKind;
use std::net::TcpListener;

use fitout_sandbox::Tool;
use serde_json::{Value, json};

use crate::rendered;
use crate::support::yaml::config_map;
use crate::support::{Ran, Scene, tool};

const ALL_VALUES: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: out}, data: {all: {{ toJson .Values | quote }} } }";

fn closed(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "additionalProperties": false, "properties": properties, "required": required})
}

fn web(scene: &Scene, spec: &str, schema: &Value) {
    scene.chart("web", spec, &[ALL_VALUES]).write("web/values.schema.json", &format!("{schema:#}"));
}

/// An Addon of a catalog entry, whose spec ends with `entry` on line 8.
fn from_catalog(scene: &Scene, source: &str, entry: &str, spec: &str) {
    let head = "apiVersion: fitout.dev/v1alpha1\nkind: AddonVersion\nmetadata: {name: web-1.0.0}";
    let entry: String = entry.lines().map(|line| format!("  {line}\n")).collect();
    scene
        .write("entry.yaml", &format!("{head}\nspec:\n  name: web\n  version: 1.0.0\n  source: {{{source}}}\n{entry}"));
    scene.document("web", "catalog: {name: web}", spec);
}

/// Runs Fitout with this Helm.
fn with_helm(scene: &Scene, helm: Tool, arguments: &str) -> Ran {
    Ran::of(scene.command(arguments).env("PATH", tool(helm).parent().unwrap()).env_remove("KUBEBUILDER_ASSETS"))
}

fn values_of(ran: &Ran) -> Value {
    serde_json::from_str(rendered(ran, "out")["data"]["all"].as_str().unwrap()).unwrap()
}

#[test]
fn every_violation_is_placed_in_the_layer_that_set_it_before_any_write() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("create secret generic db --from-literal=password=Correct_Horse");
    let image = closed(json!({"tag": {"type": "string"}, "name": {}}), &["name"]);
    let properties =
        json!({"replicas": {"type": "integer"}, "image": image, "password": {"maxLength": 3}, "port": {"minimum": 1}});
    let spec = "valuesFiles: [site.yaml]
valuesFrom: [{kind: Secret, name: db, key: password, targetPath: password}]
values:
  replicas: many
  replcas: 1";
    web(&scene, spec, &closed(properties, &[]));
    scene.write("site.yaml", "replicas: 2\nimage:\n  tag: 1.10\n").write("web/values.yaml", "port: 0");
    let writes = scene.writes_during(|| {
        let ran = scene.fitout("apply .").exits(2).omits("Horse").omits("many");
        for (place, words) in [
            ("site.yaml:2:", "`image.name` of web is required"),
            ("site.yaml:3:", "`image.tag` of web must be a string, but is a number"),
            ("web.yaml:8:", "`password` of web must have at most 3 characters"),
            ("web.yaml:9:", "`port` of web must be at least 1"),
            ("web.yaml:10:", "`replicas` of web must be a whole number, but is a string"),
            ("web.yaml:11:", "`replcas` of web is not a known key"),
        ] {
            let problem = ran.stderr.split("error").find(|problem| problem.contains(words));
            assert!(problem.is_some_and(|problem| problem.contains(place)), "{place} {words}\n{}", ran.stderr);
        }
        ran.says("did you mean `replicas`?").says("that is the chart's default");
    });
    assert_eq!(writes, [""; 0]);
}

#[test]
fn the_verdict_is_that_of_helm_3_and_of_helm_4() {
    let scene = Scene::offline();
    let text = json!({"type": "string"});
    let global = json!({"properties": {"region": text}});
    let schema = json!({"required": ["name"], "properties": {
        "name": text, "empty": text, "nested": {"properties": {"a": text, "b": text}}, "taken": closed(json!({"size": {"maximum": 5}}), &["size"]),
    }});
    web(&scene, "valuesFiles: [given.yaml]", &schema);
    let metadata = "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [
        {name: db, version: 1.x, alias: main, import-values: [{child: limits, parent: taken}]},
        {name: db, version: 1.x, alias: spare, condition: 'spare.enabled,spares', tags: [extra, more]}]}";
    let defaults = "{name: web, empty: null, nested: {a: a}, spare: {limits: {size: 99}}, tags: {extra: false}}";
    let db = json!({"required": ["user", "global"], "properties": {"user": text, "global": global, "limits": {"properties": {"size": {"maximum": 9}}}}});
    scene
        .write("web/Chart.yaml", metadata)
        .write("web/values.yaml", defaults)
        .write("web/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0, dependencies: [{name: ui, version: 1.0.0, condition: ui.enabled}]}")
        .write("web/charts/db/values.yaml", "{user: root, limits: {size: 1}, global: {region: here}, ui: {enabled: false}}")
        .write("web/charts/db/values.schema.json", &db.to_string())
        .write("web/charts/db/charts/ui/Chart.yaml", "{apiVersion: v2, name: ui, version: 1.0.0}")
        .write("web/charts/db/charts/ui/values.schema.json", r#"{"required": ["host"]}"#);

    let mut verdicts = Vec::new();
    for given in [
        "",
        "empty: text, nested: {a: null}",
        "empty: text, nested: {b: null}",
        "empty: text, name: null",
        "empty: text, main: {user: null}",
        "empty: text, main: 1",
        "empty: text, db: {user: 1}",
        "empty: text, global: {region: 1}",
        "empty: text, global: {region: there}, main: {global: {region: 1}}",
        "empty: text, spares: true",
        "empty: text, tags: {more: true}",
        "empty: text, tags: {more: true}, spares: true, spare: {enabled: false}",
        "empty: text, main: {limits: {size: 7}}",
        "empty: text, taken: {size: 7}",
        "empty: text, main: {ui: {enabled: true}}",
        "empty: text, main: {ui: {enabled: true, host: a}}",
    ] {
        scene.write("given.yaml", &format!("{{{given}}}"));
        for helm in [Tool::Helm3, Tool::Helm] {
            let theirs = Ran::of(&mut scene.program(tool(helm), "template web ./web -f given.yaml"));
            let (ours, passes) = (with_helm(&scene, helm, "check ."), theirs.code == Some(0));
            assert_eq!(ours.code, Some(if passes { 0 } else { 2 }), "{helm} {given}\n{}{}", theirs.stderr, ours.text());
            ours.omits("does not render");
            verdicts.push(passes);
        }
    }
    assert!(verdicts.contains(&true) && verdicts.contains(&false));
}

#[test]
fn the_entrys_schema_judges_what_the_user_gave_and_the_charts_judges_the_rest() {
    let scene = Scene::offline();
    web(&scene, "", &json!({"required": ["internal"], "properties": {"size": {"maximum": 3}}}));
    let entry =
        format!("values: {{internal: 1}}\nconfigurationSchema: {}", closed(json!({"size": {"multipleOf": 2}}), &[]));
    from_catalog(&scene, "chart: {path: web}", &entry, "values: {size: 2}");
    assert_eq!(values_of(&scene.fitout("render . -o json").ok()), json!({"internal": 1, "size": 2}));
    from_catalog(&scene, "chart: {path: web}", &entry, "values: {size: 5, internal: 2}");
    scene.fitout("check .").exits(2).says("a multiple of 2").says("at most 3").says("`internal` of web is not a known");

    let manifests = format!("manifests: {{inline: {}}}", json!(config_map("a", "", "")));
    from_catalog(&scene, &manifests, &entry, "values: {size: 2}");
    scene.fitout("check .").ok();
    from_catalog(&scene, &manifests, &entry, "values: {size: 5}");
    scene.fitout("check .").exits(2).says("web.yaml:7:").says("a multiple of 2");
}

#[test]
fn a_stricter_schema_is_applied_to_an_addon_that_is_already_installed() {
    let scene = Scene::new();
    scene.chart("web", "", &[ALL_VALUES]);
    let limited = |limit| format!("configurationSchema: {{properties: {{size: {{maximum: {limit}}}}}}}");
    from_catalog(&scene, "chart: {path: web}", &limited(5), "values: {size: 4}");
    scene.fitout("apply .").ok();
    from_catalog(&scene, "chart: {path: web}", &limited(3), "values: {size: 4}");
    scene.fitout("apply .").exits(2).says("at most 3");
}

#[test]
fn a_reference_reads_no_file_and_no_url() {
    let (scene, listener) = (Scene::offline(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    scene.write(".hidden/strict.json", "false");
    let file = format!("file://{}/.hidden/strict.json", scene.path().display());
    for reference in [file, format!("http://{}/a.json#/b", listener.local_addr().unwrap())] {
        let schema = json!({"properties": {"a": {"$ref": reference}, "b": {"type": "string"}}});
        for helm in [Tool::Helm3, Tool::Helm] {
            web(&scene, "values: {a: 1}", &schema);
            with_helm(&scene, helm, "check web.yaml").ok().says("go unchecked").says("web/values.schema.json:4:");
        }
        web(&scene, "values: {a: 1, b: 1}", &schema);
        scene.fitout("check web.yaml").exits(2).says("`b` of web must be a string");
        from_catalog(
            &scene,
            "chart: {path: web}",
            &format!("configurationSchema:\n  properties:\n    a: {{$ref: '{reference}'}}"),
            "",
        );
        scene.fitout("check .").exits(2).says("entry.yaml:10:").says("never read");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_malformed_schema_names_its_line() {
    let scene = Scene::offline();
    scene.chart("web", "", &[ALL_VALUES]);
    for (rest, words) in [
        ("\"type\": \"obj\"}", "\"obj\" is not"),
        ("}", "is not JSON"),
        ("\"allOf\": [{\"$ref\": \"#/allOf/0\"}]}", "refers to itself"),
    ] {
        scene.write("web/values.schema.json", &format!("{{\"title\": \"web\",\n{rest}"));
        scene.fitout("check .").exits(2).says("web/values.schema.json:2:").says(words);
    }
}

#[test]
fn a_value_that_a_requirement_will_create_is_awaited_but_a_slip_is_not() {
    let scene = Scene::new();
    scene.addon(
        "db",
        "",
        &["{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: made-by-db}}"],
    );
    let schema = closed(json!({"password": {"minLength": 1}}), &["password"]);
    let spec = "requires: [{name: db}]
valuesFrom: [{kind: Secret, name: db, key: password, targetPath: password, optional: true}]";
    web(&scene, &format!("{spec}\nvalues: {{pasword: a}}"), &schema);
    scene.fitout("check .").exits(2).says("did you mean `password`?").omits("is required");
    web(&scene, spec, &schema);
    scene.fitout("check .").ok().says("is left out").says("`password` of web is required");
    scene.fitout("apply .").ok().says("is rendered once its requirements are in place");
    assert!(scene.get("configmap/out")["data"]["all"].as_str().unwrap().contains("made-by-db"));
}

#[test]
fn a_chart_gets_the_configs_globals_that_its_schemas_allow_beneath_the_users() {
    let scene = Scene::offline();
    let config = "{imagePullPolicy: Always, nodeSelector: {pool: infra, zone: a}}";
    let head = "apiVersion: fitout.dev/v1alpha1\nkind: DeploymentConfig\nmetadata: {name: default}";
    scene.write("config.yaml", &format!("{head}\nspec: {config}"));
    let values = || values_of(&scene.fitout("render . -o json").ok());
    let spec = "values: {global: {nodeSelector: {zone: b}}}";
    scene.chart("web", spec, &[ALL_VALUES]);
    assert_eq!(
        values(),
        json!({"global": {"imagePullPolicy": "Always", "nodeSelector": {"pool": "infra", "zone": "b"}}})
    );
    web(&scene, spec, &json!({"properties": {"global": closed(json!({"nodeSelector": {}}), &[])}}));
    assert_eq!(values(), json!({"global": {"nodeSelector": {"pool": "infra", "zone": "b"}}}));
    web(&scene, "", &closed(json!({}), &[]));
    assert_eq!(values(), json!({}));
}

#[test]
fn without_a_cluster_a_chart_is_not_told_of_removed_apis() {
    let scene = Scene::offline();
    let has = |api| format!("'{{{{ .Capabilities.APIVersions.Has \"{api}\" }}}}'");
    let data = format!(
        "old: {}, new: {}, found: '{{{{ len (lookup \"v1\" \"Secret\" \"a\" \"b\") }}}}'",
        has("policy/v1beta1"),
        has("policy/v1")
    );
    scene.chart("web", "", &[&config_map("out", "", &data)]);
    let ran = scene.fitout("render . -o json").ok();
    assert_eq!(rendered(&ran, "out")["data"], json!({"old": "false", "new": "true", "found": "0"}));
    scene.chart(
        "web",
        "",
        &[&config_map("out", "", &data), "{{ $_ := lookup \"example.com/v1\" \"Widget\" \"\" \"\" }}"],
    );
    scene.fitout("check .").ok();
}
