//! Putting in the CRDs, Namespaces and classes that other add-ons wait for, ahead of their add-on's own needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_core::bundle::Item;
use fitout_core::object::ObjectId;

use super::Run;
use super::assess::Action;
use super::execute::Execution;
use super::intent::Intent;
use crate::prepare::Prepared;
use crate::record::ledger::Ledger;
use crate::worker::{Failure, Worker};

impl Run {
    /// Returns those of `ids` that are still missing.
    pub(super) async fn define_ahead(
        &self,
        worker: &Worker,
        prepared: &Arc<Prepared>,
        ledger: &mut Ledger,
        ids: &BTreeSet<ObjectId>,
    ) -> Result<BTreeSet<ObjectId>, Failure> {
        if ids.is_empty() {
            return Ok(BTreeSet::new());
        }
        let items: Vec<&Item> = prepared.bundle.items.iter().filter(|item| ids.contains(item.id())).collect();
        let basis = prepared.candidate.basis(&ledger.state);
        let intent = Intent::work_out(self, prepared, &basis, false).await?;
        if items.iter().any(|item| intent.assessments[item.id()].action != Action::Keep) {
            match intent.check(self, &basis) {
                Err(failure) if ids.iter().any(|id| id.kind.is_crd()) => return Err(failure),
                // Its requirements may yet clear the way, and until then any version of a class will do.
                Err(_) => {
                    let missing = items.iter().map(|item| item.id()).filter(|id| intent.assessments[id].live.is_none());
                    return Ok(missing.cloned().collect());
                }
                Ok(()) => {}
            }
            let entries = ids.iter().filter_map(|id| Some((id.clone(), intent.inventory.0.get(id)?.clone())));
            ledger.state.inventory.0.extend(entries);
            ledger.save().await?;
        }
        for namespace in &ids.iter().filter(|id| intent.missing_namespaces.contains(id)).collect::<Vec<_>>() {
            worker.ensure_namespace(namespace).await?;
        }
        let done = &mut BTreeMap::new();
        let mut execution = Execution { run: self, worker, intent: &intent, state: &basis, done, has_run_hooks: false };
        execution.apply(&items).await?;
        execution.await_health(&items).await?;
        Ok(BTreeSet::new())
    }
}
