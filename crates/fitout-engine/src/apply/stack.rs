//! Stacks: which add-ons a set of files may change, and which `--prune` removes.

use std::collections::BTreeSet;

use fitout_core::diagnostic::{Cause, Diagnostic};
use fitout_core::graph::Graph;
use fitout_core::record::State;
use fitout_core::removal::{self, Reach};
use fitout_core::report::Report;

use super::{ApplyOptions, Run};
use crate::delete::{self, DeleteOptions, Manner};
use crate::error::Error;
use crate::load::Loaded;
use crate::record::States;

/// Takes out of `states` the add-ons of the stack that have left the files.
pub(super) fn take_leaving(states: &mut States, loaded: &Loaded, options: &ApplyOptions) -> States {
    let in_files: BTreeSet<_> = loaded.inputs.iter().map(|input| input.declared.addon.name()).collect();
    let prunes = options.prune && options.stack.is_some() && options.only.is_empty();
    states.extract_if(.., |name, state| prunes && state.stack == options.stack && !in_files.contains(name)).collect()
}

impl Run {
    /// An add-on in no stack may join one, but leaves its own only by `--take-over`.
    pub(super) fn check_stacks(&self) -> Result<(), Error> {
        let foreign = self.set.addons.iter().filter_map(|(name, prepared)| {
            let state = self.states.get(name)?;
            let in_stack =
                state.stack.as_ref().filter(|stack| self.options.stack.as_ref() != Some(stack)).map(|stack| {
                    let problem = Diagnostic::new(format!("{name} belongs to the stack {stack}")).because(Cause::Owner);
                    problem.about(name).hint(format!("pass `--stack {stack}`, or --take-over to move it"))
                });
            Some(state.owner.refuse(name, &self.options.owner).or(in_stack)?.at(prepared.candidate.place.clone()))
        });
        let foreign: Vec<_> = foreign.filter(|_| !self.options.take_over).collect();
        if foreign.is_empty() { Ok(()) } else { Err(Error::Invalid(foreign)) }
    }

    /// The records as they will be once the set is applied, the leaving ones among them.
    pub(super) fn after(&self) -> States {
        let applied = self.set.addons.iter().map(|(name, prepared)| {
            let (profile, inventory) = (prepared.candidate.snapshot.profile.clone(), prepared.inventory.clone());
            (
                name.clone(),
                State { profile, inventory, footprint: prepared.footprint.clone(), ..self.state_of(prepared) },
            )
        });
        self.states.clone().into_iter().chain(self.leaving.clone()).chain(applied).collect()
    }

    /// The order in which `--prune` removes add-ons, if there are any.
    pub(super) fn removals(&self) -> Result<Option<Graph>, Error> {
        let order =
            || removal::order(&self.after(), &self.leaving.keys().cloned().collect(), self.delete_options().reach);
        let hint = |problem: Diagnostic| problem.hint("put it back in the files, or first delete what needs it");
        (!self.leaving.is_empty())
            .then(order)
            .transpose()
            .map_err(|it| Error::Invalid(it.into_iter().map(hint).collect()))
    }

    pub(super) fn delete_options(&self) -> DeleteOptions {
        let ApplyOptions { purge, timeout, .. } = self.options;
        DeleteOptions {
            reach: Reach::default(),
            purge,
            manner: Manner::WithHooks,
            timeout,
            owner: Some(self.options.owner.clone()),
        }
    }

    /// Removes the leaving add-ons, unless what replaces them has failed.
    pub(super) async fn prune(&self, report: &mut Report) -> Result<(), Error> {
        let Some(graph) = self.removals()? else { return Ok(()) };
        if !report.is_success() {
            self.session.events.note(None, "no add-on is pruned, since not every add-on was applied");
            return Ok(());
        }
        let offset = report.addons.iter().map(|addon| addon.ended_millis).max().unwrap_or_default();
        let last = report.critical_path().last().map(|addon| addon.name.clone());
        let removed =
            delete::remove(&self.session, &self.session.records.states().await?, graph, &self.delete_options()).await?;
        report.addons.extend(removed.addons.into_iter().map(|mut addon| {
            (addon.started_millis, addon.ended_millis) = (addon.started_millis + offset, addon.ended_millis + offset);
            addon.after = addon.after.or_else(|| last.clone());
            addon
        }));
        Ok(())
    }
}
