//! `init` and `add`.

use crate::common::entry;
use crate::support::Scene;

fn catalog(scene: &Scene) {
    let entries = [
        entry(
            "dex",
            "1.0.0",
            "requires: [{provides: ingress}, {name: certs, version: '<2'}, {name: extra, optional: true}]",
        ),
        entry("certs", "1.0.0", "requires: [{provides: dns}]"),
        entry("certs", "2.0.0", "requires: [{name: extra}]"),
        entry("dns", "1.0.0", "provides: [dns]"),
        entry("nginx", "1.0.0", "provides: [ingress]"),
        entry("traefik", "1.0.0", "provides: [ingress]"),
        entry("extra", "1.0.0", ""),
    ];
    scene.write("catalog/all.yaml", &entries.concat());
}

fn files(scene: &Scene, folder: &str) -> Vec<String> {
    let names =
        std::fs::read_dir(scene.path().join(folder)).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    names
}

#[test]
fn a_new_folder_gets_what_its_addons_require_and_is_rehearsed() {
    let scene = Scene::offline();
    catalog(&scene);
    scene.fitout("init site --catalog catalog").ok().says("fitout add NAME --dir site");
    scene.fitout("check site").ok();
    scene.fitout("add dex --dir site").exits(2).says("which nginx and traefik provide").says("`fitout add dex nginx`");
    assert_eq!(files(&scene, "site"), ["example.yaml", "fitout.yaml"]);
    scene
        .fitout("add dex traefik@^1 --dir site")
        .ok()
        .says("certs 1.0.0, which dex requires")
        .says("dns 1.0.0, which certs requires");
    assert_eq!(
        files(&scene, "site"),
        ["certs.yaml", "dex.yaml", "dns.yaml", "example.yaml", "fitout.yaml", "traefik.yaml"]
    );
    scene.write("site/example.yaml", &scene.read("site/example.yaml").replace("enabled: false", "enabled: true"));
    scene.fitout("apply site --sandbox").ok().says("5 installed");
    scene.fitout("check site --locked").ok();
}

#[test]
fn nothing_of_the_users_is_written_over() {
    let scene = Scene::offline();
    catalog(&scene);
    scene
        .write("site/dns.yaml", "# mine")
        .fitout("add certs@1 --dir site --catalog catalog")
        .exits(2)
        .says("site/dns.yaml: the file exists");
    assert_eq!(files(&scene, "site"), ["dns.yaml"]);
    scene.fitout("add extra --dir site --catalog catalog").ok();
    let edited = scene.read("site/extra.yaml") + "  timeout: 1m\n";
    scene
        .write("site/extra.yaml", &edited)
        .fitout("add extra --dir site --catalog catalog")
        .ok()
        .says("extra is there already");
    assert_eq!((scene.read("site/extra.yaml"), files(&scene, "site").len()), (edited, 3));
    scene.fitout("check site").ok().says("1 add-on");
    scene.fitout("add extar --dir site").exits(2).says("did you mean `extra`?");
    scene.fitout("init other").ok();
    scene.fitout("init other").exits(2).says("other/fitout.yaml: the file exists");
}

#[test]
fn every_addon_of_the_starter_catalog_can_be_added_with_no_network() {
    let scene = Scene::offline();
    scene.fitout("init").ok();
    let listed = scene.fitout("versions -o json --offline --kube-version 1.34").ok().json();
    let names: Vec<_> = listed["addons"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert!(names.len() >= 12, "{names:?}");
    scene.fitout(&format!("add --offline --kube-version 1.34 {}", names.join(" "))).ok().omits("error");
    assert_eq!(files(&scene, "").len(), names.len() + 2);
}
