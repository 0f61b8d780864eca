//! Watches that break, expire or say nothing.

use std::time::Duration;

use serde_json::json;

use crate::proxy::{Fault, Proxy, Request};
use crate::scenario::{AT_THE_GATE, gated, open_gate, run_through};
use crate::support::yaml::{BROKEN, deployment};
use crate::support::{Scene, eventually};

fn on_watches(fault: Fault) -> impl FnMut(&Request) -> Fault + Send {
    move |request| if request.is_watch() { fault.clone() } else { Fault::None }
}

/// How the API server ends a watch whose version has been compacted away.
fn gone() -> Fault {
    let status = json!({"kind": "Status", "metadata": {}, "reason": "Expired", "code": 410});
    Fault::Say(format!("{}\n", json!({"type": "ERROR", "object": status})))
}

#[test]
fn watches_may_keep_breaking() {
    let scene = Scene::new();
    let proxy = Proxy::start(&scene, on_watches(Fault::BreakAfter(Duration::from_millis(20))));
    run_through(&scene, &proxy);
    assert!(proxy.faults() > 0);
}

#[test]
fn after_410_gone_a_new_list_shows_what_became_ready() {
    for fault in [gone(), Fault::Refuse(410)] {
        let scene = Scene::new();
        gated(&scene);
        let proxy = Proxy::start(&scene, on_watches(fault));
        let mut run = proxy.spawn("apply .");
        run.until(AT_THE_GATE);
        eventually("a watch expires", || proxy.faults() > 0);
        open_gate(&scene);
        run.finish().ok();
        assert!(scene.exists("configmap/after"));
    }
}

#[test]
fn after_410_gone_a_new_list_shows_what_was_deleted() {
    let scene = Scene::new();
    scene.addon("web", "", &[&deployment("web", "", BROKEN)]);
    let proxy = Proxy::start(&scene, on_watches(gone()));
    let mut run = proxy.spawn("apply .");
    run.until("ImagePullBackOff");
    scene.kubectl("delete deployment web");
    run.finish().exits(1).says("it was deleted before it was ready");
}

#[test]
fn a_watch_that_closes_at_once_is_reopened_with_backoff() {
    let scene = Scene::new();
    gated(&scene);
    let proxy = Proxy::start(&scene, on_watches(Fault::Say(String::new())));
    let run = proxy.spawn("apply .");
    let watches = || proxy.log().into_iter().filter(|(it, _)| it.is_watch() && it.has("gate")).map(|(it, _)| it.at);
    eventually("seven watches", || watches().count() >= 7);
    open_gate(&scene);
    run.finish().ok();
    let times: Vec<_> = watches().collect();
    assert!(times[6] - times[5] >= Duration::from_millis(800));
}

#[test]
fn a_list_whose_next_page_has_expired_starts_again() {
    let scene = Scene::new();
    gated(&scene);
    scene.fitout("apply . --timeout 1s").exits(1);
    let (records, mut is_first) = (scene.expand("$ID-state/configmaps?"), true);
    let proxy = Proxy::start(&scene, move |request| match request.has(&records) {
        true if request.has("continue=") => Fault::Refuse(410),
        true if std::mem::take(&mut is_first) => {
            Fault::Say(json!({"metadata": {"continue": "stale"}, "items": []}).to_string())
        }
        _ => Fault::None,
    });
    assert_eq!(proxy.fitout("status -o json").ok().addon("after")["status"], "Waiting");
    assert_eq!(proxy.faults(), 2);
}
