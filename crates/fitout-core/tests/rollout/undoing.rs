//! What `undo` takes back.

use fitout_core::fleet::Hindrance::Unreachable;
use fitout_core::fleet::Order::{Resume, Undo};
use fitout_core::fleet::Phase::{Complete, RolledBack};
use fitout_core::fleet::Progress::Reached;

use crate::examples::staged;
use crate::fleet::{Fleet, revision};

/// Twice, since a crash makes the hub do that.
#[track_caller]
fn undoes_to(fleet: &mut Fleet, goals: &str) {
    for _ in 0..2 {
        fleet.order(Undo);
        fleet.steps_to(RolledBack, goals);
    }
}

#[test]
fn the_rollout_under_way_is_taken_back_or_else_the_last_one() {
    let mut fleet = staged("");
    undoes_to(&mut fleet.roll_out(2).roll_out(3).clone(), "2222");
    fleet.want(revision(4)).step();
    undoes_to(&mut fleet, "3333");
    fleet.order(Resume);
    assert_eq!((fleet.settle().phase, fleet.goals().as_str()), (Complete, "4444"));
}

#[test]
fn a_change_to_one_cluster_is_taken_back_alone() {
    let mut fleet = staged("");
    fleet.clusters[0].wanted = revision(2);
    fleet.settle();
    fleet.clusters[1].wanted = revision(2);
    fleet.step();
    undoes_to(&mut fleet.clone(), "2111");
    fleet.settle();
    undoes_to(&mut fleet, "2111");
}

#[test]
fn a_change_that_has_not_started_is_what_is_taken_back() {
    let mut fleet = staged("");
    fleet.roll_out(2).is_paused = true;
    undoes_to(fleet.want(revision(3)), "2222");
}

#[test]
fn a_rollout_is_taken_back_whole_whether_or_not_a_missed_cluster_has_caught_up() {
    let mut fleet = staged("");
    fleet.clusters[3].hindrance = Some(Unreachable);
    undoes_to(&mut fleet.roll_out(2).clone(), "1111");
    fleet.clusters[3].hindrance = None;
    fleet.step();
    undoes_to(&mut fleet.clone(), "1111");
    fleet.report(3, Reached).steps_to(Complete, "2222");
    undoes_to(&mut fleet, "1111");
}

#[test]
fn a_first_install_is_never_taken_away() {
    let mut fleet = staged("");
    fleet.roll_out(2).join(1, revision(2));
    fleet.settle();
    undoes_to(&mut fleet, "11112");
    fleet.join(1, revision(2));
    fleet.steps_to(RolledBack, "11112-");
}

#[test]
fn an_addon_that_has_become_invalid_can_still_be_taken_back() {
    let mut fleet = staged("");
    fleet.roll_out(2).want(revision(3)).step();
    fleet.want(None).order(Undo);
    fleet.order(Undo);
    assert_eq!(fleet.goals(), "2222");
}
