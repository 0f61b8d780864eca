use fitout_core::manifest;

use crate::assert_problem;

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn listed(text: &str) -> Vec<String> {
    let objects = manifest::read("f", text.as_bytes()).unwrap();
    objects.iter().map(|(object, place)| format!("{} at {place}", object.id())).collect()
}

#[test]
fn pitfall_38_empty_documents_and_odd_separators() {
    let (a, b) = (config_map("a"), config_map("b"));
    let text =
        format!("# top\n---\n{a}data:\n  x: |\n    ---\n    y\n---  \n# only\n--- # why\nnull\n---#c\n{b}...\n---\n");
    assert_eq!(listed(&text), ["ConfigMap a at f:3:1", "ConfigMap b at f:16:1"]);
    assert_eq!(manifest::read("f", text.as_bytes()).unwrap()[0].0.body()["data"]["x"], "---\ny\n");
    assert_eq!(listed(&format!("%YAML 1.1\n---\n{a}")), ["ConfigMap a at f:3:1"]);
    let problems = manifest::read("f", format!("{a}---\ndata: {{}}").as_bytes()).unwrap_err();
    assert_problem(&problems[0], "6:1", "has no `kind`", "stray `---`");
}

#[test]
fn pitfall_39_lists_are_expanded() {
    let text = "\
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: {name: a}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleList
  items:
  - metadata: {name: b}
---
{apiVersion: v1, kind: ConfigMapList, items: null}
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: c}}
";
    assert_eq!(listed(text), ["Secret a at f:4:3", "Role b at f:8:5", "AllowList c at f:12:1"]);
}

#[test]
fn pitfall_40_byte_order_marks_and_line_ends_change_nothing() {
    let text = ["a", "b", "c"].map(|name| config_map(name) + "data:\n  x: |\n    é\n    z\n").join("---\n");
    let expected = manifest::read("f", text.as_bytes()).unwrap();
    assert_eq!(expected.len(), 3);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        text.replace('\n', "\r\n").into_bytes(),
        text.replace("---\n", "---\n\u{feff}").into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into_bytes(),
    ] {
        let objects = manifest::read("f", &bytes).unwrap();
        assert!(
            objects
                .iter()
                .map(|(object, at)| (object, at.line))
                .eq(expected.iter().map(|(object, at)| (object, at.line)))
        );
    }
}

#[test]
fn a_hook_is_named_by_its_prefix() {
    for hook in ["helm.sh/hook: pre-install", "argocd.argoproj.io/hook: PreSync"] {
        let text =
            format!("{{apiVersion: batch/v1, kind: Job, metadata: {{generateName: fix-, annotations: {{{hook}}}}}}}");
        assert_eq!(listed(&text), ["Job fix at f:1:1"]);
    }
}

#[test]
fn every_error_is_reported() {
    let documents = [
        "- a\n".to_owned(),
        config_map("a") + "  labels:\n    example.com/on: true\n",
        config_map("a/b"),
        config_map("a").replace("name:", "generateName:"),
        config_map("a").replace("v1", "Apps/V1"),
        "a: b: c\n".to_owned(),
    ];
    let problems = manifest::read("f", documents.join("---\n").as_bytes()).unwrap_err();
    assert_eq!(problems.len(), documents.len());
    assert_problem(&problems[0], "1:1", "not a map", "one object");
    assert_problem(&problems[1], "8:5", "`metadata.labels.example.com/on` is not a string", "quotes");
    assert_problem(&problems[2], "13:3", "`metadata.name` cannot be", "`/`");
    assert_problem(&problems[3], "18:3", "has no `metadata.name`", "hook");
    assert_problem(&problems[4], "20:1", "`apiVersion` cannot be", "apps/v1");
    assert_problem(&problems[5], "25:5", "invalid YAML", "quotes");
}

#[test]
fn rendered_objects_are_placed_in_their_templates() {
    let [a, b, c] = ["a", "b", "c"].map(config_map);
    let text = format!(
        "---\n# Source: x/crds/all.yaml\n{a}# Source: a comment\n---\n{b}---\n# Source: x/templates/c.yaml\n{c}"
    );
    let places: Vec<_> =
        manifest::read_rendered(text.as_bytes()).unwrap().iter().map(|(_, at)| at.to_string()).collect();
    assert_eq!(places, ["x/crds/all.yaml", "x/crds/all.yaml", "x/templates/c.yaml"]);
    let problems = manifest::read_rendered(b"---\n# Source: x/templates/d.yaml\nkind: Pod\n").unwrap_err();
    assert!(problems[0].to_string().starts_with("x/templates/d.yaml: the object has no `apiVersion`"));
}

#[test]
fn the_key_that_the_json_library_reserves_is_refused() {
    let text = config_map("a") + "data: {'$serde_json::private::RawValue': x}";
    assert_problem(&manifest::read("f", text.as_bytes()).unwrap_err()[0], "1:1", "cannot be stored", "rename");
}
