//! A cloud's load balancer controller.

use std::time::Duration;

use k8s_openapi::api::core::v1::Service;
use kube::{Client, ResourceExt};
use serde_json::json;

use super::{
    behaviour::Stage,
    now,
    watch::{Next, Simulate, patch_status},
};

/// The condition that says why a Service has no address.
const CONDITION: &str = "sandbox.fitout.dev/LoadBalancerReady";

pub(super) struct LoadBalancers;

impl Simulate for LoadBalancers {
    type Object = Service;

    async fn step(&self, client: &Client, service: &Service, age: Duration) -> kube::Result<Next> {
        // A class names some other controller.
        let is_ours = service
            .spec
            .as_ref()
            .is_some_and(|spec| spec.type_.as_deref() == Some("LoadBalancer") && spec.load_balancer_class.is_none());
        if !is_ours {
            return Ok(Next::AwaitChange);
        }
        let stage = Stage::of(service.annotations(), age);
        let (wants_address, problem) = match &stage {
            Stage::Starting { .. } => (false, None),
            Stage::Started => (true, None),
            Stage::Failed(problem) | Stage::Unfit(problem) => (false, Some((&problem.reason, &problem.message))),
        };

        let status = service.status.clone().unwrap_or_default();
        let has_address = status.load_balancer.and_then(|balancer| balancer.ingress).is_some_and(|all| !all.is_empty());
        let (ours, others): (Vec<_>, Vec<_>) =
            status.conditions.into_iter().flatten().partition(|condition| condition.type_ == CONDITION);
        let reported = ours.first().map(|condition| (&condition.reason, &condition.message));
        if has_address != wants_address || reported != problem {
            let ours = problem.map(|(reason, message)| {
                json!({
                    "type": CONDITION, "status": "False", "reason": reason, "message": message,
                    "lastTransitionTime": now(),
                })
            });
            let conditions: Vec<_> = others.iter().map(|condition| json!(condition)).chain(ours).collect();
            let ingress = wants_address.then(|| json!([{"ip": "127.0.0.1"}]));
            patch_status(client, service, json!({"loadBalancer": {"ingress": ingress}, "conditions": conditions}))
                .await?;
        }
        Ok(stage.next())
    }
}
