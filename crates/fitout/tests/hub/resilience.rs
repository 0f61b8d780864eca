//! The hub's own processes and API server come and go. Each test has a hub of its own.

use fitout_sandbox::AuditEvent;
use jiff::SignedDuration;
use rustix::process::Signal;
use serde_json::json;

use crate::support::block_on;
use crate::support::fleet::{Fleet, MEMBERS};
use crate::support::web::{ADDON, HELD, WEB, staged, uid};

fn is_renewal(write: &AuditEvent) -> bool {
    write.uri.contains("/leases/")
}

/// Waits until the hub has written nothing to itself but Leases for ten seconds, which span two heartbeats.
#[track_caller]
fn until_quiet(fleet: &Fleet) {
    fleet.until("the hub writes nothing but its Leases", || {
        let writes = fleet.all_writes(fleet);
        let last = writes.iter().rfind(|write| !is_renewal(write)).unwrap();
        last.received_at + SignedDuration::from_secs(10) < writes.last().unwrap().received_at
    });
}

#[test]
fn a_rollout_outlives_the_hub_and_its_api_server_and_then_nothing_is_written() {
    let fleet = Fleet::own();
    let first = fleet.run("");
    MEMBERS.iter().for_each(|name| fleet.register(name));
    fleet.declare_web(&staged(""), 1, "").until_status(ADDON, |status| status["clusters"]["ready"] == 3);
    let identities = || MEMBERS.map(|name| uid(&fleet.member(name), "deployment/web"));
    let before = identities();

    fleet.declare_web(&staged(""), 2, HELD).release("a");
    fleet.until_revisions("221");
    let holder = || fleet.get("cluster/b")["status"]["heldBy"]["identity"].take();
    let (killed, second) = (holder(), fleet.run(""));
    first.kill();
    fleet.until("the standby takes over", || holder() != killed);
    fleet.catch_up(&["c"]);
    assert_eq!(fleet.revisions(), "221");

    block_on(fleet.cluster().restart_api_server()).unwrap();
    fleet.release("b");
    fleet.release("c");
    fleet.until_ready(ADDON);
    assert_eq!((fleet.revisions().as_str(), identities()), ("222", before));

    // Neither a restart nor rest writes to a member.
    assert_eq!(second.stop(), Some(0));
    let counts = || MEMBERS.map(|name| fleet.all_writes(&fleet.member(name)).len());
    let (before, stopped) = (counts(), holder());
    let _third = fleet.run("");
    fleet.until("the next process takes over", || holder() != stopped);
    until_quiet(&fleet);
    assert_eq!(counts(), before);
    fleet.until_phase(WEB, "Complete");
}

#[test]
fn a_cluster_that_changes_shards_never_has_two_writers() {
    let fleet = Fleet::own();
    let [_east, west] = ["east", "west"]
        .map(|shard| fleet.start(fleet.hub_command(&fleet.administrator(shard), &format!("--shard {shard}"))));
    let writes = |shard: &str, path: &str| {
        let mut events = fleet.cluster().audit_events().unwrap();
        events.retain(|it| it.is_write && it.code < 300 && it.user.ends_with(shard) && it.uri.contains(path));
        events.into_iter().map(|event| event.received_at)
    };
    let move_to = |shard: &str| {
        fleet.patch("cluster/a", json!({"metadata": {"labels": {"fitout.dev/shard": shard}}}));
        fleet.until_status("cluster/a", |status| status["heldBy"]["lease"] == format!("fitout-hub-shard-{shard}"));
    };
    let reports = |shard| writes(shard, &fleet.expand("/installations/$ID-web.a/status"));
    fleet.register("a");
    move_to("east");

    // In the middle of a run, the old shard lets go before the new one begins.
    fleet.declare_web("clusterName: a", 1, HELD).until_revisions("1--");
    move_to("west");
    fleet.release("a");
    fleet.until_ready(ADDON);
    fleet.until("the new shard's report is logged", || reports("west").next().is_some());
    assert!(reports("east").max() < reports("west").min());

    // One that is frozen cannot let go, so its Lease is outwaited.
    // The request that creates a Lease does not name it, so only a renewal shows in the log.
    fleet.until("it has renewed its Lease", || writes("west", "fitout-hub-shard-west").next().is_some());
    let earlier = reports("east").count();
    west.signal(Signal::STOP);
    move_to("east");
    fleet.declare_web("clusterName: a", 2, "").until_ready(ADDON);
    fleet.until("the report is logged", || reports("east").count() > earlier);
    let last_sign = writes("west", "fitout-hub-shard-west").max().unwrap();
    let first_work = reports("east").skip(earlier).min().unwrap();
    assert!(last_sign + SignedDuration::from_secs(8) < first_work, "{last_sign} {first_work}");

    // It wakes with the old revision in mind, and must not put that back.
    let before = fleet.web_writes("a");
    west.signal(Signal::CONT);
    fleet.until("it takes its Lease again", || {
        writes("west", "fitout-hub-shard-west").filter(|it| *it > first_work).count() > 1
    });
    fleet.catch_up(&["a"]);
    assert_eq!((fleet.revisions().as_str(), fleet.web_writes("a")), ("2--", before));
}

#[test]
fn a_deadline_that_passes_while_no_hub_looks_fails_no_healthy_revision() {
    let fleet = Fleet::own();
    let first = fleet.run("");
    fleet.register("a");
    let spec = |deadline| format!("clusters: {{rollout: {{deadline: {deadline}, onFailure: Rollback}}}}");
    fleet.declare_web(&spec("1h"), 1, "").until_ready(ADDON);
    fleet.declare_web(&spec("1h"), 2, HELD).until_revisions("2--");
    assert_eq!(first.stop(), Some(0));

    fleet.release("a");
    fleet.declare_web(&spec("1ms"), 2, HELD);
    let _second = fleet.run("");
    let status = fleet.until_status(ADDON, |status| status["rollout"]["phase"] != "Progressing");
    assert_eq!((status["rollout"]["phase"].as_str(), fleet.revisions().as_str()), (Some("Complete"), "2--"));
}
