use fitout_core::bundle::Item;
use fitout_core::steps::{Operation, Step, steps};

use crate::{annotated, bundle, object};

/// `a b` is applied, `(a b)` awaited, `(a=)` awaited for its properties, and `[a]` run as a hook.
fn outline(objects: &[String], operation: Operation) -> String {
    let names = |items: &[&Item]| items.iter().map(|item| item.object.name()).collect::<Vec<_>>().join(" ");
    let describe = |step: &Step| match step {
        Step::Apply(items) => names(items),
        Step::AwaitHealth(items) => format!("({})", names(items)),
        Step::AwaitProperties(item) => format!("({}=)", item.object.name()),
        Step::Hooks(_, batches) => batches.iter().map(|batch| format!("[{}]", names(batch))).collect(),
    };
    steps(&bundle("a", objects).unwrap(), operation).iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn definitions_precede_hooks_whatever_they_are_annotated_with() {
    let objects = [
        object("example.com/v1/Deployment", "custom", ""),
        object("admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration", "webhook", ""),
        object("apps/v1/Deployment", "web", ""),
        annotated("hook", "helm.sh/hook: pre-install"),
        object("v1/Namespace", "ns", "annotations: {kots.io/creation-phase: '9', helm.sh/hook: post-install}"),
    ];
    assert_eq!(outline(&objects, Operation::Install), "ns, (ns), [hook], web, webhook, custom, (web webhook custom)");
}

#[test]
fn each_operation_runs_its_own_hooks() {
    let hook = |event: &str| annotated(event, &format!("helm.sh/hook: {event}"));
    let mut objects = Vec::from(["pre-install", "post-upgrade", "pre-rollback", "pre-delete", "test"].map(hook));
    objects.push(annotated("x", ""));
    assert_eq!(outline(&objects, Operation::Install), "[pre-install], x, (x)");
    assert_eq!(outline(&objects, Operation::Upgrade), "x, (x), [post-upgrade]");
    assert_eq!(outline(&objects, Operation::Rollback), "[pre-rollback], x, (x)");
    assert_eq!(outline(&objects, Operation::Repair), "x, (x)");
}

#[test]
fn hook_jobs_of_one_weight_run_one_by_one_after_what_they_may_need() {
    let hook = |kind, name| object(kind, name, "annotations: {helm.sh/hook: pre-install}");
    let objects = [hook("batch/v1/Job", "b"), hook("batch/v1/Job", "a"), hook("v1/ServiceAccount", "z")];
    assert_eq!(outline(&objects, Operation::Install), "[z][a][b]");
}

#[test]
fn a_wave_is_a_barrier_and_a_phase_is_not() {
    let pair = |key: &str| [annotated("b", &format!("{key}: '+1'")), annotated("a", "")];
    assert_eq!(outline(&pair("argocd.argoproj.io/sync-wave"), Operation::Install), "a, (a), b, (b)");
    assert_eq!(outline(&pair("kots.io/creation-phase"), Operation::Install), "a, b, (a b)");
}

#[test]
fn a_kots_wait_cuts_its_batch() {
    let waits = annotated("b", "kots.io/wait-for-ready: 'true', kots.io/wait-for-properties: .data.k=v");
    assert_eq!(
        outline(&[annotated("a", ""), waits, annotated("c", "")], Operation::Install),
        "a b, (b), (b=), c, (a b c)"
    );
}

#[test]
fn exclude_overrules_when() {
    let objects = [annotated("in", "kots.io/exclude: f, kots.io/when: f"), annotated("out", "kots.io/when: '0'")];
    assert_eq!(outline(&objects, Operation::Install), "in, (in)");
}

#[test]
fn a_malformed_annotation_is_an_error_with_a_hint() {
    for (annotation, expected) in [
        ("kots.io/creation-phase: first", "whole number"),
        ("kots.io/exclude: maybe", "write \"true\""),
        ("kots.io/wait-for-properties: .status.phase", "path=value"),
        ("config.kubernetes.io/depends-on: ConfigMap/x", "group/Kind/name"),
        ("config.kubernetes.io/depends-on: /namespaces/ns/ConfigMap/confg", "did you mean `config`?"),
        ("config.kubernetes.io/depends-on: /namespaces/ns/ConfigMap/config", "ns/config -> ConfigMap ns/config"),
    ] {
        let problems = bundle("a", &[annotated("config", annotation)]).unwrap_err();
        assert!(problems[0].to_string().contains(expected), "{}", problems[0]);
    }
}
