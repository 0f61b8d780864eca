//! What each add-on needs before it can start.

mod admission;
pub(crate) mod cycles;
mod footprint;
mod impact;
mod infer;
mod matching;
mod need;
mod start_order;
mod ties;
mod webhook;
mod yielding;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::admission::{Admission, Interception};
use self::cycles::Link;
pub use self::footprint::{Class, Footprint, pod_template};
pub use self::impact::{Casualty, impact, upstream};
pub use self::infer::{Definitions, Member, unknown_kinds};
pub use self::matching::Directory;
pub use self::need::{CNI, Fact, Need, Service};
pub use self::ties::needs_of;
pub(crate) use self::ties::{Strength, Tie, ties};
pub use self::webhook::{Subject, Webhook};
use crate::addon::{Addon, AddonName, ClusterFacts, Requirement, Target};
use crate::diagnostic::Diagnostic;
use crate::object::ApiName;
use crate::selector::Labels;
use crate::version::Version;

/// What other add-ons can know of one: all that requirements are matched against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    pub name: AddonName,
    pub version: Option<Version>,
    pub labels: Labels,
    pub provides: Vec<String>,
    #[serde(rename = "providesAPIs")]
    pub provides_apis: Vec<ApiName>,
    pub requires: Vec<Requirement>,
}

impl Profile {
    pub fn new(addon: &Addon, source_version: Option<Version>) -> Self {
        Self {
            name: addon.name().clone(),
            version: addon.spec.version.clone().or(source_version),
            labels: addon.metadata.labels.clone(),
            provides: addon.spec.provides.clone(),
            provides_apis: addon.spec.provides_apis.clone(),
            requires: addon.spec.requires.clone(),
        }
    }
}

/// `from` needs `to`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Edge {
    pub from: AddonName,
    pub to: AddonName,
    pub reason: String,
    pub inferred: bool,
    /// Whether it is a link of the critical path.
    pub critical: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Every add-on of the run. Needs may also name add-ons that are only recorded on the cluster.
    pub needs: BTreeMap<AddonName, Vec<Need>>,
    pub notes: Vec<(AddonName, String)>,
}

/// A problem with one entry of an add-on's `requires`.
#[derive(Debug)]
pub struct Unmet {
    pub addon: AddonName,
    pub entry: usize,
    pub is_cycle: bool,
    pub problem: Diagnostic,
}

impl Graph {
    /// Matches the requirements of `wanted` against each other and against `installed`.
    /// `kubernetes` is the cluster's version, where it is known.
    pub fn resolve(wanted: &[Profile], installed: &[Profile], kubernetes: Option<&Version>) -> (Self, Vec<Unmet>) {
        const EXPLAINED: usize = 50;
        let directory = Directory::new(installed.iter().chain(wanted));
        let mut graph = Self::default();
        let mut unmet = Vec::new();
        for Profile { name, requires, .. } in wanted {
            let mut needs = Vec::new();
            for (entry, requirement) in requires.iter().enumerate() {
                let problem = if let Target::Cluster { cluster } = &requirement.target {
                    needs.extend(facts(cluster).map(|fact| Need::Cluster { fact, optional: requirement.optional }));
                    wrong_kubernetes(name, cluster, kubernetes)
                } else {
                    let any_of = directory.matches(name, requirement);
                    if !any_of.is_empty() {
                        needs.push(Need::Addon { any_of, requirement: requirement.clone() });
                        continue;
                    }
                    let is_absent = directory.at_any_version(name, &requirement.target).is_empty();
                    (!(requirement.optional && is_absent))
                        .then(|| directory.unmet(name, requirement, unmet.len() < EXPLAINED))
                };
                match problem {
                    Some(problem) if requirement.optional => {
                        graph.notes.push((name.clone(), format!("{}; the entry is optional", problem.message)));
                    }
                    Some(problem) => unmet.push(Unmet { addon: name.clone(), entry, is_cycle: false, problem }),
                    None => {}
                }
            }
            graph.needs.insert(name.clone(), needs);
        }
        let cycles = graph.declared_cycles(wanted);
        if cycles.is_empty() {
            graph.drop_cyclic(|_, need| need.is_optional());
        }
        unmet.extend(cycles);
        (graph, unmet)
    }

    fn declared_cycles(&self, wanted: &[Profile]) -> Vec<Unmet> {
        let links = cycles::deadlocks(&self.needs, |need| !need.is_optional(), |_, _| true);
        let profiles: BTreeMap<_, _> = wanted.iter().map(|profile| (&profile.name, profile)).collect();
        let report = |Link { addon, index, cycle }| {
            let first = &self.needs[&addon][index];
            let is_first =
                |entry: &Requirement| matches!(first, Need::Addon { requirement, .. } if requirement == entry);
            Unmet {
                entry: profiles[&addon].requires.iter().position(is_first).unwrap_or_default(),
                problem: Diagnostic::new(format!("these add-ons require each other: {}", cycles::describe(&cycle)))
                    .hint("remove one of these requirements; the order for CRDs is worked out without them"),
                addon,
                is_cycle: true,
            }
        };
        links.into_iter().map(report).collect()
    }

    pub fn edges(&self) -> Vec<Edge> {
        let critical: BTreeSet<_> = self.critical_path().windows(2).map(|pair| (pair[1], pair[0])).collect();
        let mut edges = BTreeSet::new();
        for (from, needs) in &self.needs {
            for need in needs {
                let edge = |to: &AddonName| Edge {
                    from: from.clone(),
                    to: to.clone(),
                    reason: need.reason(),
                    inferred: need.is_inferred(),
                    critical: !need.awaited_addons().is_empty() && critical.contains(&(from, to)),
                };
                edges.extend(need.addons().iter().map(edge));
            }
        }
        edges.into_iter().collect()
    }
}

/// Requirements of add-ons outside the run that hold now and would not hold after it.
pub fn broken_by(wanted: &[Profile], installed: &[Profile]) -> Vec<(AddonName, Diagnostic)> {
    let changing: BTreeSet<_> = wanted.iter().map(|profile| &profile.name).collect();
    let (before, after) = (Directory::new(installed), Directory::new(installed.iter().chain(wanted)));
    let mut broken = Vec::new();
    for Profile { name, requires, .. } in installed.iter().filter(|profile| !changing.contains(&profile.name)) {
        for requirement in requires.iter().filter(|it| !it.optional && after.matches(name, it).is_empty()) {
            broken.extend(before.matches(name, requirement).into_iter().take(1).map(|culprit| {
                let message =
                    format!("{name}, which is installed, requires {requirement}; {culprit} would no longer match");
                (culprit, Diagnostic::new(message).hint(format!("apply {name} in the same run, or delete it first")))
            }));
        }
    }
    broken
}

fn facts(cluster: &ClusterFacts) -> impl Iterator<Item = Fact> {
    let storage = cluster.default_storage_class.then_some(Fact::DefaultStorageClass);
    cluster.api.clone().map(Fact::Served).into_iter().chain(storage)
}

fn wrong_kubernetes(name: &AddonName, cluster: &ClusterFacts, kubernetes: Option<&Version>) -> Option<Diagnostic> {
    let (range, version) = cluster.version.as_ref().zip(kubernetes)?;
    (!range.contains(version)).then(|| {
        Diagnostic::new(format!("{name} requires Kubernetes {range}, but the cluster runs {version}"))
            .hint("upgrade the cluster, or use a version of the add-on that supports it")
    })
}
