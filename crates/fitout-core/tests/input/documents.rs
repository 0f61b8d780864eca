use std::path::PathBuf;

use fitout_core::addon::Addon;
use fitout_core::document::{self, Contents, Flaw, NamedPath, Template};
use fitout_core::yaml;
use serde_json::json;

use crate::assert_problem;

pub(crate) const FULL: &str = include_str!("full.yaml");
const HEAD: &str = "apiVersion: fitout.dev/v1alpha1\nkind: Addon\nmetadata: {name: a}\nspec:\n";

fn read(text: &str) -> Contents {
    document::read("f", text.as_bytes())
}

fn declared(text: &str) -> Template {
    let mut contents = read(text);
    assert_eq!(contents.problems, []);
    contents.addons.remove(0)
}

/// `source` starts at 5:11.
fn with_source(source: &str) -> String {
    format!("{HEAD}  source: {source}\n")
}

/// `field` starts at 6:3.
fn with_field(field: &str) -> String {
    format!("{}  {field}\n", with_source("{chart: {path: c}}"))
}

#[track_caller]
fn assert_only_problem(text: &str, place: &str, message: &str, hint: &str) {
    let contents = read(text);
    assert!(contents.problems.len() == 1 && contents.addons.is_empty(), "{text}\n{:#?}", contents.problems);
    assert_problem(&contents.problems[0], place, message, hint);
}

/// The record stores add-ons through serde, so the reader and serde must agree on every field.
#[test]
fn an_addon_serialises_to_what_was_written() {
    let digest = "ab".repeat(32);
    let sources = [
        "{chart: {path: c}}",
        "{kustomize: {path: k}, git: {url: 'git@example.com:a/b.git', ref: main}}",
        "{manifests: {path: m}}",
        "{manifests: {inline: text}}",
        &format!("{{manifests: {{url: 'https://example.com/a.yaml', sha256: {digest}}}}}"),
    ];
    for text in sources.map(with_source).iter().map(String::as_str).chain([FULL]) {
        let written = yaml::read("f", text.as_bytes()).next().unwrap().unwrap().value;
        let addon = declared(text).literal.unwrap();
        assert_eq!(json!(addon), json!({"metadata": written["metadata"], "spec": written["spec"]}));
        assert_eq!(serde_json::from_value::<Addon>(written).unwrap(), addon);
    }
}

#[test]
fn a_place_falls_back_to_the_nearest_ancestor() {
    let full = declared(FULL);
    for (path, place) in [
        ("spec.requires.2", "f:25:7"),
        ("spec.source.chart.version", "f:8:73"),
        ("spec.source.chart.path", "f:8:5"),
        ("spec.values.other", "f:19:3"),
        ("", "f:1:1"),
    ] {
        assert_eq!(full.written.place(path).to_string(), place);
    }
}

#[test]
fn strings_are_taken_as_written() {
    let text = with_source("{chart: {path: 010}, git: {url: u, ref: 1234567}}\n  version: 1.10\n  values: {a: y}")
        .replace("{name: a}", "{name: y, labels: {on: no}, namespace: x, annotations: {a: b}}");
    let addon = json!(declared(&text).literal);
    assert_eq!(addon["metadata"], json!({"name": "y", "labels": {"on": "no"}}));
    let source = json!({"chart": {"path": "010"}, "git": {"url": "u", "ref": "1234567"}});
    assert_eq!(addon["spec"], json!({"source": source, "version": "1.10", "values": {"a": true}}));
}

#[test]
fn empty_fields_lists_and_merge_keys_are_accepted() {
    assert_eq!(declared(&with_field("values:\n  requires:")).literal, declared(&with_field("")).literal);
    let first = with_field("").replace('\n', "\n  ");
    let list = read(&format!("kind: List\nitems:\n- &a\n  {first}\n- {{<<: *a, metadata: {{name: b}}}}"));
    assert_eq!(Vec::from_iter(list.addons.iter().map(|each| each.name.as_str())), ["a", "b"]);
}

#[test]
fn errors_in_the_spec() {
    for (field, place, message, hint) in [
        ("requries: []", "6:3", "unknown field `requries` in `spec`", "did you mean `requires`?"),
        ("dependsOn: []", "6:3", "unknown field", "did you mean `requires`?"),
        ("colour: red", "6:3", "unknown field", "the fields here are `name`, `namespace`,"),
        ("git: {url: u}", "6:3", "unknown field", "`git` belongs under `spec.source`"),
        ("labels: {}", "6:3", "unknown field", "under `metadata` or under `spec.namespaceMetadata`"),
        ("\nvalues: {}", "7:1", "unknown field `values` in the document", "belongs under `spec`"),
        ("name: a\n  name: b", "7:3", "duplicate key `name`", "line 6"),
        ("values: {a: [{b: 1, b: 2}]}", "6:23", "duplicate key `b` in `spec.values`", "line 6"),
        ("values: 'a: 1'", "6:11", "must be a map, but is a string", "no `|`"),
        ("enabled: 'false'", "6:12", "must be a boolean", "without quotes"),
        ("provides: dns", "6:13", "must be a list", "`- `"),
        ("provides: [a b]", "6:14", "`spec.provides.0` is not valid", "one word"),
        ("namespace: [a]", "6:3", "must be a string, but is a list", "one value"),
        ("namespace: ''", "6:14", "is empty", "leave it out"),
        ("namespace: a.b", "6:14", "is not valid", "lower-case"),
        ("name: My_App", "6:9", "is not valid", "release name"),
        (&format!("name: {}", "a".repeat(54)), "6:9", "limit of 53", "`spec.name`"),
        ("version: latest", "6:12", "is not valid", "`1.2.3`"),
        ("timeout: 300", "6:12", "is not valid", "with a unit"),
        ("providesAPIs: [a.io/v1]", "6:18", "names no kind", "`a.io/v1/Widget`"),
        ("providesAPIs: [Widget]", "6:18", "is not valid", "group/version/Kind"),
        ("namespaceMetadata: {labels: {a b: c}}", "6:32", "the key `a b`", "prefix"),
        ("namespaceMetadata: {labels: {a: b c}}", "6:35", "is not valid", "label value"),
        ("health: [{kind: Service}]", "6:12", "has no `ready` or `skip`", "`skip: true`"),
        ("health: [{kind: service, skip: true}]", "6:19", "is not valid", "`DaemonSet`"),
    ] {
        assert_only_problem(&with_field(field), place, message, hint);
    }
}

#[test]
fn errors_in_a_requirement() {
    for (entry, place, message, hint) in [
        ("dns", "6:14", "must be a map, but is a string", "{name: cert-manager}"),
        ("{optional: true}", "6:14", "has no `name`, `provides`, `matchLabels` or `cluster`", "one thing"),
        ("{nmae: a}", "6:15", "unknown field", "did you mean `name`?"),
        ("{name: a, provides: b}", "6:14", "has both `name` and `provides`", "its own `- `"),
        ("{name: A}", "6:21", "is not valid", "lower-case"),
        ("{name: a, version: newest}", "6:33", "is not valid", "`>=1.14`"),
        ("{version: 1, cluster: {api: v1}}", "6:24", "beside `cluster`", "put it inside"),
        ("{cluster: {}}", "6:15", "has no `version`, `api` or `defaultStorageClass`", "name a fact"),
        ("{cluster: {defaultStorageClass: no}}", "6:46", "can only be `true`", "leave it out"),
        ("{matchLabels: {}}", "6:14", "empty selector", "every add-on"),
        ("{matchExpressions: [{key: a, operator: in}]}", "6:53", "is not valid", "`In`, `NotIn`"),
        ("{matchExpressions: [{key: a, operator: In}]}", "6:34", "has no `values`", "[edge]"),
        ("{matchExpressions: [{key: a, operator: In, values: []}]}", "6:57", "is empty", "need a value"),
        ("{matchExpressions: [{key: a, operator: Exists, values: [b]}]}", "6:34", "does not use", "remove"),
    ] {
        assert_only_problem(&with_field(&format!("requires: [{entry}]")), place, message, hint);
    }
}

#[test]
fn errors_in_a_source() {
    for (source, place, message, hint) in [
        ("", "4:1", "`spec` has no `source`", "add it"),
        ("{}", "5:3", "has no `chart`, `kustomize`, `manifests`, `catalog`, `component` or `eks`", "exactly one"),
        ("{helm: {path: c}}", "5:12", "unknown field", "did you mean `chart`?"),
        ("{path: c}", "5:12", "unknown field", "under `spec.source.chart` or"),
        ("{chart: {path: c}, kustomize: {path: k}}", "5:3", "has both `chart` and `kustomize`", "exactly one"),
        ("{chart: ./c}", "5:19", "must be a map", "{path: ./chart}"),
        ("{chart: {path: c, version: 1}}", "5:12", "has both `path` and `version`", "either"),
        ("{chart: {repo: 'oci://r', name: c}}", "5:12", "has no `version`", "add it"),
        ("{chart: {url: 'oci://r', name: c, version: 1}}", "5:20", "unknown field", "did you mean `repo`?"),
        ("{chart: {repo: stable, name: c, version: 1}}", "5:26", "is not valid", "`oci://`"),
        ("{chart: {version: latest, repo: 'oci://r', name: c}}", "5:29", "is not valid", "range"),
        ("{manifests: {url: 'https://m'}}", "5:12", "has no `sha256`", "sha256sum"),
        ("{manifests: {sha256: abc, url: 'https://m'}}", "5:32", "is not valid", "64 hex digits"),
        ("{manifests: {inline: {kind: Pod}}}", "5:24", "must be a string", "`inline: |`"),
        ("{manifests: {inline: x}, git: {url: u}}", "5:3", "`git` but no `path`", "inside the repository"),
        ("{chart: {path: a/../..}, git: {url: u}}", "5:3", "outside", "root"),
        ("{git: {url: 'ftp://u'}, chart: {path: c}}", "5:23", "is not valid", "`ssh://`"),
        ("{git: {ref: -b, url: u}, chart: {path: c}}", "5:23", "is not valid", "branch"),
        ("{caBundle: ca.pem, chart: {path: c}}", "5:22", "is not valid", "PEM"),
    ] {
        assert_only_problem(&with_source(source), place, message, hint);
    }
}

#[test]
fn errors_in_the_header() {
    for (from, to, place, message, hint) in [
        ("v1alpha1", "v1", "1:13", "`apiVersion` is not valid", "`fitout.dev/v1alpha1`"),
        ("fitout.dev", "example.com", "1:13", "unknown `apiVersion`", "fitout.dev/v1alpha1"),
        ("apiVersion", "apiversion", "1:1", "unknown field", "did you mean `apiVersion`?"),
        ("Addon", "AddOn", "2:7", "`kind` is not valid", "write `Addon`"),
        ("Addon", "Widget", "2:7", "unknown kind `Widget`", "`Addon`"),
        ("kind: Addon\n", "", "1:1", "has no `kind`", "`kind: Addon`"),
        ("{name: a}", "{}", "3:1", "`metadata` has no `name`", "add it"),
        ("{name: a}", "{name: A}", "3:18", "is not valid", "lower-case"),
        ("name: a", &format!("name: {}", "a".repeat(54)), "3:18", "limit of 53", "`spec.name`"),
    ] {
        assert_only_problem(&with_field("").replace(from, to), place, message, hint);
    }
}

#[test]
fn a_file_of_something_else_is_one_error() {
    let manifests = "apiVersion: v1\nkind: Service\n---\n".repeat(3);
    assert_only_problem(&manifests, "2:7", "(and 2 more in this file)", "`spec.source.manifests.path`");
    assert_only_problem("replicas: 2", "1:1", "has no `kind`", "`spec.valuesFiles`");
    assert_only_problem("- a", "1:1", "must be a map, but this is a list", "`---`");
}

#[test]
fn every_error_is_reported_and_what_is_known_is_kept() {
    let broken = with_field("timeout: 5\n  valuesFiles: [v.yaml]\n  requires: [a, {name: B}]\n  vales: {}");
    let contents = read(&format!("{broken}---\n{FULL}"));
    let lines: Vec<_> = contents.problems.iter().filter_map(|problem| problem.place.as_ref()?.line).collect();
    assert_eq!(lines, [6, 8, 8, 9]);
    assert_eq!(contents.addons.len(), 1);
    assert_eq!(Vec::from_iter(contents.flaws), [Flaw::Addon("a".into())]);
    assert!(
        ["v.yaml", "c", "values.yaml"]
            .iter()
            .all(|path| contents.named_paths.contains(&NamedPath::Exact(PathBuf::from(path))))
    );
    assert!(read("a: [").flaws.contains(&Flaw::Unknown));
}
