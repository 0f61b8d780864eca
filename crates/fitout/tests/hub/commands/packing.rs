//! `push -o`, which needs no hub.

use serde_json::{Value, json};

use super::{HEAD, cluster, find};
use crate::support::Scene;
use crate::support::yaml::config_map;

fn spec(scene: &Scene, arguments: &str, kind: &str) -> Value {
    find(&scene.fitout(&format!("push {arguments} -o json")).ok().json()["items"], "kind", kind)["spec"].clone()
}

fn paths(spec: &Value) -> Vec<&str> {
    spec["files"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn the_objects_are_the_same_from_any_folder() {
    let outputs = [("one", "one"), ("deep/two", "./deep/../deep/two/")].map(|(folder, argument)| {
        let scene = Scene::offline();
        let addon =
            |name, source| format!("{HEAD}\nkind: Addon\nmetadata: {{name: {name}}}\nspec: {{source: {source}}}");
        for (file, text) in [
            ("a.yaml", addon("a", "{chart: {path: ./chart}}")),
            ("b.yaml", addon("b", "{manifests: {path: plain}}")),
            ("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}".to_owned()),
            ("chart/.helmignore", "notes.txt".to_owned()),
            ("chart/notes.txt", folder.to_owned()),
            ("plain/one.yaml", config_map("one", "", "")),
            ("plain/more/two.yaml", config_map("two", "", "")),
        ] {
            scene.write(&format!("{folder}/{file}"), &text);
        }
        scene.fitout(&format!("push {argument} -o yaml")).ok().stdout
    });
    assert_eq!(outputs[0], outputs[1]);
    let kinds: Vec<_> = outputs[0].lines().filter_map(|line| line.strip_prefix("kind: ")).collect();
    assert_eq!(kinds, ["Secret", "Secret", "Addon", "Addon"]);
}

#[test]
fn text_is_sent_as_it_was_written() {
    let scene = Scene::offline();
    scene.write("cluster.yaml", &cluster("prod", "vars: {account: 0123, flag: no, empty: }"));
    let rollout = "clusters: {rollout: {maxConcurrency: 2, soak: 0}}";
    let lines =
        format!("version: 1.10\nadopt: yes\ntimeout:\nvalues: {{size: 1.10, id: '${{vars.account}}'}}\n{rollout}");
    scene.chart("web", &lines, &[]);

    assert_eq!(spec(&scene, ".", "Cluster"), json!({"vars": {"account": "0123", "flag": "no", "empty": ""}}));
    let addon = spec(&scene, ".", "Addon");
    assert_eq!((&addon["version"], &addon["adopt"], addon.get("timeout")), (&json!("1.10"), &json!(true), None));
    assert_eq!(addon["values"], json!({"size": 1.1, "id": "${vars.account}"}));
    assert_eq!(addon["clusters"]["rollout"]["maxConcurrency"], 2);
}

#[test]
fn a_path_with_variables_takes_all_that_it_can_come_to() {
    let scene = Scene::offline();
    let overrides = "clusters: {overrides: [{selector: {matchLabels: {a: b}}, valuesFiles: [web/big.yaml]}]}";
    scene.chart("web", &format!("valuesFiles: ['env/${{vars.stage}}.yaml']\n{overrides}"), &[]);
    for file in ["env/dev.yaml", "env/prod.yaml", "env/.hidden.yaml", "env/notes.txt", "web/big.yaml"] {
        scene.write(file, "size: 1");
    }
    let addon = spec(&scene, "web.yaml", "Addon");
    assert_eq!(paths(&addon), ["source/web", "values/env/dev.yaml", "values/env/prod.yaml", "values/web/big.yaml"]);
    assert_eq!(addon["valuesFiles"], json!(["values/env/${vars.stage}.yaml"]));

    scene.write("env/eu/one.yaml", "size: 2").write("c.yaml", &cluster("eu", "vars: {stage: eu/one}"));
    assert!(paths(&spec(&scene, "web.yaml c.yaml", "Addon")).contains(&"values/env/eu/one.yaml"));
    scene.write("c.yaml", &cluster("eu", "vars: {stage: ../web/big}"));
    scene.fitout("push web.yaml c.yaml -o yaml").exits(2).says("a variable leads out of the folder");
}

#[test]
fn an_addon_that_names_no_cluster_is_placed() {
    let scene = Scene::offline();
    scene.addon("web", "", &[&config_map("web", "", "")]);
    assert_eq!(spec(&scene, ".", "Addon").get("clusters"), None);
    scene.fitout("push . -n team -o yaml").exits(2).says("web.yaml:3:18").says("--cluster or --selector");
    assert_eq!(spec(&scene, ". -n team --cluster prod", "Addon")["clusterName"], "prod");
    let selected = spec(&scene, ". --selector env=prod", "Addon");
    assert_eq!(selected["clusters"], json!({"selector": {"matchLabels": {"env": "prod"}}}));
    scene.write("cluster.yaml", &cluster("prod", ""));
    assert_eq!(spec(&scene, ".", "Addon")["clusters"], json!({}));
}

#[test]
fn the_entries_that_are_used_go_along_with_their_pins() {
    let scene = Scene::offline();
    for (name, version) in [("web", "1.0.0"), ("web", "1.1.0"), ("other", "1.0.0")] {
        let spec = format!("{{name: {name}, version: {version}, source: {{manifests: {{path: ../objects.yaml}}}}}}");
        let entry = format!("{HEAD}\nkind: AddonVersion\nmetadata: {{name: {name}}}\nspec: {spec}");
        scene.write(&format!("catalog/{name}-{version}.yaml"), &entry);
    }
    scene.write("objects.yaml", &config_map("web", "", "")).document("web", "catalog: {name: web}", "");
    scene.fitout("lock web.yaml --catalog catalog --kube-version 1.34").ok();

    let items = scene.fitout("push web.yaml --catalog catalog -o json").ok().json()["items"].clone();
    let entries: Vec<_> = items.as_array().unwrap().iter().filter(|it| it["kind"] == "AddonVersion").collect();
    assert_eq!(Vec::from_iter(entries.iter().map(|it| it["spec"]["version"].as_str().unwrap())), ["1.1.0", "1.0.0"]);
    assert_ne!(entries[0]["metadata"]["name"], entries[1]["metadata"]["name"]);
    assert_eq!(paths(&entries[0]["spec"]), ["source/_up/objects.yaml"]);
    assert_eq!(find(&items, "kind", "Addon")["spec"]["pins"]["default"]["version"], "1.1.0");
}

#[test]
fn what_a_hub_could_not_use_is_refused() {
    let scene = Scene::offline();
    scene.document("gone", "chart: {path: nowhere}", "");
    scene.fitout("push gone.yaml -o yaml").exits(2).says("gone.yaml:5").says("nowhere");
    scene.document("git", "git: {url: ../repo}, manifests: {path: .}", "");
    scene.fitout("push git.yaml -o yaml").exits(2).says("a hub cannot read a Git repository on this machine");
    scene.addon("twice", "", &[&config_map("web", "", "")]);
    std::fs::copy(scene.path().join("twice.yaml"), scene.path().join("again.yaml")).unwrap();
    scene.fitout("push twice.yaml again.yaml -o yaml").exits(2).says("one Addon of a name");
    scene.write("placed.yaml", &cluster("prod, namespace: one", ""));
    scene.fitout("push placed.yaml -n two -o yaml").exits(2).says("metadata.namespace");
    scene.fitout("push placed.yaml -o yaml").ok().says("namespace: one");
}
