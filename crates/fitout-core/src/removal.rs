//! Which add-ons a deletion takes, and in what order.

use std::collections::{BTreeMap, BTreeSet};

use crate::addon::{AddonName, Requirement, Target};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::graph::{Directory, Graph, Need};
use crate::record::State;

#[derive(Clone, Copy, Debug, Default)]
pub struct Reach {
    /// Also remove what needs the named add-ons.
    pub cascade: bool,
    /// CRDs go too, so that using one counts as a need.
    pub purge: bool,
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
    let mut leaving = named.clone();
    loop {
        let staying = installed.values().filter(|state| !leaving.contains(state.name()));
        let stranded: Vec<_> =
            staying.filter_map(|state| Some((state.name(), lost_need(state, &directory, &leaving, reach)?))).collect();
        if stranded.is_empty() {
            break;
        }
        if !reach.cascade {
            let refuse = |(name, needed): (&AddonName, AddonName)| {
                Diagnostic::new(format!("{needed} cannot be removed: {name} needs it"))
                    .hint(format!("remove {name} as well, or pass --cascade"))
            };
            return Err(stranded.into_iter().map(refuse).collect());
        }
        leaving.extend(stranded.into_iter().map(|(name, _)| name.clone()));
    }

    let mut graph = Graph { needs: leaving.iter().map(|name| (name.clone(), Vec::new())).collect(), notes: Vec::new() };
    let mut inferred = BTreeSet::new();
    for state in leaving.iter().map(|name| &installed[name]) {
        let name = state.name();
        let declared: BTreeSet<_> = state.profile.requires.iter().flat_map(|it| directory.matches(name, it)).collect();
        for needed in declared.union(&state.uses) {
            let requirement =
                Requirement { target: Target::Name { name: name.clone() }, version: None, optional: false };
            if let Some(needs) = graph.needs.get_mut(needed) {
                needs.push(Need::Addon { any_of: vec![name.clone()], requirement });
                inferred.extend((!declared.contains(needed)).then(|| (needed.clone(), name.clone())));
            }
        }
    }
    graph.drop_cyclic(|owner, need| inferred.contains(&(owner.clone(), need.addons()[0].clone())));
    graph.drop_cyclic(|_, _| true);
    graph.notes.clear();
    Ok(graph)
}

/// An add-on that is leaving and that `state` cannot do without.
fn lost_need(state: &State, directory: &Directory, leaving: &BTreeSet<AddonName>, reach: Reach) -> Option<AddonName> {
    // One that never started has nothing running that could break.
    state.revision()?;
    let mandatory = state.profile.requires.iter().filter(|requirement| !requirement.optional);
    let declared = mandatory
        .map(|requirement| directory.matches(state.name(), requirement))
        .filter(|matches| matches.iter().all(|name| leaving.contains(name)))
        .find_map(|matches| matches.into_iter().next());
    declared.or_else(|| state.uses.iter().find(|name| reach.purge && leaving.contains(*name)).cloned())
}

pub fn not_installed<'a>(name: &AddonName, installed: impl Iterator<Item = &'a AddonName>) -> Diagnostic {
    let near = did_you_mean(name.as_str(), installed.map(AddonName::as_str));
    Diagnostic::new(format!("this cluster has no add-on named {name}"))
        .hint(near.unwrap_or_else(|| "`fitout status` lists what it has".to_owned()))
}
