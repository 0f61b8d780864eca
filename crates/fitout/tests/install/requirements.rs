//! Declared order between add-ons.

use crate::support::Scene;
use crate::support::order::{assert_at_rest, assert_order, failing, marker, release, results, stuck};

#[test]
fn each_kind_of_requirement_waits_for_health_and_nothing_else_waits() {
    let scene = Scene::new();
    scene.addon("db", "version: 2.1.0\nprovides: [sql]", &[&stuck("db", "")]);
    let document = std::fs::read_to_string(scene.path().join("db.yaml")).unwrap();
    scene.write("db.yaml", &document.replace("{name: db}", "{name: db, labels: {tier: data}}"));
    let waiters = [
        ("named", "{name: db}"),
        ("capable", "{provides: sql}"),
        ("labelled", "{matchLabels: {tier: data}}"),
        ("selected", "{matchExpressions: [{key: tier, operator: In, values: [data]}]}"),
        ("ranged", "{name: db, version: '>=2 <3'}"),
        ("lenient", "{name: db, optional: true}"),
    ];
    for (name, requirement) in waiters {
        scene.addon(name, &format!("requires: [{requirement}]"), &[&marker(name)]);
    }
    let met = "requires: [{cluster: {version: '>=1.30', api: apps/v1}}, {name: absent, optional: true}]";
    scene.addon("free", met, &[&marker("free")]).addon("next", "requires: [{name: free}]", &[&marker("next")]);

    let mut apply = scene.spawn("apply .");
    apply.until("next: installed").until("ImagePullBackOff").until("capable: waiting for db");
    release(&scene, "app=db");
    apply.finish().ok().says("9 installed").says("Critical path");
    assert_order(&scene, &["patch configmaps/free", "patch configmaps/next", "patch pods/db"]);
    for (name, _) in waiters {
        assert_order(&scene, &["patch pods/db", &format!("patch configmaps/{name}")]);
    }
    assert_at_rest(&scene);
}

#[test]
fn one_ready_provider_suffices() {
    let scene = Scene::new();
    scene.addon("slow", "provides: [ingress]", &[&stuck("slow", "")]);
    scene.addon("quick", "provides: [ingress]", &[&marker("quick")]);
    scene.addon("site", "requires: [{provides: ingress}]", &[&marker("site")]);
    let mut apply = scene.spawn("apply .");
    apply.until("site: installed");
    release(&scene, "app=slow");
    apply.finish().ok();
    assert_order(&scene, &["patch configmaps/quick", "patch configmaps/site", "patch pods/slow"]);
}

#[test]
fn a_failure_blocks_only_its_dependants_and_the_next_run_finishes() {
    let scene = Scene::new();
    scene.addon("base", "", &[&failing("setup", "")]);
    scene.addon("child", "requires: [{name: base}]", &[&marker("child")]);
    scene.addon("grandchild", "requires: [{name: child}]", &[&marker("grandchild")]);
    scene.addon("lenient", "requires: [{name: base, optional: true}]", &[&marker("lenient")]);
    scene.addon("other", "", &[&marker("other")]);
    let ran = scene.fitout("apply . -o json").exits(1);
    assert_eq!(results(&ran), "base=Failed child=Blocked grandchild=Blocked lenient=Installed other=Installed");
    assert_eq!(ran.addon("child")["issues"][0]["code"], "DependencyNotReady");
    assert!(!scene.exists("configmap/child"));

    let status = scene.fitout("status -o json").ok();
    assert_eq!(status.addon("base")["status"], "CreateFailed");
    assert_eq!(status.addon("grandchild")["status"], "Waiting");
    scene.fitout("why grandchild").ok().says("child is Waiting").says("/setup").says("Root cause: base");
    assert_eq!(scene.fitout("why grandchild -o json").ok().json()["rootCauses"], serde_json::json!(["base"]));

    scene.addon("base", "", &[&marker("base")]);
    let ran = scene.fitout("apply . -o json").ok();
    assert_eq!(results(&ran), "base=Installed child=Installed grandchild=Installed lenient=Unchanged other=Unchanged");
}

#[test]
fn a_cycle_through_an_optional_entry_is_broken_there() {
    let scene = Scene::new();
    scene.addon("app", "requires: [{provides: store}]", &[&marker("app")]);
    scene.addon("cache", "provides: [store]\nrequires: [{name: app}]", &[&marker("cache")]);
    scene.addon("disk", "provides: [store]\nrequires: [{name: app, optional: true}]", &[&marker("disk")]);
    scene.fitout("apply .").ok().says("disk: does not wait for app, which would be a cycle: disk -> app -> disk");
    assert_order(&scene, &["patch configmaps/disk", "patch configmaps/app", "patch configmaps/cache"]);
}

#[test]
fn recorded_add_ons_meet_requirements_and_are_not_broken_by_an_upgrade() {
    let scene = Scene::new();
    scene.addon("db", "version: 1.5.0\nprovides: [sql]", &[&marker("db")]);
    scene.addon("app", "requires: [{provides: sql, version: ^1}]", &[&marker("app")]);
    scene.fitout("apply app.yaml").exits(2).says("no add-on matches");
    scene.fitout("apply db.yaml").ok();
    assert_eq!(results(&scene.fitout("apply app.yaml -o json").ok()), "app=Installed");

    scene.addon("db", "version: 2.0.0\nprovides: [sql]", &[&marker("db")]);
    scene.fitout("apply db.yaml").exits(2).says("app, which is installed, requires capability sql");
}

#[test]
fn only_takes_along_just_what_is_missing() {
    let scene = Scene::new();
    scene.addon("ancient", "version: 1.0.0\nprovides: [sql]", &[&marker("ancient")]);
    scene.addon("db", "version: 2.0.0\nprovides: [sql]", &[&marker("db")]);
    scene.addon("extra", "", &[&marker("extra")]);
    let requires = "requires: [{provides: sql, version: '>=2'}, {name: extra, optional: true}]";
    scene.addon("app", requires, &[&marker("app")]);
    let ran = scene.fitout("apply . --only app -o json").ok().says("db: included because app requires");
    assert_eq!(results(&ran), "app=Installed db=Installed");
    assert_eq!(results(&scene.fitout("apply . --only app -o json").ok()), "app=Unchanged");
    scene.fitout("apply . --only apq").exits(2).says("did you mean `app`?");
}

#[test]
fn only_takes_along_the_add_on_that_registers_a_required_api() {
    let scene = Scene::offline();
    scene.addon("operator", "providesAPIs: [x.example.com/v1/Thing]", &[&marker("operator")]);
    scene.addon("user", "requires: [{cluster: {api: x.example.com/v1}}]", &[&marker("user")]);
    scene.addon("other", "", &[&marker("other")]);
    scene.fitout("check . --only user").ok().says("2 add-ons").says("operator: included because user requires");
}

/// The only test that has a default StorageClass in the shared cluster.
#[test]
fn a_default_storage_class_is_awaited_whoever_brings_it() {
    let class = |is_default: bool| {
        format!(
            "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/disk, metadata: \
             {{name: $ID, annotations: {{storageclass.kubernetes.io/is-default-class: '{is_default}'}}}}}}"
        )
    };
    let scene = Scene::new();
    scene.addon("db", "requires: [{cluster: {defaultStorageClass: true}}]", &[&marker("db")]);
    scene.addon("lenient", "requires: [{cluster: {defaultStorageClass: true}, optional: true}]", &[&marker("lenient")]);
    scene.addon("storage", "", &[&class(false)]).fitout("apply storage.yaml lenient.yaml").ok();
    scene.fitout("apply db.yaml --timeout 1s").exits(1).says("a default StorageClass, which the cluster does not have");
    assert!(!scene.exists("configmap/db"));

    // Checking the fact up front would refuse the very run that brings it about.
    scene.addon("driver", "", &[&stuck("driver", "")]).addon("storage", "requires: [{name: driver}]", &[&class(true)]);
    let mut apply = scene.spawn("apply .");
    apply.until("db: waiting for a default StorageClass");
    release(&scene, "app=driver");
    apply.finish().ok();
    assert_order(&scene, &["patch pods/driver", "patch configmaps/db"]);
    scene.kubectl("delete storageclass $ID");
}

#[test]
fn a_cluster_version_that_does_not_hold_is_bad_input() {
    let scene = Scene::new();
    scene.addon("old", "requires: [{cluster: {version: '<1.20'}}]", &[&marker("old")]);
    let writes = scene.writes_during(|| drop(scene.fitout("apply .").exits(2).says("but the cluster runs v1.")));
    assert_eq!(writes, [""; 0]);
    scene.fitout("check . --kube-version 1.19").ok();
    scene.fitout("check . --kube-version 1.31").exits(2).says("old.yaml:7");
}
