//! The permissions that docs/record.md lists for the state namespace are enough.

use crate::scenario::{AT_THE_GATE, gated, is_locked, open_gate};
use crate::support::Scene;

fn grant(scene: &Scene, user: &str, rules: &[(&str, &str)]) {
    scene.kubectl(&format!("create rolebinding {user} --clusterrole cluster-admin --user {user}"));
    for (resource, verbs) in rules {
        let name = format!("{user}-{resource} -n $ID-state");
        scene.kubectl(&format!("create role {name} --resource {resource} --verb {verbs}"));
        scene.kubectl(&format!("create rolebinding {name} --role {user}-{resource} --user {user}"));
    }
}

#[test]
fn the_documented_permissions_are_enough() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("create namespace $ID-state");
    let writer = [
        ("configmaps", "list,create,patch,delete"),
        ("secrets", "get,create,patch,deletecollection"),
        ("leases", "get,list,watch,create,update,delete"),
    ];
    grant(&scene, "writer", &writer);
    grant(&scene, "planner", &[("configmaps", "list"), ("secrets", "get")]);
    grant(&scene, "reader", &[("configmaps", "list")]);
    gated(&scene);

    let mut first = scene.spawn("--as writer apply .");
    first.until(AT_THE_GATE);
    scene.fitout("--as writer apply . --lock-timeout 0").exits(1).says("another run holds");
    assert_eq!(scene.fitout("--as reader status -o json").ok().addon("slow")["status"], "Creating");
    open_gate(&scene);
    first.finish().ok();
    for command in ["reader why slow", "reader history slow", "planner plan .", "writer delete --all --yes"] {
        scene.fitout(&format!("--as {command}")).ok();
    }
    assert!(!scene.exists("configmap/gate") && !is_locked(&scene));
}
