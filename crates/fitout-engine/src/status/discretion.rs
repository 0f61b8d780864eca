//! Keeping an add-on's private values out of its status: pods and events quote whatever they were given.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::record::{Revision, State};
use fitout_core::redact::Redactor;
use fitout_core::survey::Findings;
use tokio::sync::Mutex;

use crate::cluster::ClusterError;
use crate::error::Error;
use crate::session::Session;

/// What each add-on's snapshot has taught, and for which revision.
#[derive(Default)]
pub(super) struct Discretion(Mutex<BTreeMap<AddonName, (Revision, Arc<Redactor>)>>);

impl Discretion {
    /// A user who may not read the snapshot gets the messages that `kubectl describe` gives them too.
    pub(super) async fn mask(
        &self,
        session: &Session,
        state: &mut State,
        findings: &mut Findings,
    ) -> Result<(), ClusterError> {
        let has_quotes = state.has_private_values && !(state.issues.is_empty() && findings.drift.is_empty());
        let Some(current) = state.revision().filter(|_| has_quotes) else {
            self.0.lock().await.remove(state.name());
            return Ok(());
        };
        let redactor = self.redactor(session, state, current).await?;
        state.issues.iter_mut().for_each(|issue| redactor.mask_issue(issue));
        findings.drift.iter_mut().for_each(|drifted| redactor.mask(&mut drifted.field));
        Ok(())
    }

    async fn redactor(
        &self,
        session: &Session,
        state: &State,
        current: &Revision,
    ) -> Result<Arc<Redactor>, ClusterError> {
        if let Some((_, known)) = self.0.lock().await.get(state.name()).filter(|(revision, _)| revision == current) {
            return Ok(known.clone());
        }
        let (mut redactor, mut is_whole) = (Redactor::default(), true);
        // During an upgrade, and after one has failed, pods of the earlier revision are still there.
        for revision in state.fallback().into_iter().chain([current]) {
            match session.records.snapshot(state.name(), revision).await {
                Ok(Some(snapshot)) => snapshot.rendering.teach_all(&mut redactor),
                Ok(None) => is_whole = false,
                Err(Error::Cluster(error)) if !matches!(error, ClusterError::Forbidden(_)) => return Err(error),
                Err(_) => {}
            }
        }
        let redactor = Arc::new(redactor);
        if is_whole {
            self.0.lock().await.insert(state.name().clone(), (current.clone(), redactor.clone()));
        }
        Ok(redactor)
    }
}
