//! Clusters that differ, go away and come back. Each test has a hub of its own.

use serde_json::json;

use crate::support::fleet::{Fleet, MEMBERS, condition};
use crate::support::web::{ADDON, WEB, has_issue, staged, uid};
use crate::support::yaml::deployment;

#[test]
fn each_cluster_gets_its_own_form_and_keeps_it_when_its_cluster_or_the_namespace_is_deleted() {
    let fleet = Fleet::own();
    let _hub = fleet.run("");
    MEMBERS.iter().for_each(|name| fleet.register(name));
    for name in MEMBERS {
        fleet.patch(&format!("cluster/{name}"), json!({"spec": {"vars": {"region": format!("region-{name}")}}}));
    }
    let head = "apiVersion: fitout.dev/v1alpha1\nkind: DeploymentConfig\nmetadata: {name: mirrored}";
    fleet.apply(&format!("{head}\nspec: {{registries: [{{source: docker.io, mirror: mirror.example.com}}]}}"));
    fleet.patch("cluster/b", json!({"spec": {"configRef": "mirrored"}}));
    let patch = |annotation: &str| {
        format!("patches: [{{target: {{kind: Deployment}}, patch: {{metadata: {{annotations: {{{annotation}}}}}}}}}]")
    };
    let overrides = format!("overrides: [{{selector: {{matchLabels: {{name: c}}}}, {}}}]", patch("size: large"));
    let spec =
        format!("{}\nclusters: {{{overrides}}}", patch("size: small, place: '${cluster.name} in ${vars.region}'"));
    fleet.declare(WEB, &spec, &[&deployment("web", "", "")]);
    fleet.until_status(ADDON, |status| status["clusters"]["ready"] == 3);

    let form = |name| {
        let web = fleet.member(name).get("deployment/web");
        let (notes, pod) = (&web["metadata"]["annotations"], &web["spec"]["template"]["spec"]);
        [&notes["place"], &notes["size"], &pod["containers"][0]["image"]].map(|it| it.as_str().unwrap()).join(", ")
    };
    let forms = [
        "a in region-a, small, app:1",
        "b in region-b, small, mirror.example.com/library/app:1",
        "c in region-c, large, app:1",
    ];
    assert_eq!(MEMBERS.map(form), forms);

    // A suspended cluster takes no change until it is resumed.
    fleet.patch("cluster/a", json!({"spec": {"suspend": true, "vars": {"region": "elsewhere"}}}));
    fleet.until_status(ADDON, |status| status["rollout"]["message"] == "it has not reached a (suspended)");
    assert_eq!(form("a"), forms[0]);
    fleet.patch("cluster/a", json!({"spec": {"suspend": false}}));
    fleet.until("the change arrives", || form("a").contains("elsewhere"));
    fleet.until_ready(ADDON);

    let before = MEMBERS.map(|name| fleet.web_writes(name));
    fleet.delete("cluster/c");
    fleet.until_gone("installation/$ID-web.c");
    fleet.delete("namespace/$ID");
    fleet.until_gone("namespace/$ID");
    assert_eq!(MEMBERS.map(|name| fleet.web_writes(name)), before);
    assert!(MEMBERS.iter().all(|name| fleet.member(name).exists("deployment/web")));
}

/// Pitfall 49.
#[test]
fn a_cluster_that_is_cut_off_is_named_and_counted_and_catches_up_by_new_credentials() {
    let fleet = Fleet::own();
    let (_hub, link, a) = (fleet.run(""), fleet.register_linked("a"), fleet.member("a"));
    ["b", "c"].iter().for_each(|name| fleet.register(name));
    fleet.declare_web(&staged(""), 1, "").until_status(ADDON, |status| status["clusters"]["ready"] == 3);
    let before = uid(&a, "deployment/web");

    link.cut();
    fleet.until_status("cluster/a", |status| condition(status, "Ready")["reason"] == "Unreachable");
    let status = fleet.until_status(ADDON, |status| status["clusters"]["unreachable"] == 1);
    assert!(has_issue(&status, "ClusterUnreachable") && status["issues"][0]["cluster"] == "a", "{status}");
    let status = fleet.declare_web(&staged(""), 2, "").until_phase(WEB, "Paused");
    assert_eq!(status["rollout"]["message"], "a (unreachable) cannot take it, where `maxFailures` allows 0");
    assert_eq!(fleet.revisions(), "111");

    let status =
        fleet.declare_web(&staged("maxFailures: 34%, maxConcurrency: 10%"), 2, "").until_phase(WEB, "Complete");
    assert_eq!(status["rollout"]["message"], "it has not reached a (unreachable)");
    assert_eq!((fleet.revisions().as_str(), &condition(&status, "Ready")["status"]), ("122", &json!("False")));
    link.mend();
    fleet.until_ready(ADDON);
    assert_eq!(fleet.revisions(), "222");

    // The Secret is rotated while the old way still works, which then closes for good.
    fleet.register("a");
    link.cut();
    a.delete("configmap/settings");
    fleet.until_revisions("222");
    fleet.until_ready(ADDON);
    assert_eq!(uid(&a, "deployment/web"), before);

    // A kubeconfig for another cluster is not followed.
    let b = fleet.member("b");
    fleet.register_as("a", &fleet.credentials(&b, b.cluster().server_url()));
    fleet.until_status("cluster/a", |status| condition(status, "Ready")["reason"] == "AnotherCluster");
}
