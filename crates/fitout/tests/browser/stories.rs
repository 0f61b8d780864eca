//! What a person does with the pages.

use serde_json::json;

use crate::chromium::{Browser, ENTER, ESCAPE};
use crate::support::Scene;
use crate::support::fleet::Fleet;
use crate::support::order::{HELD, failing, marker, release};
use crate::support::ui::Ui;
use crate::support::yaml::deployment;

fn file(scene: &Scene) -> String {
    format!("file://{}", scene.path().join("report.html").display())
}

/// `top` needs `middle`, which needs `base`, which fails.
fn broken() -> Scene {
    let scene = Scene::new();
    scene.addon("base", "", &[&failing("base", "")]).addon("aside", "tags: {team: '<b>'}", &[&marker("aside")]);
    scene.addon("middle", "requires: [{name: base}, {name: aside}]", &[&marker("middle")]);
    scene.addon("top", "requires: [{name: middle}]", &[&marker("top")]).fitout("apply . --report report.html").exits(1);
    scene
}

pub(crate) fn install() {
    let scene = Scene::new();
    scene.chart("base", "", &[&deployment("base", "", HELD)]);
    scene.chart("app", "requires: [{name: base}]", &[&deployment("app", "", HELD)]);
    let (ui, browser) = (Ui::start(scene.command("ui")), Browser::start());
    browser.open(&ui.link).until_says("main", "No add-ons are installed").value("window.isSamePage = true");
    let apply = scene.spawn("apply .");
    browser.until(".node", "aria-label", "base: Creating · 1.0.0 app: Waiting · 1.0.0");
    browser.until_says(".trouble", "Holds up 1 add-on: app").click("summary").tab_to(".node[data-name=app]");
    release(&scene, "app=base");
    browser.until(".node", "aria-label", "base: Active · 1.0.0 app: Creating · 1.0.0");
    release(&scene, "app=app");
    browser.until(".node.good", "data-name", "base app").until_says("aside", "Nothing is blocked");
    apply.finish().ok();

    let kept = "[window.isSamePage, document.activeElement.dataset.name, document.querySelector('details').open]";
    assert_eq!(browser.value(kept), json!([true, "app", true]));
    browser.click("nav a[href=timeline]").until("tr.critical", "data-name", "base app").assert_no_errors();
}

pub(crate) fn root_cause() {
    let scene = broken();
    let (ui, browser) = (Ui::start(scene.command("ui")), Browser::start());
    for address in [ui.link.clone(), file(&scene)] {
        browser.open(&address).until(".trouble", "data-root", "base").tab_to(".node[data-name=top]").press(ENTER);
        let is_lit = || {
            browser.until(".node.lit", "data-name", "base middle top").until(
                ".edge.lit",
                "data-edge",
                "middle:base top:middle",
            );
            browser.until(".node.root", "data-name", "base").until_says(".chain .root", "exited with 1");
        };
        is_lit();
        let link = browser.value("location.href");
        browser.open("about:blank").open(link.as_str().unwrap());
        is_lit();
        browser.press(ESCAPE).until(".node.lit", "data-name", "").until(".trouble", "data-root", "base");
        browser.tab_to(".trouble h3 a").press(ENTER).until("h1", "text", "base").until_says(".objects", "Failing");
        browser.assert_no_errors();
    }
}

pub(crate) fn matrix() {
    let fleet = Fleet::own();
    let _hub = fleet.run("");
    for (cluster, stage) in [("a", "dev"), ("b", "prod")] {
        fleet.register(cluster);
        fleet.patch(&format!("cluster/{cluster}"), json!({"metadata": {"labels": {"env": stage}}}));
    }
    fleet.declare("dns", "clusters: {}\nversion: 1.2.3\ntags: {team: network}", &[&marker("dns")]);
    fleet.declare("logs", "clusters: {}\ntags: {team: data}", &[&marker("logs")]);
    let (ui, browser) = (Ui::start(fleet.command("ui -n $ID")), Browser::start());
    browser.open(&ui.link).until("td", "data-status", "Active Active Active Active").until_says("td", "1.2.3");
    fleet.member("b").patch("configmap/logs", json!({"data": {"a": "edited"}}));
    browser.until("td", "data-status", "Degraded Active Active Active").until_says(".trouble", "On 1 cluster: b");
    fleet.fitout("report -n $ID --out report.html").ok();

    for address in [ui.link.clone(), file(&fleet)] {
        let shows =
            |clusters, addons| browser.until("tbody tr", "data-name", clusters).until("thead a", "text", addons);
        let afresh = || {
            browser.open("about:blank").open(&address);
            shows("b a", "logs dns")
        };
        afresh().click("input[name=label]").press("env=dev").until("tbody tr", "data-name", "a");
        afresh().click("input[name=tag]").press("team=network").until("thead a", "text", "dns");
        afresh().click(".counts a[data-filter=Degraded]");
        shows("b", "logs");
        afresh().tab_to("select[name=status]").press("Degraded");
        shows("b", "logs").click("td a").until_says(".issues", "ConfigurationConflict").assert_no_errors();
    }
    browser.open(&format!("{}fleet?label=env%3Dprod&tag=team%3Dnetwork", ui.link)).until(
        "td a",
        "href",
        "addon?cluster=b&name=dns",
    );
}

pub(crate) fn reconnection() {
    let scene = Scene::new();
    scene.addon("app", "", &[&marker("app")]).fitout("apply .").ok();
    let start = |listen: &str, token: &str| {
        let mut command = scene.command(&format!("ui --listen {listen}"));
        command.env("FITOUT_UI_TOKEN", token.repeat(16));
        Ui::start(command)
    };
    // No other program takes ports on this address.
    let (ui, browser) = (start("127.78.0.1:0", "a"), Browser::start());
    let open = |_| {
        let window = browser.post("/window/new", json!({"type": "window"}));
        browser.post("/window", json!({"handle": window["handle"]}));
        browser.open(&ui.link).until_says(".counts", "1 Active");
        json!({"handle": window["handle"]})
    };
    let windows: Vec<_> = (0..10).map(open).collect();
    scene.kubectl("delete configmap app");
    for window in windows {
        browser.post("/window", window);
        browser.until_says(".counts", "1 Degraded");
    }

    let address = ui.address().to_owned();
    drop(ui);
    browser.until_says("#offline", "Stale").until_says(".counts", "1 Degraded");
    let other = start(&address, "b");
    browser.until_says("#offline", "open the link that it has printed");
    drop(other);
    scene.fitout("apply .").ok();
    let _again = start(&address, "a");
    browser.until_says(".counts", "1 Active").until("#offline", "text", "");
}

pub(crate) fn appearance() {
    let scene = broken();
    let (ui, browser) = (Ui::start(scene.command("ui")), Browser::start());
    ui.until("", "CreateFailed");
    browser.emulate(
        "setDeviceMetricsOverride",
        json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false}),
    );
    let live = ["graph?name=top", "timeline", "addons", "addon?name=base"].map(|view| format!("{}{view}", ui.link));
    for (scheme, is_dark) in [("light", false), ("dark", true)] {
        browser.emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}));
        for address in live.iter().chain([&file(&scene)]) {
            let red = |property| format!("+getComputedStyle(document.body).{property}.match(/\\d+/)[0]");
            let look =
                format!("[document.documentElement.scrollWidth <= 360, {} < {}]", red("backgroundColor"), red("color"));
            assert_eq!(browser.open(address).value(&look), json!([true, is_dark]), "{address}");
        }
    }
    browser.assert_no_errors();
}
