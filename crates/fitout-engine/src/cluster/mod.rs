//! Talking to one API server: logins, retries, discovery and watches.

mod access;
pub(crate) mod call;
mod destination;
mod discovery;
mod error;
mod fence;
mod kubeconfig;
mod live;
mod plugin;
mod retry;
mod store;
mod stores;
mod untrusted;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use fitout_core::json::parse_deep;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit, watch};
use tokio::time::timeout;

pub use self::access::Access;
use self::access::{Login, client_for};
pub(crate) use self::call::Call;
pub(crate) use self::destination::{Destination, Kubernetes};
pub(crate) use self::discovery::{AGGREGATED, Discovery};
pub use self::error::ClusterError;
pub(crate) use self::error::{found, permitted};
pub(crate) use self::fence::Fence;
pub(crate) use self::kubeconfig::trusted_pem;
pub use self::kubeconfig::{kubeconfig, server_of};
pub(crate) use self::live::{Live, View};
pub(crate) use self::retry::Backoff;
use self::retry::PATIENCE;
pub(crate) use self::store::{Query, Store};
pub(crate) use self::stores::Stores;
pub use self::untrusted::Untrusted;
use crate::eks::Eks;

const CONCURRENT_REQUESTS: usize = 24;
const LARGE_BYTES: usize = 100 << 10;
const LARGE_AT_ONCE: usize = 3;
/// The API server gives up on a request after a minute.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

#[derive(Clone)]
pub(crate) struct Cluster(Arc<Shared>);

struct Shared {
    config: kube::Config,
    context: String,
    login: Arc<Mutex<Login>>,
    minter: Option<Arc<dyn Eks>>,
    requests: Semaphore,
    large_objects: Semaphore,
    fence: watch::Sender<Fence>,
    /// Whether a connection has failed since the server last said that it is ready.
    was_away: AtomicBool,
}

impl Cluster {
    pub(crate) async fn new(access: &Access) -> Result<Self, ClusterError> {
        Self::behind(watch::Sender::new(Fence::Closed), access).await
    }

    /// Another cluster, which is written to only while this one's lock is held.
    pub(crate) async fn under_same_lock(&self, access: &Access) -> Result<Self, ClusterError> {
        Self::behind(self.0.fence.clone(), access).await
    }

    async fn behind(fence: watch::Sender<Fence>, access: &Access) -> Result<Self, ClusterError> {
        let (config, context) = access.load().await?;
        let login = Arc::new(Mutex::new(Login::new(config.clone(), access.minter(), 0).await?));

        Ok(Self(Arc::new(Shared {
            config,
            context,
            login,
            minter: access.minter(),
            requests: Semaphore::new(CONCURRENT_REQUESTS),
            large_objects: Semaphore::new(LARGE_AT_ONCE),
            fence,
            was_away: AtomicBool::new(false),
        })))
    }

    pub(crate) fn context(&self) -> &str {
        &self.0.context
    }

    pub(crate) fn config(&self) -> &kube::Config {
        &self.0.config
    }

    pub(crate) fn set_fence(&self, fence: Fence) {
        self.0.fence.send_replace(fence);
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, call: Call) -> Result<T, ClusterError> {
        decode(&self.send(call).await?)
    }

    pub(crate) async fn get(&self, path: String) -> Result<Option<Value>, ClusterError> {
        found(self.json(Call::get(path)).await)
    }

    /// A turn at working on an object of this size, which takes many times as much memory once parsed.
    pub(crate) async fn turn_to_parse(&self, size: usize) -> Option<SemaphorePermit<'_>> {
        if size < LARGE_BYTES { None } else { self.0.large_objects.acquire().await.ok() }
    }

    pub(crate) async fn send_once(&self, call: &Call) -> Result<Bytes, ClusterError> {
        // The lock's own requests must not queue behind those that wait for its renewal.
        let _permit = match call.is_urgent {
            true => None,
            false => self.0.requests.acquire_many(call.weight()).await.ok(),
        };
        let exchange = async { self.read_all(self.open(call).await?).await };
        timeout(REQUEST_TIMEOUT, exchange).await.unwrap_or_else(|_| Err(self.unreachable("it did not answer in time")))
    }

    /// Ends when this run no longer holds the lock.
    pub(crate) async fn fence_closed(&self) {
        let _ = self.0.fence.subscribe().wait_for(|fence| *fence == Fence::Closed).await;
    }

    /// Holds a write back while the lock's renewal is late: by then another run may have it.
    pub(crate) async fn pass_fence(&self) -> Result<(), ClusterError> {
        let mut fence = self.0.fence.subscribe();
        let decided = fence.wait_for(|fence| !fence.is_in_doubt());
        match timeout(PATIENCE, decided).await {
            Ok(Ok(fence)) if *fence != Fence::Closed => Ok(()),
            Ok(_) => Err(ClusterError::LockLost),
            Err(_) => Err(self.unreachable("the lock could not be renewed")),
        }
    }

    /// The body of a successful response. A refused login is renewed once.
    async fn open(&self, call: &Call) -> Result<kube::client::Body, ClusterError> {
        let mut refused = None;
        loop {
            let login = self.login(refused).await?;
            // Last of all, because a login can take as long as the user does.
            if call.needs_lock {
                self.pass_fence().await?;
            }
            let request = call.request().map_err(|error| ClusterError::Invalid(error.to_string()))?;
            let response = login.client.send(request).await.map_err(|error| self.transport(&error))?;
            let status = response.status();
            if status.is_success() {
                return Ok(response.into_body());
            }
            if status != http::StatusCode::UNAUTHORIZED || refused.replace(login.serial).is_some() {
                let (head, body) = response.into_parts();
                return Err(ClusterError::of_response(&head, &self.read_all(body).await?));
            }
        }
    }

    async fn login(&self, refused: Option<u64>) -> Result<Login, ClusterError> {
        let mut login = self.0.login.clone().lock_owned().await;
        if !login.is_expiring() && refused != Some(login.serial) {
            return Ok(login.clone());
        }
        // A task of its own, so that a request which gives up does not end a login that the user is typing.
        let (config, minter) = (self.0.config.clone(), self.0.minter.clone());
        let renewal = tokio::spawn(async move {
            *login = Login::new(config, minter, login.serial + 1).await?;
            Ok(login.clone())
        });
        renewal.await.map_err(|error| ClusterError::Unauthenticated(error.to_string()))?
    }

    /// Requests and watches that are under way keep their connections.
    pub(crate) async fn replace_client(&self) {
        if let Ok(mut login) = self.0.login.try_lock()
            && let Ok(client) = client_for(kube::Config::clone(&login.config)).await
        {
            login.client = client;
        }
    }

    async fn read_all(&self, mut body: kube::client::Body) -> Result<Bytes, ClusterError> {
        let mut all = Vec::new();
        while let Some(frame) = body.frame().await {
            all.extend_from_slice(&frame.map_err(|error| self.transport(&error))?.into_data().unwrap_or_default());
            check_size(all.len())?;
        }
        Ok(all.into())
    }

    fn server(&self) -> String {
        server_of(self.config())
    }

    fn transport(&self, error: &kube::Error) -> ClusterError {
        self.0.was_away.store(true, Ordering::Relaxed);
        ClusterError::of_transport(&self.server(), error)
    }

    pub(crate) fn unreachable(&self, cause: &str) -> ClusterError {
        ClusterError::Unreachable { server: self.server(), cause: cause.to_owned() }
    }
}

/// Of one answer, or one line of a watch. On a hub, a tenant chooses the server.
fn check_size(bytes: usize) -> Result<(), ClusterError> {
    const MOST_MIB: usize = 256;
    match bytes > MOST_MIB << 20 {
        true => Err(ClusterError::Garbled(format!("more than the limit of {MOST_MIB} MiB"))),
        false => Ok(()),
    }
}

/// The parser's message is left out, because it may quote a Secret.
pub(crate) fn decode<'a, T: serde::Deserialize<'a>>(body: &'a [u8]) -> Result<T, ClusterError> {
    parse_deep(body).map_err(|error| ClusterError::Garbled(format!("unexpected JSON at column {}", error.column())))
}
