//! Catalogs in Git and in a registry, and the air gap.

use crate::common::{document, entry, manifest, sourced};
use crate::servers::{Guard, Layer, Server, git, package, tgz};
use crate::support::{Ran, Scene};

fn fitout(scene: &Scene, arguments: &str) -> Ran {
    Ran::of(&mut scene.with_own_cache(arguments))
}

fn publish_in_git(scene: &Scene, file: &str, text: &str) {
    scene.write(&format!(".repos/catalog/{file}"), text);
    for arguments in [&["init", "--initial-branch=main"][..], &["add", "."], &["commit", "--message=next"]] {
        git(&scene.path().join(".repos/catalog"), arguments);
    }
}

#[test]
fn what_was_pulled_installs_with_no_request_at_all() {
    let (scene, server) = (Scene::new(), Server::without_tls(Guard::Open));
    server.add_chart(
        "web",
        "1.0.0",
        &package("web", "1.0.0", &[("templates/all.yaml", manifest("web", "1.0.0").as_bytes())]),
    );
    let chart = format!("chart: {{repo: '{}', name: web, version: 1.x}}", server.repository());
    publish_in_git(&scene, "stable/web.yaml", &sourced("web", "1.0.0", &chart, "requires: [{name: dns}]"));
    server.serve_git(&scene.path().join(".repos"));
    let files = [
        ("dns.yaml", sourced("dns", "1.0.0", "manifests: {path: dns.json}", "")),
        ("dns.json", manifest("dns", "1.0.0")),
    ];
    server.push_artifact("catalog", "stable", &[Layer::flux(tgz(files))]);
    let in_git =
        document("Catalog", "name: apps", &format!("git: {{url: '{}'}}, path: stable", server.url("/git/catalog")));
    let in_registry = document("Catalog", "name: base", &format!("oci: 'oci+http://{}/catalog:stable'", server.host()));
    scene.write("fitout.yaml", &(in_git + &in_registry)).wish("web", "", "").wish("dns", "", "");

    fitout(&scene, "apply . --offline").exits(1).says("fitout pull");
    assert!(server.take_requests().is_empty());
    fitout(&scene, "pull .").ok().says("The sources of 2 add-ons");
    server.take_requests();
    fitout(&scene, "apply . --offline --locked").ok().says("2 installed");
    fitout(&scene, "apply .").ok().says("2 unchanged");
    assert!(server.take_requests().is_empty(), "what is pinned and cached needs no request, offline or not");
    assert_eq!([scene.installed("web"), scene.installed("dns")], ["1.0.0"; 2]);
}

#[test]
fn a_catalog_that_moves_on_changes_nothing_that_is_pinned() {
    let scene = Scene::offline();
    publish_in_git(&scene, "all.yaml", &(entry("a", "1.0.0", "") + &entry("b", "1.0.0", "")));
    scene
        .write("fitout.yaml", &document("Catalog", "name: main", "git: {url: ./.repos/catalog}"))
        .wish("a", "latest", "");
    fitout(&scene, "lock .").ok();
    publish_in_git(
        &scene,
        "all.yaml",
        &(entry("a", "1.0.0", "namespace: elsewhere") + &entry("a", "2.0.0", "") + &entry("b", "2.0.0", "")),
    );
    assert_eq!(fitout(&scene, "check . -o json").ok().addon("a")["version"], "1.0.0");
    scene.wish("b", "", "");
    fitout(&scene, "check .").exits(2).says("the catalog's entry for a 1.0.0 has changed").says("--update=a");
    assert_eq!(fitout(&scene, "check . -o json --update=a").ok().addon("a")["version"], "2.0.0");
}

#[test]
fn a_downloaded_catalog_reaches_nothing_outside_itself_and_its_errors_stay_with_their_entries() {
    let scene = Scene::offline();
    scene.write(".private/all.json", &manifest("private", "do-not-read"));
    let outside = format!("manifests: {{path: '{}'}}", scene.path().join(".private/all.json").display());
    let entries = [
        entry("sound", "1.0.0", ""),
        sourced("nosy", "1.0.0", &outside, ""),
        entry("odd", "1.0.0", "colour: red"),
        entry("odd", "0.9.0", ""),
    ];
    publish_in_git(&scene, "all.yaml", &entries.concat());
    scene.write("fitout.yaml", &document("Catalog", "name: main", "git: {url: ./.repos/catalog}"));
    scene.wish("sound", "", "");
    fitout(&scene, "check .").ok().says("the catalog main has 1 error");
    scene.wish("nosy", "", "").wish("odd", "", "");
    let ran = fitout(&scene, "render .").exits(2).says("leads out of the").omits("do-not-read");
    ran.says("error: <catalog main>/all.yaml:14:").says("unknown field `colour`");
}

#[test]
fn the_first_catalog_that_has_a_name_has_all_its_versions() {
    let scene = Scene::offline();
    scene
        .write("private/a.yaml", &entry("a", "1.0.0", ""))
        .write("public/a.yaml", &(entry("a", "9.0.0", "") + &entry("b", "9.0.0", "")));
    scene.write(
        "fitout.yaml",
        &(document("Catalog", "name: one", "path: private") + &document("Catalog", "name: two", "path: public")),
    );
    scene.wish("a", "latest", "").wish("b", "latest", "");
    assert_eq!([scene.resolved("a", ""), scene.resolved("b", "")], ["1.0.0", "9.0.0"]);
    assert_eq!(scene.resolved("a", "--catalog public"), "9.0.0");
}

#[test]
fn a_typo_in_a_private_catalog_does_not_let_a_later_one_win() {
    let scene = Scene::offline();
    let private = document("Catalog", "name: private", "git: {url: ./.repos/catalog}");
    scene.write("fitout.yaml", &(private + &document("Catalog", "name: public", "path: .public")));
    scene.write(".public/web.yaml", &entry("web", "9.0.0", "")).wish("web", "", "");
    for (typo, error) in [("description: a: b", "<catalog private>/web.yaml"), ("ownr: x", "unknown field `ownr`")] {
        publish_in_git(&scene, "web.yaml", &entry("web", "1.0.0", typo));
        for command in ["lock .", "versions web", "add web"] {
            fitout(&scene, command).exits(2).says(error);
        }
    }
}

#[test]
fn a_pinned_version_outlasts_a_broken_newer_one_and_locked_covers_the_catalog() {
    let scene = Scene::offline();
    publish_in_git(&scene, "old.yaml", &(entry("a", "1.0.0", "") + &entry("b", "1.0.0", "")));
    scene.write("fitout.yaml", &document("Catalog", "name: main", "git: {url: ./.repos/catalog}"));
    fitout(scene.wish("a", "", "").wish("b", "", ""), "lock .").ok();
    publish_in_git(&scene, "new.yaml", &(entry("a", "2.0.0", "") + &entry("b", "2.0.0", "ownr: x")));
    fitout(&scene, "lock . --update=a").ok().says("moves from 1.0.0 to 2.0.0");
    fitout(&scene, "lock . --update=b").exits(2).says("unknown field `ownr`");

    scene.write("fitout.yaml", &document("Catalog", "name: main", "git: {url: ./.repos/catalog, ref: main}"));
    fitout(&scene, "check . --locked").exits(2).says("does not pin the catalog main");
}

#[test]
fn a_stale_cache_does_not_undo_a_pin() {
    let (scene, server) = (Scene::offline(), Server::without_tls(Guard::Open));
    let publish = |text| {
        let files = [("templates/all.yaml", manifest("web", text))];
        server.add_chart(
            "web",
            "1.0.0",
            &package("web", "1.0.0", &files.each_ref().map(|(name, it)| (*name, it.as_bytes()))),
        );
    };
    let chart = format!("chart: {{repo: '{}', name: web, version: 1.0.0}}", server.repository());
    scene.write("catalog.yaml", &sourced("web", "1.0.0", &chart, "")).wish("web", "", "");
    let with_cache = |cache: &str, arguments| {
        Ran::of(scene.with_own_cache(arguments).env("FITOUT_CACHE_DIR", scene.path().join(cache)))
    };
    publish("first");
    with_cache(".a", "lock .").ok();
    with_cache(".b", "lock .").ok();
    let first = scene.read("fitout.lock");
    publish("second");
    with_cache(".a", "lock . --update=web").ok();
    assert_ne!(scene.read("fitout.lock"), first);
    with_cache(".b", "lock .").ok().says("is as it was");
}

#[test]
fn a_login_in_a_catalogs_url_is_neither_printed_nor_written() {
    let (scene, server) = (Scene::offline(), Server::without_tls(Guard::Open));
    publish_in_git(&scene, "all.yaml", &entry("a", "1.0.0", ""));
    server.serve_git(&scene.path().join(".repos"));
    let host = server.host();
    let ran = fitout(&scene, &format!("init new --catalog http://bob:hunter2secret@{host}/git/catalog"));
    ran.exits(2).says("has a login").omits("hunter2secret");
    assert_eq!(scene.read("new/fitout.yaml"), "");
    fitout(&scene, &format!("versions --catalog oci+http://bob:hunter2secret@{host}/none:1")).omits("hunter2secret");
}
