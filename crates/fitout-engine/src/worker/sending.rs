//! Applying one object, with the retries that a cluster in motion calls for.

use fitout_core::apis::{self, Resource};
use fitout_core::bundle::{Item, drop_nulls};
use fitout_core::conflict::Settlement;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::marks;
use fitout_core::object::ObjectId;
use serde_json::{Value, json};

use super::{Failure, Worker};
use crate::cluster::{Backoff, Call, ClusterError, Live, View, call, permitted};
use crate::session::Session;

/// A CRD stays Established while its new schema is on the way to the API server's handlers.
pub(crate) const SCHEMA_RETRIES: u32 = 4;

/// What to send for an item: its object, less nulls that its schema refuses and fields left to others.
pub(crate) async fn request_body(
    session: &Session,
    resource: &Resource,
    item: &Item,
    settlement: &Settlement,
) -> Result<String, ClusterError> {
    let has_nulls = !apis::is_built_in(&resource.kind.group) && item.object.json().contains(":null");
    if !has_nulls && settlement.amendments.is_empty() {
        return Ok(item.object.json().to_owned());
    }
    let mut body = item.object.body();
    if has_nulls {
        let name = format!("{}.{}", resource.plural, resource.kind.group);
        let path = call::member("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &name);
        let crd = permitted(session.at(item.id())?.cluster.get(path).await)?.flatten().unwrap_or_default();
        let is_used = |version: &&Value| resource.api_version.ends_with(&format!("/{}", version["name"].text()));
        let version = crd["spec"]["versions"].items().iter().find(is_used).unwrap_or(&Value::Null);
        drop_nulls(&mut body, &version["schema"]["openAPIV3Schema"]);
    }
    settlement.amend(&mut body);
    Ok(body.to_string())
}

impl Worker {
    /// Waits until the item's kind is served.
    pub(crate) async fn resource(&self, item: &Item) -> Result<Resource, Failure> {
        let (id, api) = (item.id(), item.object.api());
        let find = |apis: &apis::Apis| apis.find(&id.kind, &api.api_version).cloned();
        let discovery = &self.at(id)?.discovery;
        if let Some(resource) = find(&discovery.apis()) {
            return Ok(resource);
        }
        if let Some(resource) = find(&*discovery.refresh().await?) {
            return Ok(resource);
        }
        let hint = "check the add-on that provides it, and list that one in `requires`".to_owned();
        self.obstruct(
            id,
            Some(Issue::about(id, IssueCode::K8sResourceNotFound, format!("{api} is not served yet")).hint(hint)),
        );
        let apis = discovery.until_served(&api).await?;
        self.obstruct(id, None);
        find(&apis).ok_or_else(|| ClusterError::NotFound(api.to_string()).about(id).into())
    }

    /// Whether the item's kind is one that a container would register, in a sandbox where none runs.
    pub(crate) async fn cannot_rehearse(&self, item: &Item) -> Result<bool, Failure> {
        let (there, api) = (self.at(item.id())?, item.object.api());
        if !there.is_sandbox || there.discovery.apis().serves(&api) || there.discovery.refresh().await?.serves(&api) {
            return Ok(false);
        }
        let is_promised = self.promised.contains(&item.id().kind);
        let is_skipped = is_promised || there.discovery.apis().is_unavailable(&item.id().kind.group);
        if is_skipped {
            self.leave_unchecked(item.id());
        }
        Ok(is_skipped)
    }

    pub(crate) async fn apply(
        &self,
        resource: &Resource,
        item: &Item,
        settlement: &Settlement,
    ) -> Result<Live, ClusterError> {
        let body = request_body(&self.session, resource, item, settlement).await?;
        let answer =
            self.insist(item.id(), Call::apply(call::path(resource, item.id()), body, settlement.force), true).await?;
        Live::parse(&answer, View::for_health(&resource.kind))
    }

    /// Sends a call until the webhooks that intercept it answer. Neither that nor a new kind's arrival
    /// at every API server can be watched.
    pub(crate) async fn insist(
        &self,
        id: &ObjectId,
        call: Call,
        may_be_new_kind: bool,
    ) -> Result<bytes::Bytes, ClusterError> {
        let mut retries = if may_be_new_kind && !apis::is_built_in(&id.kind.group) { SCHEMA_RETRIES } else { 0 };
        let mut backoff = Backoff::default();
        loop {
            match self.at(id)?.cluster.send(call.clone()).await {
                Err(error @ ClusterError::WebhookUnavailable(_)) => self.obstruct(id, Some(error.about(id))),
                Err(error @ ClusterError::NotFound(_)) if may_be_new_kind => self.obstruct(id, Some(error.about(id))),
                Err(ClusterError::Invalid(_)) if retries > 0 => retries -= 1,
                // A new namespace's default ServiceAccount comes a moment after it.
                Err(ClusterError::Denied(message)) if message.contains("serviceaccount \"default\" not found") => {
                    self.obstruct(id, Some(ClusterError::Denied(message).about(id)));
                }
                result => {
                    self.obstruct(id, None);
                    return result;
                }
            }
            backoff.pause().await;
        }
    }

    /// Creates the namespace unless it exists. The mark tells `--purge` that it was not there before.
    pub(crate) async fn ensure_namespace(&self, id: &ObjectId) -> Result<(), Failure> {
        const NAMESPACES: &str = "/api/v1/namespaces";
        let (there, name) = (self.at(id)?, id.name.as_str());
        let once = there.namespaces.lock().await.entry(name.to_owned()).or_default().clone();
        let create = async || {
            if there.has_namespace(name).await? != Some(false) {
                return Ok(());
            }
            let metadata = json!({"name": name, "annotations": {marks::CREATED: "true"}});
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
            loop {
                match self.insist(id, Call::create(NAMESPACES.to_owned(), &namespace), false).await {
                    Err(ClusterError::Conflict(_)) => {}
                    result => return result.map(drop),
                }
                let live = there.cluster.get(call::member(NAMESPACES, name)).await?.unwrap_or_default();
                match live["metadata"]["uid"].as_str() {
                    Some(_) if live["metadata"]["deletionTimestamp"].is_null() => return Ok(()),
                    Some(uid) => self.await_gone(NAMESPACES.to_owned(), id, uid).await?,
                    None => {}
                }
            }
        };
        once.get_or_try_init(create).await.map(drop).map_err(|error| error.about(id).into())
    }
}
