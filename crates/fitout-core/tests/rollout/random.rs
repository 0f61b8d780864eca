//! Random fleets, and random things that befall them.

use fitout_core::fleet::{Goal, Hindrance, Order, Outcome, Progress};

use crate::fleet::{Fleet, revision};

pub(crate) const SEEDS: u64 = 300;
const EVENTS: usize = 150;

pub(crate) struct Random(pub u64);

impl Random {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

pub(crate) fn random_fleet(random: &mut Random) -> Fleet {
    let count = random.below(3);
    let stage = |_| format!("{{selector: {{}}, {}}}", random.pick(&["", "maxConcurrency: 2", "soak: 50s"]));
    let stages: Vec<_> = (0..count).map(stage).collect();
    let knobs = [
        ("maxConcurrency", ["null", "1", "3", "34%"]),
        ("maxFailures", ["null", "0", "1", "30%"]),
        ("soak", ["null", "null", "5s", "20s"]),
        ("deadline", ["null", "null", "100s", "400s"]),
        ("onFailure", ["null", "Pause", "Rollback", "Rollback"]),
    ];
    let knobs = knobs.map(|(name, values)| format!("{name}: {}", random.pick(&values))).join(", ");
    let clusters: Vec<_> = (0..2 + random.below(8)).map(|_| random.below(count + 1)).collect();
    Fleet::new(&format!("{{stages: [{}], {knobs}}}", stages.join(", ")), &clusters)
}

/// One thing that the world or an operator does. `latest` counts the revisions.
fn disturb(fleet: &mut Fleet, random: &mut Random, latest: &mut usize) -> Option<Order> {
    let (now, stages) = (fleet.now, fleet.rollout.as_ref().unwrap().stages.len() + 1);
    if fleet.clusters.is_empty() || random.below(30) == 0 {
        fleet.join(random.below(stages), revision(*latest));
    }
    let index = random.below(fleet.clusters.len());
    let cluster = &mut fleet.clusters[index];
    match random.below(60) {
        0..=3 => {
            *latest += 1;
            fleet.want(revision(*latest));
        }
        4 => cluster.wanted = revision(1000 + random.below(1000)),
        5 => cluster.wanted = if random.below(2) == 0 { Some(Goal::Delete) } else { None },
        6 => drop(fleet.clusters.remove(index)),
        7 => _ = fleet.want(revision(1 + random.below(*latest))),
        8 | 9 => cluster.hindrance = Some(random.pick(&[Hindrance::Unreachable, Hindrance::Suspended])),
        10..=13 => fleet.clusters.iter_mut().for_each(|it| it.hindrance = None),
        14..=16 => fleet.is_paused = random.below(4) == 0,
        17 | 18 => return Some(Order::Resume),
        19 => return Some(Order::Undo),
        20..=24 if cluster.hindrance.is_none() => cluster.report(Progress::Failed, now),
        25..=34 => _ = fleet.wait(random.below(60) as u64),
        _ => {
            let able = fleet.clusters.iter_mut().filter(|it| it.hindrance.is_none());
            able.filter(|_| random.below(2) == 0).for_each(|it| it.report(Progress::Reached, now));
        }
    }
    None
}

/// Shows `check` each fleet of many random histories, with the step that it takes next. One step in five is
/// cut short by a crash.
pub(crate) fn explore(mut check: impl FnMut(&Fleet, Option<Order>, &Outcome)) {
    for seed in 0..SEEDS {
        let (mut random, mut latest, mut order) = (Random(seed), 1, None);
        let mut fleet = random_fleet(&mut random);
        for event in 0..EVENTS {
            order = disturb(&mut fleet, &mut random, &mut latest).or(order);
            let outcome = fleet.consider(order);
            let run = std::panic::AssertUnwindSafe(|| check(&fleet, order, &outcome));
            assert!(
                std::panic::catch_unwind(run).is_ok(),
                "seed {seed}, event {event}: {order:?} {fleet:?} {outcome:?}"
            );
            if random.below(5) == 0 {
                fleet.store(&outcome, random.below(outcome.changes.len() + outcome.finished.len() + 1));
            } else {
                fleet.store(&outcome, usize::MAX);
                order = None;
            }
        }
    }
}
