//! From loaded files to a checked `Set`: fetch, resolve, render. Nothing here writes to a cluster, and
//! every problem is collected before any is reported.

mod converge;
mod eks;
pub(crate) mod generated;
mod hosts;
mod installed;
mod secrets;
mod select;
mod set;
mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::addon::{AddonName, Target as Required};
use fitout_core::apis::Apis;
use fitout_core::diagnostic::{Cause, Diagnostic};
use fitout_core::digest::Digest;
use fitout_core::document::Absence;
use fitout_core::graph::{self, Graph, Profile};
use fitout_core::record::{Owner, Rendering, Snapshot, State};
use fitout_core::removed_apis;
use fitout_core::version::Version;
use fitout_sources::{Content, Fetched};

use self::converge::Draft;
pub(crate) use self::converge::without;
pub(crate) use self::hosts::{HostApis, host_apis, reach_hosts};
use self::installed::Installed;
pub use self::set::Set;
pub(crate) use self::set::{Candidate, Prepared};
use crate::cluster::Kubernetes;
use crate::error::Error;
use crate::event::Event;
use crate::load::{Input, Loaded};
use crate::many::each;
use crate::record::States;
use crate::render::{Job, RenderError, Target, Workshop};
use crate::session::Session;

#[derive(Clone, Debug, Default)]
pub(crate) struct Choice {
    pub only: Vec<AddonName>,
    /// Render again, whatever the record holds.
    pub refresh: bool,
    /// Take over Helm releases, whatever each add-on says.
    pub adopt: bool,
    pub take_over: bool,
    /// The records of add-ons that the run prunes, one of which a new add-on may be under another name.
    pub leaving: States,
    pub owner: Owner,
}

/// Prepares `loaded` for an empty cluster of the given version.
pub async fn prepare_offline(
    workshop: &Workshop,
    loaded: &Loaded,
    only: &[AddonName],
    version: Option<Version>,
) -> Result<Set, Error> {
    let known = version.is_some();
    let version = version.unwrap_or_else(crate::resolve::assumed_kubernetes);
    let kubernetes = Kubernetes { reported: version.to_string(), version };
    let target = Target { kubernetes, cluster: None, hosts: HostApis::new() };
    let site = Site {
        target,
        is_version_known: known,
        apis: Arc::new(Apis::built_in()),
        states: &States::new(),
        session: None,
    };
    site.prepare(workshop, loaded, &Choice { only: only.to_vec(), ..Choice::default() }).await
}

pub(crate) async fn prepare(
    session: &Session,
    workshop: &Workshop,
    loaded: &Loaded,
    states: &States,
    choice: &Choice,
) -> Result<Set, Error> {
    let site = Site {
        target: target(session),
        is_version_known: true,
        apis: session.home.discovery.apis(),
        states,
        session: Some(session),
    };
    site.prepare(workshop, loaded, choice).await
}

pub(crate) fn target(session: &Session) -> Target {
    let home = &session.home;
    Target { kubernetes: home.kubernetes.clone(), cluster: Some(home.cluster.clone()), hosts: host_apis(session) }
}

struct Site<'a> {
    target: Target,
    is_version_known: bool,
    apis: Arc<Apis>,
    states: &'a States,
    session: Option<&'a Session>,
}

#[derive(Default)]
struct Problems {
    invalid: Vec<Diagnostic>,
    unavailable: Vec<Diagnostic>,
}

impl Site<'_> {
    async fn prepare(mut self, workshop: &Workshop, loaded: &Loaded, choice: &Choice) -> Result<Set, Error> {
        let mut problems = Problems { invalid: loaded.problems.clone(), ..Problems::default() };
        let mut inputs =
            select::only(&loaded.inputs, &choice.only, self.states, &workshop.events).map_err(|unknown| {
                Error::Invalid(if loaded.problems.is_empty() { unknown } else { loaded.problems.clone() })
            })?;
        workshop.events.send(Event::Preparing { addons: inputs.len() });
        self.reach_hosts(&inputs, choice).await?;
        self.target.hosts = self.session.map(host_apis).unwrap_or_default();
        settings::check_proxies(&inputs, self.target.cluster.as_ref(), &workshop.events).await?;
        let (fetched, previous) =
            tokio::join!(fetch_all(workshop, &inputs, &mut problems), self.installed(&inputs, choice));
        let previous = previous?;
        let in_eks = self.settle_eks(workshop, &mut inputs, &previous, choice, &mut problems).await;
        let profile = |(input, fetched): (&Input, &Option<Fetched>)| match fetched.as_ref().map(|it| &it.content) {
            Some(Content::Chart(chart)) => Profile::new(&input.declared.addon, chart.version.parse().ok()),
            _ => Profile::new(&input.declared.addon, in_eks.get(input.declared.addon.name()).cloned()),
        };
        let mut profiles: Vec<_> = inputs.iter().zip(&fetched).map(profile).collect();
        eks::waive_unknown_versions(&inputs, &mut profiles);
        let is_whole = loaded.problems.is_empty() && fetched.iter().all(Option::is_some);
        let graph = self.resolve(loaded, &inputs, &profiles, is_whole, &mut problems);

        let promised = set::promised_apis(profiles.iter(), self.states);
        let mut drafts = Vec::new();
        let mut rest = Vec::new();
        for (((input, fetched), profile), previous) in inputs.into_iter().zip(fetched).zip(profiles).zip(previous) {
            let Some(fetched) = fetched else { continue };
            let eks_version = in_eks.get(&profile.name).cloned();
            let job = Job::new(input, fetched, previous.is_running, eks_version);
            drafts.push(Draft::new(job, previous.snapshot.as_ref().map(|it| &it.rendering), !choice.refresh));
            rest.push((profile, previous));
        }
        let input = drafts.iter().map(|Draft { job, .. }| {
            let input = &job.input;
            (&input.declared.addon, input.values_digest(), &input.patches, &input.config, &job.fetched.digest)
        });
        let input = Digest::of(&input.collect::<Vec<_>>());
        let told = converge::render_all(workshop, &self.target, &self.apis, &promised, &mut drafts).await;
        let checks =
            each(drafts.iter_mut().zip(&rest).collect(), |(Draft { job, result, .. }, (_, installed))| async {
                let (Ok(rendering), previous) = (&mut *result, installed.snapshot.as_ref()) else { return };
                if let Err(error) = generated::settle(
                    workshop,
                    &self.target,
                    &told,
                    job,
                    rendering,
                    previous,
                    installed.keeps_generated,
                )
                .await
                {
                    *result = Err(error);
                }
            });
        checks.await;
        let mut candidates = Vec::new();
        for (draft, (profile, previous)) in drafts.into_iter().zip(rest) {
            candidates.extend(candidate(draft, profile, previous, &graph, &mut problems)?);
        }

        let is_whole = problems.invalid.is_empty() && problems.unavailable.is_empty();
        let may_bring_kinds = candidates.iter().any(|candidate| candidate.deferred.is_some());
        let (mut set, findings) = Set::assemble(
            workshop,
            graph,
            candidates,
            self.states,
            &self.apis,
            self.session.map(host_apis).unwrap_or_default(),
        )
        .await;
        (set.told, set.input) = (told, input);
        problems.invalid.extend(findings.problems);
        if let Some(session) = self.session.filter(|_| is_whole) {
            problems.invalid.extend(settings::check_pull_secrets(session, &set).await?);
            problems.invalid.extend(secrets::check(session, &set).await?);
        }
        if self.session.is_some_and(|session| session.options.hub.is_none()) {
            problems.invalid.extend(secrets::need_a_hub(loaded, &set));
        }
        let removed = self.removed_apis(loaded, &set);
        let is_whole = is_whole && removed.is_empty();
        problems.invalid.extend(removed);
        // What could not be read or rendered may hold the missing CRD.
        for unknown in findings.unknown_kinds.into_iter().filter(|_| is_whole) {
            match self.session.is_some() && !may_bring_kinds {
                true => problems.invalid.push(unknown.because(Cause::Dependency)),
                false => workshop.events.note(None, Diagnostic { hint: None, ..unknown }.to_string()),
            }
        }
        problems.into_result(workshop, &choice.owner)?;
        for (name, prepared) in &set.addons {
            if let Some(reason) = &prepared.candidate.deferred {
                workshop.events.note(
                    Some(name),
                    format!("is rendered once its requirements are in place; for now {}", reason.message),
                );
            }
        }
        set.graph.notes.iter().for_each(|(name, note)| workshop.events.note(Some(name), note));
        Ok(set)
    }

    /// Both the one that an add-on is to be on and those that it leaves, or two copies might run.
    async fn reach_hosts(&self, inputs: &[Input], choice: &Choice) -> Result<(), Error> {
        let Some(session) = self.session else { return Ok(()) };
        let forgotten =
            inputs.iter().filter_map(|input| hosts::forgotten(input, self.states.get(input.declared.addon.name())?));
        let forgotten: Vec<_> = forgotten.collect();
        if !forgotten.is_empty() {
            return Err(Error::Invalid(forgotten));
        }
        let wanted = inputs.iter().map(|input| &input.declared.addon).map(|addon| {
            let recorded = self.states.get(addon.name()).into_iter().flat_map(State::hosts);
            (addon.name(), addon.setting.host.iter().chain(recorded).collect())
        });
        let leaving = choice.leaving.iter().map(|(name, state)| (name, state.hosts().collect()));
        let mut unavailable = reach_hosts(session, wanted.chain(leaving).collect(), choice.take_over).await;
        // A person wants to read it once.
        unavailable.dedup_by(|a, b| a.message == b.message && choice.owner == Owner::CommandLine);
        if unavailable.is_empty() { Ok(()) } else { Err(Error::Unavailable(unavailable)) }
    }

    /// For a version that is only planned: a live cluster says for itself what it serves.
    fn removed_apis(&self, loaded: &Loaded, set: &Set) -> Vec<Diagnostic> {
        let inputs = loaded.inputs.iter().filter(|_| self.session.is_none() && self.is_version_known);
        let of_addon = |input: &Input| {
            let (name, mut found) = (input.declared.addon.name(), Vec::new());
            for problem in removed_apis::used_by(&set.addons.get(name)?.bundle, &self.target.kubernetes.version) {
                let hint = problem.hint.map(|hint| hint + &input.newer_to_try());
                found.push(Diagnostic { message: format!("{name}: {}", problem.message), hint, ..problem });
            }
            Some(found)
        };
        inputs.filter_map(of_addon).flatten().collect()
    }

    async fn installed(&self, inputs: &[Input], choice: &Choice) -> Result<Vec<Installed>, Error> {
        let Some(session) = self.session else { return Ok(inputs.iter().map(|_| Installed::default()).collect()) };
        let addons = inputs.iter().map(|input| &input.declared).collect();
        each(addons, |it| Installed::read(session, it, self.states.get(it.addon.name()), choice))
            .await
            .into_iter()
            .collect()
    }

    fn resolve(
        &self,
        loaded: &Loaded,
        inputs: &[Input],
        wanted: &[Profile],
        is_whole: bool,
        problems: &mut Problems,
    ) -> Graph {
        let installed: Vec<_> = self.states.values().map(|state| state.profile.clone()).collect();
        let version = self.is_version_known.then_some(&self.target.kubernetes.version);
        let (graph, unmet) = Graph::resolve(wanted, &installed, version);
        let declared_names: BTreeMap<_, _> =
            inputs.iter().map(|input| (input.declared.addon.name(), &input.declared)).collect();
        for mut unmet in unmet {
            let declared = declared_names[&unmet.addon];
            let requirement = &declared.addon.spec.requires[unmet.entry];
            // An add-on that could not be read or fetched may be the one that is meant.
            let may_be_met = !is_whole
                && !unmet.is_cycle
                && match &requirement.target {
                    Required::Name { name } => {
                        loaded.incomplete || loaded.unreadable.contains(name.as_str()) || requirement.version.is_some()
                    }
                    Required::Cluster { .. } => false,
                    _ => loaded.incomplete || !loaded.unreadable.is_empty() || requirement.version.is_some(),
                };
            if let Required::Name { name } = &requirement.target {
                let is_missing = !declared_names.contains_key(name) && !self.states.contains_key(name);
                let hint = match loaded.absent.get(name) {
                    Some(Absence::Disabled) => Some(format!("{name} has `enabled: false`")),
                    Some(Absence::Unselected) => Some(format!("{name} is meant for other clusters")),
                    None => {
                        (is_missing && declared.addon.origin.is_some()).then(|| format!("`fitout add {name}` adds it"))
                    }
                };
                unmet.problem.hint = hint.or(unmet.problem.hint);
            }
            if !may_be_met {
                let can_come = !unmet.is_cycle && !matches!(requirement.target, Required::Cluster { .. });
                let problem =
                    unmet.problem.about(&unmet.addon).because(if can_come { Cause::Dependency } else { Cause::Input });
                problems.invalid.push(problem.at(declared.place(&format!("spec.requires.{}", unmet.entry))));
            }
        }
        for (culprit, problem) in graph::broken_by(wanted, &installed).into_iter().filter(|_| is_whole) {
            problems.invalid.push(
                problem
                    .about(&culprit)
                    .because(Cause::Dependency)
                    .at(declared_names.get(&culprit).map(|declared| declared.place("spec"))),
            );
        }
        graph
    }
}

async fn fetch_all(workshop: &Workshop, inputs: &[Input], problems: &mut Problems) -> Vec<Option<Fetched>> {
    let results = crate::pull::fetch_each(workshop, inputs).await;
    let mut keep = |input: &Input, error| {
        let (list, found) = match error {
            Error::Invalid(found) => (&mut problems.invalid, found),
            Error::Unavailable(found) => (&mut problems.unavailable, found),
            other => (&mut problems.unavailable, vec![Diagnostic::new(other.to_string())]),
        };
        list.extend(found.into_iter().map(|problem| problem.about(input.declared.addon.name())));
    };
    inputs.iter().zip(results).map(|(input, result)| result.map_err(|error| keep(input, error)).ok()).collect()
}

fn candidate(
    draft: Draft,
    profile: Profile,
    installed: Installed,
    graph: &Graph,
    problems: &mut Problems,
) -> Result<Option<Candidate>, Error> {
    let Draft { job, result, .. } = draft;
    let waits = graph.needs.get(&profile.name).is_some_and(|needs| !needs.is_empty());
    let (rendering, deferred) = match result {
        Ok(rendering) => (rendering, None),
        Err(RenderError::Premature(problem)) if waits => (Arc::new(Rendering::of(Vec::new())), Some(problem)),
        Err(error) => {
            match error {
                RenderError::Premature(problem) => {
                    problems.invalid.push(problem.about(&profile.name).because(Cause::Dependency))
                }
                RenderError::Invalid(found) => {
                    problems.invalid.extend(found.into_iter().map(|it| it.about(&profile.name)))
                }
                RenderError::Unavailable(problem) => problems.unavailable.push(problem.about(&profile.name)),
                RenderError::Cluster(error) => return Err(error.into()),
            }
            return Ok(None);
        }
    };
    let declared = &job.input.declared;
    Ok(Some(Candidate {
        snapshot: Snapshot { addon: declared.addon.clone(), profile, rendering },
        previous: installed.snapshot,
        is_cut_short: installed.is_cut_short,
        release: installed.release,
        keeps_generated: installed.keeps_generated,
        is_chart: job.is_chart(),
        place: declared.place("spec"),
        job: ((waits && job.reads_cluster()) || job.role_id().is_some()).then(|| job.clone()),
        deferred,
        rendered: job.spells.all(),
    }))
}

impl Problems {
    fn into_result(self, workshop: &Workshop, owner: &Owner) -> Result<(), Error> {
        let wrap = if self.invalid.is_empty() { Error::Unavailable } else { Error::Invalid };
        let mut all: Vec<_> = self.invalid.into_iter().chain(self.unavailable).collect();
        all.sort();
        // A hub tells each add-on of its problems, where a person wants to read each once.
        all.dedup_by(|a, b| {
            (&a.place, &a.message) == (&b.place, &b.message) && (a.addon == b.addon || *owner == Owner::CommandLine)
        });
        all.iter_mut().for_each(|problem| workshop.events.redactor().mask(&mut problem.message));
        if all.is_empty() { Ok(()) } else { Err(wrap(all)) }
    }
}
