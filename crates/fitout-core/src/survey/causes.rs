//! Following trouble to its root, and telling which clusters have the same.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Row, Standing, Survey, Tone};
use crate::addon::AddonName;
use crate::fleet::Phase;
use crate::issue::{Issue, IssueCode};

pub struct Explanation<'a> {
    /// The most widespread first.
    pub causes: Vec<Cause<'a>>,
    pub healthy: Vec<&'a str>,
    /// The rollouts, its own or those of what it needs, that have stopped or keep a cluster waiting.
    pub rollouts: Vec<&'a Standing>,
}

pub struct Cause<'a> {
    /// Empty if there is no hub, or the trouble is with the Addon itself.
    pub clusters: Vec<&'a str>,
    /// As on the first of them.
    pub chain: Vec<Step<'a>>,
}

pub struct Step<'a> {
    pub row: &'a Row,
    pub depth: usize,
    /// Whether it has trouble that the add-ons which it needs do not explain.
    pub is_root: bool,
}

/// A root cause, on every cluster that has the like.
pub struct Trouble<'a> {
    /// As on the first of them.
    pub row: &'a Row,
    pub clusters: BTreeSet<&'a str>,
    /// The add-ons that it holds up. For a cluster that is away, those that are on it.
    pub blocked: BTreeSet<&'a AddonName>,
}

impl Survey {
    pub fn explain(&self, name: &AddonName) -> Explanation<'_> {
        let rows = self.rows_of(name.as_str()).iter().map(|row| &**row);
        let (healthy, troubled): (Vec<_>, Vec<_>) = rows.partition(|row| row.is_healthy());
        let mut causes = BTreeMap::new();
        for row in troubled {
            let chain = self.chain(row);
            let steps = Value::from_iter(chain.iter().map(|step| json!([step.depth, likeness(step.row)])));
            let cause = causes.entry(steps.to_string()).or_insert(Cause { clusters: Vec::new(), chain });
            cause.clusters.extend(row.cluster.as_deref());
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_key(|cause| (!cause.clusters.is_empty(), Reverse(cause.clusters.len())));
        let rows = causes.iter().flat_map(|cause| &cause.chain).map(|step| step.row);
        let waiting: BTreeSet<_> = rows.clone().filter(|row| row.held.awaits_turn).map(|row| &row.name).collect();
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

    /// The add-on and, depth first, each that it needs and that is not ready.
    pub fn chain<'a>(&'a self, start: &'a Row) -> Vec<Step<'a>> {
        let (mut chain, mut seen, mut stack) = (Vec::new(), BTreeSet::from([&start.name]), vec![(start, 0)]);
        let mut has_root = false;
        while let Some((row, depth)) = stack.pop() {
            let causes: Vec<_> = self.causes_of(row).map(|at| &*self.rows[at]).collect();
            // In a ring, the last to be reached stands for all.
            let closes_ring = !has_root && stack.is_empty() && causes.iter().all(|it| seen.contains(&it.name));
            let is_root = causes.is_empty() || row.has_own_trouble() || closes_ring;
            chain.push(Step { row, depth, is_root });
            has_root |= is_root;
            stack.extend(causes.into_iter().rev().filter(|it| seen.insert(&it.name)).map(|it| (it, depth + 1)));
        }
        chain
    }

    /// Where the add-ons are that `row` needs, and that are not ready.
    fn causes_of<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = usize> {
        // What is known of a cluster that is away may be long out of date.
        let suspects = row.suspects.iter().filter(|_| !row.is_unreachable());
        let found = |name| self.position(name, row.cluster.as_deref()).or_else(|| self.position(name, None));
        // One whose upgrade has not gone in still serves others, but not those whose own upgrade waits for it.
        let is_cause =
            |other: &Row| !other.is_ready || (other.tone() != Tone::Good && row.waiting_for.contains(&other.name));
        suspects.filter_map(found).filter(move |&at| is_cause(&self.rows[at]))
    }

    /// Every root cause, the most urgent first.
    pub fn troubles(&self) -> Vec<Trouble<'_>> {
        let (mut waiters, mut roots, mut others) = (vec![Vec::new(); self.rows.len()], Vec::new(), Vec::new());
        for (at, row) in self.rows.iter().enumerate().filter(|(_, row)| row.tone() != Tone::Good) {
            let is_explained = self.causes_of(row).inspect(|&cause| waiters[cause].push(at)).count() > 0;
            // One that started and failed had what it needed then.
            if is_explained && !row.has_own_trouble() && row.tone() != Tone::Failed { &mut others } else { &mut roots }
                .push(at);
        }
        // Which root last led to each row. Those that none leads to are in a ring, or behind one.
        let (mut troubles, mut reached_from) = (BTreeMap::new(), vec![None; self.rows.len()]);
        for (root, is_sure) in roots.into_iter().map(|at| (at, true)).chain(others.into_iter().map(|at| (at, false))) {
            if !is_sure && reached_from[root].is_some() {
                continue;
            }
            let row = &*self.rows[root];
            let key = if row.is_unreachable() { String::new() } else { likeness(row).to_string() };
            let trouble = troubles.entry(key).or_insert(Trouble { row, clusters: [].into(), blocked: [].into() });
            trouble.clusters.extend(row.cluster.as_deref());
            trouble.blocked.extend(row.is_unreachable().then_some(&row.name));
            reached_from[root] = Some(root);
            let mut stack = vec![root];
            while let Some(at) = stack.pop() {
                let fresh = waiters[at].iter().filter(|&&waiter| reached_from[waiter].replace(root) != Some(root));
                for &waiter in fresh {
                    trouble.blocked.insert(&self.rows[waiter].name);
                    stack.push(waiter);
                }
            }
        }
        let mut troubles: Vec<_> = troubles.into_values().collect();
        troubles.sort_by_key(|it| (it.row.tone(), Reverse((it.blocked.len(), it.clusters.len())), &it.row.name));
        troubles
    }
}

/// Leaves out the words that may name a pod or an address, which are other ones on each cluster.
fn likeness(row: &Row) -> Value {
    let issue = |Issue { code, message, resources, .. }: &Issue| {
        let is_telling = |word: &&str| match code {
            IssueCode::ClusterUnreachable => false,
            IssueCode::InvalidInput | IssueCode::DependencyNotReady => true,
            _ => !word.contains(|letter: char| letter == '-' || letter.is_ascii_digit()),
        };
        json!([code, resources, Value::from_iter(message.split(' ').filter(is_telling))])
    };
    let issues = Value::from_iter(row.issues.iter().map(issue));
    json!([row.name, row.cluster.is_some(), row.status, row.held.awaits_turn, issues])
}
