//! Bad input: exit 2, every error at once with its place and a hint, and no write.

use crate::support::Scene;
use crate::support::order::marker;
use crate::support::yaml::config_map;

#[test]
fn every_error_is_reported_at_once_and_nothing_is_written() {
    let scene = Scene::new();
    scene.addon("fine", "", &[&marker("fine")]);
    for (name, next) in [("one", "two"), ("two", "three"), ("three", "one")] {
        scene.addon(name, &format!("requires: [{{name: {next}}}]"), &[&marker(name)]);
    }
    scene.addon("unmet", "requires: [{name: fnie}]", &[&marker("unmet")]);
    scene.addon("misspelt", "timeuot: 5m", &[&marker("misspelt")]);
    scene.addon("twin", "", &[&marker("twin")]);
    std::fs::copy(scene.path().join("twin.yaml"), scene.path().join("twin2.yaml")).unwrap();
    scene.document("lost", "manifests: {path: nowhere.yaml}", "");
    scene.chart("template", "", &[&config_map("t", "", "a: {{ nosuch }}")]);
    scene.addon("wave", "", &[&config_map("wave", "argocd.argoproj.io/sync-wave: soon", "")]);
    scene.addon("deep", "", &[&format!("a: {}{}", "[".repeat(200), "]".repeat(200))]);
    scene.addon("thief", "", &[&marker("fine")]);
    let expected = [
        ("one.yaml", 7, "one -> two -> three -> one", "remove one"),
        ("unmet.yaml", 7, "requires fnie", "did you mean `fine`?"),
        ("misspelt.yaml", 7, "timeuot", "`timeout`"),
        ("twin2.yaml", 3, "twin", ""),
        ("lost.yaml", 5, "nowhere.yaml", ""),
        ("template/templates/all.yaml", 4, "nosuch", "correct the template"),
        ("wave/objects.yaml", 1, "sync-wave", "whole number"),
        ("deep/objects.yaml", 1, "128", ""),
        ("thief/objects.yaml", 1, "both thief and fine", "one add-on"),
    ];

    let errors = scene.fitout("check . -o json").exits(2).json()["errors"].as_array().unwrap().clone();
    let applied = scene.fitout("apply .").exits(2).says("9 errors. Nothing was changed.");
    for (file, line, message, hint) in expected {
        let says = |error: &serde_json::Value, key, text| error[key].as_str().is_some_and(|it| it.contains(text));
        let found = errors.iter().any(|error| {
            says(error, "file", file)
                && error["line"] == line
                && says(error, "message", message)
                && says(error, "hint", hint)
        });
        assert!(found && applied.stderr.contains(&format!("{file}:{line}")), "no {file}:{line} in {}", applied.stderr);
    }
    assert!(!scene.requests().iter().any(|request| request.is_write));
    assert!(!scene.exists("namespace/$ID") && !scene.exists("namespace/$ID-state"));
}

#[test]
fn no_add_on_at_all_is_an_error_with_or_without_a_cluster() {
    let scene = Scene::offline();
    for command in ["check", "render", "graph", "apply", "apply --sandbox"] {
        let ran =
            scene.fitout(&format!("{command} .")).exits(2).says("Addon").says("hint:").omits("Starting a sandbox");
        assert_eq!(ran.stdout, "");
        scene.fitout(&format!("{command} nowhere")).exits(2).says("nowhere");
    }
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let scene = Scene::offline();
    std::fs::File::create(scene.path().join("huge.yaml")).unwrap().set_len(65 << 20).unwrap();
    scene.fitout("check .").exits(2).says("huge.yaml").says("64 MiB");
}
