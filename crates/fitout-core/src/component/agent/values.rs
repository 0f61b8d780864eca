//! What the user may set. The names are those of Open Cluster Management's agents.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::{PullPolicy, Toleration};
use crate::selector::Labels;

/// The values of the component `agent`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(in crate::component) struct Values {
    /// It reaches the hub at its own cluster's address. Defaults to the Cluster's label `local-cluster`.
    pub(super) on_hub_cluster: Option<bool>,
    /// It never uninstalls the hub that runs beside it. Defaults to the Cluster's annotation `on-multicluster-hub`.
    pub(super) on_multicluster_hub: Option<bool>,
    pub(super) global: Global,
    /// One works, and the others stand by. Defaults to 1.
    #[schemars(range(min = 1, max = 5))]
    pub(super) replicas: Option<u32>,
    pub(super) log_level: Option<LogLevel>,
    pub(super) priority_class_name: Option<String>,
    /// For a cluster whose network the agent itself is to install.
    pub(super) host_network: bool,
    /// In place of those for infrastructure nodes.
    pub(super) tolerations: Option<Vec<Toleration>>,
    /// As in a pod.
    pub(super) affinity: Option<Map<String, Value>>,
    /// As in a container.
    pub(super) resources: Option<Map<String, Value>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Global {
    pub image_overrides: Images,
    pub image_pull_policy: Option<PullPolicy>,
    /// A Secret beside the pod.
    pub image_pull_secret: String,
    pub node_selector: Labels,
    pub proxy_config: BTreeMap<ProxyVariable, String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Images {
    /// Defaults to the image that the hub has for its agents.
    #[schemars(pattern(r"^\S+$"))]
    pub fitout_agent: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(super) enum ProxyVariable {
    #[serde(rename = "HTTP_PROXY")]
    Http,
    #[serde(rename = "HTTPS_PROXY")]
    Https,
    #[serde(rename = "NO_PROXY")]
    Exceptions,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}
