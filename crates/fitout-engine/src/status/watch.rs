//! Following the status as it changes.

use std::sync::Arc;
use std::time::Duration;

use fitout_core::record::Role;
use futures::future::select_all;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Inspector, Memory, Pace, Statuses, Watched};
use crate::cluster::Store;
use crate::error::Error;
use crate::session::Session;

/// The status, again whenever a record, an object or one of their pods changes.
pub struct StatusWatch<'a> {
    session: &'a Session,
    records: Arc<Store>,
    watched: Watched,
    /// When the status may change with no event.
    look_again_at: Option<Instant>,
    memory: Memory,
    pace: Pace,
}

impl<'a> StatusWatch<'a> {
    pub async fn new(session: &'a Session, pace: Pace) -> Result<Self, Error> {
        let records = Store::open(&session.home.cluster, session.records.query()).await?;
        Ok(Self { session, records, watched: Watched::new(), look_again_at: None, memory: Memory::default(), pace })
    }

    /// The status now, the first time, and afterwards once something has changed.
    pub async fn next(&mut self) -> Result<Statuses, Error> {
        if !self.watched.is_empty() {
            let changed = select_all(self.watched.values_mut().map(|(_, changed)| changed));
            let patience = self.look_again_at.map_or(Duration::MAX, |at| at - Instant::now());
            tokio::select! {
                _ = tokio::time::timeout(patience, changed) => {}
                () = self.session.hosts.one_falls_silent() => {}
            }
            tokio::time::sleep(self.pace.gathering()).await;
            self.records.check()?;
        }
        let inspector = Inspector::new(self.session, Some(Mutex::default()), &self.memory, self.pace);
        inspector.watch(&self.records).await;
        let states = self.records.read(|listing| self.session.records.decode_all(listing.iter()))?;
        let apis = self.session.home.discovery.apis();
        if states
            .values()
            .filter(|state| !inspector.skips(state))
            .flat_map(|state| state.inventory.with_role(Role::Current))
            .any(|(id, _)| id.host.is_none() && apis.preferred(&id.kind).is_none())
        {
            self.session.home.discovery.refresh().await?;
        }

        let statuses = inspector.all(states).await;
        self.look_again_at = inspector.look_again_at.into_inner();
        self.watched = inspector.watched.map(Mutex::into_inner).unwrap_or_default();
        statuses
    }
}
