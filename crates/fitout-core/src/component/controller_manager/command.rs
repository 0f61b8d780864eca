//! The program's command line.

use std::fmt::Display;

use ipnet::IpNet;

use super::duration::GoDuration;
use super::values::Values;
use super::{Instance, PORT, controllers};

pub(super) const CA: &str = "/srv/kubernetes/ca";
pub(super) const CA_CLIENT: &str = "/srv/kubernetes/ca-client";
pub(super) const CA_KUBELET: &str = "/srv/kubernetes/ca-kubelet";
pub(super) const ACCOUNT_KEY: &str = "/srv/kubernetes/service-account-key";
pub(super) const SERVER: &str = "/var/lib/kube-controller-manager-server";
pub(super) const ACCESS: &str = "/var/run/secrets/gardener.cloud/shoot/generic-kubeconfig";

const CIPHERS: [&str; 9] = [
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    "TLS_AES_128_GCM_SHA256",
    "TLS_AES_256_GCM_SHA384",
    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    "TLS_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
    "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
];

struct Line(Vec<String>);

impl Line {
    fn flag(&mut self, name: &str, value: impl Display) {
        self.0.push(format!("--{name}={value}"));
    }

    fn optional(&mut self, name: &str, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.flag(name, value));
    }

    fn list(&mut self, name: &str, items: impl Iterator<Item = impl Display>) {
        let items: Vec<_> = items.map(|item| item.to_string()).collect();
        self.optional(name, (!items.is_empty()).then(|| items.join(",")));
    }

    fn duration(&mut self, name: &str, given: Option<GoDuration>, default_seconds: u64) {
        self.flag(name, given.unwrap_or(GoDuration::seconds(default_seconds)));
    }

    fn signer(&mut self, name: &str, folder: &str) {
        self.flag(&format!("cluster-signing-{name}-cert-file"), format!("{folder}/ca.crt"));
        self.flag(&format!("cluster-signing-{name}-key-file"), format!("{folder}/ca.key"));
    }
}

pub(super) fn command(instance: &Instance) -> Vec<String> {
    let (values, workers) = (&instance.values, &instance.values.controller_workers);
    let mut line = Line(vec!["/usr/local/bin/kube-controller-manager".to_owned()]);
    for name in ["authentication-kubeconfig", "authorization-kubeconfig", "kubeconfig"] {
        line.flag(name, format!("{ACCESS}/kubeconfig"));
    }
    line.flag("kube-api-qps", 100);
    line.flag("kube-api-burst", 200);
    if !values.is_workerless {
        node_ranges(&mut line, values);
        for_workers(&mut line, values, instance.version.minor());
    }
    line.flag("cluster-name", instance.namespace);
    line.signer("kube-apiserver-client", CA_CLIENT);
    line.signer("legacy-unknown", CA_CLIENT);
    line.duration("cluster-signing-duration", values.cluster_signing_duration, 720 * 3600);
    line.flag("concurrent-endpoint-syncs", workers.endpoint.unwrap_or(15));
    line.flag("concurrent-gc-syncs", workers.garbage_collector.unwrap_or(30));
    line.flag("concurrent-service-endpoint-syncs", workers.service_endpoint.unwrap_or(15));
    line.flag("controllers", controllers::selection(values, instance.version.minor()));
    let unless_zero = |given: Option<u32>, default| Some(given.unwrap_or(default)).filter(|count| *count > 0);
    line.optional("concurrent-namespace-syncs", unless_zero(workers.namespace, 30));
    if let Some(count) = unless_zero(workers.resource_quota, 15) {
        line.flag("concurrent-resource-quota-syncs", count);
        line.optional("resource-quota-sync-period", values.controller_sync_periods.resource_quota);
    }
    line.optional("concurrent-serviceaccount-token-syncs", unless_zero(workers.service_account_token, 15));
    line.list("feature-gates", values.config.feature_gates.iter().map(|(name, is_on)| format!("{name}={is_on}")));
    line.flag("root-ca-file", format!("{CA}/bundle.crt"));
    line.flag("service-account-private-key-file", format!("{ACCOUNT_KEY}/id_rsa"));
    line.flag("secure-port", PORT);
    line.list("service-cluster-ip-range", cidrs(&values.service_networks));
    line.flag("tls-cert-file", format!("{SERVER}/tls.crt"));
    line.flag("tls-private-key-file", format!("{SERVER}/tls.key"));
    line.list("tls-cipher-suites", CIPHERS.iter());
    line.flag("use-service-account-credentials", true);
    line.flag("v", 2);
    line.0
}

fn node_ranges(line: &mut Line, values: &Values) {
    match values.pod_cidrs().collect::<Vec<_>>()[..] {
        // Told to allocate from no network, the program would exit.
        [] => return,
        [only] => line.optional("node-cidr-mask-size", values.node_mask(&only)),
        _ => {
            let config = &values.config;
            line.optional("node-cidr-mask-size-ipv4", config.node_cidr_mask_size);
            let ipv6 = config.node_cidr_mask_size_ipv6.or(config.node_cidr_mask_size.map(|_| 64));
            line.optional("node-cidr-mask-size-ipv6", ipv6);
        }
    }
    line.flag("allocate-node-cidrs", true);
    line.list("cluster-cidr", values.pod_cidrs());
}

fn for_workers(line: &mut Line, values: &Values, minor: u64) {
    let (config, workers) = (&values.config, &values.controller_workers);
    let scaler = &config.horizontal_pod_autoscaler;
    line.flag("attach-detach-reconcile-sync-period", GoDuration::seconds(60));
    line.signer("kubelet-client", CA_CLIENT);
    line.signer("kubelet-serving", CA_KUBELET);
    line.duration("horizontal-pod-autoscaler-downscale-stabilization", scaler.downscale_stabilization, 300);
    line.duration("horizontal-pod-autoscaler-initial-readiness-delay", scaler.initial_readiness_delay, 30);
    line.duration("horizontal-pod-autoscaler-cpu-initialization-period", scaler.cpu_initialization_period, 300);
    line.duration("horizontal-pod-autoscaler-sync-period", scaler.sync_period, 30);
    line.flag("horizontal-pod-autoscaler-tolerance", scaler.tolerance.unwrap_or(0.1));
    line.flag("leader-elect", true);
    line.duration("node-monitor-grace-period", config.node_monitor_grace_period, if minor < 27 { 120 } else { 40 });
    if minor < 27 {
        line.duration("pod-eviction-timeout", config.pod_eviction_timeout, 120);
    }
    line.flag("concurrent-deployment-syncs", workers.deployment.unwrap_or(50));
    line.flag("concurrent-replicaset-syncs", workers.replica_set.unwrap_or(50));
    line.flag("concurrent-statefulset-syncs", workers.stateful_set.unwrap_or(15));
}

fn cidrs(written: &[String]) -> impl Iterator<Item = IpNet> {
    written.iter().filter_map(|text| text.parse().ok()).map(|network: IpNet| network.trunc())
}

impl Values {
    pub(super) fn pod_cidrs(&self) -> impl Iterator<Item = IpNet> {
        cidrs(&self.pod_networks)
    }

    /// The prefix length of each node's part of a pod network, if one is given.
    pub(super) fn node_mask(&self, network: &IpNet) -> Option<u8> {
        let (config, is_alone) = (&self.config, self.pod_networks.len() == 1);
        match network {
            IpNet::V4(_) => config.node_cidr_mask_size,
            IpNet::V6(_) => config.node_cidr_mask_size_ipv6.or(config.node_cidr_mask_size.filter(|_| is_alone)),
        }
    }
}
