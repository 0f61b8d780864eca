//! SIGKILL after every write of the scenario. A dead run's Lease takes 12 s to expire, so the cuts of one
//! stage run side by side.

use std::cmp::Ordering;

use rustix::process::Signal;

use crate::proxy::{Fault, Proxy};
use crate::scenario::{STAGES, Stage, is_locked};
use crate::support::Scene;

/// Kills the command when its write number `last` has taken effect, before it hears so.
pub(crate) fn cut<'a>(scene: &'a Scene, command: &str, last: usize) -> Proxy<'a> {
    let mut writes = 0;
    let proxy = Proxy::start(scene, move |request| {
        writes += usize::from(request.is_step());
        match writes.cmp(&last) {
            Ordering::Less => Fault::None,
            Ordering::Equal if request.is_step() => Fault::HoldReply,
            _ => Fault::Swallow,
        }
    });
    let mut run = proxy.spawn(command);
    proxy.await_held_reply(&mut run);
    assert!(run.is_running(), "it ended before write {last}:\n{}", run.finish().text());
    run.signal(Signal::KILL);
    assert_eq!(run.finish().code, None);
    proxy
}

/// What is wrong after that cut and a run towards `next`.
fn flaw(stage: Stage, last: usize, next: Stage) -> Option<String> {
    let scene = Scene::new();
    for earlier in STAGES.into_iter().filter(|earlier| *earlier < stage) {
        earlier.reach(&scene).ok();
    }
    let killed = cut(&scene, stage.prepare(&scene), last);
    let proxy = Proxy::start(&scene, |_| Fault::None);
    let ran = proxy.fitout(next.prepare(&scene));
    // A run with nothing to write leaves even a dead run's Lease alone.
    let has_written = proxy.count(|request, _| request.is_write()) > 0;
    let farewells = |proxy: &Proxy| proxy.count(|request, _| request.method == "PATCH" && request.has("/farewell"));
    let skips_hook = next == Stage::Deleted && farewells(&killed) + farewells(&proxy) == 0;
    let flaw = (ran.code != Some(0))
        .then(|| ran.text())
        .or_else(|| next.difference(&scene))
        .or_else(|| (has_written && is_locked(&scene)).then(|| "the lock is still held".to_owned()))
        .or_else(|| skips_hook.then(|| "the pre-delete hook never ran".to_owned()))?;
    let (write, _) = killed.log().into_iter().find(|(_, fault)| *fault == Fault::HoldReply).unwrap();
    Some(format!("killed after write {last}, {} {}: {flaw}", write.method, write.uri))
}

#[track_caller]
fn survives_every_cut(stage: Stage, next: Stage) {
    let flaws: Vec<_> = std::thread::scope(|scope| {
        let cuts: Vec<_> = (1..=stage.writes()).map(|last| scope.spawn(move || flaw(stage, last, next))).collect();
        assert!(cuts.len() >= 10, "only {} writes", cuts.len());
        cuts.into_iter().filter_map(|cut| cut.join().unwrap()).collect()
    });
    assert!(flaws.is_empty(), "{}", flaws.join("\n"));
}

#[test]
fn a_killed_install_is_finished_by_the_same_command() {
    survives_every_cut(Stage::First, Stage::First);
}

#[test]
fn a_killed_install_gives_way_to_other_files() {
    survives_every_cut(Stage::First, Stage::Second);
}

#[test]
fn a_killed_upgrade_is_finished_by_the_same_command() {
    survives_every_cut(Stage::Second, Stage::Second);
}

#[test]
fn a_killed_upgrade_gives_way_to_the_old_files() {
    survives_every_cut(Stage::Second, Stage::First);
}

#[test]
fn a_killed_upgrade_can_be_deleted() {
    survives_every_cut(Stage::Second, Stage::Deleted);
}

#[test]
fn a_killed_deletion_is_finished_by_the_same_command() {
    survives_every_cut(Stage::Deleted, Stage::Deleted);
}

#[test]
fn a_killed_deletion_gives_way_to_an_apply() {
    survives_every_cut(Stage::Deleted, Stage::Second);
}
