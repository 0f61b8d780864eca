//! A cluster that cannot be used says which of three things is wrong.

use crate::support::Scene;
use crate::support::order::marker;

/// A scene with `.kube/config`: the cluster's kubeconfig, with one string replaced.
fn with_kubeconfig(scene: &Scene, old: &str, new: &str) {
    let config = std::fs::read_to_string(scene.cluster().kubeconfig()).unwrap();
    assert!(config.contains(old));
    scene.addon("app", "", &[&marker("app")]).write(".kube/config", &config.replace(old, new));
}

#[test]
fn an_unreachable_cluster_is_named() {
    let scene = Scene::new();
    // Bound and not listening, it refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let server = format!("https://{}", socket.local_addr().unwrap());
    with_kubeconfig(&scene, scene.cluster().server_url(), &server);
    scene.fitout("apply . --kubeconfig .kube/config").exits(1).says(&server).says("unreachable");
}

#[test]
fn an_expired_login_is_not_taken_for_anything_else() {
    let scene = Scene::new();
    with_kubeconfig(&scene, scene.cluster().admin_token(), "stale-token");
    let ran = scene.fitout("apply . --kubeconfig .kube/config").exits(1);
    ran.says("authentication failed").says("log in").omits("stale-token");
}

#[test]
fn a_missing_permission_is_named_and_fails_only_the_add_on_that_needs_it() {
    let scene = Scene::new();
    scene.addon("app", "", &[&marker("app")]).fitout("apply . --as $ID").exits(1).says("permission denied");
    for namespace in ["$ID", "$ID-state"] {
        scene.kubectl(&format!("create namespace {namespace}"));
        scene.kubectl(&format!("create rolebinding own -n {namespace} --clusterrole=cluster-admin --user=$ID"));
    }
    scene.addon("wide", "", &["{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $ID}}"]);
    let ran = scene.fitout("apply . --as $ID -o json").exits(1).says("clusterroles");
    assert_eq!(ran.addon("wide")["issues"][0]["code"], "AccessDenied");
    assert_eq!(ran.addon("app")["result"], "Installed");
}
