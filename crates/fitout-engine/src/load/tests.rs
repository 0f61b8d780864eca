use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::disk::ACCESS_HINT;
use super::*;
use crate::assumed_kubernetes;

const INLINE: &str = "source: {manifests: {inline: x}}";
const MANIFEST: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}";

fn addon(name: &str, spec: &str) -> String {
    format!("apiVersion: fitout.dev/v1alpha1\nkind: Addon\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n---\n")
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

fn names(loaded: &Loaded) -> Vec<&str> {
    loaded.inputs.iter().map(|input| input.declared.addon.name().as_str()).collect()
}

/// Loads `paths` in `root`, and prints the problems without it.
fn load_in(root: &TempDir, paths: &[&str]) -> (Loaded, Vec<String>) {
    let loaded =
        load(&paths.iter().map(|path| root.path().join(path)).collect::<Vec<_>>()).bind(None, &assumed_kubernetes());
    let prefix = format!("{}/", root.path().display());
    let problems = loaded.problems.iter().map(|problem| problem.to_string().replace(&prefix, "")).collect();
    (loaded, problems)
}

#[test]
fn reads_a_folder_in_order_and_skips_what_is_not_an_addon() {
    let root = folder(&[
        ("b.YML", &addon("b", "source: {manifests: {path: objects}}, valuesFiles: [a/values.yaml]")),
        ("a/deep/a.yaml", &addon("a", "source: {manifests: {path: ../../one.yaml}}")),
        ("c.yaml", &addon("c", "enabled: false, source: {chart: {path: gone}}, valuesFiles: [c.json]")),
        ("c.json", "{}"),
        ("a/values.yaml", "a: 1"),
        ("one.yaml", MANIFEST),
        ("objects/more/x.yaml", &addon("an-object", INLINE)),
        ("chart/Chart.yaml", "name: x"),
        ("chart/templates/x.yaml", "{{ x }}"),
        ("overlay/kustomization.yaml", "resources: [x.yaml]"),
        ("overlay/x.yaml", MANIFEST),
        ("kustomization.yaml", "resources: [b.YML]"),
        (".github/ci.yaml", "on: push"),
        (".sops.yaml", "creation_rules: []"),
        ("README.md", "# Add-ons"),
    ]);
    let (loaded, problems) = load_in(&root, &["", "b.YML", "a/../b.YML", "a/values.yaml"]);
    assert_eq!(problems, [""; 0]);
    assert_eq!(names(&loaded), ["a", "b"]);
    assert_eq!(loaded.inputs[0].base, root.path().join("a/deep"));
    assert_eq!(Vec::from_iter(loaded.absent.keys().map(|name| name.as_str())), ["c"]);
}

#[test]
fn reports_every_problem_and_keeps_the_sound_addons() {
    let shares_values = format!("{INLINE}, valuesFiles: [list.yaml]");
    let root = folder(&[
        ("a.yaml", &addon("a", INLINE)),
        ("b.yaml", &(addon("a", INLINE) + &addon("a", &format!("{INLINE}, enabled: false")))),
        ("c.yaml", &addon("c", "source: {chart: {path: ./nothing}}, valuesFiles: [lists.yaml]")),
        ("d.yaml", &(addon("d", &shares_values) + &addon("e", &shares_values))),
        ("f.yaml", &addon("f", "source: {manifests: {path: one.yaml}}, timeout: 5")),
        ("g/g.yaml", &addon("g", "source: {manifests: {path: .}}")),
        ("list.yaml", "- a"),
        ("one.yaml", MANIFEST),
    ]);
    let (loaded, problems) = load_in(&root, &[""]);
    let expected = [
        "f.yaml:4:56: `spec.timeout` is not valid",
        "b.yaml:3:18: there is already an add-on named `a`, at a.yaml:3:18\n",
        "c.yaml:4:31: `nothing` does not exist\n  hint: a path is relative",
        "c.yaml:4:58: `lists.yaml` does not exist\n  hint: did you mean `list.yaml`",
        "list.yaml:1:1: values must be a map",
        "g/g.yaml:4:35: the manifests include this Addon's own file",
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    problems.iter().zip(expected).for_each(|(problem, start)| assert!(problem.starts_with(start), "{problem}"));
    assert_eq!(names(&loaded), ["a"]);
    assert_eq!(Vec::from_iter(&loaded.unreadable), ["c", "d", "e", "f", "g"]);
    assert!(loaded.absent.is_empty() && !loaded.incomplete);
}

#[test]
fn an_addon_that_names_its_own_folder_hides_no_other() {
    let root = folder(&[
        ("a.yaml", &addon("a", "source: {kustomize: {path: .}}")),
        ("b.yaml", &addon("b", INLINE)),
        ("kustomization.yaml", "resources: [one.yaml]"),
        ("one.yaml", MANIFEST),
    ]);
    let (loaded, problems) = load_in(&root, &[""]);
    assert_eq!((names(&loaded), problems), (vec!["a", "b"], vec![]));
    fs::write(root.path().join("b.yaml"), "kind: 'Addon").unwrap();
    assert!(load_in(&root, &[""]).1[0].starts_with("b.yaml:1:7: invalid YAML"));
}

#[test]
fn says_why_there_is_nothing_to_read() {
    let root = folder(&[("empty/notes.txt", ""), ("comment.yaml", "# soon"), ("chart/Chart.yaml", "name: x")]);
    for (path, start) in [
        ("empty", "no Addon found in empty\n"),
        ("comment.yaml", "no Addon found in comment.yaml\n"),
        ("chart", "chart: this folder is a Helm chart"),
        ("emtpy", "emtpy: there is no such file or folder\n  hint: did you mean `empty`?"),
    ] {
        let (_, problems) = load_in(&root, &[path]);
        assert!(problems.len() == 1 && problems[0].starts_with(start), "{problems:?}");
    }
}

#[cfg(unix)]
#[test]
fn follows_links_once() {
    let root = folder(&[
        ("base/a.yaml", &addon("a", "source: {manifests: {path: one.yaml}}")),
        ("base/one.yaml", MANIFEST),
        ("prod/b.yaml", &addon("b", INLINE)),
    ]);
    for (link, target) in
        [("a.yaml", "../base/a.yaml"), ("c.yaml", "b.yaml"), ("loop", "."), ("gone", "x"), ("gone.yaml", "x")]
    {
        std::os::unix::fs::symlink(target, root.path().join("prod").join(link)).unwrap();
    }
    let (loaded, problems) = load_in(&root, &["prod"]);
    assert_eq!(names(&loaded), ["a", "b"]);
    assert_eq!(problems, [format!("prod/gone.yaml: the link leads nowhere\n  hint: {ACCESS_HINT}")]);
}

#[test]
fn reads_standard_input_once() {
    let text = addon("a", INLINE) + "a: [";
    let loaded = read_from(&["-".into(), "-".into()], &mut text.as_bytes(), &label).bind(None, &assumed_kubernetes());
    assert_eq!(names(&loaded), ["a"]);
    assert_eq!(loaded.inputs[0].base, Path::new("."));
    assert!(loaded.incomplete && loaded.problems[0].to_string().starts_with("<stdin>:6:"));
}

#[test]
fn refuses_input_past_the_limits() {
    let many: String = (0..limits::ADDONS).map(|index| addon(&format!("a{index}"), INLINE)).collect();
    let root = folder(&[("many.yaml", &many), ("one.yaml", &addon("one", INLINE))]);
    fs::File::create(root.path().join("huge.yaml")).unwrap().set_len(limits::FILE_BYTES as u64 + 1).unwrap();
    assert_eq!(load_in(&root, &["many.yaml"]).0.inputs.len(), limits::ADDONS);
    assert!(load_in(&root, &["many.yaml", "one.yaml"]).1[0].contains("more add-ons than the limit of 10000"));
    assert!(load_in(&root, &["huge.yaml"]).1[0].starts_with("huge.yaml: the file is larger than the limit of 64 MiB"));
}
