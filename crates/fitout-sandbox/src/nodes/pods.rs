//! A pod's life: bound to a node, started, and removed when deleted.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::{
    Client, ResourceExt,
    api::{DeleteParams, PostParams, Preconditions},
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    behaviour::Stage,
    pod_status,
    watch::{Next, Simulate, api_of, patch_status},
};

pub(super) struct Pods {
    /// Never empty.
    pub(super) node_names: Vec<String>,
}

impl Simulate for Pods {
    type Object = Pod;

    async fn step(&self, client: &Client, pod: &Pod, age: Duration) -> kube::Result<Next> {
        let Some(spec) = &pod.spec else { return Ok(Next::AwaitChange) };
        if pod.metadata.deletion_timestamp.is_some() {
            finish_deletion(client, pod).await?;
        } else if spec.node_name.is_none() {
            if spec.scheduling_gates.as_ref().is_none_or(Vec::is_empty) {
                self.bind(client, pod, spec).await?;
            }
        } else if !pod_status::has_ended(pod) {
            let stage = Stage::of(pod.annotations(), age);
            if let Some(status) = pod_status::update(pod, spec, &stage) {
                patch_status(client, pod, status).await?;
            }
            return Ok(stage.next());
        }
        Ok(Next::AwaitChange)
    }
}

impl Pods {
    async fn bind(&self, client: &Client, pod: &Pod, spec: &PodSpec) -> kube::Result<()> {
        let node =
            required_node(spec).unwrap_or_else(|| &self.node_names[rand::random_range(0..self.node_names.len())]);
        let name = pod.name_any();
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": name, "uid": pod.uid()},
            "target": {"kind": "Node", "name": node},
        });
        let api = api_of(client, pod);
        api.create_subresource::<_, IgnoredAny>("binding", &name, &PostParams::default(), &binding).await.map(drop)
    }
}

/// The node that the DaemonSet controller made this pod for.
fn required_node(spec: &PodSpec) -> Option<&String> {
    let affinity = spec.affinity.as_ref()?.node_affinity.as_ref()?;
    let terms = &affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms;
    let mut fields = terms.iter().flat_map(|term| term.match_fields.iter().flatten());
    fields.find(|field| field.key == "metadata.name" && field.operator == "In")?.values.as_ref()?.first()
}

async fn finish_deletion(client: &Client, pod: &Pod) -> kube::Result<()> {
    if !pod.finalizers().is_empty() && !pod_status::has_ended(pod) {
        // A Job may keep its finalizer on a pod until the pod has ended.
        patch_status(client, pod, json!({"phase": "Failed"})).await?;
    } else if pod.metadata.deletion_grace_period_seconds != Some(0) {
        // The UID spares a StatefulSet's next pod, which has the same name.
        let params = DeleteParams::default()
            .grace_period(0)
            .preconditions(Preconditions { uid: pod.uid(), resource_version: None });
        api_of(client, pod).delete(&pod.name_any(), &params).await?;
    }
    Ok(())
}
