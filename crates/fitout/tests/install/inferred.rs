//! Order that follows from the kinds that add-ons use.

use crate::support::Scene;
use crate::support::order::{assert_at_rest, assert_order, failing, marker, release, results, stuck};
use crate::support::yaml::{widget, widget_crd};

const CRD: &str = "patch customresourcedefinitions/widgets";

fn as_gadget(widget: &str) -> String {
    widget.replace("Widget", "Gadget").replace("widgets", "gadgets")
}

#[test]
fn an_object_waits_for_another_add_ons_crd_alone() {
    let scene = Scene::new();
    scene.addon("base", "", &[&stuck("base", "")]);
    scene.addon("operator", "requires: [{name: base}]", &[&widget_crd(""), &marker("operator")]);
    scene.addon("user", "", &[&widget("w", "")]);
    let mut apply = scene.spawn("apply .");
    apply.until("user: installed");
    release(&scene, "app=base");
    apply.finish().ok();
    assert_order(&scene, &[CRD, "patch widgets/w", "patch pods/base", "patch configmaps/operator"]);
    assert_at_rest(&scene);
}

#[test]
fn add_ons_that_use_each_others_crds_install_in_one_run() {
    let scene = Scene::new();
    scene.chart("cert-manager", "", &[&widget_crd(""), &as_gadget(&widget("monitor", ""))]);
    let prometheus = [&*as_gadget(&widget_crd("")), &widget("certificate", "")];
    scene.chart("prometheus", "requires: [{name: cert-manager}]", &prometheus);
    assert_eq!(results(&scene.fitout("apply . -o json").ok()), "cert-manager=Installed prometheus=Installed");
    assert_order(&scene, &["patch customresourcedefinitions/gadgets", "patch gadgets/monitor", "patch widgets/cert"]);
    assert_at_rest(&scene);
    scene.fitout("delete --all --yes").ok();
    assert_order(&scene, &["delete widgets/certificate", "delete gadgets/monitor"]);
}

#[test]
fn a_crd_that_the_server_refuses_blocks_its_users() {
    let scene = Scene::new();
    scene.addon("operator", "", &[&widget_crd("size: {type: nonsense}")]).addon("user", "", &[&widget("w", "")]);
    scene.addon("other", "", &[&marker("other")]);
    let ran = scene.fitout("apply . -o json").exits(1).says("nonsense");
    assert_eq!(results(&ran), "operator=Failed other=Installed user=Blocked");
}

#[test]
fn a_kind_in_provides_apis_is_awaited_until_it_is_registered() {
    let scene = Scene::new();
    scene.addon("operator", "providesAPIs: [$ID.example.com/v1/Widget]", &[&marker("operator")]);
    scene.addon("user", "", &[&marker("user"), &widget("w", "")]);
    scene.addon("asker", "requires: [{cluster: {api: $ID.example.com/v1/Widget}}]", &[&marker("asker")]);
    let mut apply = scene.spawn("apply .");
    apply.until("operator: installed").until("Widget from operator");
    assert!(!scene.exists("configmap/user") && !scene.exists("configmap/asker"));
    scene.write(".registered/crd.yaml", &widget_crd("")).kubectl("create -f .registered/crd.yaml");
    apply.finish().ok();
    assert!(scene.exists("widgets.$ID.example.com/w"));
    assert_at_rest(&scene);
}

#[test]
fn the_users_of_a_promised_kind_are_blocked_when_its_provider_fails() {
    let scene = Scene::new();
    scene.addon("operator", "providesAPIs: [$ID.example.com/v1/Widget]", &[&failing("setup", "")]);
    scene.addon("user", "", &[&widget("w", "")]);
    assert_eq!(results(&scene.fitout("apply . -o json").exits(1)), "operator=Failed user=Blocked");
}

#[test]
fn a_kind_that_nothing_provides_is_bad_input() {
    let scene = Scene::new();
    scene.addon("user", "", &[&widget("w", "")]);
    scene.fitout("apply .").exits(2).says("user/objects.yaml:1").says("/v1/Widget").says("providesAPIs");
    assert!(!scene.exists("namespace/$ID"));
}
