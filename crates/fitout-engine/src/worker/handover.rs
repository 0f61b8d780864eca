//! Moving the ownership of an object's fields between Fitout and other tools.

use fitout_core::adoption::{self, HELM, RELEASE_NAME, RELEASE_NAMESPACE};
use fitout_core::apis::Resource;
use fitout_core::conflict::Settlement;
use fitout_core::marks;
use fitout_core::object::ObjectId;
use serde_json::{Value, json};

use super::Worker;
use crate::cluster::{Backoff, Call, ClusterError, call};

impl Worker {
    /// Makes the fields of the tool that installed an object ours, before we first apply it.
    pub(crate) async fn inherit(
        &self,
        resource: &Resource,
        id: &ObjectId,
        settlement: &Settlement,
    ) -> Result<(), ClusterError> {
        let path = call::path(resource, id);
        let live: Value = self.at(id)?.cluster.json(Call::get(&path).metadata_only()).await?;
        if live["metadata"]["managedFields"].is_null() {
            // An apply that sets nothing has the server note the earlier fields as `before-first-apply`.
            self.insist(id, Call::apply(path, identity(resource, id).to_string(), false), false).await?;
        }
        let left_to_others = settlement.amendments.iter().filter(|(_, value)| value.is_none()).map(|(path, _)| path);
        let inherit = |live: &Value| {
            let mut spared = adoption::irreplaceable(&id.kind, live, &settlement.wanted);
            spared.extend(left_to_others.clone().cloned());
            Some(json!({"managedFields": adoption::inherited_fields(live, &spared)?}))
        };
        self.patch_metadata(resource, id, inherit).await
    }

    /// Removes Fitout's marks, and leaves the object as Helm's `release`, or else as kubectl's.
    pub(crate) async fn let_go(
        &self,
        resource: &Resource,
        id: &ObjectId,
        release: Option<(&str, &str)>,
    ) -> Result<(), ClusterError> {
        if let Some((name, namespace)) = release {
            let marks = json!({
                "labels": {"app.kubernetes.io/managed-by": "Helm"},
                "annotations": {RELEASE_NAME: name, RELEASE_NAMESPACE: namespace},
            });
            self.patch_metadata(resource, id, |_| Some(marks.clone())).await?;
        }
        let heir = if release.is_some() { HELM } else { "kubectl" };
        let unmark = |live: &Value| {
            Some(json!({
                "labels": {marks::MANAGED: null, marks::ADDON: null},
                "annotations": {marks::DIGEST: null, marks::CREATED: null, marks::HOST: null},
                "managedFields": adoption::bequeathed_fields(live, heir),
            }))
        };
        self.patch_metadata(resource, id, unmark).await
    }

    /// Sends the patch that `make` gives for the live metadata, again if the object changes meanwhile.
    async fn patch_metadata(
        &self,
        resource: &Resource,
        id: &ObjectId,
        make: impl Fn(&Value) -> Option<Value>,
    ) -> Result<(), ClusterError> {
        let (path, mut backoff) = (call::path(resource, id), Backoff::default());
        loop {
            let mut live: Value = self.at(id)?.cluster.json(Call::get(&path).metadata_only()).await?;
            live["apiVersion"] = resource.api_version.as_str().into();
            let Some(mut metadata) = make(&live) else { return Ok(()) };
            metadata["resourceVersion"] = live["metadata"]["resourceVersion"].take();
            match self
                .insist(id, Call::merge_patch(path.clone(), &json!({"metadata": metadata})).metadata_only(), false)
                .await
            {
                Err(ClusterError::Conflict(_)) => backoff.pause().await,
                result => return result.map(drop),
            }
        }
    }
}

/// An apply request that sets nothing.
pub(crate) fn identity(resource: &Resource, id: &ObjectId) -> Value {
    json!({"apiVersion": resource.api_version, "kind": id.kind.kind, "metadata": {"name": id.name}})
}
