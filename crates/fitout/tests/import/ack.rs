use serde_json::json;

use crate::common::{ACK, edited, given, line_of};

fn object(group: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("---\napiVersion: {group}.services.k8s.aws/v1alpha1\nkind: {kind}\nmetadata: {{{metadata}}}\n{rest}\n")
}

fn addon(metadata: &str, spec: &str) -> String {
    object("eks", "Addon", metadata, &format!("spec: {{{spec}}}"))
}

#[test]
fn every_field_is_carried_over_and_passes_check() {
    let scene = given(ACK);
    let ran = scene.fitout("import ack in.yaml -o json").ok().says("--cluster prod-eu").says("with 2 notes.");
    assert_eq!(ran.item("Addon", "network")["metadata"], json!({"name": "network", "labels": {"tier": "base"}}));
    assert_eq!(
        ran.spec("network"),
        json!({
            "source": {"eks": {"name": "vpc-cni", "version": "v1.19.2-eksbuild.1"}},
            "clusterName": "prod-eu",
            "adopt": true,
            "deletionPolicy": "Retain",
            "resolveConflicts": "Preserve",
            "clientRequestToken": "first-install",
            "serviceAccountRoleARN": "arn:aws:iam::111122223333:role/cni",
            "values": {"env": {"WARM_IP_TARGET": "5"}},
            "tags": {"team": "platform", "cost": "010"},
        })
    );
    let telemetry = ran.spec("telemetry");
    assert_eq!(telemetry["values"], json!({"collector": {"replicas": 2}}));
    let logs = json!({"serviceAccount": "logs", "roleRef": {"from": {"name": "logs", "namespace": "platform"}}});
    assert_eq!(telemetry["podIdentityAssociations"][1], logs);
    assert_eq!(ran.item("Cluster", "prod-eu")["spec"], json!({"eks": {"name": "Prod_EU", "region": "eu-west-1"}}));
    scene.fitout("import ack in.yaml --out addons").ok();
    scene.fitout("check addons --cluster prod-eu").ok().says("2 add-ons");
}

#[test]
fn references_are_followed_where_their_objects_are_given() {
    let spec =
        "name: coredns, clusterRef: {from: {name: main}}, serviceAccountRoleRef: {from: {name: dns, namespace: iam}}";
    let scene = given(&addon("name: dns, namespace: team", spec));
    let alone = scene.fitout("import ack in.yaml -o json").ok().says("only a hub follows");
    assert_eq!(alone.item("Cluster", "main")["spec"], json!({"eks": {"ref": {"from": {"name": "main"}}}}));
    assert_eq!(alone.spec("dns")["serviceAccountRoleRef"], json!({"from": {"name": "dns", "namespace": "iam"}}));

    let arn = "arn:aws:iam::111122223333:role/dns";
    let role = object(
        "iam",
        "Role",
        "name: dns, namespace: iam",
        &format!("status: {{ackResourceMetadata: {{arn: '{arn}'}}}}"),
    );
    let annotations =
        json!({"services.k8s.aws/default-region": "us-east-2", "eks.services.k8s.aws/deletion-policy": "retain"});
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "annotations": annotations}});
    scene.write("more.yaml", &(role + &object("eks", "Cluster", "name: main, namespace: team", "spec: {name: live}")));
    let ran = scene.write("team.json", &namespace.to_string()).fitout("import ack . -o json").ok();
    assert_eq!(ran.item("Cluster", "live")["spec"], json!({"eks": {"name": "live", "region": "us-east-2"}}));
    let dns = ran.spec("dns");
    assert_eq!([&dns["clusterName"], &dns["serviceAccountRoleARN"], &dns["deletionPolicy"]], ["live", arn, "Retain"]);
}

#[test]
fn annotations_are_carried_over_or_named() {
    let annotations = r#"annotations: {
  services.k8s.aws/adoption-policy: adopt,
  services.k8s.aws/adoption-fields: '{"name": "coredns", "clusterName": "live"}',
  services.k8s.aws/adopted: "true",
  services.k8s.aws/read-only: "True",
  services.k8s.aws/team-id: blue,
  services.k8s.aws/endpoint-url: "https://eks.example.com",
  services.k8s.aws/novel: x, example.com/owner: me }"#;
    let text = addon(&format!("name: dns, {annotations}"), "podIdentityAssociations: [], tags: {'aws:stack': a}");
    let ran = given(&text).fitout("import ack in.yaml -o json").ok();
    let expected = json!({
        "source": {"eks": {"name": "coredns"}},
        "clusterName": "live",
        "adopt": true,
        "suspend": true,
        "enabled": false,
        "podIdentityAssociations": [],
    });
    assert_eq!(ran.spec("dns"), expected);
    assert_eq!(ran.item("Addon", "dns")["metadata"]["annotations"], json!({"example.com/owner": "me"}));
    let noted = ["adoption-policy", "read-only", "team-id", "endpoint-url", "novel", "aws:stack"];
    noted.iter().fold(ran, |ran, key| ran.says_at(&line_of(&text, key), key)).says("with 6 notes");
}

#[test]
fn one_name_in_two_regions_gives_two_clusters_and_two_add_ons() {
    let in_region = |region| {
        let metadata =
            format!("name: dns.main, namespace: {region}, annotations: {{services.k8s.aws/region: {region}}}");
        addon(&metadata, "name: coredns, clusterName: live")
    };
    let ran = given(&(in_region("eu-west-1") + &in_region("us-east-2"))).fitout("import ack in.yaml -o json").ok();
    assert_eq!(ran.spec("dns-main")["clusterName"], "live");
    assert_eq!(ran.spec("dns-main-live-us-east-2")["clusterName"], "live-us-east-2");
    ran.says("`metadata.name` becomes `dns-main`");
    given(&in_region("eu-west-1").repeat(2)).fitout("import ack in.yaml").exits(2).says("a second `coredns`");
}

#[test]
fn bad_fields_are_refused_at_their_place() {
    for (old, new, message) in [
        ("PRESERVE", "KEEP", "`spec.resolveConflicts` is not valid"),
        ("deletion-policy: retain", "deletion-policy: orphan", "is not valid"),
        ("arn:aws:iam::111122223333:role/cni", "cni-role", "`spec.serviceAccountRoleARN` is not valid"),
        ("v1.19.2-eksbuild.1", "$VERSION", "`spec.source.eks.version` is not valid"),
        (r#"'{"env": {"WARM_IP_TARGET": "5"}}'"#, "'[5]'", "must be a map, but is a list"),
    ] {
        let text = edited(ACK, old, new);
        given(&text).fitout("import ack in.yaml").exits(2).says_at(&line_of(&text, new), message);
    }
    for spec in ["name: a", "name: a, clusterName: b, clusterRef: {from: {name: c}}"] {
        given(&addon("name: a", spec))
            .fitout("import ack in.yaml")
            .exits(2)
            .says("must have one of `spec.clusterName`");
    }
    given(&addon("name: a", "clusterName: b")).fitout("import ack in.yaml").exits(2).says("has no `spec.name`");
}

#[test]
fn an_add_on_that_gets_its_region_from_another_is_named() {
    let vague = addon("name: cni", "name: vpc-cni, clusterName: main");
    let placed =
        addon("name: dns, annotations: {services.k8s.aws/region: eu-west-1}", "name: coredns, clusterName: main");
    for text in [format!("{vague}{placed}"), format!("{placed}{vague}")] {
        let ran = given(&text).fitout("import ack in.yaml").ok().omits("`dns` names no");
        ran.says("Addon `cni` names no region, and is taken to be on the Cluster `main` in eu-west-1");
    }
}
