//! `cluster add`, `list` and `remove`, and clusters that come from Cluster API.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{cluster, find};
use crate::support::fleet::Fleet;
use crate::support::place::Place;
use crate::support::yaml::config_map;

fn from(member: &Place) -> String {
    format!("--from-kubeconfig {}", member.path().join(".kubeconfig").display())
}

#[test]
fn a_cluster_is_added_rotated_and_removed() {
    let fleet = Fleet::shared().within("$ID-add");
    let taken = fleet.member("a");
    fleet.within("fleet").until_ready("cluster/a");
    let run = |arguments: &str| fleet.fitout(&format!("cluster {arguments} -n $ID-add"));
    run(&format!("add again {}", from(&taken))).exits(2).says("already registered, as a in the namespace fleet");

    let member = Fleet::bare();
    let accounts = || member.within("fitout-system").list("secret?labelSelector=fitout.dev/account");
    let astray = format!("--server {}", taken.cluster().server_url());
    run(&format!("add new {} --label 'bad key=x'", from(&member))).exits(2).says("`bad key`");
    run(&format!("add new {} {astray}", from(&member))).ok().says("--server could not be checked");
    run(&format!("add new {} --label env=prod", from(&member))).ok().says("Replaced the token");
    run(&format!("add twin {}", from(&member))).exits(2).says("already registered, as new");
    run(&format!("add new {}", from(&taken))).exits(2).says("new is another cluster");
    fleet.write("new.yaml", &cluster("new", "vars: {size: 1}")).addon("web", "", &[&config_map("web", "", "")]);
    fleet.until_ready("cluster/new");
    fleet.fitout("push . -n $ID-add --wait --timeout 3m").ok();

    let secret = || fleet.get("secret/fitout-kubeconfig-new")["data"]["value"].as_str().unwrap().to_owned();
    let first = secret();
    let token = fitout_core::yaml::read("", &BASE64_STANDARD.decode(&first).unwrap()).next().unwrap().unwrap().value;
    run(&format!("add new {}", from(&member))).ok().omits(token["users"][0]["user"]["token"].as_str().unwrap());
    assert!(secret() != first && accounts().len() == 1);
    let installed = member.within(&fleet.id);
    installed.delete("configmap/web");
    fleet.until("the hub repairs it with the new token", || installed.exists("configmap/web"));
    fleet.until_ready("cluster/new");
    let listed = run("list -o json").ok().json();
    assert_eq!(find(&listed["clusters"], "name", "new")["labels"], json!({"env": "prod"}));

    let account = accounts()[0]["metadata"]["labels"]["fitout.dev/account"].as_str().unwrap().to_owned();
    run("remove new").ok().says("It keeps 1 add-on (web)").omits("note:");
    assert!(!member.exists(&format!("clusterrolebinding/{account}")) && !fleet.exists("secret/fitout-kubeconfig-new"));
    fleet.until("the token is gone", || accounts().is_empty());
    fleet.until_gone("installation/web.new");
    assert!(installed.exists("configmap/web"));
    run("remove new").exits(2).says("no Cluster named `new`");
}

const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusters.cluster.x-k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: cluster.x-k8s.io
  names: {kind: Cluster, plural: clusters}
  scope: Namespaced
  versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]";

#[test]
fn cluster_api_clusters_are_picked_up() {
    let fleet = Fleet::own();
    let _hub = fleet.run("");
    fleet.apply(&cluster("mine", ""));
    fleet.until_status("cluster/mine", |_| true);
    fleet.apply(CRD).kubectl("wait --for condition=Established --timeout 120s crd --all");
    let theirs = |name: &str, metadata: &str| {
        fleet.apply(&format!(
            "{{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {{name: {name}, {metadata}}}}}"
        ));
    };
    let secret = |name: &str, kubeconfig: &str| {
        let metadata = json!({"name": format!("{name}-kubeconfig")});
        fleet.apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"value": kubeconfig}})
                .to_string(),
        );
    };
    let labels = |name: &str| fleet.get(&format!("cluster/{name}"))["metadata"]["labels"].clone();
    ["mine", "shy"].iter().for_each(|name| secret(name, ""));
    theirs("mine", "labels: {env: prod}");
    theirs("shy", "annotations: {fitout.dev/ignore: 'true'}");
    theirs("unborn", "");
    theirs("a", "labels: {env: prod, zone: one}");
    let member = fleet.member("a");
    secret("a", &fleet.credentials(&member, member.cluster().server_url()));
    fleet.until_ready("cluster/a");
    assert_eq!(labels("a"), json!({"env": "prod", "zone": "one"}));

    fleet.patch("cluster/a", json!({"metadata": {"labels": {"own": "yes"}}}));
    theirs("a", "labels: {env: dev}");
    fleet.until("the labels follow", || labels("a") == json!({"env": "dev", "own": "yes"}));
    assert_eq!(
        (labels("mine"), fleet.exists("cluster/shy"), fleet.exists("cluster/unborn")),
        (Value::Null, false, false)
    );
    fleet.fitout("cluster remove a -n $ID").exits(2).says("fitout.dev/ignore=true");

    theirs("a", "annotations: {fitout.dev/ignore: 'true'}");
    fleet.until_gone("cluster/a");
    let mut writes = fleet.writes(&fleet);
    writes.retain(|write| write.contains("/clusters") && !write.ends_with("/status"));
    assert_eq!(
        Vec::from_iter(writes.iter().map(|write| write.split(' ').next().unwrap())),
        ["create", "patch", "delete"]
    );
}
