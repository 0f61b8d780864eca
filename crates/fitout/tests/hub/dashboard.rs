//! The dashboard and the report of a hub.

use serde_json::{Value, json};

use crate::support::fleet::Fleet;
use crate::support::ui::{Page, Ui};
use crate::support::web::ADDON;
use crate::support::yaml::{config_map, deployment};

#[test]
fn a_hubs_pages_follow_a_rollout_and_reach_clusters_only_by_the_users_contexts() {
    let fleet = Fleet::own();
    let _hub = fleet.run("--state-namespace $ID-state");
    let (a, b) = (fleet.member("a"), fleet.member("b"));
    let mut kubeconfig: Value =
        serde_json::from_slice(&std::fs::read(fleet.path().join(".kubeconfig")).unwrap()).unwrap();
    let mut own: Value = serde_json::from_slice(&std::fs::read(a.path().join(".kubeconfig")).unwrap()).unwrap();
    own["contexts"][0]["context"] = json!({"cluster": "a", "user": "a"});
    for list in ["contexts", "clusters", "users"] {
        own[list][0]["name"] = json!("a");
        kubeconfig[list].as_array_mut().unwrap().push(own[list][0].take());
    }
    fleet.write(".contexts", &kubeconfig.to_string());
    let ui = Ui::start(fleet.command("ui -n $ID --kubeconfig .contexts --state-namespace $ID-state"));
    ui.until("", "The hub has no clusters in this namespace");
    fleet.register("a");
    let link = fleet.register_linked("b");
    ui.until("", "The hub has no add-ons in this namespace");

    let (spec, web) = (
        "clusters: {rollout: {stages: [{name: canary, selector: {matchLabels: {name: a}}}]}}",
        fleet.expand("$ID-web"),
    );
    fleet.declare_web(spec, 1, "").until_ready(ADDON);
    ui.until("", "2/2 Active");
    ui.until("timeline?cluster=b", &format!("{web} Active")).says(&format!("Critical path: {web}"));
    let failing = crate::support::yaml::job("check", "", "sandbox.fitout.dev/fail: Error");
    fleet.declare(
        "$ID-web",
        spec,
        &[&config_map("settings", "", "revision: '2'"), &deployment("web", "", ""), &failing],
    );
    ui.until("", &format!("Rollout of {web} Paused"))
        .says("canary 1 failed")
        .says("1 pending")
        .says("fitout rollout undo");

    let page = |cluster| format!("addon?name={web}&cluster={cluster}&from=1&to=2");
    ui.until(&page("a"), r#".data.revision - "1" + "2""#).says("inline manifests").says("Install Healthy");
    ui.until(&page("b"), "the kubeconfig has no context named `b`").says("only your own credentials").omits("Install");
    let users: Vec<_> = b
        .cluster()
        .audit_events()
        .unwrap()
        .into_iter()
        .filter(|it| it.uri.contains(&fleet.expand("$ID-state")))
        .collect();
    assert!(users.iter().all(|event| event.user.ends_with(&fleet.expand("hub-$ID"))));
    fleet.patch("cluster/b", json!({"spec": {"context": "a"}}));
    ui.until(&page("b"), "the context `a` leads to another cluster than the hub knows").omits("Install");

    link.cut();
    // The Cluster's status and those of its Installations are written apart.
    ui.until("", "b Unreachable ClusterUnreachable");
    ui.until("", "the hub cannot reach b").says("Active, unreachable");
    assert_eq!(ui.get("fleet?status=Unreachable").find(r#"<tr data-name="([^"]*)""#), ["b"]);
    fleet.fitout("report -n $ID --out report.html").ok();
    let report = Page::of_file(&fleet.path().join("report.html"))
        .says("b Unreachable ClusterUnreachable")
        .says("canary 1 failed");
    let ids = report.find(r#" id="([^"]*)""#);
    assert!(report.find(r##"href="#([^"]*)""##).iter().all(|target| ids.contains(target)));
    assert!(["fleet", "rollouts", "graph_a", "timeline_b"].iter().all(|view| ids.iter().any(|id| id == view)));
}

/// No hub runs: the Installations are written as one would leave them.
#[test]
fn a_large_matrix_comes_in_pages_with_the_troubled_clusters_first() {
    let fleet = Fleet::own();
    let object = |kind, name: String, spec| json!({"apiVersion": "fitout.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    for index in 0..60 {
        assert_eq!(fleet.offer(&object("Cluster", format!("c{index:02}"), json!({"suspend": true}))).0, 201);
    }
    for index in 0..30 {
        let spec = json!({"addon": format!("a{index:02}"), "cluster": "c57"});
        assert_eq!(fleet.offer(&object("Installation", format!("a{index:02}.c57"), spec)).0, 201);
    }
    let ui = Ui::start(fleet.command("ui -n $ID"));
    let names = |page: Page| page.find(r#"<tr data-name="([^"]*)""#);
    let first = names(ui.until("", "Clusters: 60 of 60. Page 1 of 2"));
    assert_eq!((first.len(), &first[..2]), (50, &["c57".to_owned(), "c00".to_owned()][..]));
    assert_eq!(names(ui.get("fleet?page=99")).len(), 10);
    fleet.fitout("report -n $ID --out report.html").ok();
    let report = Page::of_file(&fleet.path().join("report.html")).says("20 of 60 clusters").says("Clusters: 60 of 60");
    assert_eq!(report.find(r#"class="view" id="graph_(c5[^"]*)""#), ["c57"]);

    // The API server still answers, so only the watches can tell.
    fleet.kubectl("delete crd addons.fitout.dev");
    ui.until("", "Stale").says("Clusters: 60 of 60");
}
