//! What floats is pinned, and moves only on request.

use crate::common::{document, entry, manifest, sourced};
use crate::servers::{Guard, Server, git, package};
use crate::support::{Ran, Scene};

#[test]
fn a_pin_moves_on_request_or_when_the_files_ask_for_something_else() {
    let scene = Scene::new();
    let publish = |version: &str| {
        scene.write(&format!("catalog/{version}.yaml"), &(entry("a", version, "") + &entry("b", version, "")))
    };
    publish("1.0.0").wish("a", "latest", "").wish("b", "^1", "");
    scene.fitout("plan .").ok();
    scene.fitout("apply . --locked").exits(2).says("does not pin what a asks for");
    scene.wish("c", "", "").fitout("apply .").exits(2);
    assert_eq!(scene.read("fitout.lock"), "", "only a run that goes ahead pins");
    scene.wish("c", "", "enabled: false").fitout("apply .").ok().says("pinned the versions in fitout.lock");
    let lock = scene.read("fitout.lock");
    assert!(lock.contains("digest: sha256:"), "{lock}");

    publish("1.1.0");
    assert_eq!(scene.writes_during(|| drop(scene.fitout("apply . --locked").ok().says("2 unchanged"))), [""; 0]);
    scene.fitout("plan . --update=a").ok().says("moves from 1.0.0 to 1.1.0");
    assert_eq!(scene.read("fitout.lock"), lock);
    scene.fitout("apply a.yaml catalog --update=a").ok();
    scene.fitout("apply .").ok().says("2 unchanged");
    assert_eq!([scene.installed("a"), scene.installed("b")], ["1.1.0", "1.0.0"]);
    scene.wish("b", ">=1", "").fitout("apply .").ok();
    assert_eq!(scene.installed("b"), "1.1.0");
    scene.fitout("apply . --update=aa").exits(2).says("did you mean `a`?");
}

#[test]
fn chart_ranges_and_git_branches_are_pinned_and_changed_content_is_refused() {
    let (scene, server) = (Scene::offline(), Server::without_tls(Guard::Open));
    let publish = |version: &str, text: &str| {
        server.add_chart(
            "web",
            version,
            &package("web", version, &[("templates/all.yaml", manifest("web", text).as_bytes())]),
        );
    };
    let commit = |text: &str| {
        scene.write(".repo/deploy/all.yaml", &manifest("app", text));
        for arguments in [&["init", "--initial-branch=main"][..], &["add", "."], &["commit", "--message=next"]] {
            git(&scene.path().join(".repo"), arguments);
        }
    };
    publish("1.0.0", "first chart");
    commit("first commit");
    scene.document("web", &format!("chart: {{repo: '{}', name: web, version: ^1}}", server.repository()), "");
    scene.document("app", "git: {url: ./.repo, ref: main}, manifests: {path: deploy}", "");
    let fitout = |arguments: &str| Ran::of(&mut scene.with_own_cache(arguments));
    fitout("lock .").ok().says("1.0.0").says("Wrote fitout.lock");
    publish("1.1.0", "second chart");
    commit("second commit");
    fitout("render .").ok().says("first chart").says("first commit");
    fitout("lock . --update").ok().says("moves from 1.0.0 to 1.1.0");
    fitout("render .").ok().says("second chart").says("second commit");

    let other = Server::without_tls(Guard::Open);
    other.add_chart(
        "web",
        "1.1.0",
        &package("web", "1.1.0", &[("templates/all.yaml", manifest("web", "forged").as_bytes())]),
    );
    for file in ["web.yaml", "fitout.lock"] {
        scene.write(file, &scene.read(file).replace(&server.host(), &other.host()));
    }
    fitout("render .").exits(2).says("but fitout.lock pins sha256:").says("--update=web").omits("forged");
    fitout("render . --update=web").ok().says("forged");
}

#[test]
fn each_cluster_has_its_own_pins_and_lock_drops_those_that_are_left_over() {
    let scene = Scene::offline();
    scene.write("clusters.yaml", &(document("Cluster", "name: dev", "") + &document("Cluster", "name: prod", "")));
    scene
        .write("catalog/1.yaml", &(entry("a", "1.0.0", "") + &entry("gone", "1.0.0", "")))
        .wish("a", "latest", "")
        .wish("gone", "", "");
    for cluster in ["dev", "prod"] {
        scene.fitout(&format!("lock . --cluster {cluster} --kube-version 1.34")).ok();
    }
    scene.write("catalog/2.yaml", &entry("a", "2.0.0", "")).write("gone.yaml", "");
    scene.fitout("lock . --cluster dev --update --kube-version 1.34").ok().says("gone is no longer pinned");
    assert_eq!([scene.resolved("a", "--cluster dev"), scene.resolved("a", "--cluster prod")], ["2.0.0", "1.0.0"]);
    assert_eq!(scene.read("fitout.lock").matches("gone:").count(), 1);
}

#[test]
fn a_damaged_lock_file_is_refused_with_its_place_and_left_alone() {
    let scene = Scene::offline();
    scene.write("catalog/all.yaml", &sourced("a", "1.0.0", "manifests: {path: a.json}", "")).wish("a", "", "");
    scene.write("catalog/a.json", &manifest("a", "1")).fitout("lock .").ok();
    let sound = scene.read("fitout.lock");
    scene.write("fitout.lock", &format!("\u{feff}{}", sound.replace('\n', "\r\n"))).fitout("check . --locked").ok();
    for (damaged, complaint) in [
        (sound.replace("format: 1", "format: 2"), "fitout.lock:2:9: a newer Fitout"),
        (sound.replace("digest:", "digets:"), "did you mean `digest`?"),
        (format!("{sound}<<<<<<< HEAD\n"), "fitout.lock:"),
    ] {
        scene.write("fitout.lock", &damaged).fitout("lock . --update").exits(2).says(complaint);
        assert_eq!(scene.read("fitout.lock"), damaged);
    }
    scene.write("fitout.lock", &sound).write("catalog/a.json", &manifest("a", "edited"));
    scene.fitout("check .").exits(2).says("it has changed under the same version");
}

#[test]
fn no_pin_moves_or_goes_that_was_not_meant() {
    let scene = Scene::offline();
    let catalog = |versions: &[&str]| {
        let entries = versions.iter().flat_map(|version| ["a", "b"].map(|name| entry(name, version, "")));
        scene.write("catalog.yaml", &entries.collect::<String>());
    };
    catalog(&["1.0.0"]);
    scene.wish("a", "", "").wish("b", "", "").write("a/.keep", "").fitout("lock .").ok();
    catalog(&["1.0.0", "2.0.0"]);
    scene.fitout("lock . --update a").exits(2).says("write --update=a");
    scene.fitout("lock catalog.yaml a.yaml").ok();
    scene.wish("b", "", "enabled: false").fitout("lock .").ok();
    scene.wish("b", "", "").fitout("lock . --only a --update").ok();
    assert_eq!([scene.resolved("a", ""), scene.resolved("b", "")], ["2.0.0", "1.0.0"]);

    scene.write("fitout.lock", "format: 1\n<<<<<<< HEAD\n");
    scene.fitout("check .").exits(2).says("fitout.lock:2").says("merge conflict");
}

#[test]
fn versions_for_a_named_cluster_are_not_chosen_without_it() {
    let scene = Scene::offline();
    let cluster = crate::common::document("Cluster", "name: prod", "context: elsewhere");
    scene.write("catalog.yaml", &(entry("a", "1.0.0", "") + &cluster)).wish("a", "", "");
    assert!(!scene.command("lock . --cluster prod").output().unwrap().status.success());
    assert_eq!(scene.read("fitout.lock"), "");
    scene.fitout("lock . --cluster prod --kube-version 1.34").ok();
}
