//! `report --out` and `apply --report`.

use std::collections::BTreeSet;

use crate::support::Scene;
use crate::support::order::{failing, marker};
use crate::support::ui::Page;
use crate::support::yaml::config_map;

fn read(scene: &Scene, file: &str) -> Page {
    Page::of_file(&scene.path().join(file))
}

#[test]
fn a_report_has_every_view_and_no_values_and_links_only_to_itself() {
    let scene = Scene::new();
    scene.addon("base", "", &[&config_map("base", "", "a: first-value")]).fitout("apply .").ok();
    scene.addon("base", "", &[&config_map("base", "", "a: second-value")]);
    scene.addon("app", "requires: [{name: base}]", &[&marker("app")]).fitout("apply .").ok();
    scene.write("out/report.html", &"an earlier, longer file ".repeat(10_000));
    scene.fitout("report --out out/report.html").ok().says("Wrote the report to out/report.html");

    let page = read(&scene, "out/report.html").says("Critical path: base → app").says("Upgrade Healthy");
    let page = page.omits("-value").omits("earlier, longer").omits("Compare").omits("@import");
    assert_eq!(page.find(r#"class="view" id="([^"]*)""#), ["graph", "timeline", "addons", "addon__app", "addon__base"]);
    let ids = page.find(r#" id="([^"]*)""#);
    assert_eq!(ids.len(), BTreeSet::from_iter(&ids).len());
    for target in page.find(r#"(?:href="|src="|url\()([^")]*)"#) {
        assert!(target.starts_with("data:") || ids.iter().any(|id| target == format!("#{id}")), "{target}");
    }
    assert!(scene.fitout("report --out -").ok().stdout.starts_with("<!DOCTYPE html>"));
}

#[test]
fn apply_writes_it_however_the_run_ends() {
    let scene = Scene::new();
    scene.addon("base", "", &[&failing("base", "")]).addon("app", "requires: [{name: base}]", &[&marker("app")]);
    scene.fitout("apply . --report out/new/report.html -o json").exits(1).json();
    read(&scene, "out/new/report.html").says("The apply failed: 1 failed, 1 blocked").says("Holds up 1 add-on: app");

    scene.addon("base", "", &[&marker("base")]).fitout("apply . --report report.html").ok();
    read(&scene, "report.html")
        .says("The apply succeeded: 2 installed")
        .says(&scene.expand("ConfigMap $ID/base Healthy"));

    scene.addon("app", "requires: [{name: bse}]", &[&marker("app")]).fitout("apply . --report report.html").exits(2);
    read(&scene, "report.html").says("The apply stopped with 1 error").says("app.yaml:7").says("2 Active");

    scene.addon("app", "", &[&marker("app")]).fitout("apply . --context nowhere --report report.html").exits(1);
    read(&scene, "report.html").says("no context named `nowhere`").says("did not reach a cluster");
    scene.fitout("report --as $ID --out report.html").exits(1).says("permission denied");
    read(&scene, "report.html").says("permission denied");
}

#[test]
fn a_file_that_cannot_take_the_report_is_found_before_any_write() {
    let scene = Scene::new();
    scene.addon("app", "", &[&marker("app")]);
    let writes = scene.writes_during(|| {
        scene.fitout("apply . --report app").exits(2).says("cannot be written");
        scene.fitout("apply . --report app.yaml/report.html").exits(2).says("cannot be written");
        scene.fitout("apply --report app.yaml .").exits(2).says("must not overwrite");
        scene.fitout("apply . --report -").exits(2).says("name a file");
    });
    assert_eq!(writes, [""; 0]);
    scene.fitout("check .").ok();
}

#[test]
fn an_error_in_a_report_quotes_nothing_from_values_from() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("create configmap values --from-literal 'values.yaml=host: db-private'");
    scene.chart(
        "app",
        "valuesFrom: [{kind: ConfigMap, name: values}]",
        &[r#"{{ fail (print "no such host " .Values.host) }}"#],
    );
    scene.fitout("apply . --report report.html").exits(2).says("no such host db-private");
    read(&scene, "report.html").says("no such host (hidden)").omits("db-private");
}
