//! Which needs give way in a cycle.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::cycles::{self, Link};
use super::{Class, Fact, Graph, Need, Service};
use crate::addon::AddonName;

pub(super) type Awaited = BTreeMap<AddonName, Vec<AddonName>>;

impl Graph {
    /// Breaks every cycle, at the need that is easiest to do without. An add-on can start without an
    /// optional requirement, but not without a network for its pods or a kind that it uses.
    /// `bringing` names the add-ons that may bring about a declared fact.
    /// `awaited` has, by add-on, others that it waits for although it has no need of them in the graph.
    pub(super) fn yield_in_cycles(&mut self, bringing: impl Fn(&Fact) -> Vec<AddonName>, awaited: &Awaited) {
        let for_fact = |need: &Need| match need {
            Need::Cluster { fact, optional: false } => bringing(fact),
            _ => Vec::new(),
        };
        // An add-on starts once the definitions are there, but may not get ready before their add-on runs:
        // it may need its Certificate issued, or its claim bound.
        let for_readiness = |need: &Need| match need {
            Need::Inferred { fact: Fact::Defined(id), provider }
                if !id.kind.is_namespace() && Class::of(&id.kind) != Some(Class::Priority) =>
            {
                vec![provider.clone()]
            }
            _ => for_fact(need),
        };
        self.drop_upstream();
        self.supposing(for_readiness, awaited, Self::drop_webhooks);
        self.drop_webhooks();
        self.drop_cyclic(|_, need| need.is_optional());
        self.supposing(for_readiness, awaited, |graph| {
            graph.drop_cyclic(|_, need| matches!(need, Need::Running { .. }))
        });
        self.drop_cyclic(|_, need| need.is_inferred());
    }

    /// Validating ones go first. One whose add-on is required anyway stays, since the cycle would too.
    fn drop_webhooks(&mut self) {
        let mut required = BTreeSet::new();
        for (name, needs) in &self.needs {
            required.extend(needs.iter().filter_map(sole_requirement).map(|other| (name.clone(), other.clone())));
        }
        for mutating in [false, true] {
            self.drop_cyclic(|name, need| {
                matches!(need, Need::Running { service: Service::Webhook { mutates, .. }, .. } if *mutates == mutating)
                    && !required.contains(&(name.clone(), need.addons()[0].clone()))
            });
        }
    }

    /// Does `work` as if each add-on also required the others that `hidden` finds behind its needs.
    fn supposing(&mut self, hidden: impl Fn(&Need) -> Vec<AddonName>, awaited: &Awaited, work: impl FnOnce(&mut Self)) {
        let mut counts = Vec::new();
        for (name, needs) in &mut self.needs {
            let others = needs.iter().flat_map(&hidden).chain(awaited.get(name).into_iter().flatten().cloned());
            let others: BTreeSet<_> = others.filter(|other| other != name).collect();
            counts.push(others.len());
            needs.extend(others.into_iter().map(Need::on));
        }
        work(self);
        self.needs.values_mut().zip(counts).for_each(|(needs, count)| needs.truncate(needs.len() - count));
    }

    /// Breaks each cycle at a need that `may_drop`, with a note.
    pub(crate) fn drop_cyclic(&mut self, may_drop: impl Fn(&AddonName, &Need) -> bool) {
        while self.needs.iter().any(|(name, needs)| needs.iter().any(|need| may_drop(name, need))) {
            let links = cycles::deadlocks(&self.needs, |_| true, &may_drop);
            if links.is_empty() {
                return;
            }
            for Link { addon, index, cycle } in links {
                let Some(need) = self.needs.get_mut(&addon).map(|needs| needs.remove(index)) else { continue };
                self.notes.push((addon, dropped(&need, &cycles::describe(&cycle))));
            }
        }
    }

    /// Frees all that a webhook's or the network's add-on itself requires, in one pass. One cycle at a time,
    /// a long chain of requirements would take as many passes as it has links.
    fn drop_upstream(&mut self) {
        const SHOWN: usize = 8;
        let sole_provider = |need: &Need| match need {
            Need::Running { any_of, .. } if any_of.len() == 1 => any_of.first().cloned(),
            _ => None,
        };
        let providers: BTreeSet<_> = self.needs.values().flatten().filter_map(sole_provider).collect();
        for provider in providers {
            let required_by = self.upstream_of(&provider);
            for name in required_by.keys() {
                let Some(needs) = self.needs.get_mut(name) else { continue };
                for need in needs.extract_if(.., |need| sole_provider(need).as_ref() == Some(&provider)) {
                    let back = std::iter::successors(Some(name), |name| required_by.get(*name));
                    let mut cycle: Vec<_> = back.take(SHOWN).map(AddonName::as_str).collect();
                    if cycle.last() != Some(&provider.as_str()) {
                        cycle.extend(["...", provider.as_str()]);
                    }
                    cycle.push(name.as_str());
                    cycle.reverse();
                    self.notes.push((name.clone(), dropped(&need, &cycle.join(" -> "))));
                }
            }
        }
    }

    /// What `start` cannot start without by its declared requirements, each with an add-on that requires it.
    fn upstream_of(&self, start: &AddonName) -> BTreeMap<AddonName, AddonName> {
        let (mut required_by, mut queue) = (BTreeMap::new(), VecDeque::from([start]));
        while let Some(name) = queue.pop_front() {
            for required in self.needs.get(name).into_iter().flatten().filter_map(sole_requirement) {
                if required != start && !required_by.contains_key(required) {
                    required_by.insert(required.clone(), name.clone());
                    queue.push_back(required);
                }
            }
        }
        required_by
    }
}

/// The add-on that a mandatory requirement means, if it means just one.
fn sole_requirement(need: &Need) -> Option<&AddonName> {
    match need {
        Need::Addon { any_of, requirement } if any_of.len() == 1 && !requirement.optional => any_of.first(),
        _ => None,
    }
}

fn dropped(need: &Need, cycle: &str) -> String {
    format!("does not wait for {need}, which would be a cycle: {cycle}")
}
