use crate::support::Scene;
use crate::support::yaml::{BROKEN, config_map, deployment, job};

fn simple<'a>(scene: &'a Scene, name: &str, spec: &str) -> &'a Scene {
    scene.addon(name, spec, &[&config_map(name, "", "")])
}

fn drop_from_files(scene: &Scene, name: &str) {
    std::fs::remove_file(scene.path().join(format!("{name}.yaml"))).unwrap();
    std::fs::remove_dir_all(scene.path().join(name)).unwrap();
}

#[test]
fn prune_removes_what_left_the_files_and_stays_within_its_stack() {
    let scene = Scene::new();
    simple(&scene, "theirs", "").fitout("apply . --stack other").ok();
    simple(&scene, "loose", "").fitout("apply loose.yaml").ok();
    ["theirs", "loose"].iter().for_each(|name| drop_from_files(&scene, name));
    for name in ["kept", "gone", "disabled"] {
        simple(&scene, name, "");
    }
    scene.fitout("apply . --stack ours").ok();

    drop_from_files(&scene, "gone");
    simple(&scene, "disabled", "enabled: false");
    scene.assert_at_rest("--stack ours");
    scene.fitout("apply . --prune").exits(2).says("--stack");
    scene.fitout("plan . --stack ours --prune --exit-code").exits(3).says("gone: delete").says("2 to delete");
    scene.fitout("apply . --stack ours --prune").ok().says("1 unchanged, 2 deleted");
    assert_eq!(
        ["theirs", "loose", "kept", "gone", "disabled"].map(|name| scene.exists(&format!("configmap/{name}"))),
        [true, true, true, false, false]
    );
    scene.assert_at_rest("--stack ours --prune");
}

#[test]
fn an_add_on_leaves_its_stack_only_by_take_over() {
    let scene = Scene::new();
    simple(&scene, "app", "").fitout("apply . --stack one").ok();
    scene.fitout("apply . --stack two").exits(2).says("app belongs to the stack one").says("--take-over");
    scene.fitout("apply .").exits(2).says("`--stack one`");
    assert_eq!(scene.object_writes(|| drop(scene.fitout("apply . --stack two --take-over").ok())), [""; 0]);
    assert_eq!(scene.status("app")["stack"], "two");
}

#[test]
fn nothing_is_pruned_that_is_needed_or_whose_successor_failed() {
    let scene = Scene::new();
    simple(&scene, "base", "");
    simple(&scene, "kept", "").fitout("apply . --stack ours").ok();
    simple(&scene, "user", "requires: [{name: base}]").fitout("apply user.yaml").ok();
    ["base", "user"].iter().for_each(|name| drop_from_files(&scene, name));
    scene.fitout("apply . --stack ours --prune").exits(2).says("base cannot be removed: user needs it");

    scene.fitout("delete user --yes").ok();
    scene.addon("successor", "", &[&job("setup", "", BROKEN)]);
    scene.fitout("apply . --stack ours --prune").exits(1).says("no add-on is pruned");
    assert!(scene.exists("configmap/base"));
}

#[test]
fn a_renamed_add_on_keeps_running_and_is_not_dismantled_by_its_hooks() {
    let scene = Scene::new();
    let objects = [deployment("web", "", ""), job("uninstall", "helm.sh/hook: pre-delete", BROKEN)];
    scene.addon("old", "", &[&objects[0], &objects[1]]).fitout("apply . --stack ours").ok();
    let pods = scene.pods();
    drop_from_files(&scene, "old");
    scene
        .addon("new", "", &[&objects[0], &objects[1]])
        .fitout("apply . --stack ours --prune")
        .ok()
        .says("delete hooks do not run");
    assert_eq!(scene.pods(), pods);
    assert!(scene.status("old").is_null());
}

#[test]
fn cascade_removes_dependants_first() {
    let scene = Scene::new();
    simple(&scene, "base", "");
    simple(&scene, "other", "");
    simple(&scene, "middle", "requires: [{name: base}]");
    simple(&scene, "top", "requires: [{name: middle}]").fitout("apply .").ok();
    scene.fitout("delete base --yes").exits(2).says("--cascade");
    let writes = scene.object_writes(|| drop(scene.fitout("delete base --cascade --yes").ok()));
    assert_eq!(
        writes.iter().map(|write| write.rsplit('/').next().unwrap()).collect::<Vec<_>>(),
        ["top", "middle", "base"]
    );
}
