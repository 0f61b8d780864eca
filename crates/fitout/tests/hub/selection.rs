//! Which clusters get an add-on, in what form and in what order.

use serde_json::json;

use crate::support::fleet::{Fleet, condition};
use crate::support::web::{ADDON, HELD, uid};
use crate::support::yaml::{config_map, deployment, job};

const LABELLED: &str = "selector: {matchLabels: {$ID: wanted}}";

#[test]
fn a_cluster_that_starts_to_match_gets_its_addons_in_order_and_loses_them_in_reverse() {
    let (fleet, clusters) = (Fleet::shared(), format!("clusters: {{{LABELLED}, prune: true}}"));
    // The dependant comes first, by name and by time.
    fleet.declare("$ID-app", &format!("{clusters}\nrequires: [{{name: $ID-base}}]"), &[&config_map("app", "", "")]);
    fleet.declare("$ID-base", &clusters, &[&deployment("base", "", HELD)]);
    assert_eq!(fleet.until_ready("addon/$ID-base")["clusters"]["total"], 0);

    let b = fleet.member("b");
    fleet.label("b", Some("wanted")).until("the base is applied", || b.exists("deployment/base"));
    fleet.until_status("installation/$ID-app.b", |status| status["waitingFor"] == json!([fleet.expand("$ID-base")]));
    assert!(!b.exists("configmap/app"));
    fleet.release("b");
    fleet.until_ready("installation/$ID-app.b");

    fleet.label("b", None).until_gone("installation/$ID-base.b");
    fleet.until_gone("installation/$ID-app.b");
    let mut deletions = fleet.writes(&b);
    deletions.retain(|write| write.starts_with("delete ") && !write.contains("fitout-system"));
    deletions.dedup();
    let names: Vec<_> = deletions.iter().map(|write| write.rsplit('/').next().unwrap()).collect();
    assert_eq!(names, ["app", "base"]);
    assert_eq!(fleet.writes(&fleet.member("a")), [""; 0]);
}

#[test]
fn a_mistyped_label_uninstalls_nothing_unless_the_addon_prunes() {
    let (fleet, declare) = (Fleet::shared(), |fleet: &Fleet, more: &str| {
        fleet.declare_web(&format!("clusters: {{{LABELLED}, {more}}}"), 1, "");
    });
    declare(fleet.label("a", Some("wanted")).label("c", Some("wanted")), "");
    fleet.until_status(ADDON, |status| status["clusters"]["ready"] == 2);
    let before = fleet.web_writes("c");

    fleet.label("c", Some("wnated"));
    let status = fleet.until_status(ADDON, |status| status["unselected"] == json!(["c"]));
    assert_eq!((&status["clusters"]["total"], &status["clusters"]["unselected"]), (&json!(1), &json!(1)));
    fleet.catch_up(&["c"]);
    fleet.label("c", Some("wanted")).until_status(ADDON, |status| status["clusters"]["ready"] == 2);
    assert_eq!((fleet.revisions().as_str(), fleet.web_writes("c")), ("1-1", before));

    declare(fleet.label("c", None), "prune: true");
    fleet.until_gone("installation/$ID-web.c");
    assert_eq!(fleet.revisions(), "1--");
}

#[test]
fn disabling_uninstalls_and_retaining_leaves_it_running() {
    let (fleet, spec) = (Fleet::shared(), "clusterName: a\ndeletionPolicy: Retain");
    let a = fleet.member("a");
    fleet.declare_web("clusterName: a", 1, "").until_ready(ADDON);
    fleet.declare_web("clusterName: a\nenabled: false", 1, "").until_gone("installation/$ID-web.a");
    assert_eq!(fleet.revisions(), "---");

    fleet.declare_web(spec, 2, "").until_ready(ADDON);
    let before = uid(&a, "deployment/web");
    fleet.delete(ADDON);
    fleet.until_gone(ADDON);
    assert_eq!((fleet.revisions().as_str(), uid(&a, "deployment/web")), ("2--", before));
}

#[test]
fn an_addon_in_the_hubs_namespace_that_names_no_cluster_goes_to_the_hubs_own() {
    let fleet = Fleet::shared();
    let system = fleet.within("fitout-system");
    system.declare_web("", 1, "").until_ready(ADDON);
    system.until_ready("installation/$ID-web.in-cluster");
    assert!(fleet.within("$ID").exists("deployment/web"));

    let status = fleet.declare_web("", 1, "").until_status(ADDON, |status| !condition(status, "Stalled").is_null());
    assert_eq!((&condition(&status, "Stalled")["reason"], fleet.revisions().as_str()), (&json!("Invalid"), "---"));
}

#[test]
fn a_cluster_cannot_be_registered_twice() {
    let fleet = Fleet::shared();
    fleet.until_ready("cluster/a");
    let other = fleet.within("$ID-other");
    other.register("a");
    other.declare_web("clusterName: a", 1, "");
    other.until_status("cluster/a", |status| condition(status, "Ready")["reason"] == "AlreadyRegistered");
    other.until_status(ADDON, |status| status["issues"].to_string().contains("registered already"));
    fleet.catch_up(&["a"]);
    assert_eq!(fleet.revisions(), "---");
    other.delete("cluster/a");
}

#[test]
fn status_follows_the_conventions_of_kubernetes() {
    let (fleet, spec) = (Fleet::shared(), "clusters: {selector: {matchLabels: {$ID: wanted}}}\nversion: 1.2.3");
    fleet.label("a", Some("wanted")).label("b", Some("wanted")).declare_web(spec, 1, HELD).release("a");
    let status =
        fleet.until_status(ADDON, |status| status["clusters"]["ready"] == 1 && status["clusters"]["updated"] == 2);
    assert_eq!((&status["status"], &status["clusters"]["total"]), (&json!("Creating"), &json!(2)));
    assert_eq!(["Ready", "Reconciling"].map(|kind| &condition(&status, kind)["status"]), ["False", "True"]);

    fleet.release("b");
    fleet.kubectl("wait --for condition=Ready --timeout 180s addon/$ID-web installation/$ID-web.b cluster/b");
    let status = fleet.until_status(ADDON, |status| status["versions"] == json!(["1.2.3"]));
    assert_eq!((&status["status"], status["conditions"].as_array().unwrap().len()), (&json!("Active"), 1));
    assert!(fleet.kubectl("get addon $ID-web").contains("Active"));
    fleet.until_event("$ID-web", "Normal", "Active");
    fleet.until_event("$ID-web.b", "Normal", "Active");

    // No status of the new generation may say that it is ready.
    let status = fleet.declare_web(spec, 2, HELD).until_status(ADDON, |_| true);
    let ready = condition(&status, "Ready");
    assert_eq!((&ready["status"], &ready["observedGeneration"]), (&json!("False"), &json!(2)));
    fleet.delete(ADDON);
    fleet.until_gone(ADDON);
}

#[test]
fn a_removal_that_has_begun_can_be_called_off() {
    let (fleet, hook) = (Fleet::shared(), job("farewell", "helm.sh/hook: pre-delete", HELD));
    let (b, objects) = (fleet.member("b"), [&*config_map("kept", "", ""), &*hook]);
    fleet.declare("$ID-web", "clusterName: b", &objects).until_ready(ADDON);
    let before = uid(&b, "configmap/kept");
    fleet
        .declare("$ID-web", "clusterName: b\nenabled: false", &objects)
        .until("the hook runs", || b.exists("job/farewell"));
    fleet.declare("$ID-web", "clusterName: b", &objects).until_ready(ADDON);
    assert_eq!(uid(&b, "configmap/kept"), before);
}

#[test]
fn a_cluster_that_stops_matching_before_it_has_anything_gets_nothing() {
    let (fleet, object) = (Fleet::shared(), config_map("app", "", ""));
    fleet.declare("$ID-app", "clusterName: a\nrequires: [{name: $ID-base}]", &[&object]);
    fleet.until_status("installation/$ID-app.a", |status| status["waitingFor"].is_array());
    fleet
        .declare("$ID-app", "clusterName: b\nrequires: [{name: $ID-base}]", &[&object])
        .until_gone("installation/$ID-app.a");
}
