//! Watching the Leases that workloads must hold. A renewal comes every two seconds, and wakes nobody:
//! only a change of holder does, and renewals that begin or end.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use fitout_core::health::{Contender, Renewals, Sighting};
use fitout_core::object::ObjectId;
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::{Call, Cluster, ClusterError, Live, Query, Store, View, call, found};
use crate::hosts;
use crate::session::Session;

type News = Result<Sighting, ClusterError>;

/// Each is watched for as long as somebody holds its observer.
#[derive(Default)]
pub(crate) struct Leases(Mutex<BTreeMap<ObjectId, Weak<Observer>>>);

pub(crate) struct Observer {
    news: watch::Receiver<News>,
    _task: AbortOnDropHandle<()>,
}

impl Session {
    pub(crate) async fn observe(&self, lease: &ObjectId) -> Result<Arc<Observer>, ClusterError> {
        let mut all = self.leases.0.lock().await;
        if let Some(observer) = all.get(lease).and_then(Weak::upgrade) {
            return Ok(observer);
        }
        let (cluster, leases) = (&self.home.cluster, call::beside("/apis/coordination.k8s.io/v1", "leases", lease));
        let path = call::member(&leases, &lease.name);
        let store = Store::open(cluster, Query::new(leases, View::Whole).field("metadata.name", &lease.name)).await?;
        let renewals = Renewals::starting_with(&only_one(&store));
        let (sender, news) = watch::channel(Ok(renewals.sighting.clone()));
        let task = tokio::spawn(follow(cluster.clone(), path, store, renewals, sender));
        let observer = Arc::new(Observer { news, _task: AbortOnDropHandle::new(task) });
        all.insert(lease.clone(), Arc::downgrade(&observer));
        Ok(observer)
    }
}

impl Observer {
    /// Hears of what changes from now on.
    pub(crate) fn subscribe(&self) -> watch::Receiver<News> {
        let mut news = self.news.clone();
        news.mark_unchanged();
        news
    }

    /// Why the contender does not lead, if it does not. The first answer for a Lease that it holds takes
    /// until the next renewal, or the Lease's duration.
    pub(crate) async fn objection(
        &self,
        session: &Session,
        contender: &Contender,
    ) -> Result<Option<String>, ClusterError> {
        let (mut news, lease) = (self.subscribe(), &contender.lease);
        loop {
            let Sighting { holder, is_renewed } = news.borrow_and_update().clone()?;
            let Some(holder) = holder else { return Ok(Some(format!("no pod has taken the {lease}"))) };
            let Some(pod) = own_pod(session, contender, &holder).await? else {
                return Ok(Some(format!(
                    "the {lease} is held by {}, which is none of its pods",
                    holder.escape_debug()
                )));
            };
            match is_renewed {
                Some(true) => return Ok(None),
                None if news.changed().await.is_ok() => {}
                _ => return Ok(Some(format!("its pod {} holds the {lease}, but is not renewing it", pod.name))),
            }
        }
    }
}

async fn own_pod(session: &Session, contender: &Contender, holder: &str) -> Result<Option<ObjectId>, ClusterError> {
    let Some(id) = contender.pod_of(holder) else { return Ok(None) };
    let call = Call::get(call::member(&call::beside("/api/v1", "pods", &id), &id.name)).metadata_only();
    let there = session.at(&id)?;
    let pod: Option<Value> = match &id.host {
        None => found(there.cluster.json(call).await)?,
        Some(host) => match timeout(hosts::PATIENCE, there.cluster.json(call)).await.map(found) {
            Ok(answer @ (Ok(_) | Err(ClusterError::Forbidden(_)))) => answer?,
            Ok(Err(error)) => return Err(session.hosts.give_up(host, error.to_string())),
            Err(_) => return Err(session.hosts.give_up(host, hosts::SILENT.to_owned())),
        },
    };
    Ok(pod.is_some_and(|pod| contender.has_pod(&pod)).then_some(id))
}

fn only_one(store: &Store) -> Value {
    store.read(|listing| listing.iter().next().map(Live::value)).unwrap_or_default()
}

async fn follow(cluster: Cluster, path: String, store: Arc<Store>, mut renewals: Renewals, news: watch::Sender<News>) {
    let (mut changes, mut since) = (store.subscribe(), Instant::now());
    loop {
        let may_lapse = renewals.sighting.is_renewed != Some(false);
        let (lease, is_overdue) = tokio::select! {
            biased;
            Ok(()) = changes.changed() => (store.check().map(|()| only_one(&store)), false),
            // It may be the watch that is slow, and not the holder.
            () = sleep_until(since + renewals.patience), if may_lapse => {
                (cluster.get(path.clone()).await.map(Option::unwrap_or_default), true)
            }
            else => return,
        };
        match lease.as_ref().is_ok_and(|lease| renewals.see(lease)) {
            true => since = Instant::now(),
            false if is_overdue => renewals.lapse(),
            false => {}
        }
        let now = lease.map(|_| renewals.sighting.clone());
        news.send_if_modified(|before| std::mem::replace(before, now).ok().as_ref() != before.as_ref().ok());
    }
}
