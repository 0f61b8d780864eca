//! Deleting recorded objects that are no longer wanted, with a safeguard for each kind of data.

use std::collections::BTreeSet;

use fitout_core::bundle::is_marked_keep;
use fitout_core::claims::Claims;
use fitout_core::object::ObjectId;
use fitout_core::record::{Entry, Inventory, Role, removal_batches};
use futures::future::join_all;

use super::removing::Removed;
use super::{Failure, Worker};
use crate::event::Activity;

/// What becomes of a recorded object that its add-on no longer wants.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    Delete,
    /// It stays, and stays on record, for this reason.
    Keep(String),
    /// Another add-on wants it, and has not applied it yet.
    Hand,
    /// It is gone, or somebody else's.
    Forget,
}

pub(crate) struct Pruner<'a> {
    worker: &'a Worker,
    purge: bool,
    wanted_elsewhere: BTreeSet<ObjectId>,
}

impl<'a> Pruner<'a> {
    pub(crate) fn new(worker: &'a Worker, purge: bool, claims: &Claims, inventory: &Inventory) -> Self {
        let wanted = inventory.0.keys().filter(|id| claims.other_user(id, &worker.addon).is_some());
        Self { worker, purge, wanted_elsewhere: wanted.cloned().collect() }
    }

    pub(crate) async fn fate(&self, id: &ObjectId, entry: &Entry) -> Result<Fate, Failure> {
        let is_wanted = self.wanted_elsewhere.contains(id);
        if is_wanted && fitout_core::marks::is_shareable(&id.kind) {
            return Ok(Fate::Forget);
        }
        if id.kind.is_namespace() && self.worker.session.has_namespace(&id.name).await?.is_none() {
            return Ok(Fate::Forget);
        }
        let Some((_, live)) = self.worker.find(id).await?.filter(|(_, live)| self.worker.owns(id, live)) else {
            return Ok(Fate::Forget);
        };
        // A mark that somebody put on the live object counts too.
        let is_protected =
            entry.is_protected(id) || is_marked_keep(|key| live["metadata"]["annotations"][key].as_str());
        Ok(match () {
            () if is_wanted => Fate::Hand,
            () if is_protected && !self.purge => Fate::Keep("only --purge deletes it".to_owned()),
            () => Fate::Delete,
        })
    }

    /// Prunes the entries that are `due`, and updates `inventory` as it goes.
    pub(crate) async fn prune(&self, inventory: &mut Inventory, due: impl Fn(&Entry) -> bool) -> Result<(), Failure> {
        let listed = inventory.clone();
        for batch in removal_batches(listed.0.iter().filter(|(_, entry)| due(entry))) {
            self.worker.announce(Activity::Deleting(batch.len()));
            let fates = join_all(batch.iter().map(|id| self.settle(id, &listed.0[*id])).collect::<Vec<_>>()).await;
            let settled = batch.iter().zip(fates).map(|(id, fate)| {
                fate.map(|fate| match fate {
                    Fate::Delete | Fate::Forget => drop(inventory.0.remove(*id)),
                    Fate::Hand => {}
                    Fate::Keep(_) => {
                        drop(inventory.0.insert((*id).clone(), Entry { role: Role::Kept, ..listed.0[*id].clone() }))
                    }
                })
            });
            Failure::gather(settled)?;
        }
        Ok(())
    }

    async fn settle(&self, id: &ObjectId, entry: &Entry) -> Result<Fate, Failure> {
        let fate = self.fate(id, entry).await?;
        match &fate {
            Fate::Delete if self.worker.remove(id).await? == Removed::Deleted => self.worker.tally().deleted += 1,
            Fate::Keep(_) if !self.purge => self.worker.tally().kept.push(id.to_string()),
            Fate::Keep(reason) => self.worker.note(format!("{id} was kept: {reason}")),
            _ => {}
        }
        Ok(fate)
    }
}
