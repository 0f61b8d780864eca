//! Which add-ons a deletion takes, and in what order.

use std::collections::{BTreeMap, BTreeSet};

use crate::addon::AddonName;
use crate::diagnostic::{Cause, Diagnostic, did_you_mean};
use crate::graph::{Graph, Need, Strength, Tie, ties};
use crate::record::State;

#[derive(Clone, Copy, Debug, Default)]
pub struct Reach {
    /// Also remove what needs the named add-ons.
    pub cascade: bool,
    /// Remove them although others need them.
    pub force: bool,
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
    let uses = ties(installed.values());
    let mut leaving = named.clone();
    loop {
        let staying = installed.values().filter(|state| !leaving.contains(state.name()));
        let stranded: Vec<_> = staying
            .filter_map(|state| Some((state.name(), lost_need(state, &uses[state.name()], &leaving)?)))
            .collect();
        if stranded.is_empty() || reach.force {
            break;
        }
        if !reach.cascade {
            let refuse = |(name, tie): (&AddonName, &Tie)| {
                let needed = &tie.any_of[0];
                let why = if tie.strength.is_inferred() { format!(", since it {}", tie.reason) } else { String::new() };
                Diagnostic::new(format!("{needed} cannot be removed: {name} needs it{why}"))
                    .hint(format!("remove {name} as well or pass --cascade; --force leaves it without"))
                    .because(Cause::Dependency)
                    .about(needed)
            };
            return Err(stranded.into_iter().map(refuse).collect());
        }
        leaving.extend(stranded.into_iter().map(|(name, _)| name.clone()));
    }

    let mut graph = Graph { needs: leaving.iter().map(|name| (name.clone(), Vec::new())).collect(), notes: Vec::new() };
    let mut ties = BTreeMap::new();
    for (name, tie) in leaving.iter().flat_map(|name| uses[name].iter().map(move |tie| (name, tie))) {
        for needed in &tie.any_of {
            let strongest = ties.entry((needed.clone(), name.clone())).or_insert(tie.strength);
            *strongest = tie.strength.max(*strongest);
        }
    }
    for (needed, name) in ties.keys() {
        if let Some(needs) = graph.needs.get_mut(needed) {
            needs.push(Need::on(name.clone()));
        }
    }
    // A cycle is broken at its weakest tie.
    for weakest in [Strength::Webhook, Strength::Default, Strength::Inferred, Strength::Optional, Strength::Required] {
        graph.drop_cyclic(|needed, need| ties[&(needed.clone(), need.addons()[0].clone())] <= weakest);
    }
    graph.notes.clear();
    Ok(graph)
}

/// A tie that `state` cannot do without, and whose add-ons are all leaving.
fn lost_need<'a>(state: &State, ties: &'a [Tie], leaving: &BTreeSet<AddonName>) -> Option<&'a Tie> {
    // One that never started has nothing running that could break.
    state.revision()?;
    ties.iter().find(|tie| tie.strength.is_binding() && tie.any_of.iter().all(|name| leaving.contains(name)))
}

pub fn not_installed<'a>(name: &AddonName, installed: impl Iterator<Item = &'a AddonName>) -> Diagnostic {
    let near = did_you_mean(name.as_str(), installed.map(AddonName::as_str));
    Diagnostic::new(format!("this cluster has no add-on named {name}"))
        .hint(near.unwrap_or_else(|| "`fitout status` lists what it has".to_owned()))
}
