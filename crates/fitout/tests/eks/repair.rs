use crate::site::{APPLY, NOTHING, PLAN, Site};
use crate::world::{DEFAULT, NEWEST, OLD};

#[test]
fn a_failed_creation_is_repaired_by_editing_whether_or_not_eks_updates_it() {
    for (refuses, expected) in [(false, &["UpdateAddon"][..]), (true, &["UpdateAddon", "DeleteAddon", "CreateAddon"])] {
        let site = Site::new();
        site.eks.service().world.refuses_to_update_failures = refuses;
        site.eks.service().world.next_ending = Some(("CREATE_FAILED", "ConfigurationConflict"));
        site.cni("", "").fitout(APPLY).exits(1).says("the add-on met ConfigurationConflict").says("`resolveConflicts`");
        assert_eq!(site.status()["status"], "CreateFailed");
        assert_eq!(site.cni("", "resolveConflicts: {onCreate: Overwrite}").apply(), expected);
        assert_eq!(site.eks.requests(expected[expected.len() - 1]).pop().unwrap()["resolveConflicts"], "OVERWRITE");
        assert!(site.eks.requests("DeleteAddon").iter().all(|request| request["preserve"] == "true"));
        assert_eq!(site.status()["status"], "Active");
    }
}

#[test]
fn a_degraded_add_on_says_why_and_is_repaired_by_editing() {
    let site = Site::new();
    site.cni("", "").apply();
    site.eks.service().world.set_health("vpc-cni", "DEGRADED", "InsufficientNumberOfReplicas");
    let status = site.status();
    assert_eq!([&status["status"], &status["issues"][0]["code"]], ["Degraded", "InsufficientNumberOfReplicas"]);
    let waited = || site.fitout(&format!("{APPLY} --timeout 3s")).exits(1).says("InsufficientNumberOfReplicas");
    assert_eq!(site.eks.mutations_during(waited), NOTHING);
    assert_eq!(site.cni("", "values: {replicas: 1}").apply(), ["UpdateAddon"]);
    assert_eq!(site.status()["status"], "Active");
}

#[test]
fn a_failed_update_is_tried_again_or_rolled_back_and_a_failed_deletion_keeps_the_record() {
    let site = Site::new();
    let fail = |status| site.eks.service().world.next_ending = Some((status, "AdmissionRequestDenied"));
    site.cni(OLD, "").apply();
    fail("UPDATE_FAILED");
    site.cni(DEFAULT, "").fitout(APPLY).exits(1).says("the update met AdmissionRequestDenied");
    assert_eq!(site.apply(), ["UpdateAddon"]);
    fail("UPDATE_FAILED");
    site.cni(NEWEST, "onFailure: Rollback").fitout(APPLY).exits(1).says("rolled back to revision 2");
    let addon = site.eks.addon("vpc-cni");
    assert_eq!([&addon["status"], &addon["addonVersion"]], ["ACTIVE", DEFAULT]);

    fail("DELETE_FAILED");
    site.fitout("delete cni --yes").exits(1).says("AdmissionRequestDenied");
    assert_eq!(site.status()["status"], "DeleteFailed");
    site.fitout("delete cni --yes").ok();
    assert!(site.eks.addon("vpc-cni").is_null());
}

#[test]
fn what_was_changed_or_deleted_in_eks_is_shown_and_put_back() {
    let site = Site::new();
    site.cni("~1.18", "values: {replicas: 2}").apply();
    site.eks.edit("vpc-cni", "configurationValues", r#"{"replicas":5}"#);
    site.fitout("status").ok().says("`values` changed in EKS");
    site.fitout(PLAN).exits(3).says("cni: repair");
    assert_eq!(site.apply(), ["UpdateAddon"]);
    site.eks.service().world.addons.clear();
    site.fitout("status").ok().says("Degraded").says("it has been deleted");
    assert_eq!(site.apply(), ["CreateAddon"]);
    let status = site.status();
    assert!(status["version"] == OLD && status["revision"] == 1 && status["issues"][0].is_null(), "{status}");
}

#[test]
fn an_add_on_is_known_by_its_arn_however_eks_echoes_it_and_whoever_asks() {
    let site = Site::new();
    site.eks.service().world.reformats_values = true;
    assert_eq!(site.cni("", "values: {replicas: 2}").apply(), ["CreateAddon"]);
    assert_eq!(site.apply(), NOTHING);
    site.fitout(&format!("{PLAN} --eks-cluster prod --eks-role {}", crate::site::role("reader"))).ok();
    site.eks.edit("vpc-cni", "status", "DELETE_FAILED");
    site.fitout(PLAN).exits(3).says("its deletion has failed");
}

#[test]
fn what_eks_might_not_take_is_not_sent() {
    let site = Site::new();
    site.cni(OLD, "").apply();
    site.cni(NEWEST, "").apply();
    assert!(site.eks.requests("UpdateAddon")[0].get("configurationValues").is_none());
    site.fitout("delete cni --yes").ok();

    site.eks.service().world.refuses_to_update_failures = true;
    site.eks.service().world.next_ending = Some(("CREATE_FAILED", "ConfigurationConflict"));
    let identity =
        format!("podIdentityAssociations: [{{serviceAccount: aws-node, roleARN: '{}'}}]", crate::site::role("cni"));
    site.cni("", &identity).fitout(APPLY).exits(1);
    let again = || site.fitout(APPLY).exits(1).says("delete the add-on");
    assert_eq!(site.eks.mutations_during(again), ["UpdateAddon"]);
    site.cluster_spec("eks: {name: prod, region: s3-eu-west-1}")
        .fitout(APPLY)
        .exits(2)
        .says("write it like `eu-west-1`");
}
