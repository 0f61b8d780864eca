//! The order of work inside one add-on, as data.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::bundle::{Bundle, Hook, HookEvent, Item, Rank, rank};
use crate::workload;

/// Why an add-on's objects are being applied. It decides which hooks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Install,
    Upgrade,
    Rollback,
    /// The revision is in place, and only what has drifted from it is put back.
    Repair,
}

impl Operation {
    fn hook_events(self) -> Option<(HookEvent, HookEvent)> {
        match self {
            Self::Install => Some((HookEvent::PreInstall, HookEvent::PostInstall)),
            Self::Upgrade => Some((HookEvent::PreUpgrade, HookEvent::PostUpgrade)),
            Self::Rollback => Some((HookEvent::PreRollback, HookEvent::PostRollback)),
            Self::Repair => None,
        }
    }
}

#[derive(Debug)]
pub enum Step<'a> {
    /// Send these, concurrently.
    Apply(Vec<&'a Item>),
    /// Wait until these are healthy.
    AwaitHealth(Vec<&'a Item>),
    /// Wait until the item's `wait_for_properties` hold.
    AwaitProperties(&'a Item),
    /// Run the batches one after another.
    Hooks(HookEvent, Vec<Vec<&'a Item>>),
}

pub fn steps(bundle: &Bundle, operation: Operation) -> Vec<Step<'_>> {
    let events = operation.hook_events();
    let split = bundle.items.partition_point(|item| item.position.rank == Rank::Definition);
    let (definitions, rest) = bundle.items.split_at(split);
    let mut steps = vec![Step::Apply(definitions.iter().collect()), Step::AwaitHealth(definitions.iter().collect())];
    steps.extend(events.map(|(before, _)| hook_step(bundle, before)));

    let mut waves: BTreeMap<_, (Vec<&Item>, Vec<&Hook>)> = BTreeMap::new();
    for item in rest {
        waves.entry((item.position.phase, item.position.wave)).or_default().0.push(item);
    }
    for hook in bundle.hooks.iter().filter(|hook| events.is_some() && hook.events.contains(&HookEvent::Sync)) {
        waves.entry((hook.item.position.phase, hook.weight)).or_default().1.push(hook);
    }
    let by_id: BTreeMap<_, _> = bundle.items.iter().map(|item| (item.id(), item)).collect();
    let mut unchecked: Vec<&Item> = Vec::new();
    let mut last_wave = None;
    for ((_, wave), (items, hooks)) in waves {
        // A wave is a barrier, where a phase only sorts.
        if last_wave.replace(wave).is_some_and(|last| last < wave) {
            steps.push(Step::AwaitHealth(std::mem::take(&mut unchecked)));
        }
        let together = |first: &&Item, next: &&Item| {
            first.position == next.position && !first.wait_for_ready && first.wait_for_properties.is_empty()
        };
        for batch in items.chunk_by(together) {
            let targets: BTreeSet<_> = batch.iter().flat_map(|item| &item.depends_on).collect();
            steps.push(Step::AwaitHealth(targets.into_iter().filter_map(|id| by_id.get(id).copied()).collect()));
            steps.push(Step::Apply(batch.to_vec()));
            steps.push(Step::AwaitHealth(batch.iter().copied().filter(|item| item.wait_for_ready).collect()));
            let with_properties = batch.iter().filter(|item| !item.wait_for_properties.is_empty());
            steps.extend(with_properties.map(|item| Step::AwaitProperties(item)));
        }
        steps.push(Step::Hooks(HookEvent::Sync, batches(hooks)));
        unchecked.extend(items);
    }
    steps.push(Step::AwaitHealth(unchecked));
    steps.extend(events.map(|(_, after)| hook_step(bundle, after)));
    steps.retain(|step| !step.is_empty());
    steps
}

fn hook_step(bundle: &Bundle, event: HookEvent) -> Step<'_> {
    Step::Hooks(event, hook_batches(bundle, event))
}

/// The hooks of one event by weight. Within a weight, what a Job may need comes before it, and Jobs
/// run one at a time, by name.
pub fn hook_batches(bundle: &Bundle, event: HookEvent) -> Vec<Vec<&Item>> {
    batches(bundle.hooks.iter().filter(|hook| hook.events.contains(&event)).collect())
}

fn batches(mut hooks: Vec<&Hook>) -> Vec<Vec<&Item>> {
    fn key(hook: &Hook) -> (i64, Rank, Option<&str>) {
        let id = hook.item.id();
        (hook.weight, rank(&id.kind).0, workload::runs_to_completion(&id.kind).then_some(&id.name))
    }
    hooks.sort_by(|a, b| key(a).cmp(&key(b)));
    hooks.chunk_by(|a, b| key(a) == key(b)).map(|batch| batch.iter().map(|hook| &hook.item).collect()).collect()
}

impl Step<'_> {
    fn is_empty(&self) -> bool {
        match self {
            Self::Apply(items) | Self::AwaitHealth(items) => items.is_empty(),
            Self::AwaitProperties(_) => false,
            Self::Hooks(_, batches) => batches.is_empty(),
        }
    }
}
