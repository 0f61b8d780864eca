//! The kinds beside `Addon`, the fields that came with them, and their schemas for editors.

use std::collections::BTreeSet;

use fitout_core::catalog::STARTER;
use fitout_core::document::{self, Kind};
use fitout_core::yaml;
use serde_json::{Value, json};

use crate::assert_problem;
use crate::documents::FULL;

fn text(kind: &str, spec: &str) -> String {
    format!("apiVersion: fitout.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: a}}\nspec: {{{spec}}}\n")
}

fn paths(schema: &Value, path: &str, found: &mut BTreeSet<String>) {
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, field)| (name.as_str(), field));
    for (step, inner) in fields.chain(schema.get("items").filter(|items| items.is_object()).map(|items| ("0", items))) {
        let path = format!("{path}.{step}");
        paths(inner, &path, found);
        found.insert(path);
    }
}

#[test]
fn each_schema_has_the_fields_that_its_reader_takes() {
    for kind in Kind::ALL {
        let mut described = BTreeSet::new();
        paths(&kind.spec_schema(), "spec", &mut described);
        // A survey of the readers sees one form of a field that has two.
        described.retain(|path| !path.starts_with("spec.resources.0"));
        let read: BTreeSet<_> =
            kind.fields().iter().filter(|path| path.starts_with("spec.")).map(ToString::to_string).collect();
        assert_eq!(Vec::from_iter(described.symmetric_difference(&read)), [""; 0], "{kind:?}");
    }
}

#[test]
fn an_editor_accepts_what_the_readers_do_and_flags_a_slip() {
    let validator = jsonschema::validator_for(&document::json_schema()).unwrap();
    let addon = |spec: &str| text("Addon", &format!("source: {{catalog: {{name: a, version: 1.10}}}}, {spec}"));
    let sound = [
        FULL.to_owned(),
        STARTER.to_owned(),
        addon("resolveConflicts: OVERWRITE, configurationValues: '{}', requires: null"),
        text("Catalog", "git: {url: 'https://example.com/a.git'}, path: stable"),
        text("Cluster", "vars: {account: 123}"),
    ];
    for document in sound.iter().flat_map(|text| yaml::read("f", text.as_bytes())) {
        let value = document.unwrap().value;
        assert_eq!(Vec::from_iter(validator.iter_errors(&value).map(|error| error.to_string())), [""; 0], "{value}");
    }
    for slip in [
        addon("requries: []"),
        addon("onFailure: stop"),
        addon("requires: [{nmae: a}]"),
        text("Adon", ""),
        text("Addon", ""),
    ] {
        assert!(!validator.is_valid(&yaml::read("f", slip.as_bytes()).next().unwrap().unwrap().value), "{slip}");
    }
}

#[test]
fn a_malformed_field_names_its_place() {
    let addon = |spec: &str| text("Addon", &format!("{spec}, source: {{chart: {{path: c}}}}"));
    let entry =
        |spec: &str| text("AddonVersion", &format!("{spec}, name: a, version: 1, source: {{chart: {{path: c}}}}"));
    let tags = |count: usize| {
        json!((0..count).map(|it| (it.to_string(), "ü".repeat(256).into())).collect::<serde_json::Map<_, _>>())
    };
    assert_eq!(document::read("f", addon(&format!("tags: {}", tags(50))).as_bytes()).problems, []);
    for (text, place, message, hint) in [
        (addon(&format!("tags: {}", tags(51))), "4:8", "has 51 entries", "up to 50"),
        (addon(&format!("tags: {{a: {}}}", "x".repeat(257))), "4:18", "is too long", "256"),
        (addon(&format!("tags: {{{}: a}}", "x".repeat(129))), "4:15", "is not valid", "128"),
        (addon("serviceAccountRoleARN: 'arn:aws:iam::1:user/a'"), "4:31", "is not valid", "role/"),
        (addon("values: {a: 1}, configurationValues: '{}'"), "4:24", "has both", "keep one"),
        (addon("configurationValues: '{\"a\": [}'"), "4:29", "is not valid", ""),
        (addon("configurationValues: '[1]'"), "4:29", "must be a map", ""),
        (text("Addon", "source: {catalog: {name: a, version: newest}}"), "4:45", "is not valid", "`latest`"),
        (entry("compatibilities: [{clusterVersion: one}]"), "4:43", "is not valid", "range"),
        (entry("architectures: [x64]"), "4:24", "is not valid", "`amd64`"),
        (
            text("AddonVersion", "source: {catalog: {name: b}}, name: a, version: 1"),
            "4:8",
            "another catalog entry",
            "chart",
        ),
        (text("Catalog", "oci: registry.example.com/a"), "4:13", "is not valid", "oci://"),
        (text("Catalog", "git: {url: a}, path: ../b"), "4:1", "outside", "root"),
        (text("Cluster", "vars: {a.b: c}"), "4:15", "is not valid", "letters"),
        (text("Cluster", "vars: {a: [c]}"), "4:15", "must be a string", "quotes"),
    ] {
        let problems = document::read("f", text.as_bytes()).problems;
        assert_eq!(problems.len(), 1, "{text}: {problems:?}");
        assert_problem(&problems[0], place, message, hint);
    }
}

#[test]
fn another_projects_cluster_is_not_taken_for_ours() {
    let problems =
        document::read("f", b"{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: a}}").problems;
    assert_problem(&problems[0], "1:46", "is not a kind of Fitout's", "manifests");
}
