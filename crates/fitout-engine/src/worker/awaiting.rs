//! Waiting, by watch, until objects are healthy.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::apis::Resource;
use fitout_core::bundle::Item;
use fitout_core::health::{self, Health};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::marks;
use fitout_core::object::ObjectId;
use futures::FutureExt;
use futures::future::{select_all, try_join_all};
use serde_json::Value;

use super::{Failure, Judge, Standard, Worker};
use crate::cluster::{Live, Query, Store, View, call};

struct Awaited<'a> {
    item: &'a Item,
    id: ObjectId,
    resource: Resource,
    seen: Live,
    store: Option<Arc<Store>>,
    /// The state that was judged last, with why it is not ready.
    judged: Option<(Live, Value, String)>,
}

impl Worker {
    pub(crate) fn judge(&self) -> Judge<'_> {
        Judge { session: &self.session, rules: &self.health }
    }

    /// Waits until each item is up to the standard. Each comes with the state that was last seen of it.
    pub(crate) async fn await_health(&self, items: Vec<(&Item, Live)>, standard: Standard) -> Result<(), Failure> {
        let (mut pending, mut contenders) = (Vec::new(), Vec::new());
        for (item, seen) in items {
            let (resource, id) =
                (self.resource(item).await?, self.at(item.id())?.discovery.apis().canonical(item.id()));
            let must_lead = standard == Standard::Healthy && item.object.annotation(health::LEADER_LEASE).is_some();
            contenders.extend(must_lead.then(|| (id.clone(), seen.value())));
            pending.push(Awaited { item, id, resource, seen, store: None, judged: None });
        }
        let mut pods: BTreeMap<ObjectId, Option<Arc<Store>>> = BTreeMap::new();
        let mut changes = BTreeMap::new();
        loop {
            let (mut still, mut obstacles, mut failures) = (Vec::new(), Vec::new(), Vec::new());
            let (mut has_new_store, mut gist) = (false, None);
            for mut awaited in pending {
                match self.reassess(&mut awaited, standard).await {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(issue) => {
                        failures.push(self.with_pod(issue, &awaited).await);
                        continue;
                    }
                }
                let Awaited { id, resource, store, judged: Some((_, live, reason)), .. } = &mut awaited else {
                    continue;
                };
                if store.is_none() {
                    *store = Some(self.at(id)?.stores.managed(resource, id.namespace.as_deref()).await?);
                }
                let mut own_pods = None;
                let wants_pods = live["spec"]["replicas"] != 0 && health::pod_selector(&id.kind, live).is_some();
                if let Some(namespace) = id.home().filter(|_| wants_pods) {
                    if !pods.contains_key(&namespace) {
                        pods.insert(namespace.clone(), self.at(id)?.stores.pods(&namespace.name).await);
                    }
                    own_pods = pods[&namespace].as_ref();
                }
                for store in store.iter().chain(own_pods) {
                    changes.entry(Arc::as_ptr(store).addr()).or_insert_with(|| {
                        has_new_store = true;
                        store.subscribe()
                    });
                }
                store.as_ref().map_or(Ok(()), |store| store.check())?;
                match own_pods.and_then(|pods| Judge::troubled_pod(pods, id, live)) {
                    Some((pod, trouble)) => {
                        gist = Some(health::gist(&trouble).to_owned());
                        obstacles
                            .insert(0, (id.clone(), Issue::unhealthy(id, format!("{reason}; pod {pod}: {trouble}"))));
                    }
                    None => obstacles.push((id.clone(), Issue::unhealthy(id, reason))),
                }
                still.push(awaited);
            }
            if !failures.is_empty() {
                return Err(Failure(failures));
            }
            self.obstructed_by(obstacles, gist);
            if still.is_empty() {
                let waits: Vec<_> = contenders.iter().map(|(id, live)| self.await_leadership(id, live)).collect();
                return try_join_all(waits).await.map(drop);
            }
            pending = still;
            // A store that was only just subscribed to may already hold the news.
            if !has_new_store {
                let _ = select_all(changes.values_mut().map(|changes| changes.changed().boxed())).await;
            }
        }
    }

    /// Whether the object is ready now.
    async fn reassess(&self, awaited: &mut Awaited<'_>, standard: Standard) -> Result<bool, Issue> {
        let Awaited { item, id, seen, store, judged, .. } = awaited;
        let follow = |store: &Arc<Store>| {
            store.read(|listing| {
                let (live, exists) = listing.follow(seen);
                (live.clone(), exists)
            })
        };
        let (latest, exists) = store.as_ref().map_or_else(|| (seen.clone(), true), follow);
        if exists && judged.as_ref().is_some_and(|(before, ..)| before.is(&latest)) {
            return Ok(false);
        }
        // Without a generation, only the digest tells the state before our write from that after it.
        let value =
            Some(latest.value()).filter(|value| marks::has_digest(value, &item.digest)).unwrap_or_else(|| seen.value());
        let standard = if item.transient { Standard::Finished } else { standard };
        let (reason, has_failed) = match self.judge().judge(id, &value, standard).await {
            None => {
                self.leave_unchecked(id);
                return Ok(true);
            }
            Some(Health::Ready) => return Ok(true),
            Some(Health::Noted(note)) => {
                self.note(format!("{id}: {note}"));
                return Ok(true);
            }
            Some(Health::Progressing(_)) if !exists => {
                return Err(Issue::about(id, IssueCode::K8sResourceNotFound, "it was deleted before it was ready"));
            }
            Some(Health::Progressing(reason)) => (reason, false),
            Some(Health::Failed(reason)) => (reason, true),
        };
        let verdict = if has_failed { Err(Issue::unhealthy(id, &reason)) } else { Ok(false) };
        *judged = Some((latest, value, reason));
        verdict
    }

    async fn with_pod(&self, issue: Issue, awaited: &Awaited<'_>) -> Issue {
        let Awaited { id, judged: Some((_, live, _)), .. } = awaited else { return issue };
        let Some(namespace) = id.namespace.as_deref().filter(|_| id.kind.kind == "Job") else { return issue };
        let Ok(there) = self.at(id) else { return issue };
        let pods = there.stores.pods(namespace).await;
        let Some((pod, trouble)) = pods.and_then(|pods| Judge::troubled_pod(&pods, id, live)) else { return issue };
        Issue { message: format!("{}; pod {pod}: {trouble}", issue.message), ..issue }
            .hint(format!("see `kubectl logs {pod} -n {namespace}`"))
    }

    /// Waits for KOTS's `wait-for-properties`, one pair after another.
    pub(crate) async fn await_properties(&self, item: &Item) -> Result<(), Failure> {
        let (id, resource) = (item.id(), self.resource(item).await?);
        let query = Query::new(call::collection(&resource, id.namespace.as_deref()), View::Whole)
            .field("metadata.name", &id.name);
        let store = Store::open(&self.at(id)?.cluster, query).await?;
        for property in &item.wait_for_properties {
            let hint = "its annotation `kots.io/wait-for-properties` asks for this".to_owned();
            self.obstruct(
                id,
                Some(Issue::about(id, IssueCode::ResourceNotReady, format!("waiting for {property}")).hint(hint)),
            );
            store.until(|listing| listing.iter().any(|live| property.holds(&live.value())).then_some(())).await?;
        }
        self.obstruct(id, None);
        Ok(())
    }
}
