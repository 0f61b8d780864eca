//! Seeded, so that a failure names its case and repeats.

use std::time::{Duration, Instant};

use fitout_core::fleet::{Amount, Hindrance, Order, Phase, Progress};

use crate::fleet::{Cluster, Fleet, revision};
use crate::random::{Random, SEEDS, explore, random_fleet};

/// What the manual says of a cluster, worked out apart from the step.
#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Waiting,
    Changing,
    Done,
    Failed,
    LeftOut,
}

fn state(fleet: &Fleet, cluster: &Cluster) -> State {
    let Cluster { wanted, assignment, status, hindrance, .. } = cluster;
    let rollout = fleet.rollout.as_ref().unwrap();
    let soak =
        rollout.stages.get(cluster.stage).and_then(|it| it.soak).or(rollout.soak).map_or(Duration::ZERO, |it| it.0);
    let deadline = rollout.deadline.map(|it| it.0).or(hindrance.map(|_| Duration::from_secs(300)));
    let says = |progress| status.goal == *wanted && status.progress == progress;
    match assignment.assigned_at {
        _ if wanted.is_none() || (assignment.goal != *wanted && hindrance.is_some()) => State::LeftOut,
        _ if assignment.goal != *wanted => State::Waiting,
        _ if assignment.stable == *wanted => State::Done,
        _ if *hindrance == Some(Hindrance::Suspended) => State::LeftOut,
        _ if says(Progress::Failed) => State::Failed,
        Some(start) if says(Progress::Reached) && hindrance.is_none() => {
            if status.reached_at.unwrap().max(start) + soak <= fleet.now { State::Done } else { State::Changing }
        }
        Some(start) if deadline.is_some_and(|deadline| start + deadline <= fleet.now) => State::Failed,
        _ => State::Changing,
    }
}

/// Shows `check` each cluster that is given a turn, and the fleet with all that the step has changed.
fn explore_turns(check: impl Fn(&Fleet, &Cluster, Phase, &[&Cluster])) {
    let mut turns = 0;
    explore(|before, _, outcome| {
        let mut fleet = before.clone();
        fleet.store(outcome, outcome.changes.len());
        fleet.now = before.now;
        let is_started = |it: &&Cluster| it.assignment.assigned_at == Some(fleet.now);
        let started: Vec<_> = fleet.clusters.iter().filter(is_started).collect();
        turns += started.len();
        started.iter().for_each(|cluster| check(&fleet, cluster, outcome.phase, &started));
    });
    assert!(turns > 2000, "only {turns} turns were seen");
}

fn budget(fleet: &Fleet) -> usize {
    match fleet.rollout.as_ref().unwrap().max_failures {
        None => 0,
        Some(Amount::Count(count)) => count,
        Some(Amount::Percent(percent)) => fleet.clusters.len() * percent / 100,
    }
}

#[test]
fn concurrency_is_never_exceeded() {
    explore_turns(|fleet, cluster, _, _| {
        let rollout = fleet.rollout.as_ref().unwrap();
        let own: Vec<_> = fleet.clusters.iter().filter(|it| it.stage == cluster.stage).collect();
        let limit =
            match rollout.stages.get(cluster.stage).and_then(|it| it.max_concurrency).or(rollout.max_concurrency) {
                None => own.len(),
                Some(Amount::Count(count)) => count,
                Some(Amount::Percent(percent)) => (own.len() * percent).div_ceil(100),
            };
        assert!(own.iter().filter(|it| state(fleet, it) == State::Changing).count() <= limit);
    });
}

#[test]
fn a_stage_starts_only_when_the_earlier_ones_are_healthy_on_the_new_revision_and_have_soaked() {
    explore_turns(|fleet, cluster, phase, _| {
        let earlier = fleet.clusters.iter().filter(|it| phase == Phase::Progressing && it.stage < cluster.stage);
        let undone: Vec<_> = earlier.filter(|it| state(fleet, it) != State::Done).collect();
        assert!(undone.iter().all(|it| matches!(state(fleet, it), State::Failed | State::LeftOut)));
        assert!(undone.iter().filter(|it| !it.assignment.excused).count() <= budget(fleet));
    });
}

#[test]
fn past_the_budget_only_a_new_cluster_starts_and_only_on_a_proven_revision() {
    explore_turns(|fleet, cluster, phase, started| {
        let is_failure = |it: &&Cluster| state(fleet, it) == State::Failed && !it.assignment.excused;
        let failed: Vec<_> = fleet.clusters.iter().filter(is_failure).filter(|it| !started.contains(it)).collect();
        assert!(!fleet.is_paused && cluster.hindrance.is_none() && cluster.assignment.goal == cluster.wanted);
        if failed.len() > budget(fleet) || phase != Phase::Progressing {
            assert_eq!(cluster.assignment.stable, None);
            assert!(fleet.clusters.iter().any(|it| it.assignment.stable == cluster.wanted));
            assert!(failed.iter().all(|it| it.wanted != cluster.wanted));
        }
    });
}

#[test]
fn a_rollback_returns_every_touched_cluster_and_is_not_retried_even_if_a_crash_cuts_it_short() {
    let mut rollbacks = 0;
    explore(|before, order, outcome| {
        if outcome.phase != Phase::RolledBack || outcome.changes.is_empty() || order.is_some() {
            return;
        }
        rollbacks += 1;
        for stored in 0..=outcome.changes.len() {
            let mut fleet = before.clone();
            fleet.store(outcome, stored);
            // From the first rejection on, it no longer matters that the failure passes.
            if !fleet.clusters.iter().any(|it| it.wanted.is_some() && it.assignment.rejected == it.wanted) {
                fleet.step();
            }
            assert_eq!(fleet.wait(3600).settle().phase, Phase::RolledBack);
            for (it, was) in fleet.clusters.iter().map(|it| &it.assignment).zip(&before.clusters) {
                assert!(it.stable.is_none() || it.goal == it.stable);
                assert!(it.goal.is_some() || was.assignment.goal.is_none());
            }
        }
    });
    assert!(rollbacks > 100, "only {rollbacks} rollbacks were seen");
}

#[test]
fn from_any_state_a_fix_starts_at_once_and_completes_on_healthy_clusters() {
    let mut count = 0;
    explore(|before, _, _| {
        count += 1;
        if count % 10 != 0 || before.clusters.is_empty() {
            return;
        }
        let (mut fleet, fix) = (before.clone(), revision(usize::MAX));
        fleet.want(fix.clone()).is_paused = false;
        fleet.clusters.iter_mut().for_each(|it| it.hindrance = None);
        assert_eq!(fleet.step().phase, Phase::Progressing);
        assert!(fleet.clusters.iter().any(|it| it.assignment.goal == fix));
        assert_eq!(fleet.settle().phase, Phase::Complete);
        assert!(fleet.clusters.iter().all(|it| it.assignment.goal == fix && it.assignment.stable == fix));
    });
}

#[test]
fn a_step_at_rest_changes_nothing() {
    explore(|before, order, outcome| {
        let mut fleet = before.clone();
        fleet.store(outcome, usize::MAX);
        // A revision that a cluster still reports on is judged by the next step, and a removal shrinks the budget.
        let is_judged = |it: &Cluster| it.assignment.assigned_at == Some(before.now) && it.status.goal == it.wanted;
        if outcome.finished.is_empty() && !fleet.clusters.iter().any(is_judged) {
            fleet.now = before.now;
            let again = fleet.consider(order.filter(|order| *order == Order::Undo));
            assert_eq!((again.changes, again.phase, again.wake_at), (Vec::new(), outcome.phase, outcome.wake_at));
            assert!(outcome.wake_at.is_none_or(|time| time > fleet.now));
        }
    });
}

#[test]
fn an_undo_ends_the_same_wherever_a_crash_makes_it_start_again() {
    explore(|before, _, _| {
        let (outcome, mut whole) = (before.consider(Some(Order::Undo)), before.clone());
        if outcome.phase != Phase::RolledBack {
            return;
        }
        whole.store(&outcome, usize::MAX);
        let ends = |fleet: &Fleet| -> Vec<_> {
            let assignments = fleet.clusters.iter().map(|it| it.assignment.clone());
            assignments.map(|it| (it.goal, it.stable, it.rejected)).collect()
        };
        for stored in 1..=outcome.changes.len() {
            let mut fleet = before.clone();
            fleet.store(&outcome, stored);
            fleet.order(Order::Undo);
            assert_eq!(ends(&fleet), ends(&whole), "after {stored} writes");
        }
    });
}

#[test]
fn a_completed_rollout_is_undone_whole_however_crashes_split_its_steps() {
    for seed in 0..SEEDS {
        let mut random = Random(seed);
        let mut fleet = random_fleet(&mut random);
        fleet.roll_out(2).want(revision(3));
        while fleet.clusters.iter().any(|it| it.assignment.stable != revision(3)) {
            let (outcome, now) = (fleet.consider(None), fleet.now);
            fleet.store(&outcome, random.below(3));
            fleet.clusters.iter_mut().for_each(|it| it.report(Progress::Reached, now));
            fleet.wait(10);
        }
        fleet.order(Order::Undo);
        assert_eq!(fleet.goals(), "2".repeat(fleet.clusters.len()), "seed {seed}");
    }
}

/// A quadratic step would take a hundred times as long on the large fleet as on all the small ones.
#[test]
fn the_cost_is_near_linear_at_ten_thousand_clusters() {
    let life = |size: usize| {
        let stages = vec!["{selector: {}}"; size / 10].join(", ");
        let clusters: Vec<_> = (0..size).map(|index| (index / 5).min(size / 10)).collect();
        let mut fleet = Fleet::new(&format!("{{stages: [{stages}], maxFailures: 10%}}"), &clusters);
        fleet.want(revision(2)).clusters.iter_mut().for_each(|it| it.assignment.goal = it.wanted.clone());
        (0..size).for_each(|index| _ = fleet.report(index, Progress::Reached));
        let started = Instant::now();
        let phases = [None, Some(Order::Undo), Some(Order::Resume)].map(|order| fleet.order(order).phase);
        assert_eq!(phases, [Phase::Complete, Phase::RolledBack, Phase::Progressing]);
        started.elapsed()
    };
    // A busy machine can slow one attempt, but a quadratic step fails them all.
    assert!((0..10).any(|_| life(10_000) < 10 * (0..100).map(|_| life(100)).sum::<Duration>()));
}
