//! The Lease that lets one run at a time write to a cluster.

use std::time::Duration;

use fitout_core::json::Lenient;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::{Backoff, Call, Cluster, ClusterError, Fence, Query, Store, View, call, found};
use crate::error::Error;
use crate::event::{Event, Events};

const NAME: &str = "fitout";
/// How long a Lease must go unrenewed before another run takes it.
const EXPIRY: Duration = Duration::from_secs(12);
/// How long after a renewal its holder may start a write.
const VALIDITY: Duration = Duration::from_secs(9);
const RENEWAL: Duration = Duration::from_secs(3);

pub(crate) struct Lock {
    lease: Lease,
    renewer: Option<AbortOnDropHandle<()>>,
}

#[derive(Clone)]
struct Lease {
    cluster: Cluster,
    namespace: String,
    holder: String,
}

fn leases(namespace: &str) -> String {
    format!("{}/leases", call::member("/apis/coordination.k8s.io/v1/namespaces", namespace))
}

/// Whether a run holds the lock, as far as this machine's clock can tell.
pub(crate) async fn is_held(cluster: &Cluster, namespace: &str) -> Result<bool, ClusterError> {
    let lease = cluster.get(call::member(&leases(namespace), NAME)).await?.unwrap_or_default();
    let renewed = lease["spec"]["renewTime"].text().parse::<Timestamp>();
    Ok(renewed.is_ok_and(|at| Timestamp::now().duration_since(at).unsigned_abs() < EXPIRY * 2))
}

/// What a run that waits knows of those ahead of it. Clocks differ, so expiry is timed here.
struct Queue<'a> {
    events: &'a Events,
    give_up: Instant,
    holder: String,
    /// The Lease's version, and when that was first seen.
    version: Option<(String, Instant)>,
    has_seen_life: bool,
}

impl Lock {
    /// A lock that is not held yet.
    pub(crate) fn new(cluster: &Cluster, namespace: &str) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let holder = format!("{host}, process {} ({:08x})", std::process::id(), rand::random::<u32>());
        Self { lease: Lease { cluster: cluster.clone(), namespace: namespace.to_owned(), holder }, renewer: None }
    }

    /// Waits up to `patience` for a holder that is alive, and for a dead one's Lease until it expires.
    pub(crate) async fn acquire(&mut self, patience: Duration, events: &Events) -> Result<(), Error> {
        let (lease, give_up) = (&self.lease, Instant::now() + patience);
        let mut queue = Queue { events, give_up, holder: String::new(), version: None, has_seen_life: false };
        let (mut previous, mut backoff, mut has_made_namespace) = (Value::Null, Backoff::default(), false);
        let held = loop {
            match lease.write(&previous).await {
                Ok(held) => break held,
                Err(ClusterError::NotFound(_)) if previous.is_null() => {
                    if std::mem::replace(&mut has_made_namespace, true) {
                        backoff.pause().await;
                    }
                    lease.create_namespace().await?;
                }
                Err(ClusterError::Conflict(_) | ClusterError::NotFound(_)) => {
                    previous = lease.await_vacancy(&mut queue).await?;
                }
                Err(error) => return Err(error.into()),
            }
        };
        self.renewer = Some(AbortOnDropHandle::new(tokio::spawn(lease.clone().keep(held))));
        Ok(())
    }

    /// It may have been lost since.
    pub(crate) fn was_acquired(&self) -> bool {
        self.renewer.is_some()
    }

    /// Also for an `acquire` that was cut short, whose write may have landed. If this fails, the Lease
    /// expires by itself.
    pub(crate) async fn release(self) {
        let Self { lease, renewer } = self;
        if let Some(renewer) = renewer {
            renewer.abort();
            let _ = renewer.await;
        }
        lease.cluster.set_fence(Fence::Closed);
        let _ = timeout(VALIDITY, lease.delete()).await;
    }
}

impl Queue<'_> {
    /// Takes note of the Lease as it is now, and returns when it expires.
    fn observe(&mut self, holder: &str, version: &str) -> Instant {
        if self.holder != holder {
            self.events.send(Event::Locked { holder: holder.to_owned() });
            holder.clone_into(&mut self.holder);
        }
        self.has_seen_life |= self.version.take_if(|(known, _)| known != version).is_some();
        self.version.get_or_insert_with(|| (version.to_owned(), Instant::now())).1 + EXPIRY
    }
}

impl Lease {
    fn path(&self) -> String {
        call::member(&leases(&self.namespace), NAME)
    }

    fn is_ours(&self, lease: &Value) -> bool {
        lease["spec"]["holderIdentity"] == self.holder
    }

    /// Creates the Lease, or replaces exactly the version in `previous`.
    async fn write(&self, previous: &Value) -> Result<Value, ClusterError> {
        let fence = Fence::open_for(VALIDITY);
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": NAME,
                "uid": previous["metadata"]["uid"],
                "resourceVersion": previous["metadata"]["resourceVersion"],
            },
            "spec": {
                "holderIdentity": self.holder,
                "leaseDurationSeconds": EXPIRY.as_secs(),
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        });
        let call = match previous {
            Value::Null => Call::create(leases(&self.namespace), &lease),
            _ => Call::replace(self.path(), &lease),
        };
        let written = match self.cluster.json(call.for_lock()).await {
            // Where the answer to a write is lost, its repetition conflicts with it.
            Err(conflict @ ClusterError::Conflict(_)) => {
                found(self.read().await)?.filter(|live| live["spec"] == lease["spec"]).ok_or(conflict)?
            }
            written => written?,
        };
        self.cluster.set_fence(fence);
        Ok(written)
    }

    async fn read(&self) -> Result<Value, ClusterError> {
        self.cluster.json(Call::get(self.path()).for_lock()).await
    }

    async fn create_namespace(&self) -> Result<(), ClusterError> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
        match self.cluster.send(Call::create("/api/v1/namespaces".to_owned(), &namespace).for_lock()).await {
            Ok(_) | Err(ClusterError::Conflict(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Waits until the Lease is gone (null) or has expired.
    async fn await_vacancy(&self, queue: &mut Queue<'_>) -> Result<Value, Error> {
        let query = Query::new(leases(&self.namespace), View::Whole).field("metadata.name", NAME);
        let store = Store::open(&self.cluster, query).await?;
        let mut seen = store.read(|listing| listing.iter().next().cloned());
        while let Some(live) = seen {
            let lease = live.value();
            let holder = lease["spec"]["holderIdentity"].text().to_owned();
            if self.is_ours(&lease) || holder.is_empty() {
                return Ok(lease);
            }
            let version = &live.identity().resource_version;
            let changed = store.until(|listing| match listing.iter().next() {
                Some(now) if now.identity().resource_version == *version => None,
                now => Some(now.cloned()),
            });
            let expiry = queue.observe(&holder, version);
            // Giving up on a holder that may be dead would let a short patience keep every run out for good.
            let deadline = if queue.has_seen_life { expiry.min(queue.give_up) } else { expiry };
            match timeout_at(deadline, changed).await {
                Ok(now) => seen = now?,
                Err(_) if deadline == expiry => return Ok(lease),
                Err(_) => return Err(Error::Locked { holder }),
            }
        }
        Ok(Value::Null)
    }

    async fn keep(self, mut held: Value) {
        let (mut pause, mut patience) = (RENEWAL, RENEWAL);
        loop {
            sleep(pause).await;
            (pause, patience) = match timeout(patience, self.renew(&held)).await {
                Ok(Ok(Some(renewed))) => {
                    held = renewed;
                    (RENEWAL, RENEWAL)
                }
                Ok(Ok(None)) => return self.cluster.set_fence(Fence::Closed),
                // A dead connection is best dropped soon, but a slow server needs its time.
                Ok(Err(_)) | Err(_) => (RENEWAL / 10, EXPIRY.min(patience + RENEWAL)),
            };
        }
    }

    /// `None` if the Lease is no longer ours.
    async fn renew(&self, held: &Value) -> Result<Option<Value>, ClusterError> {
        match self.write(held).await {
            // A renewal that was given up on may have landed after all.
            Err(ClusterError::Conflict(_) | ClusterError::NotFound(_)) => match found(self.read().await)? {
                Some(lease) if self.is_ours(&lease) => self.write(&lease).await.map(Some),
                _ => Ok(None),
            },
            result => result.map(Some),
        }
    }

    async fn delete(&self) -> Result<(), ClusterError> {
        loop {
            let lease = self.read().await?;
            if !self.is_ours(&lease) {
                return Ok(());
            }
            let options = json!({"preconditions": {"resourceVersion": lease["metadata"]["resourceVersion"]}});
            match self.cluster.send(Call::delete(self.path(), &options).for_lock()).await {
                // A renewal was still on its way.
                Err(ClusterError::Conflict(_)) => {}
                result => return result.map(drop),
            }
        }
    }
}
