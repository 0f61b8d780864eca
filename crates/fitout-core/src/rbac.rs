//! The parts of Kubernetes's access control that Fitout writes itself.

use serde_json::{Value, json};

pub const RBAC: &str = "rbac.authorization.k8s.io";

/// The body of a RoleBinding or a ClusterRoleBinding, for one ServiceAccount.
pub fn binding((kind, role): (&str, &str), namespace: &str, account: &str) -> Value {
    json!({
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    })
}

/// A whole ClusterRoleBinding.
pub fn cluster_binding(metadata: Value, role: &str, namespace: &str, account: &str) -> Value {
    let mut object = binding(("ClusterRole", role), namespace, account);
    (object["apiVersion"], object["kind"]) = (format!("{RBAC}/v1").into(), "ClusterRoleBinding".into());
    object["metadata"] = metadata;
    object
}
