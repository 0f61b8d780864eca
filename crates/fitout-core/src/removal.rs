//! Which add-ons a deletion takes, and in what order.

use std::collections::{BTreeMap, BTreeSet};

use crate::addon::{AddonName, Requirement, Target};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::graph::{Directory, Graph, Need};
use crate::record::{Role, State};

#[derive(Clone, Copy, Debug, Default)]
pub struct Reach {
    /// Also remove what needs the named add-ons.
    pub cascade: bool,
    /// Remove them although others need them.
    pub force: bool,
}

/// Why one add-on goes before another. A cycle is broken at its weakest tie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Inferred,
    Optional,
    Required,
}

/// A graph in which each add-on to remove needs those that must be gone before it.
pub fn order(
    installed: &BTreeMap<AddonName, State>,
    named: &BTreeSet<AddonName>,
    reach: Reach,
) -> Result<Graph, Vec<Diagnostic>> {
    let unknown: Vec<_> = named.iter().filter(|name| !installed.contains_key(*name)).collect();
    if !unknown.is_empty() {
        return Err(unknown.into_iter().map(|name| not_installed(name, installed.keys())).collect());
    }
    let directory = Directory::new(installed.values().map(|state| &state.profile));
    let uses = inferred_needs(installed);
    let mut leaving = named.clone();
    loop {
        let staying = installed.values().filter(|state| !leaving.contains(state.name()));
        let lost = |state: &State| {
            let kinds =
                uses[state.name()].0.iter().find(|name| state.revision().is_some() && leaving.contains(*name)).cloned();
            lost_need(state, &directory, &leaving).or(kinds)
        };
        let stranded: Vec<_> = staying.filter_map(|state| Some((state.name(), lost(state)?))).collect();
        if stranded.is_empty() || reach.force {
            break;
        }
        if !reach.cascade {
            let refuse = |(name, needed): (&AddonName, AddonName)| {
                Diagnostic::new(format!("{needed} cannot be removed: {name} needs it"))
                    .hint(format!("remove {name} as well or pass --cascade; --force leaves it without"))
            };
            return Err(stranded.into_iter().map(refuse).collect());
        }
        leaving.extend(stranded.into_iter().map(|(name, _)| name.clone()));
    }

    let mut graph = Graph { needs: leaving.iter().map(|name| (name.clone(), Vec::new())).collect(), notes: Vec::new() };
    let mut ties = BTreeMap::new();
    for state in leaving.iter().map(|name| &installed[name]) {
        let (name, (kinds, storage)) = (state.name(), &uses[state.name()]);
        let declared = state.profile.requires.iter().flat_map(|requirement| {
            let tie = if requirement.optional { Tie::Optional } else { Tie::Required };
            directory.matches(name, requirement).into_iter().map(move |needed| (needed, tie))
        });
        let inferred = kinds.iter().chain(storage).map(|needed| (needed.clone(), Tie::Inferred));
        for (needed, tie) in declared.chain(inferred) {
            let strongest = ties.entry((needed, name.clone())).or_insert(tie);
            *strongest = tie.max(*strongest);
        }
    }
    for (needed, name) in ties.keys() {
        let requirement = Requirement { target: Target::Name { name: name.clone() }, version: None, optional: false };
        if let Some(needs) = graph.needs.get_mut(needed) {
            needs.push(Need::Addon { any_of: vec![name.clone()], requirement });
        }
    }
    for weakest in [Tie::Inferred, Tie::Optional, Tie::Required] {
        graph.drop_cyclic(|needed, need| ties[&(needed.clone(), need.addons()[0].clone())] <= weakest);
    }
    graph.notes.clear();
    Ok(graph)
}

/// An add-on that is leaving and that `state` cannot do without.
fn lost_need(state: &State, directory: &Directory, leaving: &BTreeSet<AddonName>) -> Option<AddonName> {
    // One that never started has nothing running that could break.
    state.revision()?;
    let mandatory = state.profile.requires.iter().filter(|requirement| !requirement.optional);
    mandatory
        .map(|requirement| directory.matches(state.name(), requirement))
        .filter(|matches| matches.iter().all(|name| leaving.contains(name)))
        .find_map(|matches| matches.into_iter().next())
}

type Names = BTreeSet<AddonName>;

/// For each add-on, the others whose API groups it uses, and those that may serve its volume claims.
fn inferred_needs(installed: &BTreeMap<AddonName, State>) -> BTreeMap<&AddonName, (Names, Names)> {
    let (mut definers, mut storage) = (BTreeMap::<String, Names>::new(), Names::new());
    for (name, state) in installed {
        let crds = state.inventory.0.keys().filter(|id| id.kind.is_crd()).filter_map(|id| id.name.split_once('.'));
        let promised = state.profile.provides_apis.iter().filter_map(|api| api.api_version.split_once('/'));
        for group in crds.map(|(_, group)| group).chain(promised.map(|(group, _)| group)) {
            definers.entry(group.to_owned()).or_default().insert(name.clone());
        }
        storage.extend(state.inventory.0.keys().any(|id| id.kind.kind == "StorageClass").then(|| name.clone()));
    }
    let needs = |name: &AddonName, state: &State| {
        let facts = state.profile.requires.iter().filter_map(|requirement| match &requirement.target {
            Target::Cluster { cluster } => Some(cluster),
            _ => None,
        });
        let awaited = facts.clone().filter_map(|facts| Some(facts.api.as_ref()?.api_version.split_once('/')?.0));
        let groups = state.inventory.with_role(Role::Current).map(|(id, _)| id.kind.group.as_str()).chain(awaited);
        let others = groups.filter_map(|group| definers.get(group)).filter(|names| !names.contains(name));
        let claims_volumes = facts.clone().any(|facts| facts.default_storage_class) && !storage.contains(name);
        (others.flatten().cloned().collect(), if claims_volumes { storage.clone() } else { Names::new() })
    };
    installed.iter().map(|(name, state)| (name, needs(name, state))).collect()
}

pub fn not_installed<'a>(name: &AddonName, installed: impl Iterator<Item = &'a AddonName>) -> Diagnostic {
    let near = did_you_mean(name.as_str(), installed.map(AddonName::as_str));
    Diagnostic::new(format!("this cluster has no add-on named {name}"))
        .hint(near.unwrap_or_else(|| "`fitout status` lists what it has".to_owned()))
}
