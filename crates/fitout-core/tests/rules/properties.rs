//! Seeded, so that a failure names its case and repeats.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fitout_core::addon::AddonName;
use fitout_core::graph::{Graph, Need, Profile};
use fitout_core::schedule::{Decision, Schedule};
use fitout_core::steps::{Operation, Step, steps};

use crate::{bundle, object, profile};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}

/// Requirements point anywhere, so there are cycles, with and without a way out.
fn profiles(random: &mut Random) -> Vec<Profile> {
    let count = 3 + random.below(6);
    let mut one = |index| {
        let mut requires = Vec::new();
        for _ in 0..random.below(3) {
            let target = match random.below(3) {
                0 => format!("name: a{}", random.below(count)),
                _ => format!("provides: c{}", random.below(3)),
            };
            requires.push(format!("{{{target}, optional: {}}}", random.below(3) == 0));
        }
        profile(&format!("a{index}"), &format!("provides: [c{}], requires: [{}]", index % 3, requires.join(", ")))
    };
    (0..count).map(&mut one).collect()
}

fn is_met(need: &Need, ready: &BTreeSet<AddonName>) -> bool {
    need.addons().iter().any(|addon| ready.contains(addon))
}

/// The add-ons whose mandatory needs can come to hold, found without a schedule.
fn startable(graph: &Graph, failing: &BTreeSet<AddonName>) -> BTreeSet<AddonName> {
    (0..graph.needs.len()).fold(BTreeSet::new(), |started, _| {
        let ready = &started - failing;
        let can = graph.needs.iter().filter(|(_, needs)| needs.iter().all(|it| it.is_optional() || is_met(it, &ready)));
        can.map(|(name, _)| name.clone()).collect()
    })
}

#[test]
fn nothing_starts_early_or_late_a_failure_blocks_exactly_its_dependants_and_every_run_ends() {
    let (mut valid, mut tangled) = (0, 0);
    for seed in 0..2000 {
        let random = &mut Random(seed);
        let (graph, unmet) = Graph::resolve(&profiles(random), &[], None);
        if !unmet.is_empty() {
            let is_cycle = unmet.iter().any(|it| it.is_cycle);
            assert_eq!(is_cycle, startable(&graph, &BTreeSet::new()).len() < graph.needs.len(), "seed {seed}");
            continue;
        }
        valid += 1;
        let failing: BTreeSet<_> = graph.needs.keys().filter(|_| random.below(4) == 0).cloned().collect();
        let (mut schedule, first) = Schedule::new(&graph, BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        let (mut decisions, mut running) = (VecDeque::from(first), Vec::new());
        let (mut started, mut ready, mut lost) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut was_tangled = false;
        while ready.len() + lost.len() < graph.needs.len() {
            let holds = |need: &Need| {
                is_met(need, &ready) || (need.is_optional() && need.addons().iter().all(|addon| lost.contains(addon)))
            };
            match decisions.pop_front() {
                Some((name, Decision::Start)) => {
                    let is_waived = |need: &Need| was_tangled && need.is_optional();
                    assert!(
                        graph.needs[&name].iter().all(|need| holds(need) || is_waived(need)),
                        "seed {seed}: {name}"
                    );
                    assert!(started.insert(name.clone()), "seed {seed}: {name} starts twice");
                    running.push(name);
                }
                Some((name, Decision::Block(need))) => {
                    assert!(!need.is_optional() && !started.contains(&name) && lost.insert(name), "seed {seed}");
                }
                Some((_, Decision::Wait(_))) => {}
                None if running.is_empty() => {
                    assert!(schedule.is_idle() && !failing.is_empty(), "seed {seed}: stuck without a failure");
                    decisions.extend(schedule.give_up(None));
                    assert!(!decisions.is_empty(), "seed {seed}: it never ends");
                    was_tangled = true;
                }
                None => {
                    let mut waiting = graph.needs.iter().filter(|(name, _)| !started.contains(*name));
                    assert!(!waiting.any(|(_, needs)| needs.iter().all(holds)), "seed {seed}: one could have started");
                    let name = running.swap_remove(random.below(running.len()));
                    decisions.extend(schedule.end(&name, !failing.contains(&name)));
                    if failing.contains(&name) {
                        lost.insert(name)
                    } else {
                        ready.insert(name)
                    };
                }
            }
        }
        assert_eq!(started, startable(&graph, &failing), "seed {seed}");
        tangled += usize::from(was_tangled);
    }
    assert!(valid > 300 && tangled > 5, "the cases are too tame: {valid} valid, {tangled} tangled");
}

#[test]
fn each_object_is_applied_once_after_what_it_depends_on_is_healthy() {
    const KINDS: [(&str, &str); 3] = [("v1", "ConfigMap"), ("apps/v1", "Deployment"), ("example.com/v1", "Thing")];
    for seed in 0..500 {
        let random = &mut Random(seed);
        // With no `depends-on` to move an object, phases and waves hold as they are written.
        let has_dependencies = seed % 2 == 0;
        let (mut objects, mut references, mut written) = (Vec::new(), Vec::<String>::new(), BTreeMap::new());
        for index in 0..1 + random.below(10) {
            let ((api_version, kind), phase, wave) = (KINDS[random.below(3)], random.below(2), random.below(3));
            let mut annotations = format!(
                "kots.io/creation-phase: '{phase}', argocd.argoproj.io/sync-wave: '{wave}', kots.io/wait-for-ready: '{}'",
                random.below(5) == 0
            );
            let targets: Vec<_> =
                references.iter().filter(|_| has_dependencies && random.below(4) == 0).cloned().collect();
            if !targets.is_empty() {
                annotations += &format!(", config.kubernetes.io/depends-on: '{}'", targets.join(","));
            }
            let (name, group) = (format!("o{index}"), api_version.split_once('/').map_or("", |(group, _)| group));
            references.push(format!("{group}/namespaces/ns/{kind}/{name}"));
            let text = object(&format!("{api_version}/{kind}"), &name, &format!("annotations: {{{annotations}}}"));
            objects.insert(random.below(index + 1), text);
            written.insert(name, (phase, wave));
        }
        let bundle = bundle("a", &objects).unwrap();
        let (mut applied, mut healthy, mut holding_up) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for step in steps(&bundle, Operation::Install) {
            match step {
                Step::Apply(items) => {
                    assert!(holding_up.is_subset(&healthy), "seed {seed}: a wait-for-ready was passed");
                    for item in &items {
                        assert!(item.depends_on.iter().all(|id| healthy.contains(&id.name)), "seed {seed}");
                        let own = written[item.object.name()];
                        for (other, at) in written.iter().filter(|(_, at)| !has_dependencies && **at < own) {
                            assert!(
                                applied.contains(other) && (at.0 < own.0 || healthy.contains(other)),
                                "seed {seed}"
                            );
                        }
                    }
                    assert!(items.iter().all(|item| applied.insert(item.id().name.clone())), "seed {seed}");
                    holding_up.extend(items.iter().filter(|item| item.wait_for_ready).map(|it| it.id().name.clone()));
                }
                Step::AwaitHealth(items) => healthy.extend(items.iter().map(|item| item.id().name.clone())),
                other => panic!("seed {seed}: nothing asks for {other:?}"),
            }
            assert!(healthy.is_subset(&applied), "seed {seed}: it waits for what it has not sent");
        }
        assert_eq!(healthy.len(), objects.len(), "seed {seed}");
    }
}
