//! What a revision needs of the hub, beside itself.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fitout_core::digest::Digest;

use super::Member;
use crate::Error;
use crate::worker::{Duty, revision};

#[derive(Clone, Default)]
pub(super) struct Needs {
    pub archive: Option<Digest>,
    pub login: Option<String>,
    pub hub_access: bool,
}

#[derive(Default)]
pub(super) struct Remembered(Mutex<BTreeMap<Digest, Needs>>);

impl Remembered {
    fn all(&self) -> MutexGuard<'_, BTreeMap<Digest, Needs>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn forget_all_but(&self, duties: &[Duty]) {
        let goals: std::collections::BTreeSet<_> = duties.iter().filter_map(|it| it.goal.as_ref()?.digest()).collect();
        self.all().retain(|digest, _| goals.contains(digest));
    }
}

impl Member {
    /// `None` for a revision that is lost or unreadable, which is for the worker to report.
    pub(super) async fn needs(&self, digest: &Digest) -> Result<Option<Needs>, Error> {
        if let Some(known) = self.needs.all().get(digest) {
            return Ok(Some(known.clone()));
        }
        let work = match revision(&self.station.store, digest).await {
            Ok(Some(work)) => work,
            Ok(None) | Err(Error::Engine(_)) => return Ok(None),
            Err(error) => return Err(error),
        };
        let spec = &work.addon.spec;
        let needs = Needs {
            archive: work.archive().map(|(_, digest)| digest.clone()),
            login: spec.source.secret_ref.as_ref().map(|it| it.name.clone()),
            hub_access: spec.hub_access,
        };
        self.needs.all().insert(digest.clone(), needs.clone());
        Ok(Some(needs))
    }
}
