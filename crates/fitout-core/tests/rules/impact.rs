use std::collections::BTreeMap;

use fitout_core::addon::AddonName;
use fitout_core::claims::inventory_of;
use fitout_core::graph::{Footprint, impact};
use fitout_core::record::{State, Status};
use fitout_core::removal::{Reach, order};
use serde_json::json;

use crate::inferred::{PODS, claim, default_class, webhook, workload};
use crate::{bundle, name, profile};

type States = BTreeMap<AddonName, State>;

pub(crate) fn installed(addons: &[(&str, &str, &[String])]) -> States {
    let state = |(name, spec, objects): &(&str, &str, &[String])| {
        let mut state = State::new(profile(name, spec), "ns", jiff::Timestamp::UNIX_EPOCH);
        let revision = json!({
            "number": 1, "operation": "Install", "outcome": "Healthy", "startedAt": state.created_at,
            "waitedMillis": 0, "chunks": 1, "isFromHelm": false,
        });
        state.push(serde_json::from_value(revision).unwrap());
        let bundle = bundle(name, objects).unwrap();
        let (inventory, footprint) = (inventory_of(&bundle), Footprint::of(&bundle));
        (state.name().clone(), State { installed: true, status: Status::Active, inventory, footprint, ..state })
    };
    addons.iter().map(state).collect()
}

fn without(states: &States, lost: &str) -> Vec<String> {
    impact(states.values(), &name(lost)).iter().map(|it| format!("{}>{}", it.name, it.needs)).collect()
}

#[test]
fn another_provider_helps_only_if_it_is_ready_and_survives() {
    let mut states = installed(&[
        ("base", "", &[]),
        ("one", "provides: [x], requires: [{name: base}]", &[]),
        ("two", "provides: [x], requires: [{name: base}]", &[]),
        ("app", "requires: [{provides: x}]", &[]),
        ("aside", "requires: [{name: app, optional: true}]", &[]),
    ]);
    assert_eq!(without(&states, "one"), [""; 0]);
    assert_eq!(without(&states, "base"), ["one>base", "two>base", "app>one"]);
    states.get_mut("two").unwrap().status = Status::Degraded;
    assert_eq!(without(&states, "one"), ["app>one"]);
}

#[test]
fn inferred_ties_count_for_impact_and_for_deletion() {
    let states = installed(&[
        ("cni", "provides: [cni]", &[workload("hostNetwork: true")]),
        ("mesh", "", &[workload(""), webhook("Mutating", PODS)]),
        ("disk", "", &[default_class()]),
        ("db", "", &[claim("")]),
        ("web", "", &[workload("")]),
    ]);
    assert_eq!(without(&states, "disk"), ["db>disk"]);
    assert_eq!(without(&states, "cni"), ["mesh>cni", "web>cni"]);
    let remove = |named: &[&str]| order(&states, &named.iter().map(|it| name(it)).collect(), Reach::default());
    assert!(remove(&["cni"]).unwrap_err()[0].message.contains("mesh needs it, since it has pods off the host network"));
    assert_eq!(remove(&["mesh"]).unwrap().needs.len(), 1);
    let edges = remove(&["cni", "mesh", "disk", "db", "web"]).unwrap().edges();
    let edges: Vec<_> = edges.iter().map(|edge| format!("{}<{}", edge.to, edge.from)).collect();
    assert_eq!(edges, ["mesh<cni", "web<cni", "db<disk", "web<mesh"]);
}
