use fitout_core::health::{Contender, Renewals};
use fitout_core::object::{GroupKind, ObjectId};
use serde_json::{Value, json};

use crate::{of_kind, render};

fn contender(values: &str) -> Option<Contender> {
    let id = ObjectId::new(GroupKind::new("apps", "Deployment"), Some("shoot"), "kcm");
    Contender::of(&id, of_kind(&render(values, &[]).unwrap(), "Deployment"))
}

#[test]
fn only_a_living_pod_of_the_workload_counts() {
    assert!(contender("replicas: 0").is_none());
    let contender = contender("").unwrap();
    assert_eq!(contender.pod_of("kcm-abc-x_0b1c").unwrap().to_string(), "Pod shoot/kcm-abc-x");
    assert_eq!([contender.pod_of("../secrets/ca"), contender.pod_of("_x")], [None, None]);
    let pod = |owner: &str, deleted: Option<&str>| {
        let labels = json!({"app": "kubernetes", "role": "controller-manager", "pod-template-hash": "abc"});
        let owners = json!([{"kind": "ReplicaSet", "name": owner}]);
        json!({"metadata": {"labels": labels, "ownerReferences": owners, "deletionTimestamp": deleted}})
    };
    assert!(contender.has_pod(&pod("kcm-abc", None)));
    assert!(!contender.has_pod(&pod("garden-kcm-abc", None)));
    assert!(!contender.has_pod(&pod("kcm-abc", Some("2030-01-01T00:00:00Z"))));
}

#[test]
fn a_lease_is_renewed_once_its_time_changes_under_one_holder() {
    let lease = |holder: &str, time: &str| json!({"spec": {"holderIdentity": holder, "renewTime": time}});
    assert_eq!(Renewals::starting_with(&Value::Null).sighting.is_renewed, Some(false));
    let mut renewals = Renewals::starting_with(&lease("a", "2099"));
    for (next, is_news, is_renewed) in [
        (lease("a", "2099"), false, None),
        (lease("a", "1999"), true, Some(true)),
        (lease("b", "2000"), true, Some(false)),
        (lease("b", "2001"), true, Some(true)),
        (lease("", "2002"), true, Some(false)),
        (lease("", "2003"), true, Some(false)),
    ] {
        assert_eq!((renewals.see(&next), renewals.sighting.is_renewed), (is_news, is_renewed), "{next}");
    }
}
