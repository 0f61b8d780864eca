use fitout_core::diagnostic::Diagnostic;
use fitout_core::patch::{self, PatchError, Target};
use fitout_core::{document, manifest, yaml};
use serde_json::{Value, json};

use crate::assert_problem;

const OBJECTS: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: edge}}
spec:
  replicas: 1
  template: {spec: {containers: [{name: main, args: [a], env: [{name: A, value: a}, {name: B, value: b}]}]}}
---
apiVersion: v1
kind: Service
metadata: {name: web-dns, namespace: other, labels: {tier: base}, annotations: {example.com/x: '1'}}
spec: {ports: [{port: 53, protocol: UDP}, {port: 53}]}
---
apiVersion: example.com/v2
kind: Widget
metadata: {name: web}
spec: {containers: [{name: a}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}
";

fn value(text: &str) -> Value {
    yaml::read("f", text.as_bytes()).next().unwrap().unwrap().value
}

fn patched(target: Option<&str>, patch: &str) -> Result<Vec<Value>, Diagnostic> {
    let target: Option<Target> = target.map(|text| serde_json::from_value(value(text)).unwrap());
    let mut placed = manifest::read("f", OBJECTS.as_bytes()).unwrap();
    for edit in patch::read("f", patch.as_bytes(), target.as_ref())? {
        edit.apply(&mut placed, "home").map_err(|(PatchError::NoMatch(it) | PatchError::Failed(it))| it)?;
    }
    Ok(placed.iter().map(|(object, _)| object.body()).collect())
}

#[test]
fn a_target_selects_by_every_part_that_it_gives() {
    for (target, kinds) in [
        ("{}", "Deployment Service Widget ClusterRole"),
        ("{name: web}", "Deployment Widget"),
        ("{name: 'web.*', version: v1}", "Deployment Service"),
        ("{kind: Service|Widget, group: example.com}", "Widget"),
        ("{namespace: home}", "Deployment Widget"),
        ("{labelSelector: tier==edge}", "Deployment"),
        ("{labelSelector: 'tier in (edge, base), tier != edge'}", "Service"),
        ("{labelSelector: '!tier'}", "Widget ClusterRole"),
        ("{labelSelector: 'tier,tier notin (base)'}", "Deployment"),
        ("{annotationSelector: example.com/x=1}", "Service"),
    ] {
        let objects = patched(Some(target), "{kind: Any, metadata: {name: any}, hit: true}").unwrap();
        let hit: Vec<_> =
            objects.iter().filter(|it| it["hit"] == true).map(|it| it["kind"].as_str().unwrap()).collect();
        assert_eq!(hit.join(" "), kinds, "{target}");
        assert!(objects.iter().all(|object| object["metadata"]["name"] != "any"));
    }
}

#[test]
fn merge_patches_name_their_own_objects_and_can_delete_or_replace_them() {
    let patch = "
{apiVersion: example.com/v1, kind: Widget, metadata: {name: web}, $patch: delete}
---
{kind: Deployment, metadata: {name: web, namespace: home}, spec: {paused: true}, $patch: replace}";
    let objects = patched(None, patch).unwrap();
    assert_eq!(objects.len(), 3);
    assert_eq!(
        objects[0],
        value("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}")
    );
}

#[test]
fn ports_merge_by_number_and_protocol_and_custom_lists_are_replaced() {
    let objects = patched(Some("{kind: Service}"), "spec: {ports: [{port: 53, name: tcp}]}").unwrap();
    assert_eq!(objects[1]["spec"]["ports"], value("[{port: 53, protocol: UDP}, {port: 53, name: tcp}]"));
    let objects = patched(Some("{kind: Service}"), "spec: {ports: [{port: 53, protocol: UDP, $patch: delete}]}");
    assert_eq!(objects.unwrap()[1]["spec"]["ports"], json!([{"port": 53}]));
    let objects = patched(Some("{kind: Widget}"), "spec: {containers: [{name: b}]}").unwrap();
    assert_eq!(objects[2]["spec"]["containers"], json!([{"name": "b"}]));
}

#[test]
fn json_patches_run_in_order() {
    let patch = "
- {op: test, path: /spec/replicas, value: 1}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: b}
- {op: move, from: /metadata/labels/tier, path: /metadata/labels/a~1b}";
    let deployment = &patched(Some("{kind: Deployment}"), patch).unwrap()[0];
    assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["args"], json!(["a", "b"]));
    assert_eq!(deployment["metadata"]["labels"], json!({"a/b": "edge"}));
}

#[test]
fn copies_cannot_grow_an_object_without_bound() {
    let patch: String = (0..60).map(|key| format!("- {{op: copy, from: /spec, path: /spec/k{key}}}\n")).collect();
    let problem = patched(Some("{kind: Deployment}"), &patch).unwrap_err();
    assert!(problem.message.contains("larger than the limit of 4 MiB"), "{problem}");

    let doubling = |round: usize| format!("- {{op: copy, from: /a, path: {}}}\n", "/a".repeat((1_usize << round) + 1));
    let patch = "- {op: add, path: /a, value: {}}\n".to_owned() + &(0..16).map(doubling).collect::<String>();
    let problem = patched(Some("{kind: Deployment}"), &patch).unwrap_err();
    assert!(problem.message.contains("operation 8 nests it deeper than the limit"), "{problem}");
}

#[test]
fn a_patch_that_fails_says_why() {
    for (target, patch, words) in [
        ("{kind: Deploymnet}", "a: b", "did you mean `Deployment`"),
        ("{kind: Service, name: web}", "a: b", "did you mean `web-dns`"),
        ("{kind: Service}", "[{op: remove, path: /spec/x}]", "Service other/web-dns: operation 1 at `/spec/x`"),
        ("{kind: Service}", "[{op: remove, path: /metadata/name}]", "has no `metadata.name`"),
        ("{kind: Service}", "metadata: {labels: {a: 1}}", "`metadata.labels.a` is not a string"),
        ("{kind: Service}", "spec: {ports: [{name: a}]}", "`spec.ports` has an item with no `port`"),
        ("{kind: Service}", "spec: {$patch: remove}", "unknown `$patch`"),
        ("{kind: Widget}", "spec: {containers: [{name: a, $patch: delete}]}", "has no merge key"),
    ] {
        let problem = patched(Some(target), patch).unwrap_err().to_string();
        assert!(problem.contains(words), "{problem}");
    }
}

#[test]
fn bad_patches_values_and_rules_are_found_when_the_addon_is_read() {
    for (field, place, message, hint) in [
        ("patches: [{patch: [{op: remove, path: /a}]}]", "6:14", "needs a `target`", "kind: Deployment"),
        ("patches: [{patch: {spec: {}}}]", "6:14", "no `kind` and `metadata.name`", "target"),
        ("patches: [{patch: '[{op: add, path: a}]', target: {}}]", "6:14", "operation 1", "needs a `value`"),
        ("patches: [{patch: '# later', target: {}}]", "6:14", "is empty", "part of an object"),
        ("patches: [{patch: a.yaml, target: {}}]", "6:14", "neither a map nor a list", "part of an object"),
        ("patches: [{path: a, target: {name: '('}}]", "6:38", "is not valid", "regular expression"),
        ("patches: [{path: a, target: {labelSelector: a b}}]", "6:47", "is not valid", "--selector"),
        ("patches: [{target: {}}]", "6:13", "has no `patch` or `path`", "either"),
        ("valuesFrom: [{kind: secret, name: a}]", "6:23", "is not valid", "`Secret` or `ConfigMap`"),
        ("valuesFrom: [{kind: Secret, name: ../a}]", "6:37", "is not valid", "lower-case"),
        ("valuesFrom: [{kind: Secret, name: a, valuesKey: b}]", "6:40", "unknown field", "`key`"),
        ("valuesFrom: [{kind: Secret, name: a, targetPath: a..b}]", "6:52", "is not valid", "--set"),
        (
            r#"patches: [{target: {kind: A}, patch: "a: '${vars.a}'\n---\nb: c"}]"#,
            "6:13",
            "variables and several documents",
            "an entry of `patches`",
        ),
        ("health: [{kind: A, ready: 'status.a =='}]", "6:29", "is not valid", "not CEL"),
        ("health: [{kind: A, ready: status.a, skip: true}]", "6:12", "both `ready` and `skip`", "either"),
    ] {
        let head =
            "apiVersion: fitout.dev/v1alpha1\nkind: Addon\nmetadata: {name: a}\nspec:\n  source: {chart: {path: c}}";
        let problems = document::read("f", format!("{head}\n  {field}").as_bytes()).problems;
        assert_eq!(problems.len(), 1, "{field}: {problems:?}");
        assert_problem(&problems[0], place, message, hint);
    }
}
