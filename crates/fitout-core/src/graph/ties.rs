//! How the installed add-ons depend on each other, from their records alone.

use std::collections::{BTreeMap, BTreeSet};

use super::{Admission, CNI, Class, Directory, Fact, Need, Service};
use crate::addon::{AddonName, Requirement, Target};
use crate::fleet::Needed;
use crate::object::ObjectId;
use crate::record::{Role, State};

/// One add-on's use of others, any of which will do.
#[derive(Clone, Debug)]
pub(crate) struct Tie {
    pub any_of: Vec<AddonName>,
    pub reason: String,
    pub strength: Strength,
}

/// The weakest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strength {
    Webhook,
    /// A default class.
    Default,
    /// A kind, a class by name, or the pod network.
    Inferred,
    Optional,
    Required,
}

impl Strength {
    /// Whether a deletion is refused for it. A webhook or a default that is gone stops no write.
    pub(crate) fn is_binding(self) -> bool {
        matches!(self, Self::Inferred | Self::Required)
    }

    pub(crate) fn is_inferred(self) -> bool {
        self <= Self::Inferred
    }
}

type Names = Vec<AddonName>;

#[derive(Default)]
struct Providers<'a> {
    groups: BTreeMap<&'a str, Names>,
    classes: BTreeMap<&'a ObjectId, Names>,
    defaults: BTreeMap<Class, Names>,
    network: Names,
    admission: Admission,
}

pub(crate) fn ties<'a>(installed: impl Iterator<Item = &'a State> + Clone) -> BTreeMap<&'a AddonName, Vec<Tie>> {
    let directory = Directory::new(installed.clone().map(|state| &state.profile));
    let mut providers = Providers::default();
    installed.clone().for_each(|state| providers.add(state));
    let all_of = |state: &'a State| {
        let declared = state.profile.requires.iter().map(|requirement| declared(state, requirement, &directory));
        let inferred = providers.used_by(state).into_iter().filter(|tie| !tie.any_of.contains(state.name()));
        (state.name(), declared.chain(inferred).filter(|tie| !tie.any_of.is_empty()).collect())
    };
    installed.map(all_of).collect()
}

/// What each add-on needs, with the strongest reason for each.
pub fn needs_of<'a>(installed: impl Iterator<Item = &'a State> + Clone) -> BTreeMap<AddonName, Vec<Needed>> {
    let needs = |mut ties: Vec<Tie>| {
        ties.sort_by_key(|tie| tie.strength);
        let each = ties.iter().flat_map(|tie| tie.any_of.iter().map(move |name| (name, tie)));
        let needed = |(name, tie): (&AddonName, &Tie)| Needed {
            name: name.clone(),
            reason: tie.reason.clone(),
            inferred: tie.strength.is_inferred(),
        };
        each.collect::<BTreeMap<_, _>>().into_iter().map(needed).collect()
    };
    ties(installed).into_iter().map(|(name, ties)| (name.clone(), needs(ties))).collect()
}

fn declared(state: &State, requirement: &Requirement, directory: &Directory) -> Tie {
    Tie {
        any_of: directory.matches(state.name(), requirement),
        reason: Need::Addon { any_of: Vec::new(), requirement: requirement.clone() }.reason(),
        strength: if requirement.optional { Strength::Optional } else { Strength::Required },
    }
}

impl<'a> Providers<'a> {
    fn add(&mut self, state: &'a State) {
        let enter = |names: &mut Names| {
            names.push(state.name().clone());
            names.dedup();
        };
        let crds = state.inventory.0.keys().filter(|id| id.kind.is_crd()).filter_map(|id| id.name.split_once('.'));
        let promised = state.profile.provides_apis.iter().filter_map(|api| api.api_version.split_once('/'));
        for group in crds.map(|(_, group)| group).chain(promised.map(|(group, _)| group)) {
            enter(self.groups.entry(group).or_default());
        }
        for (id, _) in state.inventory.with_role(Role::Current).filter(|(id, _)| Class::of(&id.kind).is_some()) {
            enter(self.classes.entry(id).or_default());
        }
        state.footprint.defaults.iter().for_each(|(class, _)| enter(self.defaults.entry(*class).or_default()));
        if state.profile.provides.iter().any(|capability| capability == CNI) {
            enter(&mut self.network);
        }
        self.admission.add(state.name(), &state.footprint, &state.inventory);
    }

    fn used_by(&self, state: &State) -> Vec<Tie> {
        let (footprint, mut ties) = (&state.footprint, Vec::new());
        let mut tie = |any_of: Option<&Names>, strength, reason: String| {
            ties.extend(any_of.map(|any_of| Tie { any_of: any_of.clone(), reason, strength }));
        };
        let facts = state.profile.requires.iter().filter_map(|requirement| match &requirement.target {
            Target::Cluster { cluster } => Some(cluster),
            _ => None,
        });
        let awaited = facts.clone().filter_map(|facts| Some(facts.api.as_ref()?.api_version.split_once('/')?.0));
        let groups = state.inventory.with_role(Role::Current).map(|(id, _)| id.kind.group.as_str()).chain(awaited);
        for group in groups.collect::<BTreeSet<_>>() {
            // Add-ons that share a group may each define other kinds of it, so none stands in for another.
            for definer in self.groups.get(group).filter(|names| !names.contains(state.name())).into_iter().flatten() {
                tie(Some(&vec![definer.clone()]), Strength::Inferred, format!("uses the API group {group}"));
            }
        }
        for id in footprint.classes.iter().map(|(class, name)| class.named(name)) {
            tie(self.classes.get(&id), Strength::Inferred, format!("uses {}", Fact::Defined(id.clone())));
        }
        let required = facts.clone().any(|facts| facts.default_storage_class).then_some(Class::Storage);
        for class in footprint.takes_default.iter().copied().chain(required).collect::<BTreeSet<_>>() {
            tie(self.defaults.get(&class), Strength::Default, format!("uses the default {class:?}Class"));
        }
        tie(footprint.uses_pod_network().then_some(&self.network), Strength::Inferred, Service::Network.reason());
        let subjects = self.admission.recorded_subjects(&state.inventory, footprint);
        for found in self.admission.by_provider(state.name(), &subjects) {
            tie(Some(&vec![found.provider.clone()]), Strength::Webhook, Service::of(&found).reason());
        }
        ties
    }
}
