//! What the user may set. The names are those of Gardener's component.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::duration::GoDuration;
use crate::selector::Labels;

const VERSION: &str = r"^v?1\.[0-9]{1,3}(\.[0-9]{1,3})?([-+].+)?$";
const MOST_WORKERS: u32 = 100_000;

/// The values of the component `kube-controller-manager`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(in crate::component) struct Values {
    /// The Kubernetes version of the cluster that runs the pods.
    #[schemars(pattern(VERSION))]
    pub(super) runtime_version: Option<String>,
    /// The Kubernetes version of the program. Defaults to that of the target cluster.
    #[schemars(pattern(VERSION))]
    pub(super) target_version: Option<String>,
    /// Defaults to Kubernetes' own image of `targetVersion`.
    #[schemars(pattern(r"^\S+$"))]
    pub(super) image: Option<String>,
    /// Defaults to 1.
    #[schemars(range(max = 1000))]
    pub(super) replicas: Option<u32>,
    pub(super) priority_class_name: String,
    pub(super) config: Config,
    /// Goes before the name of each object beside the pods, like `virtual-garden-`.
    #[schemars(length(max = 32), pattern(r"^([a-z][-a-z0-9]*)?$"))]
    pub(super) name_prefix: String,
    /// The autoscaler evicts a pod only to raise its requests.
    pub(super) is_scale_down_disabled: bool,
    /// The target has no nodes, so the controllers of nodes and volumes do not run.
    pub(super) is_workerless: bool,
    /// One CIDR, or one each of IPv4 and IPv6. With none, nodes are given no pod range.
    pub(super) pod_networks: Vec<String>,
    /// One CIDR, or one each of IPv4 and IPv6.
    pub(super) service_networks: Vec<String>,
    /// How long the certificates that it signs are valid. Defaults to `720h`.
    pub(super) cluster_signing_duration: Option<GoDuration>,
    pub(super) controller_workers: Workers,
    pub(super) controller_sync_periods: SyncPeriods,
    /// The API server's `--runtime-config`. The controllers that need a disabled API do not run.
    pub(super) runtime_config: BTreeMap<String, bool>,
    /// Labels for the objects on the target cluster.
    pub(super) managed_resource_labels: Labels,
    pub(super) secrets: Secrets,
}

/// Gardener's `KubeControllerManagerConfig`. A workerless cluster has a use for `featureGates` alone.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Config {
    pub(super) feature_gates: BTreeMap<String, bool>,
    pub(super) horizontal_pod_autoscaler: Autoscaler,
    /// The prefix length of each node's pod range; with two pod networks, of the IPv4 one.
    #[serde(rename = "nodeCIDRMaskSize")]
    #[schemars(range(min = 1, max = 128))]
    pub(super) node_cidr_mask_size: Option<u8>,
    /// The prefix length of each node's IPv6 pod range. Defaults to 64.
    #[serde(rename = "nodeCIDRMaskSizeIPv6")]
    #[schemars(range(min = 1, max = 128))]
    pub(super) node_cidr_mask_size_ipv6: Option<u8>,
    /// Defaults to `40s`, and before Kubernetes 1.27 to `2m`.
    pub(super) node_monitor_grace_period: Option<GoDuration>,
    /// Only before Kubernetes 1.27. Defaults to `2m`.
    pub(super) pod_eviction_timeout: Option<GoDuration>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Autoscaler {
    /// Defaults to `5m`.
    pub(super) cpu_initialization_period: Option<GoDuration>,
    /// Defaults to `5m`.
    pub(super) downscale_stabilization: Option<GoDuration>,
    /// Defaults to `30s`.
    pub(super) initial_readiness_delay: Option<GoDuration>,
    /// Defaults to `30s`.
    pub(super) sync_period: Option<GoDuration>,
    /// Defaults to 0.1.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub(super) tolerance: Option<f64>,
}

/// How many objects each controller works on at once.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Workers {
    /// Defaults to 15.
    #[schemars(range(min = 1, max = MOST_WORKERS))]
    pub(super) stateful_set: Option<u32>,
    /// Defaults to 50.
    #[schemars(range(max = MOST_WORKERS))]
    pub(super) deployment: Option<u32>,
    /// Defaults to 50.
    #[schemars(range(max = MOST_WORKERS))]
    pub(super) replica_set: Option<u32>,
    /// Defaults to 15.
    #[schemars(range(max = MOST_WORKERS))]
    pub(super) endpoint: Option<u32>,
    /// Defaults to 30.
    #[schemars(range(max = MOST_WORKERS))]
    pub(super) garbage_collector: Option<u32>,
    /// Defaults to 30. With 0 the controller is off in a workerless cluster, and has the program's default in others.
    #[schemars(range(max = MOST_WORKERS))]
    pub(super) namespace: Option<u32>,
    /// Defaults to 15. 0 acts as for `namespace`.
    #[schemars(range(max = MOST_WORKERS))]
    pub(super) resource_quota: Option<u32>,
    /// Defaults to 15.
    #[schemars(range(min = 1, max = 50))]
    pub(super) service_endpoint: Option<u32>,
    /// Defaults to 15. 0 acts as for `namespace`.
    #[schemars(range(max = MOST_WORKERS))]
    pub(super) service_account_token: Option<u32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct SyncPeriods {
    pub(super) resource_quota: Option<GoDuration>,
}

/// The caller's Secrets, in the namespace of the pods.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Secrets {
    /// Signs the server certificate, and is not mounted. Defaults to the Secret `ca`.
    pub(super) ca: Authority,
    /// What the target's pods trust its API server by. Defaults to `bundle.crt` in the Secret of `ca`.
    pub(super) ca_bundle: SecretKey,
    /// Signs client certificates. Defaults to the Secret `ca-client`.
    pub(super) ca_client: Authority,
    /// Signs the kubelets' server certificates, unless there are no workers. Defaults to the Secret `ca-kubelet`.
    pub(super) ca_kubelet: Authority,
    /// Signs ServiceAccount tokens. Defaults to `id_rsa` in the Secret `service-account-key`.
    pub(super) service_account_key: SecretKey,
    /// What Prometheus logs in with. Defaults to `token` in `shoot-access-prometheus-shoot`, or with a prefix `-garden`.
    pub(super) prometheus_token: SecretKey,
}

const NAME: &str = r"^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$";
const KEY: &str = r"^[-._a-zA-Z0-9]{1,253}$";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Authority {
    #[schemars(pattern(NAME))]
    name: Option<String>,
    /// The key that holds its certificate. Defaults to `ca.crt`.
    #[schemars(pattern(KEY))]
    certificate: Option<String>,
    /// The key that holds its private key. Defaults to `ca.key`.
    #[schemars(pattern(KEY))]
    private_key: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct SecretKey {
    #[schemars(pattern(NAME))]
    name: Option<String>,
    #[schemars(pattern(KEY))]
    key: Option<String>,
}

impl Authority {
    /// The Secret's name, and the keys of the certificate and the private key.
    pub(super) fn or<'a>(&'a self, name: &'a str) -> [&'a str; 3] {
        [(&self.name, name), (&self.certificate, "ca.crt"), (&self.private_key, "ca.key")].map(given_or)
    }
}

impl SecretKey {
    pub(super) fn or<'a>(&'a self, name: &'a str, key: &'a str) -> [&'a str; 2] {
        [(&self.name, name), (&self.key, key)].map(given_or)
    }
}

fn given_or<'a>((given, default): (&'a Option<String>, &'a str)) -> &'a str {
    given.as_deref().unwrap_or(default)
}
