//! The examples, and the sandbox as the command line runs it.

use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::support::order::stuck;
use crate::support::{Ran, Running, Scene, eventually};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

/// The processes that work in a folder beneath `folder`.
fn processes_under(folder: &Path) -> Vec<PathBuf> {
    let all = std::fs::read_dir("/proc").unwrap().filter_map(|entry| Some(entry.ok()?.path()));
    all.filter(|process| std::fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(folder))).collect()
}

#[test]
fn the_platform_example_installs_in_a_throwaway_sandbox() {
    let scene = Scene::offline();
    let ran = scene.fitout(&format!("apply '{EXAMPLES}/platform' --sandbox")).ok();
    ran.says("8 installed").says("Critical path").says("Not checked in a sandbox");
}

#[test]
fn the_upstream_example_is_well_formed() {
    let loaded = fitout_engine::load::load(&[Path::new(EXAMPLES).join("upstream")]);
    assert_eq!(loaded.problems, []);
}

#[test]
fn a_kept_sandbox_serves_several_commands_until_it_is_taken_down() {
    let scene = Scene::offline();
    let fitout = |arguments: &str| Ran::of(&mut scene.with_own_cache(arguments));
    fitout("sandbox env").exits(1).says("fitout sandbox up");
    fitout("sandbox up").ok().says("is up");
    fitout("sandbox up").ok().says("was running already");
    let line = fitout("sandbox env").ok().stdout;
    let kubeconfig = line.trim().strip_prefix("export KUBECONFIG=").unwrap();
    let apply = format!("apply '{EXAMPLES}/platform' --kubeconfig {kubeconfig}");
    fitout(&apply).ok().says("8 installed");
    fitout(&apply).ok().says("8 unchanged");
    fitout(&format!("delete --all --yes --kubeconfig {kubeconfig}")).ok().says("8 deleted");

    assert!(processes_under(&scene.path().join(".cache")).len() >= 3);
    fitout("sandbox down").ok().says("is gone");
    eventually("no process is left", || processes_under(scene.path()).is_empty());
    fitout("sandbox down").ok().says("No sandbox was running");
}

#[test]
fn no_process_or_file_outlives_ctrl_c() {
    let scene = Scene::offline();
    let temporary = scene.path().join(".tmp");
    std::fs::create_dir(&temporary).unwrap();
    scene.addon("web", "", &[&stuck("web", "")]);
    let mut apply = Running::of(scene.command("apply . --sandbox").env("TMPDIR", &temporary));
    apply.until("ImagePullBackOff");
    assert!(processes_under(&temporary).len() >= 3);
    apply.signal(Signal::INT);
    apply.finish().exits(1).says("interrupted");
    assert_eq!(processes_under(&temporary), Vec::<PathBuf>::new());
    assert_eq!(std::fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
fn tools_fetch_says_where_each_program_is() {
    let scene = Scene::offline();
    let tools = scene.fitout("tools fetch -o json").ok().json()["tools"].as_array().unwrap().clone();
    for name in ["etcd", "kube-apiserver", "kube-controller-manager", "helm", "kustomize", "kubectl"] {
        let tool = tools.iter().find(|tool| tool["name"] == name).unwrap();
        assert!(Path::new(tool["path"].as_str().unwrap()).is_file(), "{tool}");
    }
    let only = scene.fitout("tools fetch helm -o json").ok().json();
    assert_eq!(only["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect::<Vec<_>>(), ["helm"]);
    scene.fitout("tools fetch hlem").exits(2).says("kustomize");
}
