//! Runs that meet each other, and runs that are told to stop.

use rustix::process::Signal;

use crate::proxy::{Fault, Proxy};
use crate::scenario::{AT_THE_GATE, Stage, gated, is_locked, open_gate};
use crate::support::yaml::config_map;
use crate::support::{Running, Scene};

const WAITS: &str = "Waiting for the lock";

fn holding_the_lock(scene: &Scene) -> Running {
    gated(scene);
    let mut run = scene.spawn("apply .");
    run.until(AT_THE_GATE);
    run
}

fn holder(scene: &Scene) -> String {
    scene.get("lease/fitout -n $ID-state")["spec"]["holderIdentity"].as_str().unwrap().to_owned()
}

#[test]
fn of_two_applies_at_once_one_installs_and_the_other_finds_it_done() {
    let scene = Scene::new();
    let command = format!("{} -o json", Stage::First.prepare(&scene));
    let runs = [scene.spawn(&command), scene.spawn(&command)];
    let mut results = runs.map(|run| run.finish().ok().addon("app")["result"].as_str().unwrap().to_owned());
    results.sort();
    assert_eq!(results, ["Installed", "Unchanged"]);
    assert_eq!(Stage::First.difference(&scene), None);
    assert!(!is_locked(&scene));
}

#[test]
fn a_live_holder_is_named_and_respected() {
    let scene = Scene::new();
    let first = holding_the_lock(&scene);
    let name = holder(&scene);
    scene.addon("other", "", &[&config_map("other", "", "")]);
    // The longer wait outlasts a Lease, so only renewal keeps the first run's.
    let rivals = ["0", "14s"].map(|patience| scene.spawn(&format!("apply other.yaml --lock-timeout {patience}")));
    let mut patient = scene.spawn("apply other.yaml");
    for rival in rivals {
        rival.finish().exits(1).says(&format!("another run holds this cluster's lock: {name}")).says("--lock-timeout");
    }
    patient.until(WAITS);
    assert!(!scene.exists("configmap/other") && holder(&scene) == name);
    open_gate(&scene);
    first.finish().ok();
    patient.finish().ok();
    assert!(scene.exists("configmap/other") && !is_locked(&scene));
}

#[test]
fn a_dead_holder_is_outwaited_however_short_the_patience() {
    let scene = Scene::new();
    drop(holding_the_lock(&scene));
    open_gate(&scene);
    scene.fitout("apply . --lock-timeout 0").ok().says(WAITS);
    assert!(scene.exists("configmap/after") && !is_locked(&scene));
}

#[test]
fn a_holder_that_was_frozen_writes_nothing_more() {
    let scene = Scene::new();
    let frozen = holding_the_lock(&scene);
    frozen.signal(Signal::STOP);
    scene.addon("other", "", &[&config_map("other", "", "")]).fitout("apply other.yaml").ok().says(WAITS);
    open_gate(&scene);
    let writes = scene.writes_during(|| {
        frozen.signal(Signal::CONT);
        frozen.finish().exits(1).says("another run has taken the lock");
    });
    assert!(writes.iter().all(|write| write.contains("/leases")), "{writes:?}");
    assert!(!scene.exists("configmap/after"));
}

#[test]
fn a_holder_that_lost_its_lease_stops_waiting_and_leaves_the_new_one_alone() {
    let scene = Scene::new();
    let run = holding_the_lock(&scene);
    scene.kubectl(r#"patch lease fitout -n $ID-state --type merge -p '{"spec": {"holderIdentity": "rival"}}'"#);
    let writes =
        scene.writes_during(|| drop(run.finish().exits(1).says("another run has taken the lock").omits("timed out")));
    assert!(writes.iter().all(|write| write.contains("/leases")), "{writes:?}");
    assert_eq!(holder(&scene), "rival");
}

#[test]
fn ctrl_c_stops_cleanly_and_frees_the_lock() {
    for signal in [Signal::INT, Signal::TERM] {
        let scene = Scene::new();
        let run = holding_the_lock(&scene);
        run.signal(signal);
        run.finish().exits(1).says("interrupted").says("repeat the command");
        assert!(!is_locked(&scene));
        assert_eq!(scene.status("slow")["issues"][0]["code"], "Interrupted");
        open_gate(&scene);
        scene.fitout("apply .").ok().omits(WAITS);
        assert!(scene.exists("configmap/after"));
    }
}

#[test]
fn ctrl_c_frees_a_lock_that_the_run_has_not_heard_of_yet() {
    let scene = Scene::new();
    gated(&scene);
    scene.kubectl("create namespace $ID-state");
    let proxy = Proxy::start(&scene, |it| if it.method == "POST" { Fault::HoldReply } else { Fault::None });
    let mut run = proxy.spawn("apply .");
    proxy.await_held_reply(&mut run);
    assert!(is_locked(&scene));
    run.signal(Signal::INT);
    run.finish().exits(1).says("interrupted");
    assert!(!is_locked(&scene));
}

#[test]
fn ctrl_c_in_the_queue_leaves_the_holder_alone() {
    let scene = Scene::new();
    let first = holding_the_lock(&scene);
    let mut second = scene.spawn("apply .");
    second.until(WAITS).signal(Signal::INT);
    second.finish().exits(1).says("interrupted");
    open_gate(&scene);
    first.finish().ok();
}
