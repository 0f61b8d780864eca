//! Talking to one API server: logins, retries, discovery and watches.

mod access;
pub(crate) mod call;
mod discovery;
mod error;
mod live;
mod store;
mod stores;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fitout_core::json::parse_deep;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};

pub use self::access::Access;
use self::access::Login;
pub(crate) use self::call::Call;
pub(crate) use self::discovery::{AGGREGATED, Discovery};
pub use self::error::ClusterError;
pub(crate) use self::error::{found, permitted};
pub(crate) use self::live::{Live, View};
pub(crate) use self::store::{Query, Store};
pub(crate) use self::stores::Stores;

const CONCURRENT_REQUESTS: usize = 24;
/// The API server gives up on a request after a minute.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
/// Long enough for an API server to restart.
const PATIENCE: Duration = Duration::from_secs(60);
const SERVER_ERROR_RETRIES: u32 = 8;

/// Until when this run may write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fence {
    Closed,
    OpenUntil(Instant),
}

#[derive(Clone)]
pub(crate) struct Cluster(Arc<Shared>);

struct Shared {
    config: kube::Config,
    context: String,
    login: Mutex<Login>,
    requests: Semaphore,
    fence: watch::Sender<Fence>,
}

/// Delays that double from 25 ms up to two seconds.
#[derive(Default)]
pub(crate) struct Backoff(u32);

impl Backoff {
    pub(crate) async fn pause(&mut self) {
        sleep(Duration::from_millis((25 << self.0.min(7)).min(2000))).await;
        self.0 += 1;
    }
}

impl Cluster {
    pub(crate) async fn new(access: &Access) -> Result<Self, ClusterError> {
        let (config, context) = access.load().await?;
        let login = Mutex::new(Login::new(&config, 0).await?);
        let (requests, fence) = (Semaphore::new(CONCURRENT_REQUESTS), watch::Sender::new(Fence::Closed));
        Ok(Self(Arc::new(Shared { config, context, login, requests, fence })))
    }

    pub(crate) fn context(&self) -> &str {
        &self.0.context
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

    /// Sends a call, and again while the server is busy or away. Every call of ours can be repeated.
    pub(crate) async fn send(&self, call: Call) -> Result<Bytes, ClusterError> {
        let started = Instant::now();
        let mut backoff = Backoff::default();
        loop {
            match self.send_once(&call).await {
                Err(ClusterError::Server { code, .. }) if code != 429 && backoff.0 < SERVER_ERROR_RETRIES => {}
                Err(ClusterError::Server { code: 429, .. } | ClusterError::Unreachable { .. })
                    if started.elapsed() < PATIENCE => {}
                result => return result,
            }
            backoff.pause().await;
        }
    }

    pub(crate) async fn send_once(&self, call: &Call) -> Result<Bytes, ClusterError> {
        // The lock's own requests must not queue behind those that wait for its renewal.
        let _permit = match call.is_urgent {
            true => None,
            false => self.0.requests.acquire().await.ok(),
        };
        if call.needs_lock {
            self.pass_fence().await?;
        }
        let exchange = async { self.read_all(self.open(call).await?).await };
        timeout(REQUEST_TIMEOUT, exchange).await.unwrap_or_else(|_| Err(self.unreachable("it did not answer in time")))
    }

    /// Holds a write back while the lock's renewal is late: by then another run may have it.
    async fn pass_fence(&self) -> Result<(), ClusterError> {
        let mut fence = self.0.fence.subscribe();
        let decided = fence.wait_for(|fence| !matches!(fence, Fence::OpenUntil(until) if *until <= Instant::now()));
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
            let request = call.request().map_err(|error| ClusterError::Invalid(error.to_string()))?;
            let response = login.client.send(request).await.map_err(|error| self.transport(&error))?;
            let status = response.status();
            if status.is_success() {
                return Ok(response.into_body());
            }
            if status != http::StatusCode::UNAUTHORIZED || refused.replace(login.serial).is_some() {
                return Err(ClusterError::of_response(status.as_u16(), &self.read_all(response.into_body()).await?));
            }
        }
    }

    async fn login(&self, refused: Option<u64>) -> Result<Login, ClusterError> {
        let mut login = self.0.login.lock().await;
        if login.is_expiring() || refused == Some(login.serial) {
            *login = Login::new(&self.0.config, login.serial + 1).await?;
        }
        Ok(login.clone())
    }

    async fn read_all(&self, body: kube::client::Body) -> Result<Bytes, ClusterError> {
        Ok(body.collect().await.map_err(|error| self.transport(&error))?.to_bytes())
    }

    fn server(&self) -> String {
        self.0.config.cluster_url.to_string().trim_end_matches('/').to_owned()
    }

    fn transport(&self, error: &kube::Error) -> ClusterError {
        ClusterError::of_transport(&self.server(), error)
    }

    pub(crate) fn unreachable(&self, cause: &str) -> ClusterError {
        ClusterError::Unreachable { server: self.server(), cause: cause.to_owned() }
    }
}

/// The parser's message is left out, because it may quote a Secret.
pub(crate) fn decode<'a, T: serde::Deserialize<'a>>(body: &'a [u8]) -> Result<T, ClusterError> {
    parse_deep(body).map_err(|error| ClusterError::Garbled(format!("unexpected JSON at column {}", error.column())))
}
