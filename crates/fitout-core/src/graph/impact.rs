//! What would break without an add-on.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::Serialize;

use super::{Strength, ties};
use crate::addon::AddonName;
use crate::record::State;

/// `name` would break for want of `needs`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Casualty {
    pub name: AddonName,
    pub needs: AddonName,
    pub reason: String,
    pub inferred: bool,
}

/// The add-ons that would break, nearest first. A need that another ready add-on meets breaks nothing,
/// unless that one breaks too.
pub fn impact<'a>(installed: impl Iterator<Item = &'a State> + Clone, lost: &AddonName) -> Vec<Casualty> {
    let ready: BTreeSet<_> = installed.clone().filter(|state| state.is_ready()).map(State::name).collect();
    let mut ties = ties(installed);
    let mut users: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, own) in &mut ties {
        own.sort_by_key(|tie| std::cmp::Reverse(tie.strength));
        for tie in own.iter().filter(|tie| tie.strength != Strength::Optional) {
            tie.any_of.iter().for_each(|provider| users.entry(provider).or_default().push((*name, tie)));
        }
    }
    let (mut broken, mut queue, mut casualties) = (BTreeSet::from([lost]), VecDeque::from([lost]), Vec::new());
    while let Some(provider) = queue.pop_front() {
        for (name, tie) in users.remove(provider).unwrap_or_default() {
            let has_another = tie.any_of.iter().any(|other| ready.contains(other) && !broken.contains(other));
            if !has_another && broken.insert(name) {
                let (reason, inferred) = (tie.reason.clone(), tie.strength.is_inferred());
                casualties.push(Casualty { name: name.clone(), needs: provider.clone(), reason, inferred });
                queue.push_back(name);
            }
        }
    }
    casualties
}

/// For each of `names`, all that it uses, directly or not.
pub fn upstream<'a>(
    installed: impl Iterator<Item = &'a State> + Clone,
    names: &[&AddonName],
) -> BTreeMap<AddonName, BTreeSet<AddonName>> {
    let ties = if names.is_empty() { BTreeMap::new() } else { ties(installed) };
    let used_by = |start: &AddonName| {
        let (mut used, mut unvisited) = (BTreeSet::new(), vec![start]);
        while let Some(name) = unvisited.pop() {
            let own = ties.get(name).into_iter().flatten().filter(|tie| tie.strength != Strength::Webhook);
            unvisited.extend(own.flat_map(|tie| &tie.any_of).filter(|name| used.insert((*name).clone())));
        }
        used
    };
    names.iter().map(|&name| (name.clone(), used_by(name))).collect()
}
