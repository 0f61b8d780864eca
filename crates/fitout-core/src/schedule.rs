//! Which add-on starts when: a state machine that is told what happened and answers what to do.

use std::collections::{BTreeMap, BTreeSet};

use crate::addon::AddonName;
use crate::graph::cycles::{Link, deadlocks};
use crate::graph::{Fact, Graph, Need};

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Start,
    Wait(Vec<Need>),
    /// This need can no longer be met.
    Block(Need),
}

pub type Decisions = Vec<(AddonName, Decision)>;

pub struct Schedule {
    /// The needs that have not been met yet, of add-ons that have not started.
    waiting: BTreeMap<AddonName, Vec<Need>>,
    running: BTreeSet<AddonName>,
    /// Whether each add-on that has ended is ready.
    ended: BTreeMap<AddonName, bool>,
    /// Whether each fact that is decided holds.
    facts: BTreeMap<Fact, bool>,
    /// Add-ons that are in place and unchanged, which no inferred need blocks.
    settled: BTreeSet<AddonName>,
    addon_waiters: BTreeMap<AddonName, BTreeSet<AddonName>>,
    fact_waiters: BTreeMap<Fact, BTreeSet<AddonName>>,
}

impl Schedule {
    /// `outside` says whether each add-on that is needed, and not part of the run, is ready.
    /// `holding` are the facts that hold already.
    pub fn new(
        graph: &Graph,
        outside: BTreeMap<AddonName, bool>,
        holding: BTreeSet<Fact>,
        settled: BTreeSet<AddonName>,
    ) -> (Self, Decisions) {
        let mut schedule = Self {
            waiting: graph.needs.clone(),
            running: BTreeSet::new(),
            ended: outside,
            facts: holding.into_iter().map(|fact| (fact, true)).collect(),
            settled,
            addon_waiters: BTreeMap::new(),
            fact_waiters: BTreeMap::new(),
        };
        for (name, need) in graph.needs.iter().flat_map(|(name, needs)| needs.iter().map(move |need| (name, need))) {
            for addon in need.awaited_addons() {
                schedule.addon_waiters.entry(addon.clone()).or_default().insert(name.clone());
            }
            if let Some(fact) = need.fact() {
                schedule.fact_waiters.entry(fact.clone()).or_default().insert(name.clone());
            }
        }
        let decisions = schedule.review(graph.needs.keys().cloned().collect());
        (schedule, decisions)
    }

    /// An add-on has ended. It may fail before it starts, when its CRDs go ahead.
    pub fn end(&mut self, name: &AddonName, ready: bool) -> Decisions {
        self.running.remove(name);
        self.waiting.remove(name);
        self.ended.entry(name.clone()).or_insert(ready);
        let waiters = self.addon_waiters.remove(name).unwrap_or_default();
        self.review(waiters)
    }

    pub fn decide(&mut self, fact: &Fact, holds: bool) -> Decisions {
        self.facts.entry(fact.clone()).or_insert(holds);
        let waiters = self.fact_waiters.remove(fact).unwrap_or_default();
        self.review(waiters)
    }

    /// Whether the run itself can bring about nothing more.
    pub fn is_idle(&self) -> bool {
        let is_coming = |fact: &Fact| matches!(fact, Fact::Defined(_)) && !self.facts.contains_key(fact);
        self.running.is_empty() && !self.waiting.is_empty() && !self.fact_waiters.keys().any(is_coming)
    }

    /// The add-ons that wait for a fact, which something outside the run may still bring about.
    pub fn awaiting_facts(&self) -> impl Iterator<Item = &AddonName> {
        let has_fact = |needs: &[Need]| needs.iter().any(|need| need.fact().is_some() && self.is_due(need));
        self.waiting.iter().filter(move |(_, needs)| has_fact(needs)).map(|(name, _)| name)
    }

    /// For an idle run: stops waiting for optional facts.
    pub fn waive_optional_facts(&mut self) -> Decisions {
        let mut freed = BTreeSet::new();
        for (name, needs) in &mut self.waiting {
            let before = needs.len();
            needs.retain(|need| !matches!(need, Need::Cluster { optional: true, .. }));
            freed.extend((needs.len() < before).then(|| name.clone()));
        }
        self.review(freed)
    }

    /// For an idle run: blocks `name`. With no name, those who still wait are waiting for each other.
    pub fn give_up(&mut self, name: Option<&AddonName>) -> Decisions {
        let Some(name) = name else { return self.untangle() };
        let needs = self.waiting.get(name).map_or(&[][..], Vec::as_slice);
        let is_overdue = |need: &&Need| need.fact().is_some() && self.is_due(need);
        match needs.iter().find(is_overdue).or(needs.first()).cloned() {
            Some(need) => self.block(name, need),
            None => Vec::new(),
        }
    }

    /// A cycle with a way out closes when the provider that was the way out fails. Only mandatory needs
    /// may then block; a cycle through an optional one, a webhook or the network is broken there.
    fn untangle(&mut self) -> Decisions {
        let mut left = self.waiting.clone();
        for need in left.values_mut().flatten() {
            if let Need::Addon { any_of, .. } | Need::Running { any_of, .. } = need {
                any_of.retain(|addon| self.waiting.contains_key(addon));
            }
        }
        let may_yield = |need: &Need| need.is_optional() || matches!(need, Need::Running { .. });
        if let Some(Link { addon, index, .. }) = deadlocks(&left, |need| !may_yield(need), |_, _| true).pop() {
            return self.block(&addon, self.waiting[&addon][index].clone());
        }
        if let Some(Link { addon, index, .. }) = deadlocks(&left, |_| true, |_, need| may_yield(need)).pop() {
            self.waiting.get_mut(&addon).map(|needs| needs.remove(index));
            return self.review(BTreeSet::from([addon]));
        }
        let first = self.waiting.keys().next().cloned();
        first.map(|name| self.give_up(Some(&name))).unwrap_or_default()
    }

    fn block(&mut self, name: &AddonName, need: Need) -> Decisions {
        let mut decisions = vec![(name.clone(), Decision::Block(need))];
        decisions.extend(self.end(name, false));
        decisions
    }

    /// A fact that an add-on promises is not due until that add-on is ready.
    fn is_due(&self, need: &Need) -> bool {
        need.awaited_addons().iter().all(|addon| self.ended.contains_key(addon))
    }

    fn review(&mut self, mut names: BTreeSet<AddonName>) -> Decisions {
        let mut decisions = Vec::new();
        while let Some(name) = names.pop_first() {
            let Some(mut needs) = self.waiting.remove(&name) else { continue };
            let is_waived = |need: &Need| need.is_inferred() && self.settled.contains(&name);
            needs.retain(|need| self.verdict(need).is_none_or(|met| !met && !is_waived(need)));
            let decision = if let Some(lost) = needs.iter().find(|need| self.verdict(need) == Some(false)) {
                self.ended.insert(name.clone(), false);
                names.extend(self.addon_waiters.remove(&name).unwrap_or_default());
                Decision::Block(lost.clone())
            } else if needs.is_empty() {
                self.running.insert(name.clone());
                Decision::Start
            } else {
                self.waiting.insert(name.clone(), needs.clone());
                Decision::Wait(needs)
            };
            decisions.push((name, decision));
        }
        decisions
    }

    /// Whether the need is met, once that is decided.
    fn verdict(&self, need: &Need) -> Option<bool> {
        let has_ended = |addon: &AddonName, ready| self.ended.get(addon) == Some(&ready);
        let addons = need.awaited_addons();
        let all_failed = !addons.is_empty() && addons.iter().all(|addon| has_ended(addon, false));
        let verdict = match need.fact() {
            Some(fact) => self.facts.get(fact).copied(),
            None => addons.iter().any(|addon| has_ended(addon, true)).then_some(true),
        };
        verdict.or(all_failed.then_some(false)).map(|met| met || need.is_optional())
    }
}
