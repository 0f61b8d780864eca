//! Lets a namespace go when all that holds it is an APIService with no server behind it.
//!
//! The namespace controller empties the namespace, but will not finalize it while any API group fails discovery.
//! No pod serves such a group here, so it cannot hold any object.

use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, ResourceExt, api::PostParams};

use super::watch::{Next, Simulate};

const CONTROLLER_FINALIZER: &str = "kubernetes";

pub(super) struct Namespaces;

impl Simulate for Namespaces {
    type Object = Namespace;

    async fn step(&self, client: &Client, namespace: &Namespace, _age: Duration) -> kube::Result<Next> {
        if let Some(finalized) = finalized(namespace) {
            let api = Api::<Namespace>::all(client.clone());
            api.replace_subresource("finalize", &namespace.name_any(), &PostParams::default(), &finalized).await?;
        }
        Ok(Next::AwaitChange)
    }
}

/// The namespace without the controller's finalizer, if failed discovery is the controller's only complaint.
fn finalized(namespace: &Namespace) -> Option<Namespace> {
    namespace.metadata.deletion_timestamp.as_ref()?;
    let conditions = namespace.status.as_ref()?.conditions.as_ref()?;
    let complaints = conditions.iter().filter(|condition| condition.status == "True");
    if !complaints.map(|condition| condition.type_.as_str()).eq(["NamespaceDeletionDiscoveryFailure"]) {
        return None;
    }
    let mut finalized = namespace.clone();
    let finalizers = finalized.spec.as_mut()?.finalizers.as_mut()?;
    finalizers.remove(finalizers.iter().position(|name| name == CONTROLLER_FINALIZER)?);
    Some(finalized)
}
