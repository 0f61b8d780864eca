//! Following an add-on's trouble to its root on each cluster, and telling which clusters have the same.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::AddonName;
use fitout_core::fleet::Phase;
use fitout_core::issue::{Issue, IssueCode};
use serde_json::{Value, json};

use super::{Row, Standing, Survey};

pub struct Explanation<'a> {
    /// The most widespread first.
    pub causes: Vec<Cause<'a>>,
    pub healthy: Vec<&'a str>,
    /// The rollouts, its own or those of what it needs, that have stopped or keep a cluster waiting.
    pub rollouts: Vec<&'a Standing>,
}

pub struct Cause<'a> {
    /// Empty if the trouble is with the Addon itself.
    pub clusters: Vec<&'a str>,
    /// As on the first of them: the add-on and, depth first, each that it needs and that is not healthy.
    pub chain: Vec<Step<'a>>,
}

pub struct Step<'a> {
    pub row: &'a Row,
    pub depth: usize,
    /// Whether it has trouble that the add-ons which it needs do not explain.
    pub is_root: bool,
}

impl Survey {
    pub fn explain(&self, name: &AddonName) -> Explanation<'_> {
        let (healthy, troubled): (Vec<_>, Vec<_>) =
            self.rows.iter().filter(|row| row.name == *name).partition(|row| row.is_healthy());
        let mut causes = BTreeMap::new();
        for row in troubled {
            let chain = self.chain(row);
            let likeness = json!([row.cluster.is_some(), Value::from_iter(chain.iter().map(likeness))]).to_string();
            causes
                .entry(likeness)
                .or_insert(Cause { clusters: Vec::new(), chain })
                .clusters
                .extend(row.cluster.as_deref());
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_key(|cause| (!cause.clusters.is_empty(), std::cmp::Reverse(cause.clusters.len())));
        let rows = causes.iter().flat_map(|cause| &cause.chain).map(|step| step.row);
        let waiting: BTreeSet<_> = rows.clone().filter(|row| row.awaits_turn()).map(|row| &row.name).collect();
        let involved: BTreeSet<_> = rows.map(|row| &row.name).chain([name]).collect();
        let holding = involved.into_iter().filter_map(|it| {
            let standing = self.addons.get(it.as_str())?;
            let holds = match standing.status.rollout.phase {
                Phase::Paused | Phase::RolledBack => true,
                Phase::Progressing => standing.is_current && (it == name || waiting.contains(it)),
                Phase::Complete => false,
            };
            holds.then_some(standing)
        });
        let rollouts = holding.collect();
        Explanation { causes, healthy: healthy.iter().filter_map(|row| row.cluster.as_deref()).collect(), rollouts }
    }

    fn chain<'a>(&'a self, start: &'a Row) -> Vec<Step<'a>> {
        let (mut chain, mut seen, mut stack) = (Vec::new(), BTreeSet::from([&start.name]), vec![(start, 0)]);
        while let Some((row, depth)) = stack.pop() {
            let status = &row.status;
            let needed: BTreeSet<_> = match () {
                // What is known of a cluster that is away may be long out of date.
                () if row.is_unreachable() => BTreeSet::new(),
                () if status.waiting_for.is_empty() => status.needs.iter().map(|need| &need.name).collect(),
                () => status.waiting_for.iter().collect(),
            };
            let found = |name| self.row(name, start.cluster.as_deref()).or_else(|| self.row(name, None));
            let causes: Vec<_> = needed.into_iter().filter_map(found).filter(|row| !row.is_healthy()).collect();
            let is_new = |it: &&Row| !seen.contains(&it.name);
            let has_own = status.issues.iter().any(|issue| !issue.code.can_follow_from_a_dependency());
            // In a ring, the last to be reached stands for all.
            let is_ring = !causes.iter().any(is_new) && !chain.iter().any(|step: &Step| step.is_root);
            chain.push(Step { row, depth, is_root: causes.is_empty() || has_own || (is_ring && stack.is_empty()) });
            stack.extend(causes.into_iter().rev().filter(|it| seen.insert(&it.name)).map(|it| (it, depth + 1)));
        }
        chain
    }
}

/// Leaves out the words that may name a pod or an address, which are other ones on each cluster.
fn likeness(Step { row, depth, .. }: &Step) -> Value {
    let issue = |Issue { code, message, resources, .. }: &Issue| {
        let is_telling = |word: &&str| match code {
            IssueCode::ClusterUnreachable => false,
            IssueCode::InvalidInput | IssueCode::DependencyNotReady => true,
            _ => !word.contains(|letter: char| letter == '-' || letter.is_ascii_digit()),
        };
        json!([code, resources, Value::from_iter(message.split(' ').filter(is_telling))])
    };
    json!([row.name, depth, row.word(), row.awaits_turn(), Value::from_iter(row.status.issues.iter().map(issue))])
}
