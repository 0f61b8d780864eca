//! Pace, budgets and outages.

use std::time::Duration;

use fitout_core::fleet::Hindrance::{Suspended, Unreachable};
use fitout_core::fleet::Phase::{Complete, Paused, Progressing, RolledBack};
use fitout_core::fleet::Progress::{Failed, Reached};
use fitout_core::fleet::{Goal, Order};

use crate::fleet::{Fleet, revision};

/// One cluster in the stage `canary`, and three in none.
pub(crate) fn staged(rest: &str) -> Fleet {
    Fleet::new(&format!("{{stages: [{{name: canary, selector: {{}}}}], {rest}}}"), &[0, 1, 1, 1])
}

#[test]
fn without_a_rollout_all_change_at_once() {
    let mut fleet = Fleet::new("null", &[0, 0, 0]);
    assert_eq!(fleet.want(revision(2)).steps_to(Progressing, "222").message, "waiting for c0, c1, c2");
}

/// Pitfall 48.
#[test]
fn the_old_revisions_health_passes_no_stage() {
    let mut fleet = staged("");
    fleet.want(revision(2)).steps_to(Progressing, "2111");
    assert_eq!(fleet.wait(3600).steps_to(Progressing, "2111").message, "stage canary: waiting for c0");
    fleet.report(0, Reached).steps_to(Progressing, "2222");
}

/// Pitfall 49.
#[test]
fn a_percentage_moves_a_small_fleet_and_tolerates_no_more_than_it_says() {
    let mut fleet = Fleet::new("{maxConcurrency: 10%, maxFailures: 49%}", &[0; 4]);
    fleet.want(revision(2)).steps_to(Progressing, "2111");
    fleet.report(0, Failed).steps_to(Progressing, "2211");
    fleet.report(1, Failed).steps_to(Paused, "2211");
}

/// Pitfall 49.
#[test]
fn an_unreachable_cluster_is_named_and_counted_and_catches_up() {
    let mut fleet = staged("");
    fleet.clusters[0].hindrance = Some(Unreachable);
    let outcome = fleet.want(revision(2)).steps_to(Paused, "1111");
    assert_eq!(outcome.message, "c0 (unreachable) cannot take it, where `maxFailures` allows 0");

    fleet.rollout = staged("maxFailures: 1").rollout;
    assert_eq!(fleet.settle().message, "it has not reached c0 (unreachable)");
    fleet.clusters[0].hindrance = None;
    fleet.steps_to(Progressing, "2222");
}

#[test]
fn a_break_in_health_starts_the_soak_again() {
    let mut fleet = staged("soak: 60s, maxFailures: 1");
    fleet.want(revision(2)).step();
    fleet.report(0, Reached).wait(50).report(0, Failed).report(0, Reached);
    let end = fleet.now + Duration::from_secs(60);
    assert_eq!(fleet.wait(59).steps_to(Progressing, "2111").wake_at, Some(end));
    fleet.wait(1).steps_to(Progressing, "2222");
}

#[test]
fn a_missed_deadline_rolls_back_and_only_resuming_tries_again() {
    let mut fleet = staged("deadline: 60s, onFailure: Rollback");
    fleet.want(revision(2)).step();
    fleet.wait(59).steps_to(Progressing, "2111");
    assert!(fleet.wait(1).steps_to(RolledBack, "1111").message.starts_with("it failed on c0"));
    assert_eq!((fleet.wait(3600).settle().phase, fleet.goals().as_str()), (RolledBack, "1111"));
    fleet.order(Order::Resume);
    fleet.steps_to(Progressing, "2111");
}

#[test]
fn silence_after_a_change_is_a_failure_even_without_a_deadline() {
    let mut fleet = staged("onFailure: Rollback");
    fleet.want(revision(2)).step();
    fleet.clusters[0].hindrance = Some(Unreachable);
    fleet.wait(299).steps_to(Progressing, "2111");
    fleet.wait(1).steps_to(RolledBack, "1111");
}

#[test]
fn an_outage_of_a_cluster_that_had_passed_holds_the_rollout_but_takes_nothing_back() {
    let mut fleet = staged("maxConcurrency: 1, onFailure: Rollback");
    fleet.want(revision(2)).step();
    fleet.report(0, Reached).steps_to(Progressing, "2211");
    fleet.wait(600).report(1, Reached).clusters[0].hindrance = Some(Unreachable);
    fleet.steps_to(Paused, "2211");
    fleet.clusters[0].hindrance = None;
    fleet.steps_to(Progressing, "2221");
}

#[test]
fn a_fix_goes_first_to_the_cluster_that_is_broken() {
    let mut fleet = Fleet::new("{maxConcurrency: 1}", &[0; 3]);
    fleet.want(revision(2)).step();
    fleet.report(0, Reached).step();
    fleet.report(1, Failed).steps_to(Paused, "221");
    fleet.want(revision(3)).steps_to(Progressing, "231");
    fleet.report(1, Reached).steps_to(Progressing, "331");
}

#[test]
fn resuming_goes_on_without_the_clusters_that_hold_it_up() {
    let mut fleet = staged("maxConcurrency: 1");
    fleet.want(revision(2)).step();
    fleet.report(0, Failed).steps_to(Paused, "2111");
    fleet.order(Order::Resume);
    fleet.steps_to(Progressing, "2211");
    fleet.report(1, Failed).steps_to(Paused, "2211");
}

#[test]
fn resuming_from_a_pause_by_hand_forgives_no_failure() {
    let mut fleet = staged("maxConcurrency: 1, maxFailures: 1");
    fleet.want(revision(2)).step();
    fleet.is_paused = true;
    fleet.report(0, Failed).steps_to(Paused, "2111");
    fleet.is_paused = false;
    fleet.order(Order::Resume);
    fleet.report(1, Failed).steps_to(Paused, "2211");
}

#[test]
fn a_suspended_cluster_keeps_what_it_has() {
    let mut fleet = staged("");
    fleet.clusters[2].hindrance = Some(Suspended);
    assert_eq!(fleet.want(revision(2)).settle().message, "it has not reached c2 (suspended)");
    assert_eq!(fleet.goals(), "2212");
}

#[test]
fn a_widened_selector_stops_at_the_first_new_cluster_that_fails() {
    let mut fleet = Fleet::new("{maxConcurrency: 1, onFailure: Rollback}", &[0]);
    for _ in 0..3 {
        fleet.join(0, revision(1));
    }
    fleet.steps_to(Progressing, "11--");
    fleet.report(1, Failed).steps_to(Paused, "11--");
}

#[test]
fn trouble_with_another_revision_keeps_no_new_cluster_from_a_proven_one() {
    for (policy, phase, goal) in [("Pause", Paused, '2'), ("Rollback", RolledBack, '1')] {
        let mut fleet = Fleet::new(&format!("{{maxConcurrency: 1, onFailure: {policy}}}"), &[0, 1, 1]);
        fleet.rollout.as_mut().unwrap().stages = staged("").rollout.unwrap().stages;
        fleet.clusters[0].wanted = revision(2);
        fleet.step();
        fleet.report(0, Failed).step();
        for wanted in [2, 1, 1] {
            fleet.join(1, revision(wanted));
        }
        fleet.steps_to(phase, &format!("{goal}11-1-"));
    }
}

#[test]
fn without_a_rollout_a_failing_cluster_holds_back_only_its_own_revision() {
    let mut fleet = Fleet::new("null", &[0; 3]);
    fleet.clusters[0].wanted = revision(2);
    fleet.step();
    (fleet.clusters[1].wanted, fleet.clusters[2].wanted) = (revision(2), revision(3));
    fleet.join(0, revision(2));
    fleet.report(0, Failed).steps_to(Paused, "2132");
}

#[test]
fn a_removal_keeps_the_pace_and_finishes_when_all_have_lost_it() {
    let mut fleet = staged("");
    fleet.want(Some(Goal::Delete)).steps_to(Progressing, "x111");
    assert!(fleet.report(0, Reached).steps_to(Progressing, "xxxx").finished.is_empty());
    fleet.report(1, Reached).report(2, Reached).report(3, Reached).steps_to(Complete, "");
}

#[test]
fn each_cluster_is_in_one_count_of_its_stage() {
    let mut fleet = staged("maxConcurrency: 1");
    fleet.clusters[3].wanted = None;
    fleet.clusters[..3].iter_mut().for_each(|cluster| cluster.wanted = revision(2));
    fleet.step();
    let [canary, rest] = &fleet.report(0, Reached).step().stages[..] else { panic!("two stages") };
    assert_eq!((canary.name.as_str(), canary.done), ("canary", 1));
    assert_eq!((rest.name.as_str(), rest.underway, rest.pending, rest.hindered), ("rest", 1, 1, 1));
}

#[test]
fn a_removal_that_is_no_longer_wanted_is_called_off_out_of_turn() {
    let mut fleet = staged("");
    fleet.want(Some(Goal::Delete)).step();
    fleet.report(0, Reached).steps_to(Progressing, "xxxx");
    fleet.want(revision(2)).steps_to(Progressing, "2111");
}
