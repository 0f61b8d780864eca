//! Watching a cluster's add-ons for drift and health.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::AddonName;
use fitout_core::digest::Digest;
use fitout_core::fleet::Needed;
use fitout_core::graph::needs_of;
use fitout_core::record::{Inventory, State};
use fitout_engine::{Error, Events, Link, Pace, Session, StatusWatch};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::runs::session_options;
use crate::pacing::backoff;

/// One add-on as it is now.
#[derive(PartialEq)]
pub(super) struct Sight {
    /// Its record, without the inventory, and with the status and issues that hold now.
    pub state: State,
    pub damage: Option<Digest>,
    pub needs: Vec<Needed>,
}

/// `None` until the cluster has been looked at, and while it cannot be: that is not an empty cluster.
pub(super) type Sights = Option<Arc<BTreeMap<AddonName, Sight>>>;

/// Never returns.
pub(super) async fn watch(link: Arc<Link>, sights: watch::Sender<Sights>, title: String) {
    for failures in 0.. {
        let Err(error) = follow(&link, &sights).await;
        tracing::warn!(cluster = title, %error, "its add-ons cannot be watched, which is tried again");
        sights.send_replace(None);
        tokio::time::sleep(backoff(failures, Duration::from_millis(500), Duration::from_secs(15))).await;
    }
}

async fn follow(link: &Arc<Link>, sights: &watch::Sender<Sights>) -> Result<std::convert::Infallible, Error> {
    let session = Session::open(link, session_options(CancellationToken::new()), Events::new(drop)).await?;
    let mut watch = StatusWatch::new(&session, Pace::ForRepair).await?;
    loop {
        let all = watch.next().await?;
        let mut needs = needs_of(all.values().map(|addon| &addon.state));
        let sight = |(name, addon): (AddonName, fitout_engine::AddonStatus)| {
            let (state, needs) =
                (State { inventory: Inventory::default(), ..addon.state }, needs.remove(&name).unwrap_or_default());
            (name, Sight { state, damage: addon.damage, needs })
        };
        let now = Some(Arc::new(all.into_iter().map(sight).collect()));
        sights.send_if_modified(|known| std::mem::replace(known, now) != *known);
    }
}
