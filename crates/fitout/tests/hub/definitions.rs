//! What the API server makes of the CRDs, with no hub running.

use std::sync::LazyLock;

use fitout_core::yaml;
use serde_json::{Value, json};

use crate::support::fleet::Fleet;

static HUB: LazyLock<Fleet> = LazyLock::new(Fleet::own);
const SOURCE: &str = "source: {chart: {path: chart}}";

fn object(kind: &str, name: &str, spec: &str) -> Value {
    let text =
        format!("{{apiVersion: fitout.dev/v1alpha1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}");
    yaml::read("test.yaml", text.as_bytes()).next().unwrap().unwrap().value
}

#[track_caller]
fn assert_kept_whole(object: &Value) {
    let (code, stored) = HUB.offer(object);
    assert!(code < 300, "{object}: {}", stored["message"]);
    assert_eq!(stored["spec"], object["spec"]);
}

#[track_caller]
fn assert_refused(object: &Value, reason: &str) {
    let (code, answer) = HUB.offer(object);
    assert!(code >= 400 && answer["message"].as_str().unwrap().contains(reason), "{object}: {answer}");
}

#[test]
fn what_a_file_may_say_is_stored_as_it_is() {
    let addons = [
        "values: {a: {b: [1, {c: null}], d: 0.5}, removed: null}",
        "configurationValues: '{\"a\": 1}', resolveConflicts: oVerWrite",
        "configurationValues: {a: 1}, resolveConflicts: {onCreate: OVERWRITE, onUpdate: Preserve}",
        "patches: [{patch: 'metadata: {}', target: {group: ''}}, {patch: [{op: remove, path: /a}], target: {}}, {path: p}]",
        "onFailure: '${vars.onFailure}', timeout: '${vars.timeout}', tags: {cost-centre: 1234, 'any text': ''}",
        "requires: [{name: a, version: '>=1'}, {provides: b}, {cluster: {defaultStorageClass: true}}]",
        "requires: [{matchLabels: {a: b}, matchExpressions: [{key: c, operator: Exists}]}]",
        "clusters: {selector: {matchLabels: {gpu: null}}, rollout: {maxConcurrency: 25%, maxFailures: 2, soak: 0}}",
        "clusters: {overrides: [{selector: {}, values: {a: null}, patches: [{patch: {kind: Pod, metadata: {name: a}}}]}]}",
        "health: [{kind: Service, skip: true}], valuesFrom: [{kind: Secret, name: a, from: hub}], clusterName: a",
    ];
    let others = [
        ("Cluster", "vars: {replicas: 3, debug: true, region: eu, empty: null}, kubeconfigSecretRef: {name: a}"),
        ("DeploymentConfig", "imagePullSecret: a, resources: {limits: {cpu: 0.5, memory: 1Gi}}"),
        ("DeploymentConfig", "imagePullSecret: {name: a}, tolerations: [{key: a, operator: '', effect: ''}]"),
        ("DeploymentConfig", "resources: [{containerID: 'deployments:a:*', resources: {limits: {cpu: 2}}}]"),
        (
            "AddonVersion",
            "name: a, version: 1.0.0, source: {kustomize: {path: a}}, configurationSchema: {type: object}",
        ),
    ];
    let specs = addons.map(|spec| ("Addon", format!("{SOURCE}, {spec}")));
    let specs = specs.into_iter().chain(others.map(|(kind, spec)| (kind, spec.to_owned())));
    for (index, (kind, spec)) in specs.enumerate() {
        let object = object(kind, &format!("valid-{index}"), &spec);
        let problems = fitout_core::document::read("test.json", object.to_string().as_bytes()).problems;
        assert!(problems.is_empty(), "{spec}: {problems:?}");
        assert_kept_whole(&object);
    }
    for entry in yaml::read("starter.yaml", fitout_core::catalog::STARTER.as_bytes()) {
        assert_kept_whole(&entry.unwrap().value);
    }
}

#[test]
fn a_map_that_is_emptied_stays() {
    for spec in [
        "values: {a: {b: 1}, c: 1}, clusters: {selector: {matchLabels: {a: b}}}",
        "values: {a: {}, c: null}, clusters: {selector: {}}",
        "values: {}, clusters: {}",
    ] {
        assert_kept_whole(&object("Addon", "emptied", &format!("{SOURCE}, {spec}")));
    }
    assert_kept_whole(&object("Cluster", "emptied", "vars: {a: b}"));
    assert_eq!(HUB.offer(&object("Cluster", "emptied", "")).0, 200);
}

#[test]
fn the_commonest_mistakes_are_refused() {
    let many_tags: Vec<_> = (0..51).map(|index| format!("t{index}: a")).collect();
    let beside_a_source = [
        ("values: {a: 1}, configurationValues: 'a: 1'", "keep one of `values` and `configurationValues`"),
        ("clusterName: a, clusters: {}", "keep one of `clusterName` and `clusters`"),
        ("requires: [{name: a, provides: b}]", "give exactly one of `name`"),
        ("patches: [{patch: {kind: Pod}, path: a}]", "give exactly one of `patch` and `path`"),
        ("health: [{kind: Pod}]", "give exactly one of `ready`"),
        ("valuesFrom: [{kind: Secret, name: a, from: hub, namespace: other}]", "cannot go with `from: hub`"),
        ("onFailure: Retry", "spec.onFailure"),
        ("version: 1.10", "expected string"),
        ("clusters: {selecter: {}}", "selecter: field not declared"),
        (&format!("tags: {{{}: a}}", "k".repeat(129)), "a tag's key has 1 to 128"),
        (&format!("tags: {{a: {}}}", "v".repeat(257)), "more than 256"),
        (&format!("tags: {{{}}}", many_tags.join(", ")), "at most 50"),
    ];
    for (spec, reason) in beside_a_source {
        assert_refused(&object("Addon", "invalid", &format!("{SOURCE}, {spec}")), reason);
    }
    for (source, reason) in [
        ("{}", "give exactly one of `chart`"),
        ("{chart: {path: a}, kustomize: {path: b}}", "give exactly one of `chart`"),
        ("{chart: {repo: 'https://example.com', name: a}}", "`repo` with `name` and `version`"),
        ("{manifests: {url: 'https://example.com'}}", "`url` and `sha256` go together"),
    ] {
        assert_refused(&object("Addon", "invalid", &format!("source: {source}")), reason);
    }
    assert_refused(&object("Addon", "with.dot", SOURCE), "an Addon's name has up to 63");
    assert_refused(&object("Cluster", "invalid", "vars: {release: 1.10}"), "spec.vars.release");

    assert_kept_whole(&object("Installation", "a.b", "addon: a, cluster: b"));
    assert_refused(&object("Installation", "a.b", "addon: a, cluster: c"), "cannot be changed");
    assert_refused(&object("Installation", "a.b", "addon: c, cluster: b"), "cannot be changed");
}

#[test]
fn a_new_object_is_listed_and_does_not_pass_for_ready() {
    let mut addon = object("Addon", "new", SOURCE);
    addon["status"] = json!({"observedGeneration": 1});
    HUB.offer(&addon);
    assert_eq!(HUB.get("addon/new")["status"], json!({"observedGeneration": -1}));
    let table = HUB.kubectl("get fitout --cache-dir fresh");
    assert!(table.contains("ROLLOUT") && table.contains("addon.fitout.dev/new"), "{table}");
}
