//! An agent's work for one hub, from one invitation to the next.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::diagnostic::Diagnostic;
use fitout_engine::Link;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::home::{Home, Identity};
use super::line::Line;
use super::{Identities, Options, courier, joining, reporter};
use crate::Error;
use crate::mail::{Orders, Repairs};
use crate::worker::{Board, Station, Tending};

const RETRY: Duration = Duration::from_secs(5);
/// How long the work waits to hear what the last pod had reported.
const RECOLLECTION: Duration = Duration::from_secs(2);
/// How long a token that was refused is left alone.
const DISGRACE: Duration = Duration::from_secs(30);

pub(super) struct Engagement {
    pub options: Arc<Options>,
    pub home: Home,
    pub link: Arc<Link>,
    pub station: Station,
    pub line: watch::Sender<Line>,
    /// With none, it touches nothing.
    pub orders: watch::Sender<Option<Arc<Orders>>>,
    /// Why it cannot take up newer ones.
    pub trouble: watch::Sender<Option<String>>,
    pub board: Board,
    pub repairs: watch::Sender<Repairs>,
}

/// Returns once `term` is cancelled and the cluster's lock has been freed.
pub(super) async fn serve(options: &Arc<Options>, home: &Home, mut identities: Identities, term: CancellationToken) {
    loop {
        let begin = async {
            let identity = identities.wait_for(Option::is_some).await.ok().and_then(|it| it.clone())?;
            Some((Engagement::begin(options, home, &identity).await, identity))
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
    async fn begin(options: &Arc<Options>, home: &Home, identity: &Identity) -> Result<Arc<Self>, Error> {
        let link = Link::new(&options.access).await?;
        if link.identity().await? != identity.id {
            let problem = Diagnostic::new("its identity was copied from another cluster");
            return Err(problem.hint("`fitout agent install` gives this one its own").into());
        }
        let orders = home.orders().await?.filter(|orders| orders.agent == identity.fingerprint());
        let station = Station {
            namespace: identity.namespace.clone(),
            name: identity.cluster.clone(),
            state_namespace: options.state_namespace.clone(),
            store: home.store.clone(),
            folders: Arc::default(),
            scratch: options.scratch.clone(),
            foundry: options.foundry.clone(),
            metrics: options.metrics.clone(),
            trickles: false,
            wake: Notify::new(),
        };
        let (line, (trouble, board, repairs)) = (Line::open(options, identity).await?, Default::default());
        let recall = identity.token.is_some().then(|| timeout(RECOLLECTION, reporter::read(&line)));
        let report = futures::future::OptionFuture::from(recall).await.and_then(|it| it.ok()?.ok()?);
        let (line, orders) = (watch::Sender::new(line), watch::Sender::new(orders.map(Arc::new)));
        let engagement =
            Self { options: options.clone(), home: home.clone(), link, station, line, orders, trouble, board, repairs };
        if let Some(report) = report {
            engagement.board.publish(report.statuses);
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
        let line = match Line::open(&self.options, identity).await {
            Ok(line) => line,
            Err(error) => {
                tracing::warn!(%error, "there is no way to the hub");
                return sleep(RETRY).await;
            }
        };
        self.line.send_replace(line.clone());
        let Some((_, renew_at)) = identity.token else {
            joining::join(&line, &self.home, identity).await;
            return pending().await;
        };
        let chores = async {
            tokio::join!(courier::fetch(self, &line, identity), joining::renew(&line, &self.home, identity, renew_at))
        };
        tokio::select! {
            _ = chores => {}
            () = reporter::report_until_refused(self, &line) => {}
        }
        tracing::error!(
            "the hub refuses this agent, which was revoked or whose token has expired; it leaves the add-ons as \
             they are until `fitout agent install` brings a new invitation"
        );
        self.take_orders(None);
        if let Err(error) = self.home.forget_orders().await {
            tracing::warn!(%error, "its orders were not deleted, which is tried again");
        }
        sleep(DISGRACE).await;
    }
}
