//! Fetching the agent's orders, with all that they need.

use std::collections::BTreeSet;
use std::time::Duration;

use fitout_core::diagnostic::Diagnostic;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::engagement::Engagement;
use super::home::Identity;
use super::line::{Line, changes};
use crate::Error;
use crate::blobs::Shelf;
use crate::mail::{self, ORDERS, Orders};
use crate::pacing::{backoff, until};

/// Each is held in memory on its way.
const BLOBS_AT_ONCE: usize = 4;
/// How many failures in a row are not yet worth telling the hub.
const TOLERATED: u32 = 4;

/// Never returns. The orders that it has stand until newer ones have come whole.
pub(super) async fn fetch(engagement: &Engagement, line: &Line, identity: &Identity) {
    let (mut changes, mut waiting, mut failures, mut retry_at) = (changes(line.api(), ORDERS), None, 0, None);
    loop {
        tokio::select! {
            Some(change) = changes.next() => match change {
                Ok(secret) => waiting = secret.and_then(|secret| mail::body_of(secret.data)),
                Err(error) => {
                    tracing::debug!(%error, "the orders cannot be watched, which is tried again");
                    continue;
                }
            },
            () = until(retry_at) => {}
        }
        let taken = match &waiting {
            Some(body) => take(engagement, line, identity, body).await,
            None => Ok(()),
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

async fn take(engagement: &Engagement, line: &Line, identity: &Identity, body: &[u8]) -> Result<(), Error> {
    let (home, known) = (&engagement.home, engagement.orders.borrow().clone());
    let orders: Orders = mail::unpack("the hub's Secret", body)?;
    if orders.agent != identity.fingerprint() || known.as_deref() == Some(&orders) {
        return Ok(());
    }
    let chunks: BTreeSet<_> = home.chunks().await?.into_iter().map(|(name, _)| name).collect();
    let mailbox = Shelf::Agent.at(&line.client, &line.mailbox);
    let lacking = orders.blobs.iter().filter(|digest| !chunks.contains(&Shelf::Agent.name(digest, 0)));
    let copies: Vec<_> = lacking.map(|digest| mailbox.copy_to(&home.store, digest)).collect();
    let found: Vec<bool> = stream::iter(copies).buffer_unordered(BLOBS_AT_ONCE).try_collect().await?;
    if found.contains(&false) {
        return Err(Diagnostic::new("a revision is not in its namespace on the hub").into());
    }
    home.save_orders(body.to_vec()).await?;
    let (blobs, is_same_stock) = (orders.blobs.clone(), known.is_some_and(|known| known.blobs == orders.blobs));
    engagement.take_orders(Some(orders));
    if is_same_stock { Ok(()) } else { home.sweep(&blobs).await }
}
