use fitout_core::health::{Health, judge, judge_hook, pod_trouble};
use fitout_core::object::GroupKind;
use serde_json::{Value, json};

/// Judges an object at generation 5, and checks how the verdict's `Debug` form starts.
#[track_caller]
fn check(kind: &str, spec: Value, status: Value, expected: &str) {
    let (group, kind) = kind.split_once('/').unwrap();
    let live = json!({"metadata": {"generation": 5}, "spec": spec, "status": status});
    let verdict = format!("{:?}", judge(&GroupKind::new(group, kind), &live)).replace('"', "");
    assert!(verdict.starts_with(expected), "{verdict}");
}

fn condition(name: &str, status: &str, generation: i64) -> Value {
    json!({"conditions": [{"type": name, "status": status, "reason": "Why", "observedGeneration": generation}]})
}

#[test]
fn a_deployment_is_ready_when_only_new_pods_run_and_all_are_available() {
    for (seen, all, updated, available, expected) in [
        (4, 2, 2, 2, "Progressing(its controller has not seen"),
        (5, 3, 1, 2, "Progressing(1 of 2 pods updated"),
        (5, 3, 2, 2, "Progressing(the new pods have not replaced 1"),
        (5, 2, 2, 1, "Progressing(1 of 2 pods available"),
        (5, 2, 2, 2, "Ready"),
    ] {
        let status = json!({"observedGeneration": seen, "replicas": all, "updatedReplicas": updated, "availableReplicas": available});
        check("apps/Deployment", json!({"replicas": 2}), status, expected);
    }
    check("apps/Deployment", json!({"replicas": 0}), Value::Null, "Progressing");
    check("apps/Deployment", json!({"replicas": 0}), json!({"observedGeneration": 5}), "Ready");
    check("apps/Deployment", json!({"paused": true}), json!({"observedGeneration": 5}), "Noted(paused");
    let mut refused = condition("ReplicaFailure", "True", 5);
    refused["observedGeneration"] = 5.into();
    check("apps/Deployment", json!({}), refused, "Progressing(0 of 1 pods updated; Why");
}

#[test]
fn pods_that_a_strategy_holds_back_are_not_awaited_but_must_be_ready() {
    let partition = json!({"rollingUpdate": {"partition": 2}});
    for (strategy, ready, updated, expected) in [
        (json!({}), 3, 1, "Progressing(1 of 3 pods updated"),
        (partition.clone(), 3, 0, "Progressing(0 of 1 pods updated"),
        (partition, 3, 1, "Noted(2 pods run the old"),
        (json!({"type": "OnDelete"}), 3, 0, "Noted(3 pods run the old"),
        (json!({"type": "OnDelete"}), 2, 0, "Progressing(2 of 3 pods ready"),
    ] {
        let status =
            json!({"observedGeneration": 5, "replicas": 3, "readyReplicas": ready, "updatedReplicas": updated});
        check("apps/StatefulSet", json!({"replicas": 3, "updateStrategy": strategy}), status, expected);
    }
    check("apps/DaemonSet", json!({}), json!({"observedGeneration": 5, "desiredNumberScheduled": 0}), "Ready");
}

#[test]
fn jobs_services_claims_and_crds_have_their_own_rules() {
    check("batch/Job", json!({}), json!({"active": 1}), "Progressing");
    check("batch/Job", json!({}), condition("Complete", "True", 5), "Ready");
    check("batch/Job", json!({}), condition("Failed", "True", 5), "Failed(Why");
    check("batch/Job", json!({"suspend": true}), json!({}), "Noted");
    for (address, expected) in
        [(json!({}), "Prog"), (json!({"ip": "::1"}), "Ready"), (json!({"hostname": "a"}), "Ready")]
    {
        check("/Service", json!({"type": "LoadBalancer"}), json!({"loadBalancer": {"ingress": [address]}}), expected);
    }
    for (phase, expected) in [("Pending", "Progressing"), ("Bound", "Ready"), ("Lost", "Failed")] {
        check("/PersistentVolumeClaim", json!({}), json!({"phase": phase}), expected);
    }
    let crd = "apiextensions.k8s.io/CustomResourceDefinition";
    check(crd, json!({}), json!({}), "Progressing");
    check(crd, json!({}), condition("Established", "True", 5), "Ready");
    check(crd, json!({}), condition("NamesAccepted", "False", 5), "Failed");
}

#[test]
fn only_a_well_known_custom_resource_must_report() {
    for (kind, silent) in [("example.com/Thing", "Ready"), ("cert-manager.io/Certificate", "Progressing(not reported")]
    {
        check(kind, json!({}), Value::Null, silent);
        check(kind, json!({}), condition("Ready", "True", 5), "Ready");
        check(kind, json!({}), condition("Ready", "True", 4), "Progressing(Ready is from before");
        check(kind, json!({}), condition("Ready", "False", 5), "Progressing(not Ready: Why");
        check(kind, json!({}), condition("Reconciling", "True", 5), "Progressing(Why");
        check(kind, json!({}), condition("Stalled", "True", 5), "Failed(Why");
    }
}

#[test]
fn a_hook_pod_must_finish_where_an_ordinary_one_need_only_be_ready() {
    let (kind, mut pod) = (GroupKind::new("", "Pod"), json!({"status": condition("Ready", "True", 0)}));
    assert!(judge(&kind, &pod).is_ready() && !judge_hook(&kind, &pod).is_ready());
    pod["status"]["phase"] = "Succeeded".into();
    assert_eq!(judge_hook(&kind, &pod), Health::Ready);
    pod["metadata"] = json!({"deletionTimestamp": "2026-01-01T00:00:00Z"});
    assert!(!judge(&kind, &pod).is_ready());
}

#[test]
fn a_slow_pod_is_not_in_trouble() {
    let waiting = |reason| json!({"status": {"initContainerStatuses": [{"name": "i", "state": {"waiting": {"reason": reason}}}]}});
    assert_eq!(pod_trouble(&waiting("ContainerCreating")), None);
    assert_eq!(pod_trouble(&waiting("CrashLoopBackOff")).unwrap(), "container i: CrashLoopBackOff");
    assert_eq!(pod_trouble(&json!({"status": condition("PodScheduled", "False", 0)})).unwrap(), "Why");
}
