//! Judging a live object, with what only the cluster can add to the rules.

use std::time::Duration;

use fitout_core::addon::HealthRule;
use fitout_core::apis;
use fitout_core::health::{self, Health};
use fitout_core::json::Lenient;
use fitout_core::object::ObjectId;
use fitout_core::readiness::Readiness;
use serde_json::Value;

use crate::cluster::{Call, Live, Store, View, call};
use crate::session::Session;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standard {
    Healthy,
    /// For a hook, or a Job that is cleaned up: it has run to its end.
    Finished,
}

/// Judges live objects by the built-in rules, the add-on's own, and what the cluster can show.
pub(crate) struct Judge<'a> {
    pub session: &'a Session,
    pub rules: &'a [HealthRule],
}

impl Judge<'_> {
    /// `None` where a sandbox cannot tell.
    pub(crate) async fn judge(&self, id: &ObjectId, live: &Value, standard: Standard) -> Option<Health> {
        match HealthRule::find(self.rules, id) {
            Some(HealthRule { skip: true, .. }) => return Some(Health::Ready),
            Some(HealthRule { ready: Some(ready), .. }) => return self.by_own_rule(ready, id, live).await,
            _ => {}
        }
        if standard == Standard::Finished {
            return Some(health::judge_hook(&id.kind, live));
        }
        match health::judge(&id.kind, live) {
            Health::Progressing(_) if self.is_rehearsed(id) && health::needs_operator(&id.kind) => None,
            Health::Progressing(_) if id.kind.kind == "PersistentVolumeClaim" && self.binds_late(id, live).await => {
                Some(Health::Noted("is bound when a pod first uses it".to_owned()))
            }
            health => Some(health),
        }
    }

    pub(super) fn is_rehearsed(&self, id: &ObjectId) -> bool {
        self.session.at(id).is_ok_and(|there| there.is_sandbox)
    }

    async fn by_own_rule(&self, ready: &Readiness, id: &ObjectId, live: &Value) -> Option<Health> {
        let health = self.whole(id, live).await.map_or_else(Health::Progressing, |whole| ready.judge(&whole));
        let needs_operator = !apis::is_built_in(&id.kind.group) || health::needs_operator(&id.kind);
        let cannot_tell = matches!(health, Health::Progressing(_)) && needs_operator && self.is_rehearsed(id);
        (!cannot_tell).then_some(health)
    }

    /// Some kinds are watched only in part. Such a watch still reports every change, so it is enough to
    /// read the rest each time.
    async fn whole(&self, id: &ObjectId, live: &Value) -> Result<Value, String> {
        let there = self.session.at(id).map_err(|error| error.to_string())?;
        let apis = there.discovery.apis();
        let resource = apis.preferred(&id.kind).ok_or("its kind is not served")?;
        if View::for_health(&id.kind) == View::Whole {
            // The members of a list do not state their type.
            let mut whole = live.clone();
            if whole["kind"].is_null() {
                (whole["apiVersion"], whole["kind"]) =
                    (resource.api_version.as_str().into(), id.kind.kind.as_str().into());
            }
            return Ok(whole);
        }
        let whole = there.cluster.get(call::path(resource, id)).await;
        whole
            .map_err(|error| format!("its health rule cannot read it: {error}"))?
            .ok_or("it has been deleted".to_owned())
    }

    async fn binds_late(&self, id: &ObjectId, claim: &Value) -> bool {
        let Ok(there) = self.session.at(id) else { return false };
        let classes = there.stores.all("/apis/storage.k8s.io/v1/storageclasses".to_owned(), View::Whole).await;
        let is_late = |class: Value| {
            class["metadata"]["name"] == claim["spec"]["storageClassName"]
                && class["volumeBindingMode"] == "WaitForFirstConsumer"
        };
        let Ok(Some(store)) = classes else { return false };
        // The class may be newer than the list.
        let found = store.until(|listing| listing.iter().map(Live::value).any(is_late).then_some(()));
        claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_null()
            && tokio::time::timeout(Duration::from_millis(200), found).await.is_ok_and(|found| found.is_ok())
    }

    /// The first of a workload's pods that is in trouble, and why.
    pub(crate) fn troubled_pod(pods: &Store, id: &ObjectId, live: &Value) -> Option<(String, String)> {
        let selector = health::pod_selector(&id.kind, live)?;
        pods.read(|listing| {
            let own = listing.iter().filter(|pod| selector.matches(pod.labels()));
            own.into_iter().find_map(|pod| Some((pod.identity().name.clone(), pod.pod_trouble()?.to_owned())))
        })
    }
}

/// The object's most recent warning event, which often is all that explains it.
pub(crate) async fn latest_warning(session: &Session, id: &ObjectId) -> Option<String> {
    let namespace = call::member("/api/v1/namespaces", id.namespace.as_deref().unwrap_or("default"));
    let about = format!("type=Warning,involvedObject.kind={},involvedObject.name={}", id.kind.kind, id.name);
    let call = Call::get(format!("{namespace}/events")).query("fieldSelector", &about).query("limit", "100");
    let events: Value =
        tokio::time::timeout(Duration::from_secs(3), session.at(id).ok()?.cluster.json(call)).await.ok()?.ok()?;
    let time = |event: &&Value| event["lastTimestamp"].text().max(event["eventTime"].text()).to_owned();
    events["items"].items().iter().max_by_key(time).map(|event| event["message"].text().trim().to_owned())
}
