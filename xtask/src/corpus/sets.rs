//! Splits add-ons into as few sets as can each be installed on one cluster.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use fitout_core::apis::Resource;
use fitout_core::object::{GroupKind, Object, ObjectId};

use super::entries::Entry;

/// Add-ons, by their place in the list.
type Members = BTreeSet<usize>;

struct Rules {
    /// For each add-on, those that it collides with.
    rivals: Vec<Members>,
    /// For each add-on and each kind that it takes from another, the add-ons that define that kind.
    providers: Vec<Vec<Members>>,
}

/// Each add-on is in one set, or in several if their members need its CRDs.
pub(crate) fn split(entries: &[Entry]) -> Result<Vec<Vec<&Entry>>> {
    let rules = Rules { rivals: rivals(entries), providers: providers(entries) };
    // With the hardest first, a count that is too small fails after a few steps.
    let mut order: Vec<usize> = (0..entries.len()).collect();
    order.sort_by_key(|&addon| (Reverse(rules.rivals[addon].len()), Reverse(rules.providers[addon].len())));
    for &addon in &order {
        let alone = rules.extend(&Members::new(), addon).pop();
        alone.with_context(|| format!("{} collides with the add-ons whose CRDs it needs", entries[addon].name))?;
    }
    let sets = (0..=entries.len()).find_map(|count| rules.place(&order, vec![Members::new(); count]));
    let sets = sets.context("the add-ons cannot be split into sets")?;
    Ok(sets.iter().map(|set| set.iter().map(|&addon| &entries[addon]).collect()).collect())
}

impl Rules {
    fn place(&self, addons: &[usize], sets: Vec<Members>) -> Option<Vec<Members>> {
        let Some((&addon, rest)) = addons.split_first() else { return Some(sets) };
        if sets.iter().any(|set| set.contains(&addon)) {
            return self.place(rest, sets);
        }
        // Empty sets are all alike, so only the first is tried.
        let distinct = sets.iter().position(Members::is_empty).map_or(sets.len(), |empty| empty + 1);
        (0..distinct).find_map(|index| {
            self.extend(&sets[index], addon).into_iter().find_map(|extended| {
                let mut sets = sets.clone();
                sets[index] = extended;
                self.place(rest, sets)
            })
        })
    }

    /// Every way to add `addon` to `set` with the providers that it needs.
    fn extend(&self, set: &Members, addon: usize) -> Vec<Members> {
        if !self.rivals[addon].is_disjoint(set) {
            return Vec::new();
        }
        let mut ways = vec![set | &Members::from([addon])];
        for providers in &self.providers[addon] {
            let supply = |way: Members| match providers.is_disjoint(&way) {
                true => providers.iter().flat_map(|&provider| self.extend(&way, provider)).collect(),
                false => vec![way],
            };
            ways = ways.into_iter().flat_map(supply).collect();
        }
        ways
    }
}

fn rivals(entries: &[Entry]) -> Vec<Members> {
    let mut claims: BTreeMap<&ObjectId, Vec<(usize, &Object)>> = BTreeMap::new();
    for (addon, entry) in entries.iter().enumerate() {
        for object in entry.objects.iter().filter(|object| !object.id().kind.is_namespace()) {
            claims.entry(object.id()).or_default().push((addon, object));
        }
    }
    let mut rivals = vec![Members::new(); entries.len()];
    for (id, claimants) in &claims {
        for &(addon, object) in claimants {
            let others = claimants.iter().filter(|&&(other, theirs)| {
                let shared = id.kind.is_crd() && theirs == object;
                other != addon && !shared
            });
            rivals[addon].extend(others.map(|&(other, _)| other));
        }
    }
    rivals
}

fn providers(entries: &[Entry]) -> Vec<Vec<Members>> {
    let mut definers: BTreeMap<GroupKind, Members> = BTreeMap::new();
    for (addon, entry) in entries.iter().enumerate() {
        let resources = entry.objects.iter().flat_map(Resource::defined_by);
        for kind in resources.filter_map(|resource| resource.api().group_kind()) {
            definers.entry(kind).or_default().insert(addon);
        }
    }
    let foreign = |(addon, entry): (usize, &Entry)| {
        let used = entry.objects.iter().filter_map(|object| definers.get(&object.id().kind));
        used.filter(|definers| !definers.contains(&addon)).cloned().collect::<BTreeSet<_>>().into_iter().collect()
    };
    entries.iter().enumerate().map(foreign).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn object(api_version: &str, kind: &str, name: &str) -> Value {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
    }

    fn crd(scope: &str) -> Value {
        let mut crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "gears.example.com");
        crd["spec"] = json!({
            "group": "example.com",
            "scope": scope,
            "names": {"kind": "Gear", "plural": "gears"},
            "versions": [{"name": "v1", "served": true, "storage": true}],
        });
        crd
    }

    fn names(entries: &[Entry]) -> Vec<String> {
        split(entries).unwrap().iter().map(|set| set.iter().map(|entry| entry.name.as_str()).collect()).collect()
    }

    #[test]
    fn namespaces_and_identical_crds_are_shared() {
        let both = [crd("Cluster"), object("v1", "Namespace", "n")];
        let entries = [Entry::of("a", &both), Entry::of("b", &both), Entry::of("c", &[crd("Namespaced")])];
        assert_eq!(names(&entries), ["c", "ab"]);
    }

    #[test]
    fn a_provider_joins_every_set_that_needs_it() {
        let user = [object("example.com/v1", "Gear", "same")];
        let entries = [Entry::of("a", &user), Entry::of("b", &user), Entry::of("p", &[crd("Cluster")])];
        assert_eq!(names(&entries), ["ap", "bp"]);
    }
}
