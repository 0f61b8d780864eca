//! Which object goes where, as `render` shows it.

use serde_json::{Value, json};

use super::{WEB, clusters};
use crate::support::Scene;
use crate::support::yaml::{config_map, deployment, job, widget_crd};

const LOCATION: &str = "addon.open-cluster-management.io/hosted-manifest-location";

fn scene(host: Option<&str>) -> Scene {
    let scene = Scene::offline();
    scene.write("clusters.yaml", &clusters(host));
    scene
}

fn rendered(scene: &Scene) -> Vec<Value> {
    scene.fitout("render . -o json --cluster $ID").ok().json()["items"].as_array().unwrap().clone()
}

/// `Kind name` of what goes to this host, or with null, to the managed cluster.
fn on(objects: &[Value], host: &Value) -> Vec<String> {
    let there = objects.iter().filter(|it| it["metadata"]["annotations"]["fitout.dev/host"] == *host);
    let name = |it: &Value| format!("{} {}", it["kind"].as_str().unwrap(), it["metadata"]["name"].as_str().unwrap());
    let mut names: Vec<_> = there.map(name).collect();
    names.sort();
    names
}

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap()
}

#[test]
fn workloads_take_along_what_they_use_and_the_rest_stays() {
    let scene = scene(Some("b"));
    let nodes = deployment("nodes", "", "").replace("Deployment", "DaemonSet")
        + "          envFrom: [{configMapRef: {name: mounted}}]\n";
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}}}";
    let webhook = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks: [{name: a.example.com, clientConfig: {service: {name: web, namespace: $ID}}}]";
    let objects = rendered(scene.addon("web", "", &[WEB, &nodes, &widget_crd(""), budget, webhook]));
    assert_eq!(
        on(&objects, &json!("b")).join(", "),
        "ConfigMap mounted, Deployment web, PodDisruptionBudget web, Secret web-managed-kubeconfig, Service web, ServiceAccount web"
    );
    assert_eq!(
        on(&objects, &Value::Null).join(", "),
        scene.expand(
            "ConfigMap mounted, ConfigMap read-by-api, CustomResourceDefinition widgets.$ID.example.com, DaemonSet nodes, \
             Role web, RoleBinding web, Service web, ServiceAccount web, ValidatingWebhookConfiguration guard"
        )
    );
    let signpost = objects.iter().find(|it| it["spec"]["type"] == "ExternalName").unwrap();
    assert_eq!(signpost["spec"]["externalName"], scene.expand("web.klusterlet-$ID.svc"));

    let web = find(&objects, "Deployment", "web");
    let (pod, container) = (&web["spec"]["template"]["spec"], &web["spec"]["template"]["spec"]["containers"][0]);
    assert_eq!(web["metadata"]["namespace"], scene.expand("klusterlet-$ID"));
    assert_eq!(pod["automountServiceAccountToken"], false);
    assert_eq!(pod["volumes"][1]["secret"]["secretName"], "web-managed-kubeconfig");
    assert_eq!(container["volumeMounts"][0]["mountPath"], "/var/run/secrets/kubernetes.io/serviceaccount");
    assert_eq!(container["env"][0], json!({"name": "POD_NAMESPACE", "value": scene.id}));
    assert_eq!(container["env"][1]["name"], "KUBERNETES_SERVICE_HOST");
}

#[test]
fn an_object_may_say_where_it_goes_which_counts_only_in_hosted_mode() {
    let at = |location| format!("{LOCATION}: {location}");
    let labelled =
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: labelled, labels: {{{}}}}}}}", at("hosting"));
    let forged = config_map("forged", "fitout.dev/host: c", "");
    let objects =
        [&deployment("here", &at("managed"), ""), &config_map("nowhere", &at("none"), ""), &labelled, &forged];
    let objects = objects.map(String::as_str);

    let hosted = rendered(scene(Some("b")).addon("web", "", &objects));
    assert_eq!(on(&hosted, &json!("b")), ["ConfigMap labelled"]);
    assert_eq!(on(&hosted, &Value::Null), ["ConfigMap forged", "Deployment here"]);
    assert_eq!(on(&rendered(scene(None).addon("web", "", &objects)), &Value::Null).len(), 4);
    assert_eq!(on(&rendered(scene(Some("b")).addon("web", "hosted: false", &objects)), &Value::Null).len(), 4);

    let refusal =
        scene(Some("b")).addon("web", "", &[&config_map("odd", &at("Hosting"), "")]).fitout("check . --cluster $ID");
    refusal.exits(2).says("cannot be `Hosting`").says("web/objects.yaml:1");
}

#[test]
fn a_pod_that_knows_of_hosted_mode_or_wants_no_token_is_left_as_it_is() {
    let knowing =
        deployment("knowing", "", "") + "      volumes: [{name: k, secret: {secretName: web-managed-kubeconfig}}]\n";
    let tokenless = deployment("tokenless", "", "") + "      automountServiceAccountToken: false\n";
    let waiting = deployment("waiting", "config.kubernetes.io/depends-on: apps/namespaces/$ID/Deployment/knowing", "");
    let hook = job("migrate", "helm.sh/hook: pre-upgrade", "");
    let objects = rendered(scene(Some("b")).addon("web", "", &[&knowing, &tokenless, &waiting, &hook]));
    let container = |kind, name| &find(&objects, kind, name)["spec"]["template"]["spec"]["containers"][0];
    assert!(
        container("Deployment", "knowing")["env"].is_null() && container("Deployment", "tokenless")["env"].is_null()
    );
    let secret = |kind, name| container(kind, name)["env"][0]["valueFrom"]["secretKeyRef"]["name"].as_str().unwrap();
    assert_eq!(secret("Deployment", "waiting"), "web-managed-kubeconfig");
    let of_hook = find(&objects, "Secret", secret("Job", "migrate"));
    assert_eq!(of_hook["metadata"]["annotations"]["helm.sh/hook"], "pre-upgrade");
}

#[test]
fn a_chart_for_open_cluster_management_gets_its_values_and_no_other_does() {
    let scene = scene(Some("b"));
    let marks = r#""labels":{"local-cluster":"true"},"annotations":{"addon.open-cluster-management.io/on-multicluster-hub":"True","#;
    scene.write("clusters.yaml", &clusters(Some("b")).replacen(r#""annotations":{"#, marks, 1));
    let shows = |name| config_map(name, "", "all: {{ toJson .Values | quote }} ");
    scene.chart("ocm", "values: {installMode: Mine}", &[&shows("ocm"), "# {{ .Values.onHubCluster }}"]);
    let objects = rendered(scene.chart("plain", "", &[&shows("plain")]));
    let values = |name| {
        serde_json::from_str::<Value>(find(&objects, "ConfigMap", name)["data"]["all"].as_str().unwrap()).unwrap()
    };
    let expected = json!({
        "onHubCluster": true,
        "onMulticlusterHub": true,
        "installMode": "Mine",
        "clusterName": scene.id,
        "addonInstallNamespace": scene.expand("klusterlet-$ID"),
        "managedKubeConfigSecret": "ocm-managed-kubeconfig",
        "hubKubeConfigSecret": "ocm-hub-kubeconfig",
    });
    assert_eq!((values("ocm"), values("plain")), (expected, json!({})));
}

#[test]
fn a_hosting_cluster_that_cannot_be_is_refused_by_name() {
    let scene = scene(Some("bb"));
    scene.addon("web", "", &[WEB]).addon("other", "", &[&config_map("other", "", "")]);
    let refusal = scene.fitout("check . --cluster $ID").exits(2).says("clusters.yaml:2:");
    assert_eq!(refusal.text().matches("is `bb`, and there is no Cluster of that name").count(), 1);
    scene
        .write("clusters.yaml", &clusters(Some("$ID")))
        .fitout("check . --cluster $ID")
        .exits(2)
        .says("cannot host itself");
    scene.write("clusters.yaml", &clusters(Some("b")).replace("$ID", "eu.prod"));
    scene.fitout("check . --cluster eu.prod").exits(2).says("`klusterlet-eu.prod` cannot name a namespace");
    scene.write("clusters.yaml", &clusters(Some("b")).replace("Hosted", "hosted"));
    scene.fitout("check . --cluster $ID").ok().says("lacks the annotation").says("klusterlet-deploy-mode: \"Hosted\"");
}
