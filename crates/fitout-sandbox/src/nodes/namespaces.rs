//! Lets a namespace go when all that holds it is an APIService with no server behind it.
//!
//! The namespace controller empties the namespace, but will not finalize it while any API group fails discovery.
//! No pod serves such a group here, so it cannot hold any object.

use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client, Discovery, ResourceExt,
    api::{DynamicObject, ListParams, PostParams},
    discovery::{ApiGroup, Scope, verbs},
};

use super::watch::{Next, Simulate};

const CONTROLLER_FINALIZER: &str = "kubernetes";
/// The controller changes no condition when it finishes, so there is no event to wait for.
const RECHECK_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Namespaces;

impl Simulate for Namespaces {
    type Object = Namespace;

    async fn step(&self, client: &Client, namespace: &Namespace, _age: Duration) -> kube::Result<Next> {
        let Some(finalized) = finalized(namespace) else { return Ok(Next::AwaitChange) };
        let name = namespace.name_any();
        if !is_empty(client, &name).await? {
            return Ok(Next::After(RECHECK_INTERVAL));
        }
        let api = Api::<Namespace>::all(client.clone());
        api.replace_subresource("finalize", &name, &PostParams::default(), &finalized).await?;
        Ok(Next::AwaitChange)
    }
}

/// The conditions cannot be trusted on this: while the controller waits for pods to go, it reports no content.
async fn is_empty(client: &Client, namespace: &str) -> kube::Result<bool> {
    // Aggregated discovery is the kind that survives an unavailable group.
    let discovery = Discovery::new(client.clone()).run_aggregated().await?;
    let resources: Vec<_> = discovery.groups().flat_map(ApiGroup::resources_by_stability).collect();
    for (resource, capabilities) in resources {
        let is_content = capabilities.scope == Scope::Namespaced
            && [verbs::LIST, verbs::DELETE].iter().all(|verb| capabilities.supports_operation(verb));
        if is_content {
            let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
            if !api.list(&ListParams::default().limit(1)).await?.items.is_empty() {
                return Ok(false);
            }
        }
    }
    Ok(true)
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
