//! When there is nothing to show, or no way to read it, the page says so.

use crate::support::link::Link;
use crate::support::order::marker;
use crate::support::place::Plane;
use crate::support::ui::Ui;
use crate::support::yaml::deployment;
use crate::support::{Scene, start_cluster};

#[test]
fn an_empty_cluster_says_how_to_fill_it_and_a_plain_one_that_it_is_no_hub() {
    let scene = Scene::new();
    let ui = Ui::start(scene.command("ui"));
    for view in ["", "timeline", "addons"] {
        ui.until(view, "No add-ons are installed on this cluster").says("fitout apply FOLDER");
    }
    Ui::start(scene.command("ui --hub")).until("", "this cluster is not a hub").says("fitout hub install");
}

#[test]
fn a_missing_permission_is_named_until_it_is_granted() {
    let scene = Scene::new();
    scene.addon("app", "", &[&marker("app")]).fitout("apply .").ok();
    scene.addon("app", "", &[&deployment("app", "", "")]).fitout("apply .").ok();
    let ui = Ui::start(scene.command("ui --as $ID"));
    ui.until("", "permission denied")
        .says("cannot list resource \"configmaps\"")
        .says("Nothing can be read")
        .omits("No add-ons");

    scene.kubectl("create role reader -n $ID-state --verb=list,watch --resource=configmaps");
    scene.kubectl("create rolebinding reader -n $ID-state --role=reader --user=$ID");
    ui.until("", "1 object not judged").omits("permission denied");
    let page = ui.until("addon?name=app&from=1&to=2", "cannot get resource \"secrets\"");
    page.says(&scene.expand("Deployment $ID/app Cannot be read"));
}

#[test]
fn what_was_last_seen_is_marked_stale_until_the_cluster_is_back() {
    let plane = Plane::of(start_cluster());
    let (scene, link) = (Scene::on(plane.sandbox.clone()), Link::to(&plane));
    scene.write(".kubeconfig", &plane.kubeconfig(&link.url, plane.sandbox.admin_token(), "default"));
    scene.addon("app", "", &[&marker("app")]).fitout("apply .").ok();
    link.cut();
    let ui = Ui::start(scene.command("ui --kubeconfig .kubeconfig"));
    ui.until("", "Nothing can be read").says("is unreachable");
    link.mend();
    ui.until("", "1 Active").says("Live").omits("Stale");

    link.cut();
    ui.until("", "Stale: nothing new has come").says("is unreachable").says("1 Active").says("Not connected");
    scene.kubectl("delete configmap app");
    link.mend();
    ui.until("", "1 Degraded");
    ui.until("", "Live").omits("Stale");
}
