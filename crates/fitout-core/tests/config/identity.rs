use fitout_core::identity::{self, RoleState};
use serde_json::json;

use crate::{object, placed, workload, yaml};

const ARN: &str = "arn:aws:iam::111122223333:role/web";

#[test]
fn only_pods_that_run_as_one_of_the_accounts_are_marked() {
    let mut elsewhere = workload("Deployment", "elsewhere", "serviceAccountName: web");
    elsewhere["metadata"]["namespace"] = "other".into();
    let mut objects = placed(&[
        object("v1", "ServiceAccount", "web", json!({})),
        workload("DaemonSet", "agent", "serviceAccount: web"),
        workload("Deployment", "plain", "containers: []"),
        elsewhere,
        object("batch/v1", "Job", "once", yaml("spec: {template: {spec: {serviceAccountName: web}}}")),
    ]);
    identity::assign(&mut objects, "home", &"arn:aws:iam::111122223333:role/old".parse().unwrap());
    identity::assign(&mut objects, "home", &ARN.parse().unwrap());
    assert_eq!(objects[0].0.annotation("eks.amazonaws.com/role-arn"), Some(ARN));
    let marked = objects.iter().map(|(object, _)| object).filter(|object| object.json().contains(ARN));
    assert_eq!(marked.map(|object| object.name()).collect::<Vec<_>>(), ["web", "agent"]);
}

#[test]
fn a_role_is_ready_once_synced_with_an_arn_unless_it_is_terminal() {
    let state = |conditions: &str, arn: &str| {
        RoleState::of(Some(&json!({"status": {"conditions": yaml(conditions), "ackResourceMetadata": {"arn": arn}}})))
    };
    let synced = "{type: ACK.ResourceSynced, status: 'True'}";
    assert_eq!(state(&format!("[{synced}, {{type: ACK.Terminal, status: 'False'}}]"), ARN), RoleState::Ready);
    assert_eq!(state(&format!("[{synced}]"), ""), RoleState::Pending("waiting for its ARN".to_owned()));
    assert!(matches!(state("[{type: ACK.ResourceSynced, status: 'False'}]", ARN), RoleState::Pending(_)));
    let terminal = format!("[{synced}, {{type: ACK.Terminal, status: 'True', message: bad policy}}]");
    assert_eq!(state(&terminal, ARN), RoleState::Terminal("bad policy".to_owned()));
}
