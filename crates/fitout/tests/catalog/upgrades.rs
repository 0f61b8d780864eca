//! `check --kube-version`, ahead of a cluster's upgrade.

use crate::common::{entry, sourced};
use crate::support::Scene;

const OLD_SCHEMA: &str = "{apiVersion: flowcontrol.apiserver.k8s.io/v1beta3, kind: FlowSchema, metadata: {name: old}}";

#[test]
fn everything_that_stands_in_the_way_is_listed_with_the_version_that_would_do() {
    let scene = Scene::offline();
    let entries = [
        entry("dns", "1.0.0", "compatibilities: [{clusterVersion: '1.31', default: true}]"),
        entry("dns", "1.1.0", "compatibilities: [{clusterVersion: '1.31'}, {clusterVersion: '1.32', default: true}]"),
        entry("stuck", "1.0.0", "compatibilities: [{clusterVersion: '<1.32'}]"),
        sourced("flow", "1.0.0", &format!("manifests: {{inline: '{OLD_SCHEMA}'}}"), ""),
        entry("flow", "2.0.0", ""),
    ];
    scene.write("catalog.yaml", &entries.concat()).wish("dns", "", "").wish("stuck", "", "").wish("flow", "1.0.0", "");
    scene
        .chart("picky", "", &[""])
        .write("picky/Chart.yaml", "{apiVersion: v2, name: picky, version: 1.0.0, kubeVersion: <1.32.0}");
    scene.chart("strict", "requires: [{cluster: {version: '<1.32'}}]", &[""]);
    scene.fitout("lock . --kube-version 1.31").ok();
    scene.fitout("check . --kube-version 1.31").ok();

    let ran = scene.fitout("check . --kube-version 1.32 -o json").exits(2);
    let errors = ran.json()["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} / {}", it["message"], it["hint"]))
        .collect::<Vec<_>>();
    let expected = [
        (
            "dns 1.0.0, which fitout.lock pins, does not support Kubernetes 1.32",
            "1.1.0 would do: move to it with `fitout lock PATH --update=dns --kube-version 1.32`",
        ),
        ("stuck 1.0.0, which fitout.lock pins, does not support Kubernetes 1.32", "no version in the catalog would do"),
        (
            "flow: FlowSchema old: Kubernetes 1.32 removed flowcontrol.apiserver.k8s.io/v1beta3/FlowSchema",
            "the catalog's 2.0.0",
        ),
        ("kubeVersion", "take a version of the chart that supports this cluster"),
        ("strict requires Kubernetes <1.32", ""),
    ];
    assert_eq!(errors.len(), expected.len(), "{errors:#?}");
    for (message, hint) in expected {
        assert!(
            errors.iter().any(|error| error.contains(message) && error.contains(hint)),
            "no `{message}` in {errors:#?}"
        );
    }
}

#[test]
fn a_chart_that_asks_for_a_removed_api_before_it_uses_it_passes() {
    let scene = Scene::offline();
    let version = r#"{{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}v1beta1{{ else }}v1{{ end }}"#;
    scene.chart(
        "careful",
        "",
        &[&format!("apiVersion: policy/{version}\nkind: PodDisruptionBudget\nmetadata: {{name: a}}")],
    );
    scene.fitout("check . --kube-version 1.34").ok();
}

#[test]
fn a_version_that_a_dependant_rules_out_is_not_said_to_do() {
    let scene = Scene::offline();
    let entries = [
        entry("base", "1.0.0", "compatibilities: [{clusterVersion: '1.34'}]"),
        entry("base", "2.0.0", ""),
        entry("app", "1.0.0", "requires: [{name: base, version: <2}]"),
    ];
    scene.write("catalog.yaml", &entries.concat()).wish("base", "", "").wish("app", "", "");
    scene.fitout("check . --kube-version 1.34").ok().says("is not pinned, so 1.0.0 was chosen");
    scene.fitout("lock . --kube-version 1.34").ok();
    scene.fitout("check . --kube-version 1.35").exits(2).says("2.0.0 would fit the cluster, but app requires base <2");
    scene.fitout("check . --kube-version 135").exits(2).says("like `1.34`");
}
