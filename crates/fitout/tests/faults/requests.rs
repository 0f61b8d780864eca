//! Requests that are refused, lost or early, and a server that goes away.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::proxy::{Fault, Proxy, Request};
use crate::scenario::{AT_THE_GATE, Stage, gated, is_locked, open_gate, run_through};
use crate::support::yaml::{config_map, widget, widget_crd};
use crate::support::{Scene, block_on, eventually, start_cluster};

/// A rule that fails the first try of each request that `fault` picks, and lets its repetition through.
fn first_try(mut fault: impl FnMut(&Request) -> Fault + Send) -> impl FnMut(&Request) -> Fault + Send {
    let mut failed = HashSet::new();
    move |request| {
        if failed.remove(&request.key()) {
            return Fault::None;
        }
        failed.insert(request.key());
        fault(request)
    }
}

#[test]
fn the_reply_to_every_write_may_be_lost() {
    let scene = Scene::new();
    let proxy = Proxy::start(&scene, first_try(|it| if it.is_write() { Fault::LoseReply } else { Fault::None }));
    run_through(&scene, &proxy);
    assert!(proxy.faults() >= Stage::First.writes() + Stage::Second.writes());
}

#[test]
fn every_request_may_meet_a_server_error() {
    let scene = Scene::new();
    let mut codes = [500, 502, 503, 504, 429].into_iter().cycle();
    let proxy = Proxy::start(&scene, first_try(move |_| Fault::Refuse(codes.next().unwrap())));
    run_through(&scene, &proxy);
    assert!(proxy.count(|request, fault| request.is_write() && *fault != Fault::None) >= Stage::First.writes());
}

#[test]
fn retry_after_is_honoured() {
    let scene = Scene::new();
    scene.addon("web", "", &[&config_map("busy", "", "a: b")]);
    let is_busy = |request: &Request| request.is_write() && request.has("/busy");
    let proxy = Proxy::start(&scene, first_try(move |it| if is_busy(it) { Fault::Throttle(2) } else { Fault::None }));
    proxy.fitout("apply .").ok();
    let tries: Vec<_> = proxy.log().iter().filter(|(it, _)| is_busy(it)).map(|(it, _)| it.at).collect();
    assert_eq!(tries.len(), 2);
    assert!(tries[1] - tries[0] >= Duration::from_secs(2));
}

#[test]
fn large_objects_are_sent_two_at_a_time() {
    let scene = Scene::new();
    let data = format!("a: {}", "x".repeat(400 << 10));
    let objects = ["a", "b", "c", "d"].map(|name| config_map(&format!("large-{name}"), "", &data));
    scene.addon("web", "", &objects.each_ref().map(String::as_str));
    let proxy =
        Proxy::start(&scene, |it| if it.is_write() && it.has("/large-") { Fault::Swallow } else { Fault::None });
    let _run = proxy.spawn("apply .");
    eventually("two are under way", || proxy.faults() >= 2);
    let renewals = || proxy.count(|request, _| request.is_write() && !request.is_step());
    let before = renewals();
    eventually("the run has gone on", || renewals() > before + 1);
    assert_eq!(proxy.faults(), 2);
}

#[test]
fn a_server_error_that_stays_fails_its_add_on_alone() {
    let scene = Scene::new();
    scene.addon("bad", "", &[&config_map("cursed", "", "a: b")]).addon("good", "", &[&config_map("fine", "", "")]);
    let proxy =
        Proxy::start(&scene, |it| if it.is_write() && it.has("/cursed") { Fault::Refuse(500) } else { Fault::None });
    let ran = proxy.fitout("apply . -o json").exits(1).says("the API server answered 500");
    assert_eq!([&ran.addon("bad")["result"], &ran.addon("good")["result"]], ["Failed", "Installed"]);
    assert_eq!(scene.fitout("apply . -o json").ok().addon("bad")["result"], "Installed");
}

#[test]
fn a_gateway_that_answers_for_an_absent_server_is_waited_out() {
    let scene = Scene::new();
    scene.addon("web", "", &[&config_map("trigger", "", "a: b")]);
    let mut since = None;
    let proxy = Proxy::start(&scene, move |request| {
        since = since.or((request.is_write() && request.has("/trigger")).then_some(request.at));
        if since.is_some_and(|at| at.elapsed() < Duration::from_secs(8)) { Fault::Refuse(502) } else { Fault::None }
    });
    proxy.fitout("apply .").ok();
    assert!(proxy.faults() > 0 && scene.exists("configmap/trigger"));
}

#[test]
fn a_server_that_is_starting_is_not_believed() {
    let scene = Scene::new();
    scene.addon("web", "", &[&config_map("trigger", "", "a: b")]);
    let mut unready_probes = None;
    let proxy = Proxy::start(&scene, move |request| match &mut unready_probes {
        None if request.is_write() && request.has("/trigger") => {
            unready_probes = Some(3);
            Fault::LoseReply
        }
        Some(left @ 1..) if request.has("/readyz") => {
            *left -= 1;
            Fault::Refuse(500)
        }
        Some(1..) => Fault::Refuse(403),
        _ => Fault::None,
    });
    proxy.fitout("apply .").ok();
    assert_eq!(proxy.count(|request, fault| request.has("/readyz") && *fault != Fault::None), 3);
}

#[test]
fn a_kind_that_is_served_late_is_waited_for() {
    let scene = Scene::new();
    scene.addon("widgets", "", &[&widget_crd("size: {type: integer}"), &widget("one", "size: 1")]);
    // Writes and reads each reach an API server that is two seconds behind.
    let (kind, mut first) = (scene.expand("/apis/$ID.example.com/"), [None::<Instant>; 2]);
    let proxy = Proxy::start(&scene, move |request| {
        let since = &mut first[usize::from(request.is_write())];
        let is_early = request.has(&kind) && since.get_or_insert(request.at).elapsed() < Duration::from_secs(2);
        if is_early { Fault::Refuse(404) } else { Fault::None }
    });
    proxy.fitout("apply .").ok();
    assert!(proxy.faults() > 0);
    assert_eq!(scene.get("widgets.$ID.example.com/one")["spec"]["size"], 1);
    assert_eq!(proxy.fitout("status -o json").ok().addon("widgets")["status"], "Active");
}

#[test]
fn a_run_outlives_a_restart_of_the_api_server() {
    let scene = Scene::on(start_cluster());
    gated(&scene);
    let mut run = scene.spawn("apply .");
    run.until(AT_THE_GATE);
    block_on(scene.cluster().restart_api_server()).unwrap();
    open_gate(&scene);
    run.finish().ok();
    assert!(scene.exists("configmap/after") && !is_locked(&scene));
}
