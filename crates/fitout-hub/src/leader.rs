//! Leader election on a Lease.
//!
//! Every write states the version that it replaces, and no decision rests on another machine's clock: a
//! Lease has expired when this process has seen it unchanged for its duration.

use std::pin::pin;
use std::time::Duration;

use fitout_core::fleet::Holder;
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::{ListParams, PostParams, WatchEvent, WatchParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use crate::Error;
use crate::api::MANAGER;

/// How long a Lease must go unrenewed before another takes it.
const DURATION: Duration = Duration::from_secs(12);
/// How long its holder may work after the start of a renewal. The rest is for stopping.
const VALIDITY: Duration = Duration::from_secs(8);
const RENEWAL: Duration = Duration::from_secs(2);
/// For one request, so that a dead connection leaves time for a second.
const PATIENCE: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_millis(500);

/// The host, which in a pod is the pod's name, and a part that no other process has. New at each call.
pub(crate) fn identity() -> String {
    format!("{}_{:08x}", rustix::system::uname().nodename().to_string_lossy(), rand::random::<u32>())
}

#[derive(Clone)]
pub(crate) struct Elector {
    seat: Seat,
    identity: String,
}

/// A time as the leader. Dropping it ends the renewals, and leaves the Lease to expire.
pub(crate) struct Term {
    elector: Elector,
    lost: CancellationToken,
    renewer: AbortOnDropHandle<()>,
    _ends: DropGuard,
}

/// One Lease, by name.
#[derive(Clone)]
struct Seat {
    leases: Api<Lease>,
    namespace: String,
    name: String,
}

/// The last version of a Lease that was seen taken, and when it expires.
#[derive(Default)]
struct Sighting(Option<(Option<String>, Instant)>);

impl Elector {
    pub(crate) fn new(
        client: Client,
        namespace: impl Into<String>,
        lease_name: impl Into<String>,
        identity: impl Into<String>,
    ) -> Self {
        Self { seat: Seat::new(client, namespace.into(), lease_name.into()), identity: identity.into() }
    }

    /// Does `work` whenever this process holds the Lease. Its token is cancelled when it must end.
    pub(crate) async fn lead<W: Future<Output = ()>>(
        &self,
        stop: &CancellationToken,
        tell: impl Fn(bool),
        work: impl Fn(CancellationToken) -> W,
    ) {
        let lease = &self.seat.name;
        while let Some(term) = stop.run_until_cancelled(self.acquire()).await {
            tracing::info!(lease, "this process leads");
            tell(true);
            let (ending, lost) = (stop.child_token(), term.lost());
            let end_if_lost = async {
                ending.run_until_cancelled(lost.cancelled()).await;
                ending.cancel();
            };
            tokio::join!(work(ending.clone()), end_if_lost);
            tell(false);
            tracing::info!(lease, "this process no longer leads");
            term.resign().await;
        }
    }

    /// Waits for its turn, through any error. If this is dropped just as its write lands, the Lease
    /// expires or goes to the next call.
    pub(crate) async fn acquire(&self) -> Term {
        let mut sighting = Sighting::default();
        loop {
            let is_anothers = |holder: &str| !holder.is_empty() && holder != self.identity;
            let previous = self.seat.await_vacancy(&is_anothers, &mut sighting).await;
            // Deleting a Lease does not stop its holder at once.
            if let Some((_, expiry)) = sighting.0.take_if(|_| previous.is_none()) {
                sleep_until(expiry).await;
                continue;
            }
            let (start, is_new) = (Instant::now(), previous.is_none());
            match in_time(self.claim(previous)).await {
                Ok(held) => return self.begin(held, start),
                Err(error) if error.code() == Some(409) => continue,
                Err(error) if error.code() == Some(404) && is_new => self.seat.create_namespace().await,
                Err(error) => tracing::warn!(lease = self.seat.name, %error, "cannot take the Lease"),
            }
            sleep(RETRY).await;
        }
    }

    fn begin(&self, held: Lease, start: Instant) -> Term {
        tracing::info!(lease = self.seat.name, identity = self.identity, "took the Lease");
        let lost = CancellationToken::new();
        let renewer = AbortOnDropHandle::new(tokio::spawn(self.clone().keep(held, start, lost.clone().drop_guard())));
        Term { elector: self.clone(), renewer, _ends: lost.clone().drop_guard(), lost }
    }

    /// Creates the Lease, or replaces exactly the version in `previous`.
    async fn claim(&self, previous: Option<Lease>) -> kube::Result<Lease> {
        let now = Some(MicroTime(Timestamp::now()));
        let exists = previous.is_some();
        let mut lease = previous.unwrap_or_else(|| Lease { metadata: named(&self.seat.name), spec: None });
        let is_ours = holder(&lease) == self.identity;
        let spec = lease.spec.get_or_insert_with(LeaseSpec::default);
        if !is_ours {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(DURATION.as_secs() as i32));
        match exists {
            true => self.seat.leases.replace(&self.seat.name, &as_hub(), &lease).await,
            false => self.seat.leases.create(&as_hub(), &lease).await,
        }
    }

    async fn keep(self, mut held: Lease, mut renewed: Instant, _lost: DropGuard) {
        let reason = loop {
            sleep_until(renewed + RENEWAL).await;
            let deadline = renewed + VALIDITY;
            // A process that was frozen must not renew as if nothing had happened.
            let outcome =
                if Instant::now() < deadline { timeout_at(deadline, self.renew(held)).await.ok() } else { None };
            (held, renewed) = match outcome {
                Some(Some(renewal)) => renewal,
                Some(None) => break "it was taken or deleted",
                None => break "it could not be renewed in time",
            };
        };
        tracing::warn!(lease = self.seat.name, reason, "lost the Lease");
    }

    /// The renewed Lease and when its write began, or `None` if it is no longer ours.
    async fn renew(&self, mut held: Lease) -> Option<(Lease, Instant)> {
        loop {
            let start = Instant::now();
            let Err(error) = in_time(self.claim(Some(held.clone()))).await.map(|lease| held = lease) else {
                return Some((held, start));
            };
            // A renewal that was given up on may have landed after all.
            if matches!(error.code(), Some(404 | 409))
                && let Ok(live) = in_time(self.read_own()).await
            {
                held = live?;
            }
            tracing::debug!(lease = self.seat.name, %error, "a renewal failed");
            sleep(RETRY).await;
        }
    }

    async fn read_own(&self) -> kube::Result<Option<Lease>> {
        Ok(self.seat.leases.get_opt(&self.seat.name).await?.filter(|lease| holder(lease) == self.identity))
    }

    async fn vacate(&self) -> kube::Result<()> {
        while let Some(mut lease) = self.read_own().await? {
            lease.spec.get_or_insert_default().holder_identity = None;
            match self.seat.leases.replace(&self.seat.name, &as_hub(), &lease).await {
                // A renewal was still on its way.
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                result => return result.map(drop),
            }
        }
        Ok(())
    }
}

impl Term {
    /// Cancelled at least four seconds before another could find the Lease expired.
    pub(crate) fn lost(&self) -> CancellationToken {
        self.lost.clone()
    }

    /// Frees the Lease for the next, so the work must have stopped. If this fails, the Lease expires.
    pub(crate) async fn resign(self) {
        let Self { elector, renewer, .. } = self;
        renewer.abort();
        let _ = renewer.await;
        match in_time(elector.vacate()).await {
            Ok(()) => tracing::info!(lease = elector.seat.name, "gave up the Lease"),
            Err(error) => tracing::warn!(lease = elector.seat.name, %error, "the Lease is left to expire"),
        }
    }
}

/// Returns once that identity no longer holds that Lease: it is gone, has another holder, or has expired.
pub(crate) async fn await_departure(client: Client, namespace: &str, holder: &Holder) {
    let seat = Seat::new(client, namespace.to_owned(), holder.lease.clone());
    seat.await_vacancy(&|identity| identity == holder.identity, &mut Sighting::default()).await;
}

impl Seat {
    fn new(client: Client, namespace: String, name: String) -> Self {
        Self { leases: Api::namespaced(client, &namespace), namespace, name }
    }

    /// The Lease, if there is one, once it has expired or its holder is not one who `occupies` it. A watch
    /// may be silently behind, so only a fresh read decides.
    async fn await_vacancy(&self, occupies: &(dyn Fn(&str) -> bool + Sync), sighting: &mut Sighting) -> Option<Lease> {
        let only_this = format!("metadata.name={}", self.name);
        loop {
            let asked = Instant::now();
            let mut list = match in_time(self.leases.list(&ListParams::default().fields(&only_this))).await {
                Ok(list) => list,
                Err(error) => {
                    tracing::warn!(lease = self.name, %error, "cannot read the Lease");
                    sleep(RENEWAL).await;
                    continue;
                }
            };
            let lease = list.items.pop()?;
            if !occupies(holder(&lease)) {
                return Some(lease);
            }
            let mut expiry = sighting.note(&lease);
            if asked >= expiry {
                return Some(lease);
            }
            let (params, version) = (WatchParams::default().fields(&only_this), list.metadata.resource_version);
            if let Ok(events) = in_time(self.leases.watch(&params, &version.unwrap_or_default())).await {
                let mut events = pin!(events);
                while let Ok(Some(Ok(event))) = timeout_at(expiry, events.next()).await {
                    match event {
                        WatchEvent::Modified(lease) if occupies(holder(&lease)) => expiry = sighting.note(&lease),
                        WatchEvent::Bookmark(_) => {}
                        _ => break,
                    }
                }
            }
            // Against a watch that keeps failing.
            sleep_until(asked + RETRY).await;
        }
    }

    /// For a hub that runs outside its cluster, where nothing else would.
    async fn create_namespace(&self) {
        let namespace = Namespace { metadata: named(&self.namespace), ..Namespace::default() };
        let namespaces = Api::all(self.leases.clone().into_client());
        match in_time(namespaces.create(&as_hub(), &namespace)).await {
            Err(error) if error.code() != Some(409) => {
                tracing::warn!(namespace = self.namespace, %error, "the hub's namespace is missing");
            }
            _ => {}
        }
    }
}

impl Sighting {
    fn note(&mut self, lease: &Lease) -> Instant {
        let version = &lease.metadata.resource_version;
        let stated = lease.spec.as_ref().and_then(|spec| u64::try_from(spec.lease_duration_seconds?).ok());
        self.0.take_if(|(known, _)| known != version);
        self.0.get_or_insert_with(|| (version.clone(), Instant::now() + stated.map_or(DURATION, Duration::from_secs))).1
    }
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}

fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() }
}

fn as_hub() -> PostParams {
    PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() }
}

async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    Ok(timeout(PATIENCE, request).await.map_err(std::io::Error::from)??)
}
