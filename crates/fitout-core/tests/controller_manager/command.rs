use std::collections::BTreeMap;

use crate::{of_kind, render};

#[track_caller]
fn flags(values: &str) -> BTreeMap<String, String> {
    let objects = render(values, &[]).unwrap();
    let command = of_kind(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]["command"].as_array();
    let pairs = command.unwrap()[1..].iter().map(|flag| flag.as_str().unwrap()[2..].split_once('=').unwrap());
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// `expected` has `name=value` for a flag that is there, and `name` for one that is not.
#[track_caller]
fn check(values: &str, expected: &str) {
    let flags = flags(values);
    for word in expected.split_whitespace() {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        assert_eq!(flags.get(name).map(String::as_str), value, "--{name} for {values}");
    }
}

fn disabled(values: &str) -> String {
    flags(values)["controllers"].split(',').filter_map(|name| name.strip_prefix('-')).collect::<Vec<_>>().join(" ")
}

#[test]
fn no_values_give_gardeners_defaults() {
    check(
        "",
        "cluster-name=shoot controllers=*,bootstrapsigner,tokencleaner cluster-signing-duration=720h0m0s
         concurrent-gc-syncs=30 concurrent-deployment-syncs=50 horizontal-pod-autoscaler-tolerance=0.1
         horizontal-pod-autoscaler-downscale-stabilization=5m0s node-monitor-grace-period=40s leader-elect=true
         pod-eviction-timeout allocate-node-cidrs cluster-cidr service-cluster-ip-range feature-gates",
    );
}

#[test]
fn values_become_flags_with_durations_as_go_writes_them() {
    check(
        "clusterSigningDuration: 1.5h, controllerSyncPeriods: {resourceQuota: 60s}, controllerWorkers: {garbageCollector: 250},
         config: {featureGates: {B: false, A: true}, nodeMonitorGracePeriod: 1m0.25s,
                  horizontalPodAutoscaler: {initialReadinessDelay: 1500us, tolerance: 0.25}}",
        "cluster-signing-duration=1h30m0s resource-quota-sync-period=1m0s concurrent-gc-syncs=250
         feature-gates=A=true,B=false node-monitor-grace-period=1m0.25s horizontal-pod-autoscaler-sync-period=30s
         horizontal-pod-autoscaler-initial-readiness-delay=1.5ms horizontal-pod-autoscaler-tolerance=0.25",
    );
}

#[test]
fn flags_follow_the_version() {
    check("targetVersion: 1.26.9", "node-monitor-grace-period=2m0s pod-eviction-timeout=2m0s");
    check(
        "targetVersion: v1.27.0-eks-1, config: {podEvictionTimeout: 1m}",
        "node-monitor-grace-period=40s pod-eviction-timeout",
    );
}

#[test]
fn node_ranges_follow_the_networks() {
    let mask = "config: {nodeCIDRMaskSize: 25}";
    check(
        &format!("podNetworks: [10.1.2.3/16], {mask}"),
        "allocate-node-cidrs=true cluster-cidr=10.1.0.0/16 node-cidr-mask-size=25 node-cidr-mask-size-ipv4",
    );
    check(
        &format!("podNetworks: ['fd00::/56', 10.1.0.0/16], serviceNetworks: [10.2.0.0/16, 'fd01::/112'], {mask}"),
        "cluster-cidr=fd00::/56,10.1.0.0/16 service-cluster-ip-range=10.2.0.0/16,fd01::/112
         node-cidr-mask-size node-cidr-mask-size-ipv4=25 node-cidr-mask-size-ipv6=64",
    );
    check(
        "podNetworks: ['fd00::/64'], config: {nodeCIDRMaskSize: 64, nodeCIDRMaskSizeIPv6: 80}",
        "node-cidr-mask-size=80",
    );
}

#[test]
fn a_workerless_cluster_needs_less() {
    let none = "controllerWorkers: {namespace: 0, serviceAccountToken: 0}, podNetworks: [10.0.0.0/8]";
    check(
        &format!("isWorkerless: true, {none}"),
        "cluster-cidr node-monitor-grace-period cluster-signing-kubelet-serving-cert-file concurrent-namespace-syncs
         concurrent-resource-quota-syncs=15",
    );
    assert_eq!(
        disabled(&format!("isWorkerless: true, targetVersion: 1.33.0, {none}")),
        "attachdetach cloud-node-lifecycle device-taint-eviction-controller endpoint ephemeral-volume namespace nodeipam \
         nodelifecycle persistentvolume-binder persistentvolume-expander pv-protection serviceaccount-token ttl"
    );
    check(none, "concurrent-namespace-syncs controllers=*,bootstrapsigner,tokencleaner");
}

#[test]
fn a_controller_stops_with_its_api() {
    for (version, switches, expected) in [
        (
            "1.34",
            "apps/v1: false, batch/v1: true, example.com/v1: false",
            "daemonset deployment replicaset statefulset",
        ),
        ("1.34", "rbac.authorization.k8s.io/v1: false", "clusterrole-aggregation"),
        ("1.34", "batch/v1/cronjobs: false", "cronjob"),
        ("1.34", "batch/v1: false, batch/v1/jobs: true", "cronjob"),
        ("1.34", "api/beta: false, api/alpha: false", ""),
        ("1.32", "networking.k8s.io/v1: false", ""),
        ("1.33", "networking.k8s.io/v1: false", "service-cidr-controller"),
        ("1.33", "resource.k8s.io/v1beta1: false", "device-taint-eviction-controller resource-claim-controller"),
        ("1.34", "resource.k8s.io/v1beta1: false", ""),
    ] {
        assert_eq!(
            disabled(&format!("targetVersion: '{version}', runtimeConfig: {{{switches}}}")),
            expected,
            "{switches}"
        );
    }
    let core = &flags("runtimeConfig: {v1: false}")["controllers"];
    assert!(core.starts_with("*,-attachdetach,-bootstrapsigner,-cloud-node-lifecycle,"), "{core}");
    assert_eq!(&flags("runtimeConfig: {api/v1: false}")["controllers"], core);
    let but_core = disabled("runtimeConfig: {api/all: false, v1: true}");
    assert!(but_core.contains("statefulset") && !but_core.contains("namespace"), "{but_core}");
}
