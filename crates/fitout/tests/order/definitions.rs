//! Namespaces and classes go in ahead of their add-on's requirements, and are all that their users wait for.

use crate::support::Scene;
use crate::support::order::{assert_at_rest, assert_order, count, marker, release, results, stuck};
use crate::support::yaml::deployment;
use crate::with_pod_field;

const PRIORITY: &str = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $ID}, value: 7}";

/// `user` must get installed while `provider` is still waiting for its requirement.
fn install_ahead(scene: &Scene, spec: &str, definition: &str, user: &str) {
    scene.addon("base", "", &[&stuck("base", "")]).addon("user", "", &[user]);
    scene.addon("provider", &format!("requires: [{{name: base}}]\n{spec}"), &[definition, &marker("provider")]);
    let mut apply = scene.spawn("apply .");
    apply.until("from provider").until("user: installed");
    release(scene, "app=base");
    apply.finish().ok();
    assert_at_rest(scene);
}

#[test]
fn pods_wait_for_their_priority_class() {
    let scene = Scene::new();
    install_ahead(&scene, "", PRIORITY, &with_pod_field(&deployment("user", "", ""), "priorityClassName: $ID"));
    assert_order(&scene, &["patch priorityclasses/$ID", "patch deployments/user", "patch configmaps/provider"]);
    assert_eq!(count(&scene, "patch priorityclasses/$ID"), 1);
    scene.fitout("why --impact base").ok().says("2 add-ons would break").says("uses the PriorityClass");
    scene.fitout("delete provider --yes").exits(2).says("user needs it, since it uses the PriorityClass");
    scene.fitout("delete provider --cascade --yes").ok();
    assert_order(&scene, &["delete deployments/user", "delete priorityclasses/$ID"]);
}

#[test]
fn pods_wait_for_their_runtime_class() {
    let scene = Scene::new();
    let class = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $ID}, handler: runsc}";
    install_ahead(&scene, "", class, &with_pod_field(&deployment("user", "", ""), "runtimeClassName: $ID"));
    assert_order(&scene, &["patch runtimeclasses/$ID", "patch deployments/user"]);
}

#[test]
fn an_ingress_waits_for_its_class() {
    let scene = Scene::new();
    let class =
        "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: $ID}, spec: {controller: a.io/b}}";
    let ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: user},
        spec: {ingressClassName: $ID, defaultBackend: {service: {name: web, port: {number: 80}}}}}";
    install_ahead(&scene, "", class, ingress);
    assert_order(&scene, &["patch ingressclasses/$ID", "patch ingresses/user"]);
}

#[test]
fn a_claim_template_with_no_class_waits_for_the_default_one() {
    let scene = Scene::new();
    let class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a.io/b,
        metadata: {name: $ID, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}";
    let claim = "{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let set = deployment("user", "", "").replace("Deployment", "StatefulSet");
    install_ahead(&scene, "", class, &format!("{set}  volumeClaimTemplates: [{claim}]\n"));
    assert_order(&scene, &["patch storageclasses/$ID", "patch statefulsets/user"]);
}

#[test]
fn pods_wait_for_the_labels_that_another_add_on_gives_their_namespace() {
    let scene = Scene::new();
    install_ahead(&scene, "namespaceMetadata: {labels: {team: red}}", &marker("extra"), &deployment("user", "", ""));
    assert_order(&scene, &["patch namespaces/$ID", "patch deployments/user"]);
    assert_eq!(scene.get("namespace/$ID")["metadata"]["labels"]["team"], "red");
}

#[test]
fn a_refused_class_blocks_its_users_and_a_namespace_does_not() {
    let scene = Scene::new();
    let refused = PRIORITY.replace("value: 7", "value: 2000000001");
    scene.addon("provider", "namespaceMetadata: {labels: {team: red}}", &[&refused]);
    scene.addon("user", "", &[&with_pod_field(&deployment("user", "", ""), "priorityClassName: $ID")]);
    scene.addon("neighbour", "", &[&marker("neighbour")]);
    assert_eq!(results(&scene.fitout("apply . -o json").exits(1)), "neighbour=Installed provider=Failed user=Blocked");
    assert_eq!(scene.get("namespace/$ID")["metadata"]["labels"]["team"], "red");
}

#[test]
fn what_an_add_on_uses_is_on_record_before_it_is_healthy() {
    let scene = Scene::new();
    scene.addon("provider", "", &[PRIORITY]);
    scene.addon("user", "", &[&with_pod_field(&stuck("user", ""), "priorityClassName: $ID")]);
    let mut apply = scene.spawn("apply .");
    apply.until("provider: installed");
    crate::support::eventually("the user is written", || scene.exists("deployment/user"));
    scene.fitout("why --impact provider").ok().says("1 add-on would break");
    release(&scene, "app=user");
    apply.finish().ok();
}
