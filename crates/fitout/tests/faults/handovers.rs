//! SIGKILL after every write of adopting a Helm release with a CRD, and of what may follow that.

use fitout_sandbox::Tool;
use serde_json::{Value, json};

use crate::kills::cut;
use crate::proxy::{Fault, Proxy, Upstream};
use crate::support::yaml::{config_map, widget, widget_crd};
use crate::support::{Ran, Scene, tool};

const ADOPT: &str = "apply . --adopt";
const SECRET: &str =
    "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\ndata:\n  key: {{ randAlphaNum 9 | b64enc }}";

/// A scene where Helm has installed a chart that has changed since, and the release's random key.
fn with_release() -> (Scene, Value) {
    let scene = Scene::new();
    scene.write("web/crds/widget.yaml", &widget_crd("size: {type: integer}"));
    scene.chart("web", "", &[SECRET, &config_map("c", "", "a: one, b: two"), &config_map("dropped", "", "")]);
    Ran::of(&mut scene.program(tool(Tool::Helm), "install web ./web -n $ID --create-namespace")).ok();
    scene.chart("web", "", &[SECRET, &config_map("c", "", "a: changed"), &widget("own", "size: 1")]);
    let key = list(&scene, "secrets").into_iter().find(|it| it["metadata"]["name"] == "login").unwrap()["data"].take();
    (scene, key)
}

fn list(scene: &Scene, plural: &str) -> Vec<Value> {
    Upstream::of(scene).list(&format!("/api/v1/namespaces/{}/{plural}", scene.id))
}

/// The objects with their data and managers, what Fitout stores, and whether the CRD is there.
fn picture((scene, key): &(Scene, Value)) -> Value {
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    let describe = |object: &Value| {
        let managers = object["metadata"]["managedFields"].as_array().unwrap().iter().map(|entry| &entry["manager"]);
        let data = if object["data"] == *key { json!("the release's key") } else { object["data"].clone() };
        json!([name(object), data, managers.collect::<Vec<_>>()])
    };
    let objects = [list(scene, "configmaps"), list(scene, "secrets")].concat();
    let objects: Vec<_> = objects.iter().filter(|it| name(it) != "kube-root-ca.crt").map(describe).collect();
    let stored = Upstream::of(scene).list(&scene.expand("/api/v1/namespaces/$ID-state/secrets"));
    json!({
        "objects": objects,
        "stored": stored.iter().map(name).collect::<Vec<_>>(),
        "status": scene.status("web")["status"],
        "crd": scene.exists("crd/widgets.$ID.example.com"),
    })
}

/// Cuts `command` at each of its writes and repeats it. Returns how it always ends.
fn after_every_cut(command: &str) -> Value {
    let ready = || {
        let release = with_release();
        if command != ADOPT {
            release.0.fitout(ADOPT).ok();
        }
        release
    };
    let undisturbed = ready();
    let proxy = Proxy::start(&undisturbed.0, |_| Fault::None);
    proxy.fitout(command).ok();
    let (writes, expected) = (proxy.count(|request, _| request.is_step()), picture(&undisturbed));
    let check = |last| {
        let release = ready();
        drop(cut(&release.0, command, last));
        // The last writes of a deletion leave nothing to name.
        let ran = release.0.fitout(&command.replace("delete web", "delete --all"));
        assert_eq!((ran.code, picture(&release)), (Some(0), expected.clone()), "after write {last}:\n{}", ran.text());
    };
    std::thread::scope(|scope| (1..=writes).for_each(|last| drop(scope.spawn(move || check(last)))));
    expected
}

#[test]
fn a_killed_adoption_is_finished_with_the_releases_values() {
    let expected = json!({
        "objects": [["c", {"a": "changed"}, ["fitout"]], ["login", "the release's key", ["fitout"]]],
        "stored": ["fitout.web.1.0", "fitout.web.2.0", "fitout.web.helm.1"],
        "status": "Active",
        "crd": true,
    });
    assert_eq!(after_every_cut(ADOPT), expected);
}

#[test]
fn a_killed_rollback_is_finished() {
    let end = after_every_cut("rollback web 1");
    assert_eq!(end["objects"][0], json!(["c", {"a": "one", "b": "two"}, ["fitout"]]));
}

#[test]
fn a_killed_rollback_keeps_its_direction_when_no_revision_is_named() {
    let release = with_release();
    release.0.fitout(ADOPT).ok();
    drop(cut(&release.0, "rollback web", 4));
    release.0.fitout("rollback web").ok();
    assert_eq!(picture(&release)["objects"][0][1], json!({"a": "one", "b": "two"}));
}

#[test]
fn a_killed_purge_is_finished() {
    let expected = json!({"objects": [], "stored": [], "status": null, "crd": false});
    assert_eq!(after_every_cut("delete web --purge --yes"), expected);
}

#[test]
fn a_killed_handover_to_helm_is_finished() {
    let objects = json!([["c", {"a": "changed"}, ["helm"]], ["login", "the release's key", ["helm"]]]);
    let expected = json!({"objects": objects, "stored": [], "status": null, "crd": true});
    assert_eq!(after_every_cut("delete web --preserve --yes"), expected);
}
