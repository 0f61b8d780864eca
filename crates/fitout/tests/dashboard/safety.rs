//! Who gets a page, what a page may hold, and what the cluster is asked.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::support::Scene;
use crate::support::order::marker;
use crate::support::ui::{Page, Ui};
use crate::support::yaml::{config_map, deployment};

const VIEWS: [&str; 6] = ["", "graph?name=app", "timeline", "addons", "addon?name=app", "addon?name=app&from=1&to=2"];

#[test]
fn it_needs_the_token_and_a_loopback_name_and_only_reads() {
    let scene = Scene::new();
    scene.addon("app", "", &[&marker("app")]).fitout("apply .").ok();
    let ui = Ui::start(scene.command("ui"));
    assert!(ui.link.starts_with("http://127.0.0.1:") && ui.token() != Ui::start(scene.command("ui")).token());
    let (token, own) = (ui.token(), ui.address());
    ui.until("", "1 Active");
    for (line, host, code) in [
        (format!("GET /{token}/"), "localhost:9", 200),
        (format!("GET /{token}/"), "[::1]", 200),
        (format!("GET /{token}"), own, 303),
        (format!("GET /{token}/"), "example.com", 403),
        (format!("GET /{token}/"), "127.0.0.1.example.com", 403),
        (format!("GET /{token}/events"), "localhost.example.com", 403),
        ("GET /".to_owned(), own, 403),
        (format!("GET /{}/", &token[1..]), own, 403),
        (format!("GET /{}/events", "0".repeat(32)), own, 403),
        (format!("POST /{token}/graph"), own, 405),
        (format!("DELETE /{token}/addon?name=app"), own, 405),
    ] {
        let page = ui.ask(&line, host);
        assert_eq!((page.code, page.html.contains("Active")), (code, code == 200), "{line} {host}");
        assert!(page.head.contains("content-security-policy: default-src 'none';") && !page.head.contains("unsafe"));
        assert!(code != 403 || !(page.head + &page.html).contains(token));
    }
    assert_eq!(scene.writes_during(|| VIEWS.iter().for_each(|view| drop(ui.get(view)))), [""; 0]);
}

#[test]
fn it_refuses_an_address_off_loopback_a_weak_token_and_a_port_that_is_taken() {
    let scene = Scene::new();
    scene.fitout("ui --listen 0.0.0.0:0").exits(2).says("loopback only");
    crate::support::Ran::of(scene.command("ui").env("FITOUT_UI_TOKEN", "short")).exits(2).says("16 to 128");
    let ui = Ui::start(scene.command("ui"));
    scene.fitout(&format!("ui --listen {}", ui.address())).exits(1).says("cannot listen").says("--listen");
    scene.fitout("ui --context nowhere").exits(1).says("no context named `nowhere`");
}

#[test]
fn users_text_stays_text() {
    const TEXT: &str = "</title></text></svg><script>alert(1)</script><img src=x onerror=\"alert(1)\">";
    let scene = Scene::new();
    let (quoted, role) = (json!(TEXT), "<img src=x>");
    let role = format!("{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: '{role}'}}}}");
    scene.addon("base", "", &[&marker("base")]);
    let spec = format!("tags: {{{quoted}: {quoted}}}\nrequires: [{{name: base}}]");
    scene.addon("app", &spec, &[&role, &marker("app")]).fitout("apply .").ok();
    // The sandbox quotes this annotation in the pod's status.
    let pods = deployment("app", "", &format!("sandbox.fitout.dev/fail: {quoted}"));
    scene.addon("app", &spec, &[&role, &config_map("app", "", &format!("a: {quoted}")), &pods]);
    let mut apply = scene.spawn("apply . --report report.html");
    apply.until("InvalidSandboxAnnotation").signal(rustix::process::Signal::INT);
    apply.finish().exits(1);

    let ui = Ui::start(scene.command("ui"));
    ui.until("addon?name=app&from=1&to=2", "InvalidSandboxAnnotation").says(TEXT).says("<img src=x>");
    let typed = "%22%3E%3Cscript%3Ealert(1)%3C/script%3E";
    let asked = ["addons?search=", "addons?status=", "addon?name=", "graph?name=", "graph?cluster=", ""];
    let pages = asked.map(|view| ui.get(&format!("{view}{typed}"))).into_iter().chain(VIEWS.map(|view| ui.get(view)));
    for page in pages.chain([Page::of_file(&scene.path().join("report.html")).says(TEXT).says("interrupted")]) {
        page.omits("<script>alert").omits("<img src=x").omits("onerror=\"");
    }
}

#[test]
fn no_secret_and_nothing_from_values_from_appears() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    let set = |edition: u32| {
        let from = |kind, values: String| {
            let data = if kind == "Secret" { "stringData" } else { "data" };
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "values"}, data: {"values.yaml": values}})
                .to_string()
        };
        scene.write(".secret.json", &from("Secret", format!("password: hunter{edition}-private")));
        scene.write(".map.json", &from("ConfigMap", format!("{{host: db{edition}-private, port: 87{edition}}}")));
        scene.kubectl("apply -f .secret.json -f .map.json");
    };
    let chart = |edition: u32, pod: &str| {
        let data =
            "url: '{{ .Values.password }}@{{ .Values.host }}', port: '{{ .Values.port }}', open: '{{ .Values.open }}'";
        let secret = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: own}}, stringData: {{key: own{edition}-private}}}}"
        );
        let from = "valuesFrom: [{kind: Secret, name: values}, {kind: ConfigMap, name: values}]";
        let spec = format!("{from}\nvalues: {{open: shown{edition}}}");
        scene.chart("app", &spec, &[&config_map("app", "", data), &secret, &deployment("app", "", pod)]);
    };
    set(1);
    chart(1, "");
    scene.fitout("apply .").ok();
    set(2);
    chart(2, "sandbox.fitout.dev/fail: '{{ .Values.password }} {{ .Values.host }}'");
    let mut apply = scene.spawn("apply . --report report.html");
    apply.until("InvalidSandboxAnnotation").signal(rustix::process::Signal::INT);
    apply.finish().exits(1);

    let ui = Ui::start(scene.command("ui"));
    ui.until("addon?name=app&from=1&to=2", "is \"(hidden) (hidden)\"")
        .says(".data.open - shown1 + shown2")
        .says(".data.port a hidden value has changed")
        .says(".data.url a hidden value has changed");
    let report = Page::of_file(&scene.path().join("report.html")).says("(hidden) (hidden)").omits("shown2");
    VIEWS.map(|view| ui.get(view)).into_iter().chain([report]).for_each(|page| drop(page.omits("-private")));
    scene.fitout("status -o json").ok().says("(hidden)").omits("-private");
}

#[test]
fn ten_pages_hear_of_a_change_and_ask_the_cluster_no_more_than_one() {
    let scene = Scene::new();
    scene.addon("app", "", &[&marker("app")]).fitout("apply .").ok();
    scene.addon("app", "", &[&config_map("app", "", "a: c")]).fitout("apply .").ok();
    scene.kubectl("create clusterrolebinding $ID --clusterrole=cluster-admin --user=$ID");
    let ui = Ui::start(scene.command("ui --as $ID"));
    ui.until("addon?name=app&from=1&to=2", "- b + c");
    let reads = || {
        let events = scene.cluster().audit_events().unwrap().into_iter();
        // Watches end, and the server is asked whether it is there, by the clock.
        events.filter(|it| it.user == scene.id && it.verb != "watch" && !it.uri.starts_with("/version")).count()
    };
    // A request is logged after it is answered, and so at the latest before a later one.
    scene.kubectl("get configmaps");
    let before = reads();
    let listen = |_| BufReader::new(ui.send(&format!("GET /{}/events", ui.token()), ui.address())).lines();
    let mut pages: Vec<_> = (0..10).map(listen).collect();
    scene.kubectl("delete configmap app");
    for page in &mut pages {
        let mut events = page.map(Result::unwrap).filter(|line| line.starts_with("data:")).take(30);
        assert!(events.any(|_| ui.get("addon?name=app&from=1&to=2").text().contains("app Degraded")));
        VIEWS.iter().for_each(|view| assert_eq!(ui.get(view).code, 200));
    }
    assert_eq!(reads(), before);
}

#[test]
fn nor_where_a_pod_quotes_the_add_ons_own_secret_or_a_revision_was_rolled_back() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("create configmap values --from-literal 'values.yaml=host: db-private'");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {key: own-private}}";
    scene
        .addon("own", "", &[secret, &deployment("own", "", "")])
        .chart("app", "", &[&marker("app")])
        .fitout("apply .")
        .ok();
    let service = "{apiVersion: v1, kind: Service, metadata: {name: app, namespace: $ID-new}, spec: {type: '{{ .Values.host }}'}}";
    scene.chart("app", "valuesFrom: [{kind: ConfigMap, name: values}]\nonFailure: Rollback", &[service]);
    scene.fitout("apply .").exits(1).says("db-private");
    scene.kubectl("annotate pods -l app=own sandbox.fitout.dev/fail=own-private");

    let ui = Ui::start(scene.command("ui"));
    ui.until("addon?name=own", "is \"(hidden)\"").omits("-private");
    ui.until("addon?name=app", "Unsupported value: \"(hidden)\"").omits("-private");
}
