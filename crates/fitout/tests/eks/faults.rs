use serde_json::json;

use crate::fake::Mishap;
use crate::site::{APPLY, NOTHING, Site};
use crate::support::{Ran, Running, eventually};
use crate::world::{ARN, OLD};

#[test]
fn throttling_and_an_outage_are_waited_out_with_the_same_token() {
    let site = Site::new();
    site.eks.order("DescribeAddonVersions", [Mishap::Refuse(429, "TooManyRequestsException")]);
    site.eks.order("CreateAddon", [Mishap::Refuse(400, "ThrottlingException")]);
    // More than the SDK tries by itself.
    site.eks.order("CreateAddon", (0..6).map(|_| Mishap::Refuse(500, "ServerException")));
    site.cni("", "").apply();
    let requests = site.eks.requests("CreateAddon");
    assert!(requests.len() == 8 && requests.iter().all(|request| *request == requests[0]), "{requests:?}");
}

#[test]
fn a_lost_answer_makes_no_second_add_on_whether_or_not_eks_honours_tokens() {
    for forgets_tokens in [false, true] {
        let site = Site::new();
        site.eks.service().world.forgets_tokens = forgets_tokens;
        ["CreateAddon", "UpdateAddon", "DeleteAddon"]
            .into_iter()
            .for_each(|it| site.eks.order(it, [Mishap::LoseAnswer]));
        assert_eq!(site.cni("", "values: {replicas: 2}").apply(), ["CreateAddon"; 2]);
        assert_eq!(site.cni("", "values: {replicas: 3}").apply(), ["UpdateAddon"; 2]);
        let addon = site.eks.addon("vpc-cni");
        assert_eq!(addon["addonArn"], format!("{ARN}:addon/prod/vpc-cni/a-0001"));
        assert_eq!(addon["configurationValues"], r#"{"replicas":3}"#);
        site.fitout("delete cni --yes").ok();
        assert!(site.eks.addon("vpc-cni").is_null());
    }
}

#[test]
fn a_call_that_times_out_after_it_took_effect_is_repeated_as_it_was() {
    let site = Site::new();
    site.eks.order("CreateAddon", [Mishap::FallSilent]);
    assert_eq!(site.cni("", "").apply(), ["CreateAddon"; 2]);
    let requests = site.eks.requests("CreateAddon");
    assert_eq!(requests[0], requests[1]);
    assert_eq!(site.status()["eks"]["arn"], format!("{ARN}:addon/prod/vpc-cni/a-0001"));
}

#[test]
fn a_run_that_is_stopped_after_its_call_is_finished_by_the_next() {
    let site = Site::new();
    site.eks.service().world.is_held = true;
    let run = Running::of(&mut site.cni("", "").command(APPLY));
    eventually("the add-on is created", || !site.eks.addon("vpc-cni").is_null());
    run.signal(rustix::process::Signal::TERM);
    run.finish().exits(1);
    site.fitout(&format!("{APPLY} --timeout 3s")).exits(1).says("it is Creating in EKS").says("timed out");
    site.eks.service().world.is_held = false;
    assert_eq!(site.apply(), NOTHING);
    assert_eq!(site.eks.requests("CreateAddon").len(), 1);
}

#[test]
fn an_add_on_that_somebody_else_creates_first_stays_theirs() {
    let site = Site::new();
    site.eks.order("CreateAddon", [Mishap::Race(json!({"addonVersion": OLD}))]);
    let refused = || site.cni("", "").fitout(APPLY).exits(1).says("it exists already").says("adopt: true");
    assert_eq!(site.eks.mutations_during(refused), ["CreateAddon"]);
    assert_eq!(site.eks.mutations_during(|| site.fitout("delete cni --yes").ok()), NOTHING);
}

#[test]
fn denied_access_names_the_call_and_is_not_tried_again() {
    let site = Site::new();
    let deny = |operation| site.eks.order(operation, [Mishap::Refuse(403, "AccessDeniedException")]);
    site.cni("", "").fitout("check . --cluster prod").ok();
    let without_key = Ran::of(site.command(APPLY).env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY"));
    without_key.exits(1).says("there are no AWS credentials").says("AWS_PROFILE");
    assert!(site.eks.service().calls.is_empty());

    deny("DescribeAddon");
    let writes =
        site.writes_during(|| drop(site.fitout(APPLY).exits(1).says("eks:DescribeAddon failed with AccessDenied")));
    assert_eq!(writes, NOTHING);
    deny("CreateAddon");
    let denied = || site.fitout(APPLY).exits(1).says("eks:CreateAddon failed").says("IAM policy");
    assert_eq!(site.eks.mutations_during(denied), ["CreateAddon"]);
    site.apply();
    deny("DescribeAddon");
    let status = site.status();
    assert_eq!([&status["issues"][0]["code"], &status["unreadable"][0]], ["AccessDenied", "EKSAddon vpc-cni"]);
    assert!(status["eks"]["status"].is_null());
}
