//! Which nodes have a pod network. In a bare sandbox none has, until a network plugin's pod runs.

use std::{collections::BTreeSet, path::Path};

use k8s_openapi::api::core::v1::{Node, Pod, PodSpec};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::now;

/// For a plugin that an operator would install, where no operator runs.
const PROVIDES: &str = "sandbox.fitout.dev/cni";
/// Where a plugin puts the configuration that the container runtime waits for.
const CONFIGURATION: &str = "/etc/cni";

pub(super) const NOT_READY: &str = "no network plugin has started";

pub(super) struct Network {
    nodes: Vec<String>,
    lacking: Mutex<BTreeSet<String>>,
}

impl Network {
    pub(super) fn new(nodes: Vec<String>, is_bare: bool) -> Self {
        Self { lacking: Mutex::new(nodes.iter().filter(|_| is_bare).cloned().collect()), nodes }
    }

    /// The nodes that can run the pod.
    pub(super) async fn nodes_for(&self, spec: &PodSpec) -> Vec<&String> {
        let lacking = self.lacking.lock().await;
        self.nodes.iter().filter(|node| spec.host_network == Some(true) || !lacking.contains(*node)).collect()
    }

    pub(super) async fn holds_back(&self, spec: &PodSpec, node: &str) -> bool {
        spec.host_network != Some(true) && self.lacking.lock().await.contains(node)
    }

    /// If the pod, which has started, is a network plugin's, makes its nodes ready.
    pub(super) async fn welcome(&self, client: &Client, pod: &Pod, spec: &PodSpec) -> kube::Result<()> {
        let is_everywhere = pod.annotations().get(PROVIDES).is_some_and(|value| value == "true");
        let mut mounts = spec.volumes.iter().flatten().filter_map(|volume| volume.host_path.as_ref());
        let own_node =
            spec.node_name.as_ref().filter(|_| mounts.any(|mount| Path::new(&mount.path).starts_with(CONFIGURATION)));
        let mut lacking = self.lacking.lock().await;
        for node in self.nodes.iter().filter(|node| is_everywhere || own_node == Some(node)) {
            if lacking.contains(node) {
                let patch = Patch::Merge(json!({"status": {"conditions": [condition(true)]}}));
                Api::<Node>::all(client.clone()).patch_status(node, &PatchParams::default(), &patch).await?;
                lacking.remove(node);
            }
        }
        Ok(())
    }
}

/// A node's `Ready` condition.
pub(super) fn condition(is_ready: bool) -> Value {
    let (status, reason, message) =
        if is_ready { ("True", "Simulated", "") } else { ("False", "KubeletNotReady", NOT_READY) };
    json!({"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": now()})
}
