//! What a `DeploymentConfig` and a role do to rendered objects.

#![allow(clippy::unwrap_used)]

mod identity;
mod images;
mod pods;
mod proxy;

use fitout_core::config::Config;
use fitout_core::diagnostic::Place;
use fitout_core::manifest;
use fitout_core::object::Object;
use serde_json::{Value, json};

fn yaml(text: &str) -> Value {
    fitout_core::yaml::read("test.yaml", text.as_bytes()).next().unwrap().unwrap().value
}

fn config(text: &str) -> Config {
    serde_json::from_value(yaml(text)).unwrap()
}

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    object.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    object
}

fn workload(kind: &str, name: &str, pod: &str) -> Value {
    object("apps/v1", kind, name, json!({"spec": {"template": {"spec": yaml(pod)}}}))
}

fn placed(bodies: &[Value]) -> Vec<(Object, Place)> {
    bodies.iter().flat_map(|body| manifest::read("test.json", body.to_string().as_bytes()).unwrap()).collect()
}

/// The objects under a config, which a second application must leave as they are.
#[track_caller]
fn applied(spec: &str, bodies: &[Value]) -> Vec<Value> {
    let (config, mut once) = (config(spec), placed(bodies));
    config.apply(&mut once, "home");
    let mut twice = once.clone();
    config.apply(&mut twice, "home");
    assert_eq!(once, twice, "the second application changed something");
    once.iter().map(|(object, _)| object.body()).collect()
}

#[track_caller]
fn pod_under(spec: &str, pod: &str) -> Value {
    applied(spec, &[workload("Deployment", "web", pod)])[0]["spec"]["template"]["spec"].take()
}

#[test]
fn a_field_that_is_not_set_overrides_nothing() {
    let lower = config(
        "{installNamespace: agents, tolerations: [{key: a}], vars: {a: '1', b: '1'},
          proxy: {httpProxy: 'http://one', noProxy: .svc}}",
    );
    let upper = config("{nodeSelector: {a: b}, tolerations: [], vars: {b: '2'}, proxy: {httpProxy: 'http://two'}}");
    let expected = "{installNamespace: agents, nodeSelector: {a: b}, tolerations: [], vars: {a: '1', b: '2'},
                     proxy: {httpProxy: 'http://two', noProxy: .svc}}";
    assert_eq!(json!(upper.over(&lower)), yaml(expected));
}

#[test]
fn charts_get_only_the_global_values_that_are_set() {
    assert!(config("{installNamespace: a, nodeSelector: {}, proxy: {noProxy: .svc}}").chart_values().is_empty());
    let full = config(
        "{nodeSelector: {a: b}, imagePullPolicy: Never, imagePullSecret: {name: login, namespace: vault},
          imageOverrides: {my_agent: 'm.io/agent:2'}, proxy: {httpsProxy: 'http://p:1', noProxy: .svc},
          resources: [{containerID: 'jobs:*:main', resources: {limits: {cpu: 2}}}]}",
    );
    let expected = "{nodeSelector: {a: b}, imagePullPolicy: Never, imagePullSecret: login,
        imageOverrides: {my_agent: 'm.io/agent:2'}, proxyConfig: {HTTPS_PROXY: 'http://p:1', NO_PROXY: .svc},
        resourceRequirements: [{containerIDRegex: '^(jobs):.+:(main)$', resources: {limits: {cpu: '2'}}}]}";
    assert_eq!(Value::from(full.chart_values()), yaml(expected));
}
