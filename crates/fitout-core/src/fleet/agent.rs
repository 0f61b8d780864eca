//! A cluster that the hub cannot reach, and the agent there that fetches its work.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::addon::Timeout;
use crate::digest::Digest;
use crate::selector::Labels;
use crate::version::Version;

/// The name of the agent's own Addon.
pub const AGENT: &str = "fitout-agent";
/// The key of its image in an image manifest, and in `global.imageOverrides`.
pub const AGENT_IMAGE_KEY: &str = "fitout_agent";
/// A Cluster's annotation. With any value, the hub leaves its agent as it is.
pub const DISABLE_AUTO_IMPORT: &str = "import.open-cluster-management.io/disable-auto-import";
/// A Cluster's annotation: a DeploymentConfig for its agent alone.
pub(crate) const KLUSTERLET_CONFIG: &str = "agent.open-cluster-management.io/klusterlet-config";
const USUAL_HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentSpec {
    /// The fingerprint of the one agent that gets the cluster's work. Removing it revokes that agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Digest>,
    /// How often the agent says that it is there. Defaults to `10s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<Timeout>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentStatus {
    /// The hub's namespace for this cluster, which is all that its agent may read.
    pub namespace: String,
    /// The fingerprint of an agent that waits to be accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Digest>,
    /// The version of Fitout that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
}

impl AgentSpec {
    pub(crate) const SHORTEST_HEARTBEAT: Duration = Duration::from_secs(1);

    pub fn heartbeat(&self) -> Duration {
        self.heartbeat.map_or(USUAL_HEARTBEAT, |it| it.0.max(Self::SHORTEST_HEARTBEAT))
    }
}

/// The release that a ConfigMap with these labels lists the images of, if it is such a manifest.
pub fn manifest_release(labels: &Labels) -> Option<Version> {
    labels.get("ocm-configmap-type").filter(|it| *it == "image-manifest")?;
    labels.get("ocm-release-version")?.parse().ok()
}
