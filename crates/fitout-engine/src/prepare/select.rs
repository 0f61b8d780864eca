//! `--only`: the named add-ons, and those that they cannot start without.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::{AddonName, Requirement, Target};
use fitout_core::diagnostic::{Diagnostic, did_you_mean};
use fitout_core::graph::{Directory, Profile};
use fitout_core::object::ApiName;

use crate::event::Events;
use crate::load::Input;
use crate::record::States;

type Profiles = BTreeMap<AddonName, Profile>;

pub(super) fn only(
    inputs: &[Input],
    names: &[AddonName],
    states: &States,
    events: &Events,
) -> Result<Vec<Input>, Vec<Diagnostic>> {
    if names.is_empty() {
        return Ok(inputs.to_vec());
    }
    let profiles = inputs.iter().map(|input| Profile::new(&input.declared.addon, None));
    let profiles: BTreeMap<_, _> = profiles.map(|profile| (profile.name.clone(), profile)).collect();
    let unknown = names.iter().filter(|name| !profiles.contains_key(*name)).map(|name| {
        let near = did_you_mean(name.as_str(), profiles.keys().map(AddonName::as_str));
        Diagnostic::new(format!("--only names {name}, which is not an enabled add-on in the files"))
            .hint(near.unwrap_or_else(|| "`fitout graph` lists them".to_owned()))
    });
    let unknown: Vec<_> = unknown.collect();
    if !unknown.is_empty() {
        return Err(unknown);
    }
    let in_files = Directory::new(profiles.values());
    let ready = Directory::new(states.values().filter(|state| state.is_ready()).map(|state| &state.profile));
    let mut chosen: BTreeSet<_> = names.iter().cloned().collect();
    let mut unvisited = names.to_vec();
    while let Some(name) = unvisited.pop() {
        let missing = profiles[&name].requires.iter().filter(|it| !it.optional && ready.matches(&name, it).is_empty());
        for requirement in missing {
            let offers = match &requirement.target {
                Target::Cluster { cluster } => {
                    let is_installed = |name: &AddonName| states.get(name).is_some_and(|it| it.is_ready());
                    let offers = cluster.api.iter().flat_map(|api| registrars(&profiles, api));
                    Some(offers.collect::<Vec<_>>()).filter(|all| !all.iter().any(is_installed)).unwrap_or_default()
                }
                _ => offers(&in_files, &profiles, &name, requirement),
            };
            if let Some(offer) = offers.first().filter(|_| !offers.iter().any(|offer| chosen.contains(offer))) {
                events.note(
                    Some(offer),
                    format!("included because {name} requires {requirement}, which is not in place"),
                );
                chosen.insert(offer.clone());
                unvisited.push(offer.clone());
            }
        }
    }
    Ok(inputs.iter().filter(|input| chosen.contains(input.declared.addon.name())).cloned().collect())
}

/// A chart's version is not known before it is fetched, so those with none come after those known to fit.
fn offers(directory: &Directory, profiles: &Profiles, asker: &AddonName, requirement: &Requirement) -> Vec<AddonName> {
    let at_any_version = directory.matches(asker, &Requirement { version: None, ..requirement.clone() });
    let mut offers = directory.matches(asker, requirement);
    offers.extend(at_any_version.iter().filter(|name| profiles[*name].version.is_none()).cloned());
    // With none that can fit, including one gets the wrong version reported.
    if offers.is_empty() { at_any_version } else { offers }
}

/// The add-ons whose `providesAPIs` has `api`.
fn registrars<'a>(profiles: &'a Profiles, api: &'a ApiName) -> impl Iterator<Item = AddonName> {
    let covers = |it: &ApiName| it.api_version == api.api_version && (api.kind.is_none() || it.kind == api.kind);
    profiles.values().filter(move |profile| profile.provides_apis.iter().any(covers)).map(|it| it.name.clone())
}
