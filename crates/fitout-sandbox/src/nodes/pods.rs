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
    behaviour::{Problem, Stage},
    network::{NOT_READY, Network},
    pod_status,
    watch::{Next, Simulate, api_of, patch_status},
};

/// A pod hears of no change when a node gets its network.
const NETWORK_RECHECK: Duration = Duration::from_millis(100);

pub(super) struct Pods {
    pub(super) network: Network,
}

impl Simulate for Pods {
    type Object = Pod;

    async fn step(&self, client: &Client, pod: &Pod, age: Duration) -> kube::Result<Next> {
        let Some(spec) = &pod.spec else { return Ok(Next::AwaitChange) };
        if pod.metadata.deletion_timestamp.is_some() {
            finish_deletion(client, pod).await?;
        } else if spec.node_name.is_none() {
            if spec.scheduling_gates.as_ref().is_none_or(Vec::is_empty) {
                return self.bind(client, pod, spec).await;
            }
        } else if !pod_status::has_ended(pod) {
            let is_held = self.network.holds_back(spec, spec.node_name.as_deref().unwrap_or_default()).await;
            let stage = match is_held {
                true => Stage::Unfit(Problem { reason: "NetworkNotReady".into(), message: NOT_READY.into() }),
                false => Stage::of(pod.annotations(), age),
            };
            if matches!(stage, Stage::Started) {
                self.network.welcome(client, pod, spec).await?;
            }
            if let Some(status) = pod_status::update(pod, spec, &stage) {
                patch_status(client, pod, status).await?;
            }
            return Ok(if is_held { Next::After(NETWORK_RECHECK) } else { stage.next() });
        }
        Ok(Next::AwaitChange)
    }
}

impl Pods {
    async fn bind(&self, client: &Client, pod: &Pod, spec: &PodSpec) -> kube::Result<Next> {
        let fit = self.network.nodes_for(spec).await;
        let any = || (!fit.is_empty()).then(|| fit[rand::random_range(0..fit.len())]);
        let Some(node) = required_node(spec).or_else(any) else {
            if pod.status.as_ref().is_none_or(|status| status.conditions.is_none()) {
                let message = format!("no node is ready: {NOT_READY}");
                let condition =
                    json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
                patch_status(client, pod, json!({"conditions": [condition]})).await?;
            }
            return Ok(Next::After(NETWORK_RECHECK));
        };
        let name = pod.name_any();
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": name, "uid": pod.uid()},
            "target": {"kind": "Node", "name": node},
        });
        let api = api_of(client, pod);
        api.create_subresource::<_, IgnoredAny>("binding", &name, &PostParams::default(), &binding).await?;
        Ok(Next::AwaitChange)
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
