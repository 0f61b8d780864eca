//! Fetching the agent's orders, with all that they need.

use std::collections::BTreeSet;
use std::time::Duration;

use fitout_core::diagnostic::Diagnostic;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::engagement::Engagement;
use super::local::Identity;
use super::uplink::{Uplink, changes};
use crate::Error;
use crate::blobs::Shelf;
use crate::mail::{self, Orders};
use crate::pacing::{backoff, until};

/// Each is held in memory on its way.
const BLOBS_AT_ONCE: usize = 4;
/// How many failures in a row are not yet worth telling the hub.
const TOLERATED: u32 = 4;

/// Never returns. The orders that it has stand until newer ones have come whole.
pub(super) async fn fetch(engagement: &Engagement, uplink: &Uplink, identity: &Identity) {
    let agent = identity.fingerprint();
    let (mut changes, mut failures, mut retry_at) = (changes(uplink.api(), &mail::orders(&agent)), 0, None);
    loop {
        tokio::select! {
            Some(change) = changes.next() => if let Err(error) = change {
                tracing::debug!(%error, "the orders cannot be watched, which is tried again");
                continue;
            },
            () = until(retry_at) => {}
        }
        // After an outage the watch brings every version in turn, those that were called off too.
        let taken = match uplink.orders(&agent).await {
            Ok(Some(body)) => take(engagement, uplink, &body).await,
            other => other.map(drop),
        };
        let error = taken.err().map(|error| error.to_string());
        error.as_ref().inspect(|error| tracing::warn!(error, "its orders cannot be taken up, which is tried again"));
        failures = if error.is_some() { failures + 1 } else { 0 };
        let pause = backoff(failures, Duration::from_millis(200), Duration::from_secs(15));
        retry_at = error.as_ref().map(|_| Instant::now() + pause);
        let trouble = error.filter(|_| failures > TOLERATED).map(|it| format!("its orders cannot be taken up: {it}"));
        engagement.trouble.send_if_modified(|known| std::mem::replace(known, trouble) != *known);
    }
}

async fn take(engagement: &Engagement, uplink: &Uplink, body: &[u8]) -> Result<(), Error> {
    let (local, known) = (&engagement.local, engagement.orders.borrow().clone());
    let (orders, held): (Orders, _) = (mail::unpack("the hub's Secret", body)?, local.blobs().await?);
    let tell = |blobs: BTreeSet<_>| engagement.blobs.send_if_modified(|it| std::mem::replace(it, blobs) != *it);
    tell(held.clone());
    let mailbox = Shelf::Agent.at(&uplink.client, &uplink.mailbox);
    let copies: Vec<_> = orders.blobs.difference(&held).map(|digest| mailbox.copy_to(&local.store, digest)).collect();
    let found: Vec<bool> = stream::iter(copies).buffer_unordered(BLOBS_AT_ONCE).try_collect().await?;
    if found.contains(&false) {
        return Err(Diagnostic::new("a revision is not in its namespace on the hub").into());
    }
    let blobs = orders.blobs.clone();
    if known.as_deref() != Some(&orders) {
        local.save_orders(body.to_vec()).await?;
        engagement.take_orders(Some(orders));
    }
    if !held.is_subset(&blobs) {
        local.sweep(&blobs).await?;
    }
    tell(blobs);
    Ok(())
}
