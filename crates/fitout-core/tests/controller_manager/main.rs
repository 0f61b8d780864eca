//! What the component `kube-controller-manager` renders, and how its leadership is judged.

#![allow(clippy::unwrap_used)]

mod command;
mod leadership;
mod objects;

use fitout_core::addon::Addon;
use fitout_core::apis::{Apis, Resource};
use fitout_core::component::{Component, Context};
use fitout_core::config::Config;
use serde_json::{Value, json};

const COMPONENT: Component = Component::KubeControllerManager;

fn addon() -> Addon {
    let spec = json!({"source": {"component": "kube-controller-manager"}, "namespace": "shoot"});
    serde_json::from_value(json!({"metadata": {"name": "kcm"}, "spec": spec})).unwrap()
}

/// `values` is the inside of a flow map. The cluster is of version 1.34.3, and serves `apis` too.
fn render(values: &str, apis: &[&str]) -> Result<Vec<Value>, Vec<String>> {
    let values = fitout_core::values::read("values.yaml", format!("{{{values}}}").as_bytes()).unwrap();
    let mut served = Apis::built_in();
    served.extend(apis.iter().map(|api| Resource::guess(&api.parse().unwrap()).unwrap()));
    let (addon, config, kubernetes) = (&addon(), &Config::default(), &"v1.34.3".parse().unwrap());
    let context = Context { addon, cluster: None, config, kubernetes, served: COMPONENT.served_by(&served) };
    match COMPONENT.render(values, &context) {
        Ok(objects) => Ok(objects.iter().map(|object| object.body()).collect()),
        Err(all) => Err(all
            .into_iter()
            .map(|it| format!("{} {}; {}", it.path, it.problem, it.hint.unwrap_or_default()))
            .collect()),
    }
}

#[track_caller]
fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap()
}

#[test]
fn what_the_program_would_reject_is_refused_by_name() {
    for (values, expected) in [
        ("replica: 1", "replica is not a known key; did you mean `replicas`?"),
        ("replicas: -1", "replicas must be at least 0"),
        ("targetVersion: 1.30", "targetVersion must be a string or null, but is a number; put it in quotes"),
        ("targetVersion: 1.24.0", "targetVersion is too old"),
        ("namePrefix: Garden-", "namePrefix must match"),
        ("controllerWorkers: {statefulSet: 0}", "controllerWorkers.statefulSet must be at least 1"),
        ("controllerWorkers: {serviceEndpoint: 0}", "controllerWorkers.serviceEndpoint must be at least 1"),
        ("controllerWorkers: {serviceEndpoint: 51}", "controllerWorkers.serviceEndpoint must be at most 50"),
        ("serviceNetworks: [10.0.0.0/8, 11.0.0.0/8, '::/0']", "serviceNetworks has 3 CIDRs"),
        ("podNetworks: [10.0.0.0/8, 11.0.0.0/8]", "podNetworks has two CIDRs of one family"),
        ("podNetworks: [10.0.0.0/8, 10.0.0.1]", "podNetworks[1] is no CIDR"),
        ("podNetworks: [10.0.0.0/25]", "podNetworks[0] is smaller than one node's range, a /24"),
        ("podNetworks: ['fd00::/32']", "podNetworks[0] holds more ranges of /64"),
        ("podNetworks: [10.0.0.0/8], config: {nodeCIDRMaskSize: 29}", "config.nodeCIDRMaskSize does not suit IPv4"),
        ("clusterSigningDuration: 30d", "clusterSigningDuration must match"),
        ("clusterSigningDuration: 999999h999999h999999h", "clusterSigningDuration is too long"),
        ("config: {nodeMonitorGracePeriod: 0s}", "config.nodeMonitorGracePeriod is too short"),
        ("config: {horizontalPodAutoscaler: {syncPeriod: 0.5s}}", "config.horizontalPodAutoscaler.syncPeriod is too"),
        ("config: {horizontalPodAutoscaler: {tolerance: 0}}", "config.horizontalPodAutoscaler.tolerance must be more"),
        ("config: {featureGates: {'A=true,B': true}}", "config.featureGates.A=true,B names no feature gate"),
        ("runtimeConfig: {app/v1: false}", "runtimeConfig.app/v1 names no API; did you mean `apps`?"),
        ("runtimeConfig: {apps: false}", "runtimeConfig.apps names no API"),
        ("managedResourceLabels: {a: 'b c'}", "managedResourceLabels.a is no valid label"),
        ("secrets: {ca: {name: a/b}}", "secrets.ca.name must match"),
    ] {
        let problems = render(values, &[]).expect_err(values);
        assert!(problems.len() == 1 && problems[0].starts_with(expected), "{values}: {problems:?}");
    }
}

#[test]
fn it_has_three_minutes_unless_the_user_says_otherwise() {
    let (mut addon, minutes) = (addon(), std::time::Duration::from_mins);
    assert_eq!((addon.timeout(None), addon.timeout(Some(minutes(9)))), (minutes(3), minutes(9)));
    addon.spec.timeout = "1m".parse().ok();
    assert_eq!(addon.timeout(Some(minutes(9))), minutes(1));
}
