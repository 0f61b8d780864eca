use serde_json::{Value, json};

use crate::fake::{OWN_KEY, SECRET};
use crate::site::{NOTHING, Site, crd_of_ack, document, role};
use crate::support::eventually;
use crate::support::place::{Place, Plane};
use crate::support::process::Process;
use crate::world::{DEFAULT, NEWEST};

/// A hub with its own key, which lists the role `a` for the namespace `team` and `b` for another.
fn start(site: &Site) -> (Place, Process) {
    let team = Place::new(&Plane::start(), &site.id, "team");
    team.write(".crds.yaml", &team.fitout("hub crds").ok().stdout);
    team.kubectl("apply --server-side -f .crds.yaml");
    team.kubectl("wait --for condition=Established --timeout 120s crd --all");
    team.create_namespace().within("fitout-system").create_namespace();
    let mut command = team.daemon(team.cluster().admin_token());
    command.args(["hub", "run", "--state-namespace", &site.expand("$ID-state")]);
    command.args([format!("--aws-role=team={}", role("a")), format!("--aws-role=other={}", role("b"))]);
    site.eks.equip(&mut command);
    (team, Process::start(command))
}

fn until_cluster(team: &Place, fields: &str, message: &str) {
    team.apply(&document("Cluster", "prod", &format!("eks: {{{fields}}}")));
    eventually(message, || team.get("cluster/prod")["status"]["conditions"].to_string().contains(message));
}

fn installation(team: &Place) -> Value {
    team.list("installation").pop().unwrap_or_default()["status"].take()
}

#[test]
fn a_hub_acts_only_as_a_listed_role_or_a_tenants_key_and_polls_for_health_and_drift() {
    let site = Site::new();
    let (team, _hub) = start(&site);
    let until_status = |status: &str| eventually(status, || installation(&team)["status"] == status);
    let (prod, of_ack) =
        ("name: prod, region: eu-west-1", format!("ref: {{from: {{name: ack}}}}, roleARN: '{}'", role("a")));
    let with_keys = format!("{prod}, credentialsSecretRef: {{name: keys}}");
    until_cluster(&team, prod, "does not lend its own identity");
    until_cluster(&team, &format!("{prod}, roleARN: '{}'", role("b")), "is not listed for the namespace team");
    until_cluster(&team, &with_keys, "the Secret keys does not exist");
    until_cluster(&team, &of_ack, "ACK has no Cluster named ack");
    assert!(site.eks.service().calls.is_empty());

    let status = json!({"ackResourceMetadata": {"region": "eu-west-1"}});
    let ack = json!({
        "apiVersion": "eks.services.k8s.aws/v1alpha1", "kind": "Cluster", "metadata": {"name": "ack"}, "spec": {"name": "prod"}, "status": status,
    });
    team.write(".ack/crd.json", &crd_of_ack("eks", "Cluster")).write(".ack/cluster.json", &ack.to_string());
    team.kubectl("apply -f .ack/crd.json");
    team.kubectl("wait --for condition=Established crd/clusters.eks.services.k8s.aws");
    team.kubectl("apply -f .ack/cluster.json");
    until_cluster(&team, &of_ack, "it answers");
    team.write(
        "cni.yaml",
        &document("Addon", "cni", "source: {eks: {name: vpc-cni}}, clusterName: prod, tags: {team: a}"),
    );
    team.fitout("push cni.yaml -n team").ok();
    until_status("Active");
    assert_eq!(site.eks.requests("AssumeRole")[0]["RoleSessionName"], "fitout-team");
    eventually("its ARN is told", || installation(&team)["eks"]["arn"] == site.eks.addon("vpc-cni")["addonArn"]);
    let mutations = site.eks.mutations_during(|| {
        site.eks.service().world.set_health("vpc-cni", "DEGRADED", "AddonPermissionFailure");
        until_status("Degraded");
        assert_eq!(installation(&team)["issues"][0]["code"], "AddonPermissionFailure");
        site.eks.service().world.set_health("vpc-cni", "ACTIVE", "");
        until_status("Active");
    });
    assert_eq!(mutations, NOTHING);
    site.eks.edit("vpc-cni", "tags", json!({}));
    eventually("the tag is put back", || site.eks.addon("vpc-cni")["tags"] == json!({"team": "a"}));
    site.eks.service().world.addons.clear();
    eventually("it is created again", || site.eks.addon("vpc-cni")["status"] == "ACTIVE");
    assert_eq!(site.eks.addon("vpc-cni")["addonVersion"], DEFAULT);

    let keys = json!({"AWS_ACCESS_KEY_ID": "TENANT", "AWS_SECRET_ACCESS_KEY": SECRET});
    team.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": keys}).to_string(),
    );
    until_cluster(&team, &with_keys, "it answers");
    eventually("the tenant's key reaches the cluster", || site.eks.front.admitted() == ["ROLE-a", "TENANT"]);
    team.patch("addon/cni", json!({"spec": {"source": {"eks": {"version": "latest"}}}}));
    eventually("it is upgraded", || site.eks.addon("vpc-cni")["addonVersion"] == NEWEST);
    team.delete("addon/cni");
    eventually("it is deleted", || site.eks.addon("vpc-cni").is_null() && !team.exists("addon/cni"));
    let calls = site.eks.service().calls.clone();
    assert!(calls.iter().all(|it| (it.key == OWN_KEY) == (it.operation == "AssumeRole")), "{calls:?}");

    let installed = team.fitout(&format!("hub install --image a/b:1 --aws-role team={} -o yaml", role("a"))).ok();
    installed.says(&format!("--aws-role=team={}", role("a")));
}
