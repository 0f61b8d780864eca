//! Clusters as a planner and its workers would keep them, with a clock that the test moves.

use std::time::Duration;

use fitout_core::digest::Digest;
use fitout_core::fleet::{
    Assignment, Goal, Hindrance, InstallationStatus, Member, Order, Outcome, Phase, Progress, Rollout, step,
};
use jiff::Timestamp;

pub(crate) fn revision(number: usize) -> Option<Goal> {
    Some(Goal::Revision(Digest::of(&number)))
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cluster {
    pub name: String,
    pub stage: usize,
    pub wanted: Option<Goal>,
    pub assignment: Assignment,
    pub status: InstallationStatus,
    pub hindrance: Option<Hindrance>,
}

impl Cluster {
    pub(crate) fn report(&mut self, progress: Progress, now: Timestamp) {
        if (&self.status.goal, self.status.progress) != (&self.assignment.goal, progress) {
            self.status.reached_at = (progress == Progress::Reached).then_some(now);
            (self.status.goal, self.status.progress) = (self.assignment.goal.clone(), progress);
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Fleet {
    pub rollout: Option<Rollout>,
    pub clusters: Vec<Cluster>,
    pub is_paused: bool,
    pub now: Timestamp,
    joined: usize,
}

impl Fleet {
    /// Clusters `c0`, `c1`... in these stages, at rest on revision 1. `rollout` is YAML; `null` for none.
    pub(crate) fn new(rollout: &str, stages: &[usize]) -> Self {
        let rollout = fitout_core::yaml::read("f", format!("it: {rollout}").as_bytes()).next().unwrap().unwrap();
        let rollout = serde_json::from_value(rollout.value["it"].clone()).unwrap();
        let mut fleet = Self { rollout, clusters: Vec::new(), is_paused: false, now: Timestamp::UNIX_EPOCH, joined: 0 };
        for &stage in stages {
            let now = fleet.now;
            let cluster = fleet.join(stage, revision(1));
            cluster.assignment = Assignment { goal: revision(1), stable: revision(1), ..Assignment::default() };
            cluster.report(Progress::Reached, now);
        }
        fleet
    }

    pub(crate) fn join(&mut self, stage: usize, wanted: Option<Goal>) -> &mut Cluster {
        self.clusters.push(Cluster { name: format!("c{}", self.joined), stage, wanted, ..Cluster::default() });
        self.joined += 1;
        self.clusters.last_mut().unwrap()
    }

    pub(crate) fn want(&mut self, goal: Option<Goal>) -> &mut Self {
        self.clusters.iter_mut().for_each(|cluster| cluster.wanted = goal.clone());
        self
    }

    pub(crate) fn wait(&mut self, seconds: u64) -> &mut Self {
        self.now += Duration::from_secs(seconds);
        self
    }

    pub(crate) fn report(&mut self, index: usize, progress: Progress) -> &mut Self {
        self.clusters[index].report(progress, self.now);
        self
    }

    /// A step of which nothing is stored.
    pub(crate) fn consider(&self, order: Option<Order>) -> Outcome {
        fn member(it: &Cluster) -> Member<'_> {
            let (wanted, assignment) = (it.wanted.clone(), it.assignment.clone());
            Member {
                cluster: &it.name,
                stage: it.stage,
                wanted,
                assignment,
                status: &it.status,
                hindrance: it.hindrance,
            }
        }
        let members: Vec<_> = self.clusters.iter().map(member).collect();
        step(self.rollout.as_ref(), &members, self.is_paused, order, self.now)
    }

    /// Stores the first `count` writes of a step, which takes a moment.
    pub(crate) fn store(&mut self, outcome: &Outcome, count: usize) {
        for (index, assignment) in outcome.changes.iter().take(count) {
            self.clusters[*index].assignment = assignment.clone();
        }
        for &index in outcome.finished.iter().rev().take(count.saturating_sub(outcome.changes.len())) {
            self.clusters.remove(index);
        }
        self.now += Duration::from_micros(1);
    }

    pub(crate) fn order(&mut self, order: impl Into<Option<Order>>) -> Outcome {
        let outcome = self.consider(order.into());
        self.store(&outcome, usize::MAX);
        outcome
    }

    pub(crate) fn step(&mut self) -> Outcome {
        self.order(None)
    }

    /// Goes on until nothing moves, with each cluster that can be reached healthy on what it is given.
    pub(crate) fn settle(&mut self) -> Outcome {
        for _ in 0..10 + 4 * self.clusters.len() {
            let (before, now) = (self.clusters.clone(), self.now);
            let able = self.clusters.iter_mut().filter(|it| it.hindrance.is_none() && it.assignment.goal.is_some());
            able.for_each(|cluster| cluster.report(Progress::Reached, now));
            let outcome = self.step();
            match outcome.wake_at {
                _ if self.clusters != before => {}
                Some(time) => self.now = self.now.max(time),
                None => return outcome,
            }
        }
        panic!("it never comes to rest: {self:#?}");
    }

    #[track_caller]
    pub(crate) fn roll_out(&mut self, number: usize) -> &mut Self {
        assert_eq!(self.want(revision(number)).settle().phase, Phase::Complete);
        self
    }

    /// A character for each cluster's goal: the revision's number, `-` for none and `x` for removal.
    pub(crate) fn goals(&self) -> String {
        let symbol = |cluster: &Cluster| match &cluster.assignment.goal {
            None => "-".to_owned(),
            Some(Goal::Delete) => "x".to_owned(),
            goal => (0..10).find(|&number| revision(number) == *goal).unwrap().to_string(),
        };
        self.clusters.iter().map(symbol).collect()
    }

    #[track_caller]
    pub(crate) fn steps_to(&mut self, phase: Phase, goals: &str) -> Outcome {
        let outcome = self.step();
        assert_eq!((outcome.phase, self.goals().as_str()), (phase, goals), "{}", outcome.message);
        outcome
    }
}
