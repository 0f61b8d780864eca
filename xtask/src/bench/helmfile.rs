//! The peer, at its best concurrency.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::documents;
use crate::rig::{Observed, Rig};

/// The first run tries each concurrency. Later ones use the one whose two syncs passed, and were fastest together.
pub(super) struct Helmfile<'a> {
    candidates: &'a [usize],
    best: Cell<Option<usize>>,
}

pub(super) struct Synced {
    pub concurrency: usize,
    pub install: Observed,
    pub unchanged: Observed,
}

impl<'a> Helmfile<'a> {
    pub(super) fn new(candidates: &'a [usize]) -> Self {
        Self { candidates, best: Cell::new(None) }
    }

    /// `releases` writes their charts for a fresh cluster, and `check` says whether they are installed there.
    pub(super) fn sync(
        &self,
        releases: impl Fn(&Rig) -> Result<Vec<Value>>,
        check: impl Fn(&Rig) -> Result<()>,
    ) -> Result<Synced> {
        let attempt = |&concurrency: &usize| {
            let (rig, limit) = (Rig::start()?, format!("--concurrency={concurrency}"));
            let helmfile = json!({"helmDefaults": {"createNamespace": true}, "releases": releases(&rig)?});
            documents::write(&rig.path("helmfile.yaml"), [helmfile])?;
            // The charts are whole, and there is no network to build their dependencies from.
            let install = rig.helmfile(&["sync", "--skip-deps", &limit])?;
            check(&rig)?;
            let unchanged = rig.helmfile(&["sync", "--skip-deps", &limit])?;
            eprintln!("Helmfile {limit}: {:.1?}, then {:.1?}", install.process.time, unchanged.process.time);
            Ok(Synced { concurrency, install, unchanged })
        };
        let chosen = self.best.get().map_or_else(|| self.candidates.to_vec(), |best| vec![best]);
        // With no limit, Helm may give up on CRDs that a busy API server is slow to serve.
        let all = chosen.iter().map(|it| attempt(it).inspect_err(|_| eprintln!("Helmfile --concurrency={it}: failed")));
        let time = |it: &Synced| it.install.process.time + it.unchanged.process.time;
        let best = all.min_by_key(|result| result.as_ref().map_or(Duration::MAX, time));
        best.context("--concurrency names none")?.inspect(|best| self.best.set(Some(best.concurrency)))
    }
}
