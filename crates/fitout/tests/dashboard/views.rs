//! What each view of one cluster shows.

use serde_json::Value;

use crate::support::Scene;
use crate::support::order::{HELD, assert_at_rest, failing, marker, release, stuck};
use crate::support::ui::{Page, Ui};
use crate::support::yaml::{config_map, deployment, widget, widget_crd};

#[test]
fn the_graph_tells_edges_apart_and_lights_the_path_to_the_root_cause() {
    let scene = Scene::new();
    scene.addon("kinds", "", &[&widget_crd("")]).addon("user", "", &[&widget("one", "")]);
    scene.addon("base", "", &[&failing("base", "")]).addon("aside", "", &[&marker("aside")]);
    scene.addon("middle", "requires: [{name: base}, {name: kinds}]", &[&marker("middle")]);
    scene.addon("top", "requires: [{name: middle}]", &[&marker("top")]).fitout("apply .").exits(1);
    let ui = Ui::start(scene.command("ui"));

    let page = ui.until("", "base CreateFailed").says("Holds up 2 add-ons: middle, top").says("3 Active");
    let page = page.says(&scene.expand("user needs kinds (inferred): uses the API group $ID.example.com"));
    let page = page.says("top needs middle (declared): requires middle");
    assert_eq!(page.find(r#"class="edge inferred"[^>]* data-edge="([^"]*)""#), ["user:kinds"]);
    assert_eq!(page.find(r#"data-root="([^"]*)""#), ["base"]);

    let page = ui.get("graph?name=top").says("top Waiting needs middle Waiting needs base CreateFailed Root cause");
    assert_eq!(page.find(r#"class="edge \w+ lit"[^>]* data-edge="([^"]*)""#), ["middle:base", "top:middle"]);
    assert_eq!(page.find(r#"class="node \w+ lit root"[^>]* data-name="([^"]*)""#), ["base"]);
    assert_eq!(scene.fitout("why top -o json").ok().json()["rootCauses"][0], "base");
}

#[test]
fn an_add_on_that_has_not_started_shows_the_inferred_edge_that_it_waits_on() {
    let scene = Scene::new();
    scene.addon("network", "provides: [cni]", &[&stuck("network", "")]).addon("app", "", &[&deployment("app", "", "")]);
    let (ui, apply) = (Ui::start(scene.command("ui")), scene.spawn("apply ."));
    ui.until("", "app needs network (inferred): waits for the pod network from network");
    ui.until("graph?name=app", "needs network Creating, stuck Root cause").says("ImagePullBackOff");
    release(&scene, "app=network");
    apply.finish().ok();
}

#[test]
fn the_timeline_has_the_last_run_that_changed_something_and_its_critical_path() {
    let scene = Scene::new();
    scene.chart("first", "", &[&deployment("first", "", HELD)]).addon("aside", "", &[&marker("aside")]);
    let slow = deployment("second", "", "sandbox.fitout.dev/ready-after: 1s");
    scene.chart("second", "requires: [{name: first}]", &[&slow]);
    let (ui, apply) = (Ui::start(scene.command("ui")), scene.spawn("apply . -o json"));
    ui.until("timeline", "second Waiting");
    ui.until("timeline", "aside Active");
    ui.until("timeline", "first Creating").says("Running for").says("Applying or turning ready");
    release(&scene, "app=first");
    assert_eq!(apply.finish().ok().json()["criticalPath"].to_string(), r#"["first","second"]"#);

    let page =
        ui.until("timeline", "second Active").says("Critical path: first → second").says("worked on 3 of 3 add-ons");
    assert_eq!(page.find(r#"<tr class="critical" data-name="([^"]*)""#), ["first", "second"]);
    let timing = |name| scene.status(name)["timing"].take();
    let (first, second) = (timing("first"), timing("second"));
    let marks = second["marks"].as_array().unwrap();
    let at = |activity: &str| marks.iter().find(|it| it["activity"] == activity).unwrap()["atMillis"].as_u64().unwrap();
    assert!(
        [at("Rendering"), at("Waiting"), first["endedMillis"].as_u64().unwrap(), at("Applying"), at("TurningReady")]
            .is_sorted()
    );
    assert_eq!((&second["after"], &second["began"]), (&Value::from("first"), &first["began"]));

    assert_at_rest(&scene);
    scene.kubectl("delete configmap aside");
    scene.fitout("apply .").ok().says("repaired");
    assert_eq!(timing("aside")["began"], first["began"]);
    scene.addon("aside", "", &[&config_map("aside", "", "a: c")]).fitout("apply .").ok();
    ui.until("timeline", "worked on 1 of 3 add-ons").says("Critical path: aside");
}

#[test]
fn an_add_ons_page_has_its_objects_drift_history_and_diff() {
    let scene = Scene::new();
    let spec = "tags: {team: edge}\nresolveConflicts: Preserve";
    let settings = |size| config_map("settings", "", &format!("size: {size}, colour: red, shape: round"));
    scene.chart("web", spec, &[&settings("small"), &marker("old")]).fitout("apply .").ok();
    scene.chart("web", spec, &[&settings("large"), &marker("new"), &deployment("web", "", "")]).fitout("apply .").ok();
    scene.kubectl(r#"patch configmap settings -p '{"data": {"colour": "blue", "shape": null}}'"#);
    scene.kubectl("delete configmap new");
    let (ui, words) = (Ui::start(scene.command("ui")), |text| scene.expand(text));

    ui.until("addon?name=web", "web Degraded, drifted")
        .says("Version 1.0.0 Revision 2 Source chart web")
        .says("team=edge")
        .says(&words("K8sResourceNotFound ConfigMap $ID/new: it has been deleted"))
        .says(&words("ConfigMap $ID/new Missing"))
        .says(&words("Deployment $ID/web Healthy"))
        .says(&words("What happened ConfigMap $ID/settings .data.shape removed Preserved fields"))
        .says(&words("ConfigMap $ID/settings .data.colour changed by kubectl-patch Objects"))
        .says("2 1.0.0 Upgrade Healthy")
        .says("1 1.0.0 Install Healthy");
    ui.get("addon?name=web&from=1&to=2")
        .says("ConfigMap new + added ConfigMap old − removed")
        .says("~ changed .data.size - small + large");
    ui.get("addon?name=web&from=1&to=9").says("web has no revision 9 on record");
}

#[test]
fn the_list_is_filtered_and_a_wrong_link_says_what_is_wrong() {
    let scene = Scene::new();
    scene.addon("good", "tags: {team: 'a,b'}", &[&marker("good")]).addon(
        "bad",
        "tags: {team: c}",
        &[&failing("bad", "")],
    );
    scene.fitout("apply .").exits(1);
    let ui = Ui::start(scene.command("ui"));
    ui.until("addons", "bad CreateFailed");
    let names = |query: &str| ui.get(&format!("addons?{query}")).find(r#"<tr data-name="([^"]*)""#).join(" ");
    let queries = [
        "search=&label=&tag=&status=",
        "status=trouble",
        "status=Active",
        "tag=team%3Da,b",
        "tag=team",
        "tag=team!%3Dc",
        "search=OO",
    ];
    assert_eq!(queries.map(names), ["bad good", "bad", "good", "good", "bad good", "good", "good"]);

    for (view, code, words) in [
        ("addon?name=goood", 404, "did you mean good ?"),
        ("addons?status=Activ", 404, "did you mean Active ?"),
        ("addon?name=good&from=x", 400, "this link is damaged"),
        ("graph?cluster=a", 404, "There is no cluster named a"),
        ("fleet", 404, "fitout ui --hub"),
        ("nothing", 404, "There is no such view"),
    ] {
        assert_eq!(ui.get(view).says(words).code, code, "{view}");
    }
}

#[test]
fn an_upgrade_that_waits_is_held_up_and_a_run_that_only_waits_is_still_running() {
    let scene = Scene::new();
    scene.addon("base", "", &[&marker("base")]).addon("app", "requires: [{name: base}]", &[&marker("app")]);
    scene.fitout("apply .").ok();
    scene.addon("base", "", &[&failing("base", "")]).addon("app", "requires: [{name: base}]", &[&marker("other")]);
    scene.fitout("apply .").exits(1);
    let ui = Ui::start(scene.command("ui"));
    ui.until("", "Holds up 1 add-on: app").says("Active, upgrade waits");

    scene.addon("late", "requires: [{cluster: {api: never.example.com/v1}}]", &[&marker("late")]);
    let apply = scene.spawn("apply . --only late --report report.html");
    ui.until("timeline", "Running for").says("late Waiting");
    drop(apply);
    Page::of_file(&scene.path().join("report.html")).says("did not get to write this report");
}
