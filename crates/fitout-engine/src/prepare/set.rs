//! The rendered add-ons of one run, checked against each other and against what is installed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use fitout_core::addon::AddonName;
use fitout_core::apis::Apis;
use fitout_core::bundle::{Bundle, declared_namespace};
use fitout_core::claims::{Claims, inventory_of};
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::digest::Digest;
use fitout_core::graph::{
    Admission, CNI, Definitions, Footprint, Graph, Member, Need, Profile, unknown_kinds, upstream,
};
use fitout_core::marks::is_shareable;
use fitout_core::object::{ApiName, GroupKind, Object, ObjectId};
use fitout_core::record::{Inventory, Role, Snapshot, State};
use fitout_core::selector::Labels;
use futures::future::join_all;
use tokio::time::Instant;

use super::converge::Provided;
use super::hosts::{self, HostApis};
use crate::many::each;
use crate::record::States;
use crate::render::{Job, Workshop};

pub struct Set {
    pub(crate) graph: Graph,
    pub(crate) addons: BTreeMap<AddonName, Arc<Prepared>>,
    /// What the cluster serves once every add-on is in.
    pub(crate) apis: Arc<Apis>,
    hosts: HostApis,
    /// Kinds that add-ons register once they run.
    pub(crate) promised: Arc<BTreeSet<GroupKind>>,
    /// What charts were told is served.
    pub(crate) told: Apis,
    /// Covers the files and sources that the set was made from.
    pub(crate) input: Digest,
    /// The webhooks of the run's add-ons and of the other recorded ones.
    pub(crate) admission: Admission,
    /// For each recorded add-on outside the run that has webhooks, those that it cannot work without.
    upstream: BTreeMap<AddonName, BTreeSet<AddonName>>,
    /// The graph before inference.
    declared: Graph,
    definitions: Definitions,
    claims: RwLock<Claims>,
}

/// A revision to be applied.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub snapshot: Snapshot,
    /// The installed revision.
    pub previous: Option<Snapshot>,
    /// Whether the record ends in a revision that has no snapshot, and of which so nothing was applied.
    pub is_cut_short: bool,
    /// The record that a Helm release would have, if `previous` is one that is yet to be taken over.
    pub release: Option<Box<State>>,
    /// Whether values that its chart generates are taken from `previous`.
    pub keeps_generated: bool,
    pub is_chart: bool,
    pub place: Place,
    /// For a chart that reads the cluster, and so is checked again when it starts.
    pub job: Option<Arc<Job>>,
    /// Why it has not been rendered yet.
    pub deferred: Option<Diagnostic>,
    /// When Helm or Kustomize ran for it.
    pub rendered: Vec<Range<Instant>>,
}

pub(crate) struct Prepared {
    pub candidate: Candidate,
    pub bundle: Bundle,
    pub inventory: Inventory,
    pub footprint: Footprint,
}

/// What `Set::assemble` found wrong.
#[derive(Default)]
pub(crate) struct Findings {
    pub problems: Vec<Diagnostic>,
    /// Problems, unless there is no cluster to ask.
    pub unknown_kinds: Vec<Diagnostic>,
}

impl Set {
    pub(crate) async fn assemble(
        workshop: &Workshop,
        mut graph: Graph,
        candidates: Vec<Candidate>,
        states: &States,
        live: &Apis,
        hosts: HostApis,
    ) -> (Self, Findings) {
        let provided = join_all(candidates.iter().map(|candidate| {
            let rendering = candidate.snapshot.rendering.clone();
            workshop.compute(move || Provided::by(&rendering))
        }));
        let (mut apis, mut definitions) = (live.clone(), Definitions::default());
        for (candidate, provided) in candidates.iter().zip(provided.await) {
            provided.add_to(&mut apis);
            definitions.add(&candidate.snapshot.profile, &provided.resources);
        }
        let profiles = candidates.iter().map(|candidate| &candidate.snapshot.profile);
        let promised = Arc::new(promised_apis(profiles, states).iter().filter_map(ApiName::group_kind).collect());
        let mut claims = Claims::default();
        let rendered: BTreeSet<_> = candidates.iter().filter(|it| it.deferred.is_none()).map(Candidate::name).collect();
        states.values().filter(|state| !rendered.contains(state.name())).for_each(|state| claims.hold(state));
        let (told, apis) = (apis.clone(), Arc::new(apis));
        let mut set = Self {
            graph: Graph::default(),
            addons: BTreeMap::new(),
            apis,
            hosts,
            promised,
            told,
            input: Digest::of(&()),
            admission: Admission::default(),
            upstream: BTreeMap::new(),
            declared: Graph::default(),
            definitions,
            claims: claims.into(),
        };

        let mut findings = Findings::default();
        let mut claimed = Vec::new();
        let bundles = each(candidates.iter().collect(), |candidate| set.bundle(workshop, candidate)).await;
        for (candidate, bundle) in candidates.into_iter().zip(bundles) {
            let (name, before) = (candidate.name().clone(), (findings.problems.len(), findings.unknown_kinds.len()));
            match bundle {
                Ok(bundle) => {
                    set.claim(&candidate, &bundle, states.get(candidate.name()), &mut findings);
                    claimed.push((candidate, bundle));
                }
                Err(problems) => findings.problems.extend(problems),
            }
            for problem in findings.problems[before.0..].iter_mut().chain(&mut findings.unknown_kinds[before.1..]) {
                problem.addon = Some(name.clone());
            }
        }
        for (candidate, bundle) in claimed {
            let idle =
                bundle.idle_rules(&candidate.snapshot.addon).into_iter().filter(|_| candidate.deferred.is_none());
            graph.notes.extend(idle.map(|note| (candidate.name().clone(), note)));
            set.addons.insert(candidate.name().clone(), set.finish(candidate, bundle));
        }
        set.declared = graph;
        set.infer(states, BTreeMap::new());
        (set, findings)
    }

    /// Works out the inferred edges. `namespaces` has the labels that the cluster's namespaces have now.
    pub(crate) fn infer(&mut self, states: &States, namespaces: BTreeMap<String, Labels>) {
        let roles: Vec<_> =
            self.addons.values().map(|it| it.candidate.job.as_ref().and_then(|job| job.role_id())).collect();
        let members = self.addons.values().zip(&roles).map(|(prepared, role)| {
            let Prepared { candidate, bundle, inventory, footprint } = &**prepared;
            Member { profile: &candidate.snapshot.profile, bundle, footprint, inventory, role: role.as_ref() }
        });
        let members: Vec<_> = members.collect();
        let outside = || states.values().filter(|state| !self.addons.contains_key(state.name()));
        let mut admission = Admission::new(namespaces);
        outside().for_each(|state| admission.add(state.name(), &state.footprint, &state.inventory));
        members.iter().for_each(|it| admission.add(&it.profile.name, it.footprint, it.inventory));
        let has_network = outside().any(|state| state.is_ready() && state.profile.provides.iter().any(|it| it == CNI));
        self.graph = self.declared.clone();
        self.graph.infer(&members, &self.definitions, &admission, &self.apis, has_network);
        self.admission = admission;
        let injectors = outside().filter(|state| state.footprint.webhooks.iter().any(|it| it.fails_open));
        let injectors: Vec<_> = injectors.map(State::name).collect();
        self.upstream = upstream(states.values(), &injectors);
    }

    /// Whether `user` may wait for a webhook of `provider`, which it may not where that would be a cycle.
    pub(crate) fn relies_on(&self, user: &AddonName, provider: &AddonName) -> bool {
        let is_edge = |need: &Need| matches!(need, Need::Running { .. }) && need.addons().contains(provider);
        match self.upstream.get(provider) {
            Some(upstream) => !upstream.contains(user),
            None => self.graph.needs.get(user).is_some_and(|needs| needs.iter().any(is_edge)),
        }
    }

    /// Prepares a revision that was not known when the run began: a late rendering, or a rollback.
    pub(crate) async fn admit(
        &self,
        workshop: &Workshop,
        candidate: Candidate,
        state: &State,
    ) -> Result<Arc<Prepared>, Vec<Diagnostic>> {
        let bundle = self.bundle(workshop, &candidate).await?;
        let mut findings = Findings::default();
        self.claims.write().unwrap_or_else(PoisonError::into_inner).withdraw(candidate.name());
        self.claim(&candidate, &bundle, Some(state), &mut findings);
        if findings.problems.is_empty() { Ok(self.finish(candidate, bundle)) } else { Err(findings.problems) }
    }

    async fn bundle(&self, workshop: &Workshop, candidate: &Candidate) -> Result<Bundle, Vec<Diagnostic>> {
        let (Candidate { snapshot, place, .. }, apis) = (candidate.clone(), self.apis_of(&candidate.snapshot));
        workshop.events.conceal(|redactor| snapshot.rendering.teach(redactor));
        let build = move || {
            let mut placed = snapshot.rendering.placed.clone();
            placed.extend(declared_namespace(&snapshot.addon).map(|namespace| (namespace, place)));
            let pull_secret = snapshot.rendering.configured.pull_secret.as_ref();
            Bundle::new(&snapshot.addon, &placed, &apis).map(|bundle| bundle.pulling_with(pull_secret))
        };
        workshop.compute(build).await
    }

    fn host_apis(&self, snapshot: &Snapshot) -> Option<&Apis> {
        self.hosts.get(snapshot.addon.setting.host_name()?).map(Arc::as_ref)
    }

    /// Those of both its clusters, which tell whether a kind has a namespace.
    fn apis_of(&self, snapshot: &Snapshot) -> Arc<Apis> {
        let mut apis = self.apis.clone();
        for resource in self.host_apis(snapshot).into_iter().flat_map(Apis::resources) {
            if !apis.serves(&resource.api()) {
                Arc::make_mut(&mut apis).extend([resource.clone()]);
            }
        }
        apis
    }

    fn claim(&self, candidate: &Candidate, bundle: &Bundle, state: Option<&State>, findings: &mut Findings) {
        let name = candidate.name();
        let mut claims = self.claims.write().unwrap_or_else(PoisonError::into_inner);
        findings.problems.extend(claims.claim(name, bundle));
        findings.unknown_kinds.extend(unknown_kinds(&candidate.snapshot.profile, bundle, &self.apis, &self.promised));
        findings
            .unknown_kinds
            .extend(self.host_apis(&candidate.snapshot).into_iter().flat_map(|apis| hosts::unserved(bundle, apis)));
        let Some(state) = candidate.release.as_deref().or(state).filter(|_| candidate.deferred.is_none()) else {
            return;
        };
        claims.revisit_namespaces(state);
        // Helm gives a chart's `crds/` even when every template is switched off.
        let weight = |id: &ObjectId| (!id.kind.is_namespace(), !is_shareable(&id.kind));
        let held: Vec<_> = state.inventory.with_role(Role::Current).map(|(id, _)| weight(id)).collect();
        let rendered = bundle.items.iter().map(|item| weight(item.id())).max().unwrap_or_default();
        if let count @ 1.. = held.iter().filter(|weight| **weight > rendered).count() {
            let what = if rendered.0 { "no objects but CRDs" } else { "no objects" };
            let message = format!("{name} now renders {what}, so applying it would prune all {count} that it has");
            let hint = format!("check its source and values; `fitout delete {name}` removes it on purpose");
            findings.problems.push(Diagnostic::new(message).at(candidate.place.clone()).hint(hint));
        }
    }

    fn finish(&self, candidate: Candidate, mut bundle: Bundle) -> Arc<Prepared> {
        let (inventory, footprint) = (inventory_of(&bundle), Footprint::of(&bundle));
        self.claims().share_namespaces(candidate.name(), &mut bundle);
        Arc::new(Prepared { candidate, bundle, inventory, footprint })
    }

    pub(crate) fn claims(&self) -> RwLockReadGuard<'_, Claims> {
        self.claims.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.addons.values().map(|prepared| &prepared.candidate.snapshot.profile)
    }

    /// An add-on's objects as they are sent, and then its hooks.
    pub fn objects(&self, addon: &AddonName) -> impl Iterator<Item = &Object> {
        self.addons.get(addon).into_iter().flat_map(|prepared| prepared.bundle.all_items()).map(|item| &item.object)
    }
}

impl Prepared {
    pub(crate) fn footprint_to_record(&self) -> Footprint {
        self.footprint.without(&self.candidate.snapshot.rendering.secrets)
    }
}

impl Candidate {
    pub(crate) fn name(&self) -> &AddonName {
        self.snapshot.addon.name()
    }

    /// The record to work from: `state`, or that of the Helm release that is being taken over.
    pub(crate) fn basis(&self, state: &State) -> State {
        let Some(mut release) = self.release.as_deref().cloned() else { return state.clone() };
        for (id, entry) in &state.inventory.0 {
            release.inventory.0.entry(id.clone()).or_insert_with(|| entry.clone());
        }
        State { stack: state.stack.clone(), created_at: state.created_at, ..release }
    }

    /// Whether it is the revision on record, and was applied to the end.
    pub(crate) fn is_current(&self, state: &State) -> bool {
        self.is_recorded() && state.is_complete()
    }

    /// Whether it is the revision on record.
    pub(crate) fn is_recorded(&self) -> bool {
        self.deferred.is_none()
            && self.release.is_none()
            && self.previous.as_ref().is_some_and(|previous| previous.is_same_revision(&self.snapshot))
    }
}

pub(super) fn promised_apis<'a>(profiles: impl Iterator<Item = &'a Profile>, states: &'a States) -> Vec<ApiName> {
    let installed = states.values().filter(|state| state.revision().is_some()).map(|state| &state.profile);
    let latest: BTreeMap<_, _> = installed.chain(profiles).map(|profile| (&profile.name, profile)).collect();
    latest.values().flat_map(|profile| profile.provides_apis.iter().cloned()).collect()
}
