//! One folder for dev, stage and prod.

use serde_json::{Value, json};

use crate::common::{document, entry, manifest};
use crate::support::Scene;

const SHOWS_VALUES: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {all: {{ toJson .Values | quote }} }}";

fn clusters(scene: &Scene) {
    let all = [
        document("Cluster", "name: dev, labels: {env: dev}", "context: dev, vars: {domain: dev.example.com}"),
        document(
            "Cluster",
            "name: prod, labels: {env: prod, cloud: aws}",
            "context: prod, vars: {domain: example.com, account: 012345678901}",
        ),
        document("DeploymentConfig", "name: default", "vars: {domain: none, tier: base}"),
    ];
    scene.write("clusters.yaml", &all.concat());
}

fn rendered(scene: &Scene, cluster: &str) -> Vec<Value> {
    scene.fitout(&format!("render . -o json --cluster {cluster}")).ok().json()["items"].as_array().unwrap().clone()
}

fn values(scene: &Scene, cluster: &str) -> Value {
    let web = rendered(scene, cluster).into_iter().find(|it| it["metadata"]["name"] == "web").unwrap();
    serde_json::from_str(web["data"]["all"].as_str().unwrap()).unwrap()
}

#[test]
fn selectors_overrides_and_variables_give_each_cluster_its_own() {
    let scene = Scene::offline();
    clusters(&scene);
    let spec = "valuesFiles: ['values/${cluster.name}.yaml']
values: {host: 'web.${vars.domain}', where: '${cluster.labels.env}/${cluster.version}/${vars.tier}', size: 1, shell: '${HOME} $${vars.x}'}
clusters:
  overrides:
    - selector: {matchLabels: {env: prod}}
      valuesFiles: [big.yaml]
      values: {account: '${vars.account}'}
      patches: [{target: {kind: ConfigMap}, patch: 'metadata: {labels: {env: \"${cluster.name}\"}}'}]
    - {selector: {matchLabels: {fitout.dev/cluster: prod}}, values: {last: true}}";
    scene.chart("web", spec, &[SHOWS_VALUES]).write("big.yaml", "{size: 3, last: false}");
    scene.write("values/dev.yaml", "file: dev").write("values/prod.yaml", "file: prod");
    scene.write("catalog.yaml", &(entry("dns", "1.0.0", "") + &entry("dns", "2.0.0", "")));
    scene.wish("dns", "1.0.0", "clusters: {overrides: [{selector: {matchLabels: {env: dev}}, version: latest}]}");
    let role = "serviceAccountRoleARN: 'arn:aws:iam::${vars.account}:role/ebs'\nclusters: {selector: {matchLabels: {cloud: aws}}}";
    scene.addon("ebs", role, &["{apiVersion: v1, kind: ServiceAccount, metadata: {name: ebs}}"]);
    scene.addon(
        "debug",
        "enabled: false\nclusters: {overrides: [{selector: {matchLabels: {env: dev}}, enabled: true}]}",
        &[&manifest("debug", "1")],
    );

    let shell = "${HOME} ${vars.x}";
    assert_eq!(
        values(&scene, "dev"),
        json!({"file": "dev", "host": "web.dev.example.com", "where": "dev/1.34/base", "size": 1, "shell": shell})
    );
    let in_prod = json!({"file": "prod", "host": "web.example.com", "where": "prod/1.34/base", "size": 3, "shell": shell, "account": "012345678901", "last": true});
    assert_eq!(values(&scene, "prod"), in_prod);
    let summary = |cluster| {
        let line = |it: &Value| {
            format!("{} {} {}", it["metadata"]["name"], it["data"]["version"], it["metadata"]["labels"]["env"])
                .replace('"', "")
        };
        rendered(&scene, cluster).iter().map(line).collect::<Vec<_>>()
    };
    assert_eq!(summary("dev"), ["debug 1 null", "dns 2.0.0 null", "web null null"]);
    assert_eq!(summary("prod"), ["dns 1.0.0 null", "ebs null null", "web null prod"]);
    scene.fitout("render . --cluster prod").ok().says("arn:aws:iam::012345678901:role/ebs");
    scene.fitout("check .").exits(2).says("depends on the cluster").says("pass --cluster with one of `dev`, `prod`");
    scene.fitout("check . --cluster prd").exits(2).says("did you mean `prod`?");
}

#[test]
fn a_variable_stays_a_string_whatever_it_holds_and_never_reaches_a_manifest() {
    let scene = Scene::offline();
    for held in ["true", "0123", "a\"}, \"admin\": {\"b", "x\ny: [z]", "${vars.v}", "{{ fail }}", ""] {
        scene.write(
            "config.yaml",
            &document("DeploymentConfig", "name: default", &format!("vars: {{v: {}}}", json!(held))),
        );
        scene.write("cluster.yaml", &document("Cluster", "name: one", ""));
        let patch = "patches: [{target: {kind: ConfigMap}, patch: 'data: {patched: \"${vars.v}\"}'}]";
        scene.chart("web", &format!("configurationValues: '{{\"v\": \"${{vars.v}}\"}}'\n{patch}"), &[SHOWS_VALUES]);
        scene.document("plain", &format!("manifests: {{inline: '{}'}}", manifest("plain", "${vars.v}")), "");
        let objects = rendered(&scene, "one");
        assert_eq!(objects[0]["data"], json!({"version": "${vars.v}"}));
        assert_eq!(objects[1]["data"]["patched"], held);
        assert_eq!(
            serde_json::from_str::<Value>(objects[1]["data"]["all"].as_str().unwrap()).unwrap(),
            json!({"v": held})
        );
    }
}

#[test]
fn mistakes_for_any_cluster_are_named_with_their_place() {
    let scene = Scene::offline();
    clusters(&scene);
    for (spec, complaint) in [
        (
            "values: {a: '${vars.domian}'}",
            "web.yaml:7:15: `${vars.domian}` is not defined\n  hint: did you mean `domain`?",
        ),
        ("values: {a: '${cluster.region}'}", "`cluster` has `name`, `version` and `labels.KEY`"),
        ("values: {a: '${cluster.labels.cloud}'}", "`${cluster.labels.cloud}` is not defined"),
        ("namespace: ${vars.domain}", "web.yaml:6:14: `spec.namespace` is not valid"),
        ("configRef: defualt", "did you mean `default`?"),
        ("clusterName: stage", "there is no Cluster named `stage`"),
        ("clusters: {overrides: [{selector: {matchLabels: {env: prod}}, valeus: {}}]}", "did you mean `values`?"),
        ("clusters: {selector: {env: prod}}", "unknown field `env` in `spec.clusters.selector`"),
        ("clusters: {overrides: [{selector: {}, version: 2.0.0}]}", "has a version to override"),
    ] {
        scene.chart("web", spec, &[""]).fitout("check . --cluster dev").exits(2).says(complaint);
    }
    scene
        .chart("web", "values: {a: '${vars.domain}'}", &[""])
        .fitout("check .")
        .exits(2)
        .says("`${vars.domain}` depends on the cluster");
    scene.chart("web", "clusters: {selector: {matchLabels: {env: pord}}}", &[""]).chart(
        "app",
        "requires: [{name: web}]",
        &[""],
    );
    scene
        .fitout("check . --cluster dev")
        .exits(2)
        .says("no Cluster matches `env=pord`")
        .says("web is meant for other clusters");
}

#[test]
fn a_cluster_is_reached_by_its_own_context_and_no_other() {
    let scene = Scene::new();
    clusters(&scene);
    scene.addon(
        "web",
        "clusters: {overrides: [{selector: {matchLabels: {env: dev}}, values: {a: 1}}]}",
        &[&manifest("web", "1")],
    );
    scene
        .fitout("apply . --cluster prod")
        .exits(2)
        .says("clusters.yaml:9:17: the kubeconfig has no context named `prod`");

    let mut config: Value = serde_json::from_str(&scene.kubectl("config view --raw -o json")).unwrap();
    let live = config["contexts"][0]["context"].clone();
    config["contexts"] =
        json!([{"name": "prod", "context": live}, {"name": "dev", "context": {"cluster": "gone", "user": "gone"}}]);
    config["current-context"] = "dev".into();
    scene.write(".kubeconfig", &config.to_string());
    let apply = |more: &str| scene.fitout(&format!("apply . --kubeconfig .kubeconfig {more}"));
    apply("--cluster dev --context prod").exits(2).says("the Cluster dev is reached by the context `dev`, not `prod`");
    apply("--context prod").exits(2).says("pass --cluster");
    assert!(scene.status("web").is_null());
    apply("--cluster prod").ok().says("1 installed");

    scene.addon(
        "web",
        "clusters: {overrides: [{selector: {matchLabels: {env: dev}}, values: {a: 2}}]}",
        &[&manifest("web", "1")],
    );
    assert_eq!(
        scene.writes_during(|| drop(apply("--cluster prod").ok())),
        [""; 0],
        "another cluster's override is no change"
    );
}
