use fitout_sandbox::Tool;
use serde_json::json;

use crate::common::{TEMPLATES, repository};
use crate::support::yaml::config_map;
use crate::support::{Ran, Scene, tool};

const PLATFORM: &str = "
environments:
  prod:
    values: [prod.yaml]
---
repositories: [{name: shop, url: REPOSITORY}]
helmDefaults: {timeout: 90}
templates:
  usual: {namespace: $ID}
releases:
  - name: db
    chart: ./charts/store
    inherit: [{template: usual}]
    values: [db.yaml]
    strategicMergePatches:
      - {apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {minReadySeconds: 0, revisionHistoryLimit: 3}}
  - name: web
    chart: shop/app
    version: {{ .Values.version }}
    inherit: [{template: usual}]
    needs: [db]
    values: [web.yaml.gotmpl, more.yaml.gotmpl, {ports: [{port: 80}]}]
    set:
      - {name: 'ports[0].port', value: 8080}
      - {name: zones, values: [a, 1, '007']}
      - {name: greeting, value: 'a,b ${vars.name}'}
    setString: [{name: build, value: 12}]
  - {name: extra, namespace: $ID, chart: shop/app, version: 1.0.0, condition: extra.enabled}
";

const WEB: &str = "
replicas: {{ .Values.size }}
host: {{ .Release.Name }}.{{ .Environment.Name }}.{{ readFile \"domain.txt\" }}
answer: no
auth: {password: ref+file://password.txt}
";

#[test]
fn what_helmfile_installed_is_imported_and_applied_with_no_restart_and_then_upgraded() {
    let (scene, server) = (Scene::new(), repository());
    scene.local_chart("charts/store", TEMPLATES).write("db.yaml", "# One is enough.\nreplicas: 1\n");
    scene.write("helmfile.yaml.gotmpl", &PLATFORM.replace("REPOSITORY", &server.repository()));
    scene.write("prod.yaml", "{size: 2, version: 1.0.0, extra: {enabled: false}}").write("web.yaml.gotmpl", WEB);
    // To Helm this is a boolean, and in a file that Helmfile rewrites for its `ref+` it is text.
    scene.write("more.yaml.gotmpl", "debug: no");
    scene.write("domain.txt", "example.com").write("password.txt", "correct-horse");
    let folders = [Tool::Helm, Tool::Kustomize].map(|it| tool(it).parent().unwrap().to_owned());
    let mut sync = scene.program(tool(Tool::Helmfile), "--environment prod sync");
    Ran::of(sync.env("PATH", std::env::join_paths(folders).unwrap()).env("HELMFILE_UPGRADE_NOTICE_DISABLED", "1")).ok();

    let ran = scene.fresh("import helmfile . -e prod -o json").ok().omits("correct-horse");
    let values = json!({
        "replicas": 2, "host": "web.prod.example.com", "debug": false, "answer": "no", "ports": [{"port": 8080}],
        "zones": ["a", 1, "007"], "greeting": "a,b $${vars.name}", "build": "12",
    });
    let expected = json!({
        "source": {"chart": {"repo": server.repository(), "name": "app", "version": "1.0.0"}},
        "namespace": scene.id, "adopt": true, "requires": [{"name": "db"}], "timeout": "1m30s",
        "valuesFrom": [{"kind": "Secret", "name": "web-imported-values"}], "values": values,
    });
    assert_eq!(ran.spec("web"), expected);
    assert_eq!([&ran.spec("db")["valuesFiles"], &ran.spec("extra")["enabled"]], [&json!(["db.yaml"]), &json!(false)]);
    ran.says("helmfile.yaml.gotmpl:17: secret values of the release `web` are not written: `auth.password`")
        .says("with 1 note");

    scene.fresh("import helmfile . -e prod --create-secrets --out out").ok().says("with 0 notes");
    scene.assert_moves_in(2);
    scene.assert_upgrades("web");
}

#[test]
fn each_form_of_chart_and_need_is_carried_over_or_named() {
    let scene = Scene::offline();
    scene.write("raw/a.yaml", &config_map("a", "", "")).local_chart("chart", &config_map("b", "", ""));
    scene.write(
        "helmfile.d/10-base.yaml",
        "
repositories:
  - {name: registry, url: '127.0.0.1:1/charts', oci: true, username: me, password: hunter2}
  - {name: cloned, url: 'git+https://127.0.0.1:1/team/repo@charts?ref=v1'}
  - {name: bucket, url: 's3://bucket/charts'}
helmDefaults: {atomic: true, force: true}
releases:
  - {name: agent, namespace: one, chart: registry/agent, version: 1.0.0, labels: {tier: base}}
  - {name: agent, namespace: two, chart: 'oci://127.0.0.1:1/charts/agent:2.0.0'}
  - {name: cloned, namespace: one, chart: cloned/tool}
  - {name: stored, namespace: one, chart: bucket/tool}
  - {name: raw, namespace: one, chart: ../raw}
",
    );
    scene.write(
        "helmfile.d/20-apps.yaml",
        "
releases:
  - name: web
    namespace: two
    chart: ../chart
    needs: [agent, one/agent, one/stored]
    postRenderer: ./render.sh
    historyMax: 3
    missingFileHandler: Debug
    values: [absent.yaml]
    jsonPatches: [{target: {kind: ConfigMap}, patch: [{op: add, path: /data, value: {a: b}}]}]
  - {name: loose, chart: mine/tool}
",
    );
    let ran = scene.fresh("import helmfile helmfile.d -o json").ok().omits("hunter2");
    let source = |name| ran.spec(name)["source"].take();
    let agent = |version| json!({"chart": {"repo": "oci://127.0.0.1:1/charts", "name": "agent", "version": version}});
    assert_eq!([source("one-agent"), source("two-agent")], [agent("1.0.0"), agent("2.0.0")]);
    let git = json!({"url": "https://127.0.0.1:1/team/repo", "ref": "v1"});
    assert_eq!(source("cloned"), json!({"git": git, "chart": {"path": "charts/tool"}}));
    assert_eq!(
        [source("raw"), source("web")],
        [json!({"manifests": {"path": "raw"}}), json!({"chart": {"path": "chart"}})]
    );
    let first = ran.item("one-agent");
    assert_eq!(first["metadata"]["labels"], json!({"tier": "base"}));
    assert_eq!([&first["spec"]["name"], &first["spec"]["onFailure"]], ["agent", "Rollback"]);
    let requires = json!([{"name": "two-agent"}, {"name": "one-agent"}, {"name": "stored", "optional": true}]);
    assert_eq!(ran.spec("web")["requires"], requires);
    assert_eq!(ran.spec("web")["patches"][0]["target"], json!({"kind": "ConfigMap"}));
    ran.says("10-base.yaml: the Helmfile: `helmDefaults.force` is not carried over")
        .says("`repositories.registry` has a login")
        .says("10-base.yaml:11: release `stored`: Fitout cannot read the chart repository s3://bucket/charts")
        .says("20-apps.yaml:3: release `web`: `postRenderer` is not carried over")
        .says("20-apps.yaml:3: release `web`: `historyMax` is not carried over")
        .says("no helmfile declares the repository `mine` of the chart `tool`")
        .says("release `loose`: it names no namespace");

    let ran = scene.fresh("import helmfile . -l name=loose --repo mine=https://127.0.0.1:1/mine -o json").ok();
    assert_eq!(ran.names(), ["loose"]);
    assert_eq!(
        ran.spec("loose")["source"]["chart"],
        json!({"repo": "https://127.0.0.1:1/mine", "name": "tool", "version": "*"})
    );
    ran.says("has no exact chart version");
}

#[test]
fn nested_helmfiles_keep_their_own_folders_and_get_the_flags() {
    let scene = Scene::offline();
    let nested = "helmfiles: [{path: 'teams/*/helmfile.yaml.gotmpl', values: [{size: {{ .Values.size }} }]}]";
    scene.write("all.gotmpl", nested);
    for team in ["a", "b"] {
        let release =
            format!("{{name: {team}, namespace: n, chart: ./c, values: [v.yaml, {{size: {{{{ .Values.size }}}} }}]}}");
        scene.write(&format!("teams/{team}/helmfile.yaml.gotmpl"), &format!("releases:\n- {release}"));
        scene.write(&format!("teams/{team}/v.yaml"), &format!("team: {team}"));
        scene.local_chart(
            &format!("teams/{team}/c"),
            &config_map(team, "", "v: '{{ .Values.team }} {{ .Values.size }}'"),
        );
    }
    scene.fresh("import helmfile all.gotmpl --out new/out -- --state-values-set size=3").ok().says("with 0 notes");
    assert!(scene.read("new/out/a.yaml").contains("../../teams/a/v.yaml"));
    scene.fresh("render new/out").ok().says("v: a 3").says("v: b 3");
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let scene = Scene::offline();
    let refused = |text: &str| {
        let ran = scene.write("helmfile.yaml.gotmpl", text).fresh("import helmfile . --out out").exits(2);
        assert!(!scene.path().join("out").exists());
        ran
    };
    let with_values = |file| format!("releases:\n- {{name: web, namespace: n, chart: a/b, values: [{file}]}}");
    scene.fresh("import helmfile .").exits(2).says("nothing here looks like a Helmfile");
    scene.fresh("import helmfile absent.yaml").exits(2).says("absent.yaml: there is no such file");
    scene.write("flux.yaml", "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}}");
    scene.fresh("import helmfile flux.yaml").exits(2).says("looks like Flux's objects").says("fitout import flux");
    refused("releases: [{{ .Values.absent }}]").says("helmfile.yaml.gotmpl: helmfile failed").says("absent");
    refused(&with_values("absent.yaml")).says("helmfile.yaml.gotmpl:2: release `web`: there is no file absent.yaml");
    scene.write("list.yaml", "- a").write("broken.yaml.gotmpl", "a: {{ .Values.nothing }}");
    refused(&with_values("list.yaml")).says("list.yaml:1:1: values must be a map");
    refused(&with_values("broken.yaml.gotmpl")).says("broken.yaml.gotmpl: helmfile failed").says("nothing");
    scene.fresh("import helmfile . -e staging").exits(2).says("check --environment");
}

#[test]
fn a_map_that_a_later_layer_replaces_does_not_come_back() {
    let scene = Scene::offline();
    scene.local_chart("c", &config_map("c", "", "")).write("v.yaml", "{a: {x: 5}, b: 1}").write(
        "helmfile.yaml",
        "
releases:
  - {name: dropped, namespace: n, chart: ./c, values: [v.yaml, {a: null}, {a: {z: 1}}]}
  - {name: merged, namespace: n, chart: ./c, values: [v.yaml, {a: {z: 1}}]}",
    );
    let ran = scene.fresh("import helmfile . -o json").ok();
    let dropped = ran.spec("dropped");
    assert_eq!([&dropped["valuesFiles"], &dropped["values"]], [&json!(null), &json!({"a": {"z": 1}, "b": 1})]);
    assert_eq!(ran.spec("merged")["valuesFiles"], json!(["v.yaml"]));
}
