//! Which add-ons a requirement can mean, before versions are chosen.

use std::collections::{BTreeMap, BTreeSet};

use super::{Peer, Wish};
use crate::addon::{AddonName, Requirement, Target};
use crate::graph::{Directory, Profile};

pub(super) struct Index<'a> {
    wishes: &'a [Wish<'a>],
    by_name: BTreeMap<&'a AddonName, usize>,
    by_capability: BTreeMap<&'a str, BTreeSet<usize>>,
    peers: BTreeMap<&'a AddonName, &'a Profile>,
    directory: Directory<'a>,
}

pub(super) enum Meaning {
    /// No choice of versions changes whether it is met.
    Settled,
    /// Only add-ons whose version is not to be chosen match it, and they have another.
    Barred,
    Wishes(Vec<usize>),
}

impl<'a> Index<'a> {
    pub(super) fn new(wishes: &'a [Wish<'a>], peers: &'a [Peer]) -> Self {
        let mut by_capability: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (index, wish) in wishes.iter().enumerate() {
            let offered = wish.offers.iter().flat_map(|offer| &offer.entry().provides);
            for capability in wish.addon().spec.provides.iter().chain(offered) {
                by_capability.entry(capability.as_str()).or_default().insert(index);
            }
        }
        let profiles = peers.iter().map(|peer| &peer.profile);
        Self {
            wishes,
            by_name: wishes.iter().enumerate().map(|(index, wish)| (wish.addon().name(), index)).collect(),
            by_capability,
            peers: profiles.clone().map(|profile| (&profile.name, profile)).collect(),
            directory: Directory::new(profiles),
        }
    }

    /// The same for all askers to whom a requirement that many add-ons may meet means the same.
    pub(super) fn key(
        &self,
        asker: &'a AddonName,
        requirement: &Requirement,
    ) -> Option<(String, Option<&'a AddonName>)> {
        let (wish, peer) = (self.by_name.get(asker), self.peers.get(asker));
        let matches_itself = match &requirement.target {
            Target::Name { .. } | Target::Cluster { .. } => return None,
            Target::Capability { provides } => {
                wish.zip(self.by_capability.get(provides.as_str())).is_some_and(|(wish, all)| all.contains(wish))
                    || peer.is_some_and(|peer| peer.provides.contains(provides))
            }
            Target::Labels(selector) => {
                let own = wish.map(|&wish| &self.wishes[wish].addon().metadata.labels);
                own.or(peer.map(|peer| &peer.labels)).is_some_and(|labels| selector.matches(labels))
            }
        };
        Some((requirement.to_string(), matches_itself.then_some(asker)))
    }

    pub(super) fn meaning(&self, asker: &AddonName, requirement: &Requirement) -> Meaning {
        let mut found: Vec<_> = match &requirement.target {
            Target::Name { name } if let Some(&wish) = self.by_name.get(name) => return Meaning::Wishes(vec![wish]),
            Target::Name { .. } => Vec::new(),
            Target::Capability { provides } => {
                self.by_capability.get(provides.as_str()).into_iter().flatten().copied().collect()
            }
            Target::Labels(selector) if requirement.version.is_some() => (0..self.wishes.len())
                .filter(|&it| selector.matches(&self.wishes[it].addon().metadata.labels))
                .collect(),
            Target::Labels(_) | Target::Cluster { .. } => return Meaning::Settled,
        };
        found.retain(|&wish| self.wishes[wish].addon().name() != asker);
        let peers = self.directory.matches(asker, &Requirement { version: None, ..requirement.clone() });
        // A local chart's version is not known before it is fetched.
        let may_be_met = !self.directory.matches(asker, requirement).is_empty()
            || peers.iter().any(|name| self.peers[name].version.is_none());
        match (may_be_met, found.is_empty(), peers.is_empty()) {
            (true, ..) | (_, true, true) => Meaning::Settled,
            (_, true, false) => Meaning::Barred,
            (_, false, _) => Meaning::Wishes(found),
        }
    }
}
