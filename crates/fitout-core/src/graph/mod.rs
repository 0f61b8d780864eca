//! What each add-on needs before it can start.

pub(crate) mod cycles;
mod infer;
mod matching;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use self::cycles::Link;
pub use self::infer::{Definitions, unknown_kinds};
pub use self::matching::Directory;
use crate::addon::{Addon, AddonName, ClusterFacts, Requirement, Target};
use crate::diagnostic::Diagnostic;
use crate::object::{ApiName, ObjectId};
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

/// Something about the cluster that can come to hold during a run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// Another add-on's CRD is in place.
    Defined(ObjectId),
    Served(ApiName),
    DefaultStorageClass,
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Defined(crd) => write!(f, "the CRD {}", crd.name),
            Self::Served(api) => write!(f, "the API {api}"),
            Self::DefaultStorageClass => f.write_str("a default StorageClass"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// One of these add-ons is ready.
    Addon { any_of: Vec<AddonName>, requirement: Requirement },
    /// A declared fact holds.
    Cluster { fact: Fact, optional: bool },
    /// A kind that the add-on uses, and that `provider` brings, is there.
    Inferred { fact: Fact, provider: AddonName },
}

impl Need {
    /// The add-ons that must get past their own needs first. A CRD goes in ahead of those.
    pub fn awaited_addons(&self) -> &[AddonName] {
        match self {
            Self::Inferred { fact: Fact::Defined(_), .. } => &[],
            _ => self.addons(),
        }
    }

    pub fn addons(&self) -> &[AddonName] {
        match self {
            Self::Addon { any_of, .. } => any_of,
            Self::Inferred { provider, .. } => std::slice::from_ref(provider),
            Self::Cluster { .. } => &[],
        }
    }

    pub fn fact(&self) -> Option<&Fact> {
        match self {
            Self::Addon { .. } => None,
            Self::Cluster { fact, .. } | Self::Inferred { fact, .. } => Some(fact),
        }
    }

    pub fn is_optional(&self) -> bool {
        match self {
            Self::Addon { requirement, .. } => requirement.optional,
            Self::Cluster { optional, .. } => *optional,
            Self::Inferred { .. } => false,
        }
    }

    /// Why the need is an edge of the graph.
    pub fn reason(&self) -> String {
        let verb = if self.is_optional() { "optionally requires" } else { "requires" };
        match self {
            Self::Addon { requirement, .. } => format!("{verb} {requirement}"),
            Self::Cluster { fact, .. } => format!("{verb} {fact}"),
            Self::Inferred { fact, .. } => format!("uses {fact}"),
        }
    }
}

/// What is awaited: "cert-manager", "nginx or traefik", "a default StorageClass".
impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Addon { any_of, .. } => {
                f.write_str(&any_of.iter().map(AddonName::as_str).collect::<Vec<_>>().join(" or "))
            }
            Self::Cluster { fact, .. } => fact.fmt(f),
            Self::Inferred { fact, provider } => write!(f, "{fact} from {provider}"),
        }
    }
}

/// `from` needs `to`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Edge {
    pub from: AddonName,
    pub to: AddonName,
    pub reason: String,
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

    /// Breaks each cycle at a need that `may_drop`, with a note.
    pub(crate) fn drop_cyclic(&mut self, may_drop: impl Fn(&AddonName, &Need) -> bool) {
        loop {
            let links = cycles::deadlocks(&self.needs, |_| true, &may_drop);
            if links.is_empty() {
                return;
            }
            for Link { addon, index, cycle } in links {
                let Some(need) = self.needs.get_mut(&addon).map(|needs| needs.remove(index)) else { continue };
                let note = format!("does not wait for {need}, which would be a cycle: {}", cycles::describe(&cycle));
                self.notes.push((addon, note));
            }
        }
    }

    pub fn edges(&self) -> Vec<Edge> {
        let mut edges = BTreeSet::new();
        for (from, needs) in &self.needs {
            for need in needs {
                let edge = |to: &AddonName| Edge { from: from.clone(), to: to.clone(), reason: need.reason() };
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
