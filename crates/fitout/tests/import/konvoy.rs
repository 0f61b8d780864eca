use serde_json::json;

use crate::common::{KONVOY, edited, given, line_of};
use crate::servers::{Guard, Server, package};
use crate::support::{Ran, Scene};

const CLUSTER: &str = "
apiVersion: konvoy.mesosphere.io/v1beta2
kind: ClusterProvisioner
metadata: {name: prod}
spec: {provider: aws}
---
apiVersion: konvoy.mesosphere.io/v1beta2
kind: ClusterConfiguration
metadata: {name: prod}
spec:
  addons:
    - configRepository: https://example.com/addons
      configVersion: stable
      addonRepository: {image: example.com/mirror}
      addonsList:
        - {name: certs, enabled: true}
        - {name: gateway, enabled: true}
        - {name: search, enabled: true, values: '{zones: [c], disk: {iops: 3000}}'}
        - {name: login, enabled: false}
        - {name: portal, enabled: true}
";

fn record(name: &str, revision: &str, spec: &str) -> String {
    format!(
        "apiVersion: kubeaddons.mesosphere.io/v1beta1
kind: Addon
metadata:
  name: {name}
  labels: {{kubeaddons.mesosphere.io/name: {name}}}
  annotations: {{catalog.kubeaddons.mesosphere.io/addon-revision: '{revision}'}}
spec: {{{spec}}}
---
"
    )
}

fn chart(version: &str) -> String {
    format!("chartReference: {{chart: app, repo: 'https://charts.example.com', version: {version}}}")
}

/// A repository with the chart `app`, and a scene whose records name it.
fn served(records: &str) -> (Scene, Server) {
    let server = Server::without_tls(Guard::Open);
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}, \
                    data: {text: {{ .Values.text | default \"\" | toJson }} }}";
    server.add_chart("app", "1.0.0", &package("app", "1.0.0", &[("templates/all.yaml", template.as_bytes())]));
    (given(&edited(records, "https://charts.example.com", &server.repository())), server)
}

fn fitout(scene: &Scene, arguments: &str) -> Ran {
    Ran::of(&mut scene.with_own_cache(arguments))
}

#[test]
fn the_records_pass_check_with_their_edges_and_their_text() {
    let (scene, _server) = served(KONVOY);
    scene.fitout("import konvoy in.yaml --provider aws --out addons").ok();
    fitout(&scene, "check addons").ok().says("No problems in 5 add-ons");

    let graph = fitout(&scene, "graph addons -o json").ok().json();
    let edges = graph["edges"].as_array().unwrap().iter().map(|it| json!([it["from"], it["to"]]));
    let mut edges: Vec<_> = edges.collect();
    edges.sort_by_key(ToString::to_string);
    assert_eq!(json!(edges), json!([["gateway", "certs"], ["login", "search"], ["search", "gateway"]]));

    let rendered = fitout(&scene, "render addons -o json").ok().item("ConfigMap", "search-kubeaddons");
    assert_eq!(rendered["data"]["text"], r#"{{ template "search.name" . }} ${cluster.name} $${vars.x} ${HOME}"#);
}

#[test]
fn labels_become_requirements_and_the_release_keeps_its_place() {
    let ran = given(KONVOY).fitout("import konvoy in.yaml -o json").ok();
    assert_eq!(
        ran.spec("certs"),
        json!({
            "source": {"chart": {"repo": "https://charts.example.com", "name": "app", "version": "v1.0.0"}},
            "name": "certs-kubeaddons",
            "namespace": "certs",
            "adopt": true,
            "requires": [{"cluster": {"version": ">=1.16.0"}}],
        })
    );
    assert_eq!(ran.item("Addon", "certs")["metadata"]["annotations"]["sidecar.istio.io/inject"], "false");
    let gateway = ran.spec("gateway");
    assert_eq!((&gateway["namespace"], &gateway["provides"]), (&json!("kubeaddons"), &json!(["ingresscontroller"])));
    assert_eq!(gateway["requires"][0]["matchLabels"]["kubeaddons.mesosphere.io/certs"], "v1");
    let needs = json!([{"provides": "ingresscontroller"}, {"cluster": {"defaultStorageClass": true}}]);
    assert_eq!(ran.spec("search")["requires"], needs);
    assert_eq!(ran.spec("login")["requires"], json!([{"name": "search"}]));
    ran.says_at(&line_of(KONVOY, "upgrade-strategy"), "upgrades in place")
        .says_at(&line_of(KONVOY, "elsewhere"), "is not where the add-on is installed")
        .says_at(&line_of(KONVOY, "valuesRemap"), "is not applied")
        .says("the provider defaults of 2 records are not applied")
        .says("with 4 notes");
}

#[test]
fn a_name_that_no_label_has_is_not_met_by_the_record_of_that_name() {
    let records =
        edited(KONVOY, "{kubeaddons.mesosphere.io/name: search}", "{kubeaddons.mesosphere.io/name: settings}");
    let ran = given(&records).fitout("import konvoy in.yaml -o json").ok().says("no enabled one has that");
    assert_eq!(ran.spec("login")["requires"], json!([{"matchLabels": {"kubeaddons.mesosphere.io/name": "settings"}}]));
}

#[test]
fn a_provider_decides_what_is_enabled_and_adds_its_values() {
    let scene = given(KONVOY);
    let aws = scene.fitout("import konvoy in.yaml --provider aws -o json").ok();
    assert_eq!(aws.spec("search")["values"]["disk"], json!({"class": "gp3", "size": "10Gi"}));
    let docker = scene.fitout("import konvoy in.yaml --provider docker -o json").ok();
    let enabled = ["gateway", "search", "login"].map(|name| docker.spec(name)["enabled"] != false);
    assert_eq!(enabled, [true, false, false]);
    scene.fitout("import konvoy in.yaml --provider asw").exits(2).says("aws, azure");
}

#[test]
fn cluster_yaml_picks_the_add_ons_and_the_cluster_wide_values_go_on_top() {
    let scene = given(KONVOY);
    let values = "{ingress: {auth: {auth-url: 'http://auth'}}}";
    let remap = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "kubeaddons-remap-values"},
        "data": {"values": values},
    });
    scene.write("cluster.yaml", CLUSTER).write("remap.json", &remap.to_string());
    let ran = scene.fitout("import konvoy . -o json").ok().omits("valuesRemap");
    let values = ran.spec("search")["values"].take();
    assert_eq!((&values["disk"], &values["zones"]), (&json!({"size": "10Gi", "iops": 3000}), &json!(["c"])));
    assert_eq!(values["annotations"], json!({"example.com/auth-url": "http://auth"}));
    assert_eq!(["certs", "login", "settings"].map(|name| ran.spec(name)["enabled"] != false), [true, false, false]);
    ran.says_at("cluster.yaml:20:", "no record is named `portal`").says_at("cluster.yaml:14:", "addonRepository");
    scene.fitout("import konvoy cluster.yaml").exits(2).says("configRepository");
}

#[test]
fn the_newest_revision_wins_by_version_then_counter_then_file() {
    let scene = Scene::offline();
    let revisions = ["1.9.0-30", "1.10.0-beta6", "v1.10.0-9", "1.10.0", "1.10.0-10"];
    for (index, revision) in revisions.iter().enumerate() {
        scene.write(&format!("in/app-{}.yaml", 9 - index), &record("app", revision, &chart(&format!("1.0.{index}"))));
    }
    let version = |ran: Ran| ran.spec("app")["source"]["chart"]["version"].take();
    assert_eq!(version(scene.fitout("import konvoy in -o json").ok().says("4 older records")), "1.0.4");
    scene.write("in/app-10.yaml", &record("app", "1.10.0-10", &chart("1.10")));
    assert_eq!(version(scene.fitout("import konvoy in -o json").ok()), "1.10");
    scene.write("other/app-10.yaml", &record("app", "1.10.0-10", &chart("2.0.0")));
    scene.fitout("import konvoy in other").exits(2).says("neither has a newer revision");
}

#[test]
fn a_kudo_operator_is_named_and_does_not_hold_up_the_rest() {
    let operator = "kudoReference: {package: queue-operator, version: 0.3.0, parameters: 'TLS: true'}";
    let user = format!("{}, requires: [{{matchLabels: {{kubeaddons.mesosphere.io/name: queue}}}}]", chart("1.0.0"));
    let (scene, _server) = served(&(record("queue", "1.0.0-1", operator) + &record("user", "1.0.0-1", &user)));
    let ran = scene.fitout("import konvoy in.yaml -o json").ok().says_at("in.yaml:7:", "`queue-operator` 0.3.0");
    assert_eq!((&ran.spec("queue")["enabled"], &ran.spec("queue")["values"]), (&json!(false), &json!({"TLS": true})));
    assert_eq!(ran.spec("user")["requires"], json!([{"name": "queue", "optional": true}]));
    scene.write("out.json", &ran.stdout);
    fitout(&scene, "check out.json").ok().says("1 add-on");
}

#[test]
fn a_missing_repository_is_named_and_no_login_is_written() {
    let with = |name, chart| record(name, "1-1", &format!("chartReference: {{version: 1.0.0, {chart}}}"));
    let private = with("c", "chart: app, repo: 'https://me:hunter2@example.com/charts'");
    let scene = given(&[with("a", "chart: stable/search"), with("b", "chart: team/app"), private].concat());
    let ran = scene.fitout("import konvoy in.yaml -o json").ok().omits("hunter2").says("has a login");
    let repo = |ran: &Ran, name| ran.spec(name)["source"]["chart"]["repo"].take();
    assert_eq!([repo(&ran, "a"), repo(&ran, "c")], ["https://charts.helm.sh/stable", "https://example.com/charts"]);
    assert_eq!(
        (&ran.spec("a")["source"]["chart"]["name"], &ran.spec("b")["enabled"]),
        (&json!("search"), &json!(false))
    );
    ran.says("no repository for `stable/search`").says("no repository for `team/app`");
    let ran = scene.fitout("import konvoy in.yaml --default-repo https://example.com/all -o json").ok();
    assert_eq!(repo(&ran, "b"), "https://example.com/all");
    scene.fitout("import konvoy in.yaml --default-repo https://me:hunter2@example.com").exits(2).omits("hunter2");
}

#[test]
fn every_mistake_is_reported_at_once_with_its_place() {
    let records = edited(KONVOY, "zones: [a, b]", "zones: [a, hunter2");
    let records = edited(&records, "v1.16.0", "sixteen");
    let records = edited(&records, "cloudProvider: []", "cloudProvider: aws");
    let records = records + "---\n" + &record("bare", "1-1", "namespace: x");
    let ran = given(&records).fitout("import konvoy in.yaml").exits(2).omits("hunter2");
    assert_eq!(ran.stdout, "");
    ran.says("`spec.chartReference.values` is not valid")
        .says_at(&line_of(&records, "sixteen"), "is not valid")
        .says_at(&line_of(&records, "cloudProvider: aws"), "must be a list, but is a string")
        .says("must have one of `chartReference` and `kudoReference`")
        .says("4 errors");
}
