//! `rollback`: applying an earlier revision again, from the record alone.

use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::graph::{Graph, broken_by};
use fitout_core::record::{Outcome, Revision, State};
use fitout_core::removal::not_installed;
use fitout_core::report::Report;

use super::{ApplyOptions, Run};
use crate::error::Error;
use crate::prepare::{Candidate, Set, host_apis, reach_hosts};
use crate::record::States;
use crate::render::Workshop;
use crate::session::Session;

/// Restores `revision`, or the last healthy one before the current.
pub async fn rollback(
    session: &Arc<Session>,
    workshop: &Arc<Workshop>,
    name: &AddonName,
    revision: Option<u32>,
    options: &ApplyOptions,
) -> Result<Report, Error> {
    let prepare = async |states| Run::for_rollback(session, workshop, name, revision, options, states).await;
    let run = session.stoppable(async { prepare(session.records.states().await?).await }).await?;
    let write = async {
        let states = session.records.states().await?;
        if states == run.states {
            return run.execute().await;
        }
        session.look_again().await?;
        prepare(states).await?.execute().await
    };
    session.exclusively(write).await
}

fn choose(state: &State, number: Option<u32>) -> Result<&Revision, Diagnostic> {
    let name = state.name();
    // Repeating an unfinished rollback must not go back to the revision that it was leaving.
    let unfinished = state.revision().filter(|last| last.outcome != Outcome::Healthy).and_then(|last| last.restores);
    let (found, lack) = match number.or(unfinished) {
        Some(number) => {
            (state.history.iter().find(|it| it.number == number), format!("{name} has no revision {number} on record"))
        }
        None => (state.fallback(), format!("{name} has no healthy revision before its current one")),
    };
    found.ok_or_else(|| Diagnostic::new(lack).hint(format!("`fitout history {name}` lists its revisions")))
}

impl Run {
    async fn for_rollback(
        session: &Arc<Session>,
        workshop: &Arc<Workshop>,
        name: &AddonName,
        number: Option<u32>,
        options: &ApplyOptions,
        states: States,
    ) -> Result<Self, Error> {
        let state = states.get(name).ok_or_else(|| not_installed(name, states.keys()))?;
        state.owner.refuse(name, &options.owner).filter(|_| !options.take_over).map_or(Ok(()), Err)?;
        let revision = choose(state, number)?;
        let snapshot =
            session.records.snapshot(name, revision).await?.ok_or_else(|| Error::NoRevision(name.clone()))?;
        let involved = snapshot.addon.setting.host.iter().chain(state.hosts());
        let mut problems = reach_hosts(session, vec![(name, involved.collect())], options.take_over).await;
        // The current revision is only compared with, and damage to it is a reason to roll back.
        let (previous, is_cut_short) = session.records.latest_snapshot(state).await.unwrap_or_default();
        let installed: Vec<_> = states.values().map(|state| state.profile.clone()).collect();
        let broken = broken_by(std::slice::from_ref(&snapshot.profile), &installed).into_iter();
        problems.extend(broken.map(|(_, problem)| problem.hint("roll that add-on back first, or delete it")));
        let place = Place::file(format!("revision {} of {name}", revision.number));
        let candidate = Candidate {
            snapshot,
            previous,
            place,
            job: None,
            deferred: None,
            rendered: Vec::new(),
            release: None,
            keeps_generated: false,
            is_cut_short,
            is_chart: state.release.is_some(),
        };
        // Whatever state its requirements are in, going back is what the operator has asked for.
        let graph = Graph { needs: [(name.clone(), Vec::new())].into(), notes: Vec::new() };
        let (set, findings) = Set::assemble(
            workshop,
            graph,
            vec![candidate],
            &states,
            &session.home.discovery.apis(),
            host_apis(session),
        )
        .await;
        problems.extend(findings.problems.into_iter().chain(findings.unknown_kinds));
        if !problems.is_empty() {
            return Err(Error::Invalid(problems));
        }
        let (restores, options) =
            (Some(revision.number), ApplyOptions { stack: state.stack.clone(), ..options.clone() });
        Ok(Self { restores, ..Self::new(session, workshop, &options, states, set) })
    }
}
