use serde_json::json;

use crate::site::{APPLY, NOTHING, PLAN, Site, crd_of_ack, document, role};
use crate::support::Running;
use crate::support::yaml::config_map;
use crate::world::{ARN, DEFAULT, NEWEST, OLD};

#[test]
fn a_chart_starts_once_its_eks_add_on_is_active_and_goes_before_it() {
    let site = Site::new();
    site.cni("", "").chart("web", "requires: [{name: cni, version: '>=1.19'}]", &[&config_map("web", "", "a: b")]);
    site.fitout("check . --cluster prod").ok();
    site.fitout(PLAN).exits(3).says(&format!("cni: install {DEFAULT}")).says("EKSAddon vpc-cni");
    site.eks.service().world.is_held = true;
    let mut run = Running::of(&mut site.command(APPLY));
    crate::support::eventually("EKS is asked how far it is", || site.eks.requests("DescribeAddon").len() > 6);
    assert!(run.is_running() && !site.exists("configmap/web"));
    site.eks.service().world.is_held = false;
    run.finish().ok();
    assert!(site.exists("configmap/web"));

    let status = site.status();
    assert_eq!([&status["status"], &status["version"], &status["publisher"]], ["Active", DEFAULT, "eks"]);
    let arn = format!("{ARN}:addon/prod/vpc-cni/a-0001");
    let expected = json!({
        "name": "vpc-cni", "cluster": "prod", "arn": arn, "account": "111122223333", "region": "eu-west-1", "status": "Active",
    });
    assert_eq!(status["eks"], expected);
    site.fitout("status cni").ok().says(&arn);

    site.fitout("delete cni --yes").exits(2).says("web");
    assert_eq!(
        site.eks.mutations_during(|| site.fitout("delete --all --dry-run").ok().says("EKSAddon vpc-cni")),
        NOTHING
    );
    site.fitout("delete --all --yes").ok();
    assert_eq!(site.eks.requests("DeleteAddon"), [json!({"preserve": "false"})]);
    assert!(site.eks.addon("vpc-cni").is_null() && site.status().is_null());
}

#[test]
fn an_unchanged_add_on_costs_no_mutating_call() {
    let site = Site::new();
    let rest = format!(
        "tags: {{team: net}}, serviceAccountRoleARN: '{}', podIdentityAssociations: [{{serviceAccount: a, roleARN: '{}'}}]",
        role("irsa"),
        role("pod")
    );
    site.cni(DEFAULT, &format!("values: {{replicas: 2, env: {{A: b}}}}, {rest}"));
    assert_eq!(site.apply(), ["CreateAddon"]);
    // The same data, as other text.
    site.cni(DEFAULT, &format!(r#"configurationValues: "env:\n  A: b\nreplicas:   2\n", {rest}"#));
    let writes = site.writes_during(|| {
        assert_eq!(site.apply(), NOTHING);
        site.fitout(PLAN).ok();
    });
    assert_eq!(writes, NOTHING);
    site.eks.edit("vpc-cni", "configurationValues", "replicas: 2\nenv: {A: b}\n");
    assert_eq!(site.apply(), NOTHING);
    assert_eq!(site.status()["revision"], 1);
}

#[test]
fn each_field_reaches_eks_and_what_is_dropped_is_taken_back() {
    let site = Site::new();
    let common =
        "namespace: net, resolveConflicts: {onCreate: Overwrite, onUpdate: Preserve}, clientRequestToken: mine";
    let identity = format!(
        "serviceAccountRoleARN: '{}', podIdentityAssociations: [{{serviceAccount: aws-node, roleARN: '{}'}}]",
        role("irsa"),
        role("pod")
    );
    site.cni(OLD, &format!("{common}, {identity}, values: {{replicas: 2}}, tags: {{a: '1', b: '2'}}")).apply();
    let expected = json!({
        "addonName": "vpc-cni",
        "addonVersion": OLD,
        "namespaceConfig": {"namespace": "net"},
        "resolveConflicts": "OVERWRITE",
        "clientRequestToken": "mine",
        "configurationValues": r#"{"replicas":2}"#,
        "serviceAccountRoleArn": role("irsa"),
        "podIdentityAssociations": [{"serviceAccount": "aws-node", "roleArn": role("pod")}],
        "tags": {"a": "1", "b": "2"},
    });
    assert_eq!(site.eks.requests("CreateAddon"), [expected]);

    site.eks.edit("vpc-cni", "tags", json!({"a": "1", "b": "2", "theirs": "x"}));
    site.cni(OLD, &format!("{common}, {identity}, values: {{replicas: 2}}, tags: {{a: '3'}}"));
    assert_eq!(site.apply(), ["UntagResource", "TagResource"]);
    assert_eq!(site.eks.addon("vpc-cni")["tags"], json!({"a": "3", "theirs": "x"}));

    site.cni("latest", &format!("{common}, tags: {{a: '3'}}"));
    site.fitout(PLAN).exits(3).says(&format!("{OLD} → {NEWEST}")).says(".values.replicas").says("aws-node");
    assert_eq!(site.apply(), ["UpdateAddon"]);
    let mut update = site.eks.requests("UpdateAddon").remove(0);
    assert_ne!(update.as_object_mut().unwrap().remove("clientRequestToken").unwrap(), "mine");
    let expected = json!({"addonVersion": NEWEST, "resolveConflicts": "PRESERVE", "configurationValues": "{}", "podIdentityAssociations": []});
    assert_eq!(update, expected);
    assert_eq!(site.apply(), NOTHING);

    site.fitout("rollback cni").ok();
    let addon = site.eks.addon("vpc-cni");
    assert_eq!([&addon["addonVersion"], &addon["configurationValues"]], [OLD, r#"{"replicas":2}"#]);
    site.cni(OLD, "namespace: other").fitout(APPLY).exits(1).says("EKS cannot move it to other");

    // EKS answers a token that it has seen, and creates nothing.
    site.fitout("delete cni --yes --preserve").ok().says("released");
    assert_eq!(site.eks.requests("DeleteAddon"), [json!({"preserve": "true"})]);
    assert_eq!(site.cni(OLD, common).apply(), ["CreateAddon", "CreateAddon"]);
    assert_eq!(site.eks.addon("vpc-cni")["status"], "ACTIVE");
}

#[test]
fn one_that_exists_is_refused_before_any_write_and_adopted_as_it_is() {
    let site = Site::new();
    let associations = json!([{"serviceAccount": "aws-node", "roleArn": role("pod")}]);
    let theirs = json!({
        "addonVersion": OLD, "configurationValues": "{ \"replicas\": 2 }", "tags": {"ack": "v1"}, "podIdentityAssociations": associations,
    });
    site.eks.service().world.install("vpc-cni", theirs);
    site.cni("", "values: {replicas: 2}");
    let writes =
        site.writes_during(|| drop(site.fitout(APPLY).exits(2).says("cni.yaml:1:").says("exists in EKS already")));
    assert_eq!(writes, NOTHING);
    site.cni("", "values: {replicas: 2}, adopt: true");
    let plan = site.fitout("plan . --cluster prod -o json").ok().addon("cni");
    assert_eq!([&plan["action"], &plan["steps"][0]["changes"]], [&json!("Adopt"), &json!([])]);
    assert_eq!(site.eks.mutations_during(|| site.fitout(APPLY).ok().says("adopted")), NOTHING);
    assert_eq!(site.status()["version"], OLD);

    site.write("twin.yaml", &document("Addon", "twin", "source: {eks: {name: vpc-cni}}, adopt: true"));
    site.fitout(APPLY).exits(2).says("cni and twin are both the EKS add-on vpc-cni");
    site.write("twin.yaml", "").write("cni.yaml", &document("Addon", "cni", "source: {eks: {name: coredns}}"));
    site.fitout(APPLY).exits(2).says("cannot become another");

    site.eks.service().world.addons.clear();
    site.eks.service().world.install("vpc-cni", json!({"addonVersion": OLD}));
    assert_eq!(site.eks.mutations_during(|| site.fitout("delete cni --yes").ok().says("stays")), NOTHING);
}

#[test]
fn secret_values_reach_eks_and_no_output() {
    let site = Site::new();
    site.kubectl("create namespace $ID");
    site.kubectl("create secret generic login --from-literal password=new-hunter2");
    site.eks
        .service()
        .world
        .install("vpc-cni", json!({"addonVersion": OLD, "configurationValues": r#"{"password":"old-hunter2"}"#}));
    site.cni(
        "",
        "adopt: true, valuesFrom: [{kind: Secret, name: login, namespace: $ID, key: password, targetPath: password}]",
    );
    site.fitout(PLAN).exits(3).says(".values.password").omits("hunter2");
    site.fitout(APPLY).ok().omits("hunter2");
    assert_eq!(site.eks.addon("vpc-cni")["configurationValues"], r#"{"password":"new-hunter2"}"#);
    assert!(!site.kubectl("-n $ID-state get configmaps -o json").contains("hunter2"));
    assert_eq!(site.apply(), NOTHING);
}

#[test]
fn the_roles_of_ack_are_awaited() {
    let site = Site::new();
    site.write(".ack/crd.yaml", &crd_of_ack("iam", "Role")).kubectl("apply -f .ack/crd.yaml");
    site.kubectl("wait --for condition=Established crd/roles.iam.services.k8s.aws");
    site.kubectl("create namespace $ID");
    let reference = "{from: {name: cni, namespace: $ID}}";
    site.cni(
        "",
        &format!(
            "serviceAccountRoleRef: {reference}, podIdentityAssociations: [{{serviceAccount: a, roleRef: {reference}}}]"
        ),
    );
    site.fitout(PLAN).exits(3).says("the ARN of Role");
    site.fitout(&format!("{APPLY} --timeout 2s")).exits(1).says("waiting for it to exist");
    let status = json!({"ackResourceMetadata": {"arn": role("ack")}, "conditions": [{"type": "ACK.ResourceSynced", "status": "True"}]});
    let synced = json!({"apiVersion": "iam.services.k8s.aws/v1alpha1", "kind": "Role", "metadata": {"name": "cni"}, "status": status});
    site.write(".ack/role.yaml", &synced.to_string()).kubectl("apply -f .ack/role.yaml");
    site.apply();
    let requests = site.eks.requests("CreateAddon");
    let [request] = &requests[..] else { panic!("{requests:?}") };
    assert_eq!(
        [&request["serviceAccountRoleArn"], &request["podIdentityAssociations"][0]["roleArn"]],
        [&role("ack"); 2]
    );
}
