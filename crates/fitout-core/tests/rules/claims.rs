use fitout_core::claims::Claims;
use fitout_core::object::ObjectId;

use crate::{annotated, bundle, name, object};

fn claim(claims: &mut Claims, owner: &str, object: String) -> String {
    let problems = claims.claim(&name(owner), &bundle(owner, &[object]).unwrap());
    problems.into_iter().map(|problem| problem.message).collect()
}

#[test]
fn an_object_has_one_add_on_until_that_one_withdraws() {
    let mut claims = Claims::default();
    assert_eq!(claim(&mut claims, "a", annotated("x", "")), "");
    assert_eq!(claim(&mut claims, "b", annotated("x", "")), "ConfigMap ns/x: both b and a have it");
    claims.withdraw(&name("a"));
    assert_eq!(claim(&mut claims, "b", annotated("x", "")), "");
}

#[test]
fn only_identical_crds_are_shared() {
    let crd = |metadata| object("apiextensions.k8s.io/v1/CustomResourceDefinition", "xs.example.com", metadata);
    let mut claims = Claims::default();
    assert_eq!(claim(&mut claims, "a", crd("")) + &claim(&mut claims, "b", crd("")), "");
    assert_eq!(claims.other_user(&ObjectId::of_crd("xs.example.com"), &name("a")), Some(&name("b")));
    assert!(claim(&mut claims, "c", crd("labels: {v: two}")).ends_with("c and a define it differently"));
}

#[test]
fn a_namespace_gets_the_union_of_its_claims_in_every_add_on_that_is_in_it() {
    let namespace = |labels: &str| object("v1/Namespace", "ns", &format!("labels: {{{labels}}}"));
    let mut claims = Claims::default();
    assert_eq!(claim(&mut claims, "a", namespace("a: one, both: same")), "");
    assert_eq!(claim(&mut claims, "b", namespace("b: two, both: same")), "");
    assert!(claim(&mut claims, "c", namespace("a: other")).ends_with("`a` is `other` in c, but `one` in a"));
    let labels = |claims: &Claims| {
        let mut tenant = bundle("tenant", &[annotated("x", "")]).unwrap();
        claims.share_namespaces(&name("tenant"), &mut tenant);
        let labels = &tenant.items[0].object.body()["metadata"]["labels"];
        ["a", "b", "both"].map(|key| labels[key].is_string())
    };
    assert_eq!(labels(&claims), [true, true, true]);
    claims.withdraw(&name("a"));
    assert_eq!(labels(&claims), [false, true, true]);
}
