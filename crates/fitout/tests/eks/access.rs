use serde_json::json;

use crate::fake::{Mishap, OWN_KEY, SECRET};
use crate::site::{APPLY, NOTHING, Site, role};
use crate::support::Ran;
use crate::support::yaml::config_map;

#[test]
fn the_cluster_is_reached_with_no_kubeconfig_in_the_role_that_is_named() {
    let site = Site::new();
    let bare = |arguments: &str| {
        Ran::of(site.command(arguments).env("KUBECONFIG", "/dev/null").env("AWS_REGION", "eu-west-1"))
    };
    site.cluster_spec(&format!("eks: {{name: prod, roleARN: '{}'}}", role("admin")));
    site.cni("", "").addon("web", "", &[&config_map("web", "", "a: b")]);
    site.eks.order("AssumeRole", [Mishap::Refuse(403, "AccessDenied")]);
    bare(APPLY).exits(1).says("not trusted").says("IAM policy");
    bare(APPLY).ok();
    assert!(site.exists("configmap/web"));
    assert_eq!(site.eks.front.admitted(), ["ROLE-admin"]);
    let calls = site.eks.service().calls.clone();
    assert!(
        calls.iter().all(|it| it.key == if it.operation == "AssumeRole" { OWN_KEY } else { "ROLE-admin" }),
        "{calls:?}"
    );

    assert_eq!(bare("status --eks-cluster prod -o json").ok().addon("cni")["eks"]["region"], "eu-west-1");
    assert_eq!(site.eks.front.admitted(), [OWN_KEY, "ROLE-admin"]);
    bare("status --eks-cluster stage").exits(1).says("No cluster found for name: stage");
    bare(&format!("{APPLY} --eks-cluster stage")).exits(2).says("another EKS cluster");
    for command in ["status --hub", "push .", "plan . --hub"] {
        bare(&format!("{command} --eks-cluster prod")).exits(2).says("does not apply to a hub");
    }
}

#[test]
fn a_profile_gives_the_key_and_the_region_and_a_refused_token_is_renewed() {
    let site = Site::new();
    let key = json!({"Version": 1, "AccessKeyId": "PROFILE", "SecretAccessKey": SECRET});
    site.write(".home/key", &key.to_string());
    site.write(".home/.aws/config", "[profile work]\nregion = eu-west-1\ncredential_process = cat .home/key\n");
    let mut command = site.command("status --eks-cluster prod");
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY").env("AWS_PROFILE", "work");
    site.eks.front.refuse_next();
    Ran::of(&mut command).ok().says("No add-ons are installed on arn:aws:eks:eu-west-1:111122223333:cluster/prod");
    assert_eq!(site.eks.front.admitted(), ["PROFILE"]);
}

#[test]
fn eks_is_not_changed_for_a_context_that_leads_elsewhere() {
    let site = Site::new();
    let context = site.kubectl("config current-context");
    site.cni("", "").fitout("apply .").exits(2).says("nothing says where this cluster is").says("--eks-cluster");
    site.cluster_spec("eks: {ref: {from: {name: prod}}}")
        .fitout(APPLY)
        .exits(2)
        .says("only a hub follows `spec.eks.ref`");
    site.cluster_spec(&format!("context: {}, eks: {{name: prod, region: eu-west-1}}", context.trim()));
    assert_eq!(site.apply(), ["CreateAddon"]);
    assert_eq!(site.eks.front.admitted(), NOTHING);

    site.eks.service().cluster["certificateAuthority"]["data"] = "".into();
    let mutations = site.eks.mutations_during(|| {
        site.cni("latest", "").fitout(APPLY).exits(2).says("does not lead to the EKS cluster");
        site.fitout("delete cni --yes").exits(1).says("does not lead to the EKS cluster");
    });
    assert_eq!(mutations, NOTHING);
}

#[test]
fn a_rehearsal_does_not_ask_eks() {
    let site = Site::new();
    site.cni("", "").addon("web", "requires: [{name: cni, version: '>=1'}]", &[&config_map("web", "", "a: b")]);
    site.fitout(&format!("{APPLY} --sandbox")).ok().says("a rehearsal does not ask EKS");
    assert!(site.eks.service().calls.is_empty());
}
