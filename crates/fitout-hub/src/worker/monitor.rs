//! Watching a cluster's add-ons for drift and health.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::digest::Digest;
use fitout_core::fleet::Needed;
use fitout_core::graph::needs_of;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::{Inventory, State};
use fitout_engine::{Error, Events, Link, Pace, Session, SessionOptions, StatusWatch};
use tokio::sync::watch;

use crate::pacing::backoff;

/// One add-on as it is now.
#[derive(PartialEq)]
pub(super) struct Sight {
    /// Its record, without the inventory, the footprint and earlier revisions, and with the status and issues that hold now.
    pub state: State,
    pub damage: Option<Digest>,
    pub needs: Vec<Needed>,
}

/// `None` until the cluster has been looked at, and while it cannot be: that is not an empty cluster.
pub(super) type Sights = Option<Arc<BTreeMap<AddonName, Box<Sight>>>>;

/// Never returns. `trouble` says why it cannot look, once that has lasted.
pub(super) async fn watch(
    (link, options): (Arc<Link>, SessionOptions),
    sights: watch::Sender<Sights>,
    trouble: watch::Sender<Option<Issue>>,
    title: String,
) {
    const TOLERATED: u32 = 4;
    let mut failures = 0;
    loop {
        let Err(error) = follow(&link, options.clone(), &sights, &trouble).await;
        tracing::warn!(cluster = title, %error, "its add-ons cannot be watched, which is tried again");
        failures = if sights.send_replace(None).is_some() { 0 } else { failures + 1 };
        if failures >= TOLERATED {
            let message = format!("its health and drift cannot be watched: {error}");
            trouble.send_replace(Some(
                Issue::new(IssueCode::InternalFailure, message).hint(error.hint().map(str::to_owned)),
            ));
        }
        tokio::time::sleep(backoff(failures, Duration::from_millis(500), Duration::from_secs(15))).await;
    }
}

async fn follow(
    link: &Arc<Link>,
    options: SessionOptions,
    sights: &watch::Sender<Sights>,
    trouble: &watch::Sender<Option<Issue>>,
) -> Result<std::convert::Infallible, Error> {
    let session = Session::open(link, options, Events::new(drop)).await?;
    let mut watch = StatusWatch::new(&session, Pace::ForRepair).await?;
    loop {
        let all = watch.next().await?;
        let mut needs = needs_of(all.values().map(|addon| &addon.state));
        let sight = |(name, addon): (AddonName, fitout_engine::AddonStatus)| {
            let history = addon.state.revision().map(|last| vec![last.clone()]).unwrap_or_default();
            let state =
                State { inventory: Inventory::default(), footprint: Default::default(), history, ..addon.state };
            let needs = needs.remove(&name).unwrap_or_default();
            (name, Box::new(Sight { state, damage: addon.damage, needs }))
        };
        let now = Some(Arc::new(all.into_iter().map(sight).collect()));
        trouble.send_if_modified(|issue| issue.take().is_some());
        sights.send_if_modified(|known| std::mem::replace(known, now) != *known);
    }
}
