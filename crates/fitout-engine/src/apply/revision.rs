//! Putting a revision on record before any of its objects is written, so that nothing is orphaned.

use std::time::Duration;

use fitout_core::record::{Outcome, Revision, Snapshot, State, Status};
use fitout_core::report::millis;
use fitout_core::steps::Operation;

use super::Run;
use super::intent::Intent;
use crate::cluster::ClusterError;
use crate::record::Packed;
use crate::record::ledger::{Ledger, now};

pub(super) struct Recorder<'a> {
    pub run: &'a Run,
    pub ledger: &'a mut Ledger,
    pub intent: &'a Intent,
    pub waited: Duration,
}

impl Recorder<'_> {
    /// Deletes snapshots that an interrupted run wrote in part, or did not get to delete.
    pub(super) async fn clear_debris(&self) -> Result<(), ClusterError> {
        let (candidate, state) = (&self.intent.prepared.candidate, &self.ledger.state);
        let kept = if candidate.release.is_some() { &[][..] } else { &state.history };
        let was_interrupted =
            self.run.states.get(state.name()).is_some_and(|state| state.status.is_transient() || state.deletion_begun);
        if candidate.is_cut_short || was_interrupted || kept.len() < state.history.len() {
            self.run.session.records.sweep(state.name(), kept).await?;
        }
        Ok(())
    }

    /// `basis` is the record that the intent was worked out from.
    pub(super) async fn begin(&mut self, basis: &State, restores: Option<u32>) -> Result<(), ClusterError> {
        let (intent, candidate) = (self.intent, &self.intent.prepared.candidate);
        if let (Some(_), Some(release)) = (&candidate.release, &candidate.previous) {
            self.ledger.state = State { status: Status::Updating, ..basis.clone() };
            self.append(release, |revision| Revision { is_from_helm: true, operation: Operation::Install, ..revision })
                .await?;
            self.ledger.state.history.iter_mut().for_each(|revision| revision.outcome = Outcome::Healthy);
        }
        let is_install = intent.operation == Operation::Install;
        self.ledger.state = State {
            status: if is_install { Status::Creating } else { Status::Updating },
            installed: !is_install,
            inventory: intent.inventory.clone(),
            footprint: intent.prepared.footprint_to_record(),
            ..intent.fulfilled(self.run, &self.ledger.state)
        };
        let fresh = self.revision(&candidate.snapshot);
        match self.ledger.state.history.last_mut() {
            // A revision that is tried again keeps its number and its snapshot.
            Some(last)
                if candidate.is_recorded()
                    && (restores.is_none() || restores == last.restores)
                    && !last.is_from_helm =>
            {
                *last = Revision { number: last.number, chunks: last.chunks, restores: last.restores, ..fresh };
                self.ledger.save().await
            }
            last => {
                last.filter(|last| last.outcome == Outcome::Pending)
                    .into_iter()
                    .for_each(|last| last.outcome = Outcome::Failed);
                self.append(&candidate.snapshot, |revision| Revision { restores, ..revision }).await
            }
        }
    }

    fn revision(&self, snapshot: &Snapshot) -> Revision {
        Revision {
            number: self.ledger.state.revision().map_or(1, |last| last.number + 1),
            version: snapshot.profile.version.clone(),
            operation: self.intent.operation,
            outcome: Outcome::Pending,
            started_at: now(),
            waited_millis: millis(self.waited),
            took_millis: None,
            restores: None,
            is_from_helm: false,
            chunks: 0,
        }
    }

    /// The state goes first: it names the snapshot, which could not be found again otherwise.
    async fn append(
        &mut self,
        snapshot: &Snapshot,
        adjust: impl FnOnce(Revision) -> Revision,
    ) -> Result<(), ClusterError> {
        let (records, copy) = (&self.run.session.records, snapshot.clone());
        let packed = self.run.workshop.compute(move || Packed::new(&copy)).await;
        let revision = adjust(Revision { chunks: packed.chunks(), ..self.revision(snapshot) });
        let (name, number) = (snapshot.addon.name(), revision.number);
        let is_trimmed = self.ledger.state.push(revision);
        self.ledger.save().await?;
        if is_trimmed {
            records.sweep(name, &self.ledger.state.history).await?;
        }
        records.save_snapshot(name, number, &packed).await
    }
}
