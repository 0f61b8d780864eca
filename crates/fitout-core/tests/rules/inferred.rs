use std::collections::{BTreeMap, BTreeSet};

use fitout_core::apis::Apis;
use fitout_core::claims::inventory_of;
use fitout_core::graph::{Admission, Definitions, Footprint, Graph, Member};
use fitout_core::schedule::{Decision, Schedule};

use crate::{bundle, name, object, profile};

/// Each add-on is a name, the inside of its spec, and its objects.
pub(crate) fn infer(addons: &[(&str, &str, &[String])]) -> Graph {
    let profiles: Vec<_> = addons.iter().map(|(name, spec, _)| profile(name, spec)).collect();
    let bundles: Vec<_> = addons.iter().map(|(name, _, objects)| bundle(name, objects).unwrap()).collect();
    let derived: Vec<_> = bundles.iter().map(|bundle| (Footprint::of(bundle), inventory_of(bundle))).collect();
    let (mut definitions, mut admission, mut members) = (Definitions::default(), Admission::default(), Vec::new());
    for ((profile, bundle), (footprint, inventory)) in profiles.iter().zip(&bundles).zip(&derived) {
        definitions.add(profile, []);
        admission.add(&profile.name, footprint, inventory);
        members.push(Member { profile, bundle, footprint, inventory, role: None });
    }
    let (mut graph, unmet) = Graph::resolve(&profiles, &[], None);
    assert!(unmet.is_empty(), "{unmet:?}");
    graph.infer(&members, &definitions, &admission, &Apis::built_in(), false);
    graph
}

fn edges(graph: &Graph) -> Vec<String> {
    graph.edges().iter().map(|edge| format!("{}>{}", edge.from, edge.to)).collect()
}

/// `pod` is the inside of its pods' spec.
pub(crate) fn workload(pod: &str) -> String {
    let template = format!("{{metadata: {{labels: {{app: web}}}}, spec: {{{pod}}}}}");
    object("apps/v1/Deployment", "web", "") + &format!("spec: {{template: {template}}}\n")
}

pub(crate) fn claim(spec: &str) -> String {
    object("v1/PersistentVolumeClaim", "data", "") + &format!("spec: {{{spec}}}\n")
}

pub(crate) fn default_class() -> String {
    object("storage.k8s.io/v1/StorageClass", "x", "annotations: {storageclass.kubernetes.io/is-default-class: 'true'}")
}

pub(crate) const PODS: &str = "rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}]";

/// `kind` is `Mutating` or `Validating`.
pub(crate) fn webhook(kind: &str, fields: &str) -> String {
    object(&format!("admissionregistration.k8s.io/v1/{kind}WebhookConfiguration"), "hook", "")
        + &format!("webhooks: [{{name: hook.example.com, {fields}}}]\n")
}

#[test]
fn a_class_or_namespace_is_awaited_by_whatever_names_it_or_takes_the_default() {
    let definitions = [
        default_class(),
        object("networking.k8s.io/v1/IngressClass", "x", ""),
        object("scheduling.k8s.io/v1/PriorityClass", "x", ""),
        object("node.k8s.io/v1/RuntimeClass", "x", ""),
        object("v1/Namespace", "x", ""),
    ];
    let ingress = object("networking.k8s.io/v1/Ingress", "i", "");
    let set =
        object("apps/v1/StatefulSet", "s", "") + "spec: {template: {spec: {}}, volumeClaimTemplates: [{spec: {}}]}\n";
    for (user, expected) in [
        (claim("storageClassName: x"), Some("StorageClass")),
        (claim(""), Some("StorageClass")),
        (claim("storageClassName: ''"), None),
        (claim("storageClassName: other"), None),
        (set, Some("StorageClass")),
        (workload("volumes: [{ephemeral: {volumeClaimTemplate: {spec: {}}}}]"), Some("StorageClass")),
        (ingress.clone() + "spec: {ingressClassName: x}\n", Some("IngressClass")),
        (ingress, None),
        (workload("priorityClassName: x"), Some("PriorityClass")),
        (workload("runtimeClassName: x"), Some("RuntimeClass")),
        (workload(""), None),
        (object("v1/ConfigMap", "c", "namespace: x"), Some("Namespace")),
    ] {
        let graph = infer(&[("base", "", &definitions), ("user", "", std::slice::from_ref(&user))]);
        let reasons: Vec<_> = graph.edges().into_iter().map(|edge| edge.reason).collect();
        assert_eq!(reasons, Vec::from_iter(expected.map(|kind| format!("uses the {kind} x"))), "{user}");
        assert!(graph.needs["user"].iter().all(|need| need.awaited_addons().is_empty()));
    }
}

#[test]
fn a_webhook_is_awaited_where_the_api_server_would_call_it() {
    let rule = |operation: &str, resource: &str, rest: &str| {
        format!(
            "rules: [{{operations: ['{operation}'], apiGroups: ['*'], apiVersions: [v9], resources: ['{resource}'], {rest}}}]"
        )
    };
    let selecting = |selector: &str| format!("{PODS}, {selector}");
    let excluded = "{key: kubernetes.io/metadata.name, operator: NotIn, values: [ns]}";
    for (kind, fields, expected) in [
        ("Mutating", selecting("failurePolicy: Ignore"), true),
        ("Validating", PODS.to_owned(), true),
        ("Validating", selecting("failurePolicy: Ignore"), false),
        ("Mutating", selecting("namespaceSelector: {matchLabels: {mesh: joined}}"), true),
        ("Mutating", selecting("namespaceSelector: {matchLabels: {mesh: left}}"), false),
        ("Mutating", selecting(&format!("namespaceSelector: {{matchExpressions: [{excluded}]}}")), false),
        ("Mutating", selecting("objectSelector: {matchLabels: {app: web}}"), true),
        ("Mutating", selecting("objectSelector: {matchLabels: {app: db}}"), false),
        ("Mutating", selecting("matchConditions: [{name: unknown, expression: 'false'}]"), true),
        ("Mutating", rule("UPDATE", "pods", ""), false),
        ("Mutating", rule("UPDATE", "deployments", ""), true),
        ("Mutating", rule("DELETE", "*", ""), false),
        ("Mutating", rule("*", "*/*", ""), true),
        ("Mutating", rule("*", "pods/exec", ""), false),
        ("Mutating", rule("*", "*", "scope: Cluster"), false),
        ("Mutating", rule("*", "*", "") + ", matchPolicy: Exact", false),
    ] {
        let graph = infer(&[
            ("hook", "", &[webhook(kind, &fields), object("v1/Namespace", "ns", "labels: {mesh: joined}")]),
            ("user", "", &[workload("")]),
        ]);
        assert_eq!(graph.edges().iter().any(|edge| edge.reason.contains("webhook")), expected, "{kind} {fields}");
    }
}

#[test]
fn only_pods_off_the_host_network_wait_for_the_network() {
    let graph = infer(&[
        ("agent", "", &[workload("hostNetwork: true")]),
        ("app", "", &[workload("")]),
        ("calico", "provides: [cni]", &[workload("")]),
        ("config", "", &[object("v1/ConfigMap", "c", "")]),
    ]);
    assert_eq!((edges(&graph), graph.notes.len()), (vec!["app>calico".to_owned()], 0));
}

#[test]
fn in_a_cycle_a_webhook_yields_first_then_an_optional_entry_then_the_network() {
    let (pods, injector) = ([workload("")], [workload(""), webhook("Mutating", PODS)]);
    let graph = infer(&[("cni", "provides: [cni]", &pods), ("mesh", "", &injector)]);
    assert_eq!(edges(&graph), ["mesh>cni"]);
    assert!(graph.notes[0].1.ends_with("hook.example.com from mesh, which would be a cycle: cni -> mesh -> cni"));
    for (optional, expected) in [(true, "app>cni"), (false, "cni>app")] {
        let spec = format!("provides: [cni], requires: [{{name: app, optional: {optional}}}]");
        let graph = infer(&[("app", "", &pods), ("cni", &spec, &pods)]);
        assert_eq!((edges(&graph), graph.notes.len()), (vec![expected.to_owned()], 1));
    }
}

#[test]
fn what_a_webhook_needs_to_get_ready_does_not_wait_for_it() {
    let storage = [default_class(), workload("")];
    let (plain, claiming) = ([webhook("Mutating", PODS)], [webhook("Mutating", PODS), claim("")]);
    for (spec, objects) in [("requires: [{cluster: {defaultStorageClass: true}}]", &plain[..]), ("", &claiming[..])] {
        let graph = infer(&[("storage", "", &storage), ("vault", spec, objects)]);
        assert_eq!((&graph.needs["storage"][..], graph.needs["vault"].len(), graph.notes.len()), (&[][..], 1, 1));
    }
}

#[test]
fn a_webhook_is_kept_where_dropping_it_would_break_no_cycle() {
    let claims = PODS.replace("pods", "persistentvolumeclaims");
    let storage = [default_class(), workload(""), webhook("Validating", &claims)];
    let graph = infer(&[("storage", "", &storage), ("vault", "", &[webhook("Mutating", PODS), claim("")])]);
    assert_eq!((graph.critical_path(), graph.notes.len()), (vec![&name("storage"), &name("vault")], 1));
}

#[test]
fn a_long_chain_beneath_a_webhook_is_freed_whole() {
    const LENGTH: usize = 2000;
    let (pods, hook) = ([workload("")], [webhook("Mutating", PODS)]);
    let requires = |at: usize| if at == 0 { String::new() } else { format!("requires: [{{name: a{}}}]", at - 1) };
    let texts: Vec<_> = (0..=LENGTH).map(|at| (format!("a{at}"), requires(at))).collect();
    let mut addons: Vec<_> = texts.iter().map(|(name, spec)| (&**name, &**spec, &pods[..])).collect();
    addons[LENGTH].2 = &hook;
    let graph = infer(&addons);
    assert_eq!((graph.notes.len(), graph.critical_path().len()), (LENGTH, LENGTH + 1));
    assert!(graph.notes.iter().all(|(_, note)| note.len() < 250));
}

#[test]
fn a_failed_provider_blocks_only_what_is_not_in_place() {
    let pods = [workload("")];
    let graph = infer(&[("cni", "provides: [cni]", &[]), ("new", "", &pods), ("old", "", &pods)]);
    let (mut schedule, _) = Schedule::new(&graph, BTreeMap::new(), BTreeSet::new(), [name("old")].into());
    let decisions: BTreeMap<_, _> = schedule.end(&name("cni"), false).into_iter().collect();
    assert!(matches!((&decisions["new"], &decisions["old"]), (Decision::Block(_), Decision::Start)));
}

#[test]
fn the_critical_path_takes_the_first_of_several_providers() {
    let graph = infer(&[
        ("app", "requires: [{provides: x}]", &[]),
        ("base", "", &[]),
        ("early", "provides: [x], requires: [{name: base}]", &[]),
        ("late", "provides: [x], requires: [{name: a}]", &[]),
        ("a", "requires: [{name: base}]", &[]),
        ("top", "requires: [{name: app}]", &[]),
    ]);
    assert_eq!(graph.critical_path(), ["base", "early", "app", "top"].map(name).each_ref());
    assert_eq!(graph.edges().iter().filter(|edge| edge.critical).count(), 3);
}

#[test]
fn what_the_network_needs_to_get_ready_does_not_wait_for_it() {
    let (storage, network) = ([default_class(), workload("")], [workload("hostNetwork: true"), claim("")]);
    let graph = infer(&[("storage", "", &storage), ("cni", "provides: [cni]", &network)]);
    assert_eq!((edges(&graph), graph.notes.len()), (vec!["cni>storage".to_owned()], 1));
}

#[test]
fn plurals_are_guessed_as_english_forms_them() {
    let plural =
        |kind: &str| fitout_core::apis::Resource::guess(&format!("a.io/v1/{kind}").parse().unwrap()).unwrap().plural;
    assert_eq!(
        ["Gateway", "Policy", "Ingress", "Widget"].map(plural),
        ["gateways", "policies", "ingresses", "widgets"]
    );
}
