//! Deleting objects, and waiting until they are gone.

use fitout_core::apis::Resource;
use fitout_core::bundle::Item;
use fitout_core::health;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::object::ObjectId;
use fitout_core::{marks, workload};
use futures::future::join_all;
use serde_json::{Value, json};

use super::{Failure, Worker};
use crate::cluster::{Call, ClusterError, Live, Query, Store, View, call, found};

impl Worker {
    /// Where an object of a recorded kind is, and its metadata. A kind that is not served has no objects,
    /// unless its API is merely down.
    pub(crate) async fn find(&self, id: &ObjectId) -> Result<Option<(Resource, Value)>, Failure> {
        let there = self.at(id)?;
        let mut apis = there.discovery.apis();
        if apis.preferred(&id.kind).is_none() {
            apis = there.discovery.refresh().await?;
        }
        let Some(resource) = apis.preferred(&id.kind) else {
            if apis.is_unavailable(&id.kind.group) && !there.is_sandbox {
                let hint = "repair or delete its APIService, then repeat the command".to_owned();
                return Err(Issue::about(
                    id,
                    IssueCode::DeletionStuck,
                    "its API does not answer, so it may still exist",
                )
                .hint(hint)
                .into());
            }
            return Ok(None);
        };
        let answer = found(self.insist(id, Call::get(call::path(resource, id)).metadata_only(), false).await);
        let live = answer.and_then(|answer| answer.map(|json| Live::parse(&json, View::Metadata)).transpose());
        Ok(live.map_err(|error| error.about(id))?.map(|live| (resource.clone(), live.value())))
    }

    /// Whether the live object is still this add-on's to delete.
    pub(crate) fn owns(&self, id: &ObjectId, live: &Value) -> bool {
        match () {
            () if id.kind.is_namespace() => live["metadata"]["annotations"][marks::CREATED].is_string(),
            () if id.kind.is_crd() => live["metadata"]["labels"][marks::MANAGED].is_string(),
            () => marks::owner(live) == Some(self.addon.as_str()),
        }
    }

    /// Deletes the object, unless it is gone or somebody else's by now.
    pub(crate) async fn remove(&self, id: &ObjectId) -> Result<(), Failure> {
        let Some((resource, live)) = self.find(id).await?.filter(|(_, live)| self.owns(id, live)) else {
            return Ok(());
        };
        self.delete(&resource, id, live["metadata"]["uid"].text()).await.map_err(|error| error.about(id).into())
    }

    pub(crate) async fn remove_all(&self, items: Vec<&Item>) -> Result<(), Failure> {
        Failure::gather(join_all(items.iter().map(|item| self.remove(item.id())).collect::<Vec<_>>()).await).map(drop)
    }

    /// Deletes the object with this UID. A workload is gone only once its pods are.
    pub(crate) async fn delete(&self, resource: &Resource, id: &ObjectId, uid: &str) -> Result<(), ClusterError> {
        let policy = if workload::runs_pods(&id.kind) && id.kind.kind != "Pod" { "Foreground" } else { "Background" };
        self.delete_by(policy, resource, id, uid).await
    }

    /// Deletes the object with this UID, and leaves what it owns for its successor.
    pub(crate) async fn vacate(&self, resource: &Resource, id: &ObjectId, uid: &str) -> Result<(), ClusterError> {
        self.delete_by("Orphan", resource, id, uid).await
    }

    async fn delete_by(&self, policy: &str, resource: &Resource, id: &ObjectId, uid: &str) -> Result<(), ClusterError> {
        let options = json!({"propagationPolicy": policy, "preconditions": {"uid": uid}});
        let answer = match self.insist(id, Call::delete(call::path(resource, id), &options), false).await {
            Err(ClusterError::NotFound(_) | ClusterError::Conflict(_)) => return Ok(()),
            answer => Live::parse(&answer?, View::Metadata)?,
        };
        match answer.identity().deletion_timestamp {
            Some(_) => self.await_gone(call::collection(resource, id.namespace.as_deref()), id, uid).await,
            None => Ok(()),
        }
    }

    /// Finalizers are named and never stripped: they guard something outside the cluster.
    pub(super) async fn await_gone(&self, collection: String, id: &ObjectId, uid: &str) -> Result<(), ClusterError> {
        let query = Query::new(collection, View::Metadata).field("metadata.name", &id.name);
        let Some(store) = found(Store::open(&self.at(id)?.cluster, query).await)? else { return Ok(()) };
        let gone = store.until(|listing| {
            let Some(live) = listing.iter().find(|live| live.identity().uid == uid) else { return Some(()) };
            let hint = "check the controller that holds the finalizer, then repeat the command".to_owned();
            self.obstruct(
                id,
                Some(Issue::about(id, IssueCode::DeletionStuck, health::being_deleted(&live.value())).hint(hint)),
            );
            None
        });
        gone.await?;
        self.obstruct(id, None);
        Ok(())
    }
}
