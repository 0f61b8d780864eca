use fitout_core::claims::inventory_of;
use fitout_core::record::removal_batches;
use fitout_core::removal::{Reach, order};

use crate::{annotated, bundle, name, object};

/// Each `first<second` of the order in which the `named` add-ons go, or the refusal.
fn removal(installed: &[(&str, &str)], named: &[&str], cascade: bool) -> Result<Vec<String>, String> {
    let states = crate::impact::installed(&Vec::from_iter(installed.iter().map(|&(name, spec)| (name, spec, &[][..]))));
    let graph = order(&states, &named.iter().map(|it| name(it)).collect(), Reach { cascade, ..Reach::default() });
    let edges = graph.map_err(|problems| problems[0].message.clone())?.edges();
    Ok(edges.iter().map(|edge| format!("{}<{}", edge.to, edge.from)).collect())
}

#[test]
fn dependants_go_first_and_only_with_cascade() {
    let chain = [("a", ""), ("b", "requires: [{name: a}]"), ("c", "requires: [{name: b}]")];
    assert_eq!(removal(&chain, &["a"], false).unwrap_err(), "a cannot be removed: b needs it");
    assert_eq!(removal(&chain, &["a"], true).unwrap(), ["b<a", "c<b"]);
}

#[test]
fn only_the_last_provider_of_a_mandatory_need_is_held() {
    let app = "requires: [{provides: x}, {name: extra, optional: true}]";
    let installed = [("one", "provides: [x]"), ("two", "provides: [x]"), ("extra", ""), ("app", app)];
    assert_eq!(removal(&installed, &["one", "extra"], false).unwrap(), [""; 0]);
    assert!(removal(&installed, &["one", "two"], false).unwrap_err().contains("app needs it"));
}

#[test]
fn a_mandatory_need_outlasts_an_optional_one_in_the_other_direction() {
    for (base, user) in [("a", "b"), ("b", "a")] {
        let optional = format!("requires: [{{name: {user}, optional: true}}]");
        let installed = [(base, &*optional), (user, &*format!("requires: [{{name: {base}}}]"))];
        assert_eq!(removal(&installed, &["a", "b"], false).unwrap(), [format!("{user}<{base}")]);
    }
}

#[test]
fn custom_resources_go_before_their_controller_and_claims_after_their_pods() {
    let objects = [
        object("v1/PersistentVolumeClaim", "claim", "annotations: {kots.io/deletion-phase: '-1'}"),
        object("apps/v1/Deployment", "controller", ""),
        object("example.com/v1/Thing", "custom", ""),
        object("v1/ServiceAccount", "account", ""),
        annotated("late", "kots.io/deletion-phase: '1'"),
    ];
    let inventory = inventory_of(&bundle("a", &objects).unwrap());
    let names: Vec<_> = removal_batches(inventory.0.iter()).iter().map(|batch| batch[0].name.clone()).collect();
    assert_eq!(names, ["custom", "controller", "account", "late", "claim", "ns"]);
}
