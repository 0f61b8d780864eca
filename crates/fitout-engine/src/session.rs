//! One command's connection to a cluster, and to those that host its add-ons.

use std::sync::Arc;
use std::time::Duration;

use fitout_core::hosting::Host;
use fitout_core::object::ObjectId;
use tokio_util::sync::CancellationToken;

use crate::cluster::{ClusterError, Destination, Stores};
use crate::eks::Directory;
use crate::error::Error;
use crate::event::Events;
use crate::hosts::{Hosts, Reached};
use crate::issuer::HubAccounts;
use crate::leases::Leases;
use crate::link::Link;
use crate::record::Records;

#[derive(Clone)]
pub struct SessionOptions {
    /// Where records and the lock are kept.
    pub state_namespace: String,
    pub lock_timeout: Duration,
    /// Cancelling this stops the work and frees the lock.
    pub stop: CancellationToken,
    pub hosts: Arc<dyn Hosts>,
    /// For the add-ons that have `hubAccess`.
    pub hub: Option<Arc<dyn HubAccounts>>,
    /// Of the credentials that it issues. They are renewed halfway.
    pub credential_lifetime: Duration,
}

pub struct Session {
    link: Arc<Link>,
    /// The cluster whose add-ons they are. It has the records and the lock.
    pub(crate) home: Arc<Destination>,
    pub(crate) hosts: Reached,
    pub(crate) leases: Leases,
    pub(crate) records: Records,
    pub(crate) events: Events,
    pub(crate) options: SessionOptions,
}

impl Session {
    pub async fn open(link: &Arc<Link>, options: SessionOptions, events: Events) -> Result<Arc<Self>, Error> {
        let home = Destination::open(link.cluster.clone(), Stores::new(&link.cluster)).await?;
        for api in home.discovery.apis().unavailable().iter().filter(|_| !home.is_sandbox) {
            events.note(None, format!("the API {api} does not answer; what does not use it goes ahead"));
        }
        let records = Records::new(&home.cluster, &options.state_namespace);
        let (hosts, leases) = Default::default();
        Ok(Arc::new(Self { link: link.clone(), home, hosts, leases, records, events, options }))
    }

    pub fn context(&self) -> &str {
        self.home.cluster.context()
    }

    /// Whether the cluster is a sandbox, where no container runs.
    pub fn is_sandbox(&self) -> bool {
        self.home.is_sandbox
    }

    pub(crate) fn directory(&self) -> &Directory {
        &self.link.eks
    }

    /// Connects to these hosting clusters. What goes wrong is told to those who then ask for one.
    pub(crate) async fn reach(&self, hosts: Vec<Host>) {
        self.hosts.reach(hosts, &*self.options.hosts, &self.home).await;
    }

    /// The cluster that has the object.
    pub(crate) fn at(&self, id: &ObjectId) -> Result<Arc<Destination>, ClusterError> {
        self.on(id.host.as_deref())
    }

    pub(crate) fn on(&self, host: Option<&str>) -> Result<Arc<Destination>, ClusterError> {
        host.map_or_else(|| Ok(self.home.clone()), |name| self.hosts.get(name))
    }

    /// Whether the namespace that the object is in is known to be missing, or on its way out.
    pub(crate) async fn is_homeless(&self, id: &ObjectId) -> Result<bool, ClusterError> {
        let Some(namespace) = &id.namespace else { return Ok(false) };
        Ok(self.at(id)?.has_namespace(namespace).await? == Some(false))
    }

    pub(crate) async fn stoppable<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.options.stop.run_until_cancelled(work).await.unwrap_or(Err(Error::Interrupted))
    }

    /// Does `work` while holding the cluster's lock.
    pub(crate) async fn exclusively<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let SessionOptions { state_namespace, lock_timeout, .. } = &self.options;
        let mut joined = false;
        let guarded = async {
            self.link.enter(state_namespace, *lock_timeout, &self.events, &mut joined).await?;
            tokio::select! {
                biased;
                result = work => result,
                () = self.home.cluster.fence_closed() => Err(ClusterError::LockLost.into()),
            }
        };
        let result = self.stoppable(guarded).await;
        if joined {
            self.link.leave().await;
        }
        result
    }

    /// Drops what was read before a run changed the cluster.
    pub async fn look_again(&self) -> Result<(), ClusterError> {
        for (_, host) in self.hosts.all() {
            host.stores.clear().await;
        }
        self.home.look_again().await
    }
}
