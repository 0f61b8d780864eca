//! Which add-ons a requirement means, and what to say when it means none.

use std::collections::BTreeMap;

use super::Profile;
use crate::addon::{AddonName, Requirement, Target};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::selector::Selector;

/// Add-ons indexed by everything that a requirement can name.
pub struct Directory<'a> {
    by_name: BTreeMap<&'a str, &'a Profile>,
    by_capability: BTreeMap<&'a str, Vec<&'a Profile>>,
    by_label: BTreeMap<(&'a str, &'a str), Vec<&'a Profile>>,
}

impl<'a> Directory<'a> {
    /// Of two profiles with one name, the later counts.
    pub fn new(profiles: impl IntoIterator<Item = &'a Profile>) -> Self {
        let by_name: BTreeMap<_, _> = profiles.into_iter().map(|profile| (profile.name.as_str(), profile)).collect();
        let mut by_capability: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut by_label: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &profile in by_name.values() {
            for capability in &profile.provides {
                by_capability.entry(capability.as_str()).or_default().push(profile);
            }
            for (key, value) in &profile.labels {
                by_label.entry((key.as_str(), value.as_str())).or_default().push(profile);
            }
        }
        Self { by_name, by_capability, by_label }
    }

    /// The add-ons that satisfy a requirement of `asker`.
    pub fn matches(&self, asker: &AddonName, requirement: &Requirement) -> Vec<AddonName> {
        let fits = |profile: &&Profile| match (&requirement.version, &profile.version) {
            (None, _) => true,
            (Some(range), version) => version.as_ref().is_some_and(|version| range.contains(version)),
        };
        let mut names: Vec<_> = self
            .at_any_version(asker, &requirement.target)
            .into_iter()
            .filter(fits)
            .map(|it| it.name.clone())
            .collect();
        names.dedup();
        names
    }

    pub(super) fn at_any_version(&self, asker: &AddonName, target: &Target) -> Vec<&'a Profile> {
        let mut found: Vec<&Profile> = match target {
            Target::Name { name } => return self.by_name.get(name.as_str()).copied().into_iter().collect(),
            Target::Capability { provides } => self.by_capability.get(provides.as_str()).cloned().unwrap_or_default(),
            Target::Labels(selector) => {
                let pool = match selector.match_labels.first_key_value() {
                    Some((key, value)) => {
                        self.by_label.get(&(key.as_str(), value.as_str())).cloned().unwrap_or_default()
                    }
                    None => self.by_name.values().copied().collect(),
                };
                pool.into_iter().filter(|profile| selector.matches(&profile.labels)).collect()
            }
            Target::Cluster { .. } => Vec::new(),
        };
        found.retain(|profile| profile.name != *asker);
        found
    }

    /// Explains a requirement that nothing satisfies. Near misses cost a pass over every add-on, so
    /// they are looked for only `with_near_misses`.
    pub(super) fn unmet(&self, asker: &AddonName, requirement: &Requirement, with_near_misses: bool) -> Diagnostic {
        let wrong_version = self.at_any_version(asker, &requirement.target);
        if let Some(first) = wrong_version.first() {
            let (found, hint) = match &first.version {
                Some(version) => (format!("is version {version}"), "change the range, or that add-on's version"),
                None => ("has no version".to_owned(), "give that add-on a `spec.version`"),
            };
            return Diagnostic::new(format!("{asker} requires {requirement}, but {} {found}", first.name)).hint(hint);
        }
        let near = with_near_misses.then(|| match &requirement.target {
            Target::Name { name } if self.by_capability.contains_key(name.as_str()) => {
                Some(format!("`{name}` is a capability: write `provides: {name}`"))
            }
            Target::Name { name } => {
                did_you_mean(name.as_str(), self.by_name.keys().copied().filter(|other| *other != asker.as_str()))
            }
            Target::Capability { provides } if self.by_name.contains_key(provides.as_str()) => {
                Some(format!("`{provides}` is an add-on: write `name: {provides}`"))
            }
            Target::Capability { provides } => did_you_mean(provides, self.by_capability.keys().copied()),
            Target::Labels(selector) => self.near_labels(selector),
            Target::Cluster { .. } => None,
        });
        let hint =
            near.flatten().unwrap_or_else(|| "add it to the files, or mark the entry `optional: true`".to_owned());
        Diagnostic::new(format!("{asker} requires {requirement}, which no add-on matches")).hint(hint)
    }

    fn near_labels(&self, selector: &Selector) -> Option<String> {
        let expression_keys = selector.match_expressions.iter().map(|expression| &expression.key);
        let keys: Vec<&str> = selector.match_labels.keys().chain(expression_keys).map(String::as_str).collect();
        let is_near = |key: &str| keys.contains(&key) || did_you_mean(key, keys.iter().copied()).is_some();
        let near = self.by_label.iter().filter(|((key, _), _)| is_near(key)).take(3);
        let near: Vec<_> = near.map(|((key, value), owners)| format!("{} has {key}={value}", owners[0].name)).collect();
        (!near.is_empty()).then(|| near.join("; "))
    }
}
