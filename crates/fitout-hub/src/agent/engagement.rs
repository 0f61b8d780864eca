//! An agent's work for one hub, from one invitation to the next.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_engine::Link;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::local::{Identity, LocalStore};
use super::uplink::Uplink;
use super::{Identities, Options, courier, joining, reporter};
use crate::Error;
use crate::mail::{Orders, Repairs};
use crate::worker::{Board, Station, Tending};

const RETRY: Duration = Duration::from_secs(5);
/// How long the work waits to hear what the last pod had reported.
const RECOLLECTION: Duration = Duration::from_secs(2);
/// How long a token that was refused is left alone.
const AFTER_REFUSAL: Duration = Duration::from_secs(30);

pub(super) struct Engagement {
    pub options: Arc<Options>,
    pub local: LocalStore,
    pub link: Arc<Link>,
    pub station: Station,
    pub uplink: watch::Sender<Uplink>,
    /// With none, it touches nothing.
    pub orders: watch::Sender<Option<Arc<Orders>>>,
    /// Why it cannot take up newer ones.
    pub trouble: watch::Sender<Option<String>>,
    /// Those that it has.
    pub blobs: watch::Sender<BTreeSet<Digest>>,
    pub board: Board,
    pub repairs: watch::Sender<Repairs>,
}

/// Returns once `term` is cancelled and the cluster's lock has been freed.
pub(super) async fn serve(
    options: &Arc<Options>,
    local: &LocalStore,
    mut identities: Identities,
    term: CancellationToken,
) {
    loop {
        let begin = async {
            let identity = identities.wait_for(Option::is_some).await.ok().and_then(|it| it.clone())?;
            Some((Engagement::begin(options, local, &identity).await, identity))
        };
        match term.run_until_cancelled(begin).await.flatten() {
            None => return,
            Some((Ok(engagement), identity)) => {
                let ending = term.child_token();
                let talk = async {
                    ending.run_until_cancelled(engagement.talk(&identity, &mut identities)).await;
                    ending.cancel();
                };
                tokio::join!(talk, engagement.tend(&ending));
            }
            Some((Err(error), _)) => {
                tracing::warn!(%error, "the agent cannot begin, which is tried again");
                term.run_until_cancelled(sleep(RETRY)).await;
            }
        }
    }
}

impl Engagement {
    async fn begin(options: &Arc<Options>, local: &LocalStore, identity: &Identity) -> Result<Arc<Self>, Error> {
        let link = Link::new(&options.access).await?;
        if link.identity().await? != identity.id {
            let problem = Diagnostic::new("its identity was copied from another cluster");
            return Err(problem.hint("`fitout agent install` gives this one its own").into());
        }
        let orders = local.orders().await?.filter(|orders| orders.agent == identity.fingerprint());
        let station = Station {
            namespace: identity.namespace.clone(),
            name: identity.cluster.clone(),
            state_namespace: options.state_namespace.clone(),
            store: local.store.clone(),
            folders: Arc::default(),
            scratch: options.scratch.clone(),
            foundry: options.foundry.clone(),
            metrics: options.metrics.clone(),
            materials: Arc::default(),
            trickles: false,
            queue: Default::default(),
            wake: Notify::new(),
        };
        let (uplink, (trouble, blobs, board, repairs)) = (Uplink::open(options, identity).await?, Default::default());
        let recall = identity.token.is_some().then(|| timeout(RECOLLECTION, reporter::read(&uplink)));
        let report = futures::future::OptionFuture::from(recall).await.and_then(|it| it.ok()?.ok()?);
        let (uplink, orders) = (watch::Sender::new(uplink), watch::Sender::new(orders.map(Arc::new)));
        let engagement = Self {
            options: options.clone(),
            local: local.clone(),
            link,
            station,
            uplink,
            orders,
            trouble,
            blobs,
            board,
            repairs,
        };
        if let Some(report) = report {
            engagement.board.publish(report.statuses);
            engagement.blobs.send_replace(report.blobs);
            engagement.repairs.send_replace(report.repairs);
        }
        Ok(Arc::new(engagement))
    }

    pub(super) fn take_orders(&self, orders: Option<Orders>) {
        self.orders.send_replace(orders.map(Arc::new));
        self.station.wake.notify_one();
    }

    async fn tend(self: &Arc<Self>, ending: &CancellationToken) {
        let mut orders = self.orders.subscribe();
        while ending.run_until_cancelled(async { drop(orders.wait_for(Option::is_some).await) }).await.is_some() {
            let has_orders = || self.orders.borrow().is_some();
            Tending::new(self.clone(), &self.link, &self.board, ending.child_token()).run(has_orders).await;
        }
    }

    /// Returns once the agent is no longer who it was at `first`.
    async fn talk(&self, first: &Identity, identities: &mut Identities) {
        loop {
            let identity = identities.borrow_and_update().clone();
            let Some(identity) = identity.filter(|it| it.fingerprint() == first.fingerprint()) else { return };
            tokio::select! {
                () = self.converse(&identity) => {}
                Ok(()) = identities.changed() => {}
            }
        }
    }

    async fn converse(&self, identity: &Identity) {
        let uplink = match Uplink::open(&self.options, identity).await {
            Ok(uplink) => uplink,
            Err(error) => {
                tracing::warn!(%error, "there is no way to the hub");
                return sleep(RETRY).await;
            }
        };
        self.uplink.send_replace(uplink.clone());
        let Some((_, renew_at)) = identity.token else {
            joining::join(&uplink, &self.local, identity).await;
            return pending().await;
        };
        let chores = async {
            tokio::join!(
                courier::fetch(self, &uplink, identity),
                joining::renew(&uplink, &self.local, identity, renew_at)
            )
        };
        tokio::select! {
            _ = chores => {}
            () = reporter::report_until_refused(self, &uplink) => {}
        }
        tracing::error!(
            "the hub refuses this agent, which was revoked or whose token has expired; it leaves the add-ons as \
             they are until `fitout agent install` brings a new invitation"
        );
        self.take_orders(None);
        if let Err(error) = self.local.forget_orders().await {
            tracing::warn!(%error, "its orders were not deleted, which is tried again");
        }
        sleep(AFTER_REFUSAL).await;
    }
}
