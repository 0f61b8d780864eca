//! The Lease that lets one run at a time write to a cluster.

use std::time::Duration;

use fitout_core::json::Lenient;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::{Call, Cluster, ClusterError, Fence, Query, Store, View, call};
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
    renewer: AbortOnDropHandle<()>,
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

impl Lock {
    /// Takes the lock, waiting up to `patience` for a holder that is alive.
    pub(crate) async fn take(
        cluster: &Cluster,
        namespace: &str,
        patience: Duration,
        events: &Events,
    ) -> Result<Self, Error> {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let holder = format!("{host}, process {} ({:08x})", std::process::id(), rand::random::<u32>());
        let lease = Lease { cluster: cluster.clone(), namespace: namespace.to_owned(), holder };
        let give_up = Instant::now() + patience;
        let mut previous = Value::Null;
        let held = loop {
            match lease.write(&previous).await {
                Ok(held) => break held,
                Err(ClusterError::NotFound(_)) if previous.is_null() => lease.create_namespace().await?,
                Err(ClusterError::Conflict(_) | ClusterError::NotFound(_)) => {
                    previous = lease.await_vacancy(give_up, events).await?;
                }
                Err(error) => return Err(error.into()),
            }
        };
        Ok(Self { renewer: AbortOnDropHandle::new(tokio::spawn(lease.clone().keep(held))), lease })
    }

    /// If this fails, the Lease expires by itself.
    pub(crate) async fn release(self) {
        let Self { lease, renewer } = self;
        renewer.abort();
        let _ = renewer.await;
        lease.cluster.set_fence(Fence::Closed);
        let _ = timeout(RENEWAL, lease.delete()).await;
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
        let sent = Instant::now();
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
        let written = self.cluster.json(call.for_lock()).await?;
        self.cluster.set_fence(Fence::OpenUntil(sent + VALIDITY));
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

    /// Waits until the Lease is gone (null) or has expired. Clocks differ, so expiry is timed here.
    async fn await_vacancy(&self, give_up: Instant, events: &Events) -> Result<Value, Error> {
        let query = Query::new(leases(&self.namespace), View::Whole).field("metadata.name", NAME);
        let store = Store::open(&self.cluster, query).await?;
        let mut seen = store.read(|listing| listing.iter().next().cloned());
        let mut announced = String::new();
        while let Some(live) = seen {
            let lease = live.value();
            let holder = lease["spec"]["holderIdentity"].text().to_owned();
            // It is ours if the answer to our own write was lost.
            if self.is_ours(&lease) || holder.is_empty() {
                return Ok(lease);
            }
            if announced != holder {
                events.send(Event::Locked { holder: holder.clone() });
                announced.clone_from(&holder);
            }
            let version = &live.identity().resource_version;
            let changed = store.until(|listing| match listing.iter().next() {
                Some(now) if now.identity().resource_version == *version => None,
                now => Some(now.cloned()),
            });
            let expiry = Instant::now() + EXPIRY;
            match timeout_at(expiry.min(give_up), changed).await {
                Ok(now) => seen = now?,
                Err(_) if expiry <= give_up => return Ok(lease),
                Err(_) => return Err(Error::Locked { holder }),
            }
        }
        Ok(Value::Null)
    }

    async fn keep(self, mut held: Value) {
        sleep(RENEWAL).await;
        loop {
            match timeout(RENEWAL, self.write(&held)).await {
                Ok(Ok(renewed)) => {
                    held = renewed;
                    sleep(RENEWAL).await;
                }
                Ok(Err(ClusterError::Conflict(_) | ClusterError::NotFound(_))) => match self.read().await {
                    Ok(lease) if self.is_ours(&lease) => held = lease,
                    Ok(_) | Err(ClusterError::NotFound(_)) => return self.cluster.set_fence(Fence::Closed),
                    Err(_) => sleep(RENEWAL / 10).await,
                },
                _ => sleep(RENEWAL / 10).await,
            }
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
