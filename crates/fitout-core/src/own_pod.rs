//! What the pods of the hub and of the agent have in common.

use serde_json::{Value, json};

pub const PORT: u16 = 8080;
/// As in the Dockerfile.
const USER: u32 = 65532;

/// A pod's spec, with each of the fields in `own` that is not null.
pub fn spec(account: &str, own: Value) -> Value {
    let common = json!({
        "serviceAccountName": account,
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 60,
        // The pause container then reaps what is left of a `git` that was killed.
        "shareProcessNamespace": true,
        "affinity": {"nodeAffinity": preferring_x86_64()},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    });
    extended(common, own)
}

/// The Dockerfile builds for no other. It is a preference, since an image of one's own may.
pub fn preferring_x86_64() -> Value {
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]});
    json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]})
}

/// The container of `fitout <role> run`, likewise. Helm's renders come in bursts, so it should get no processor limit.
pub fn container(role: &str, port: u16, readiness_seconds: u32, own: Value) -> Value {
    let probe =
        |path, period| json!({"httpGet": {"path": path, "port": "http"}, "periodSeconds": period, "timeoutSeconds": 5});
    // Otherwise glibc keeps a heap for each thread, up to eight for each of the node's cores.
    let heaps = json!({"name": "MALLOC_ARENA_MAX", "value": "2"});
    let common = json!({
        "name": role,
        "command": ["fitout", role, "run"],
        "env": [{"name": "HOME", "value": "/tmp"}, heaps],
        "ports": [{"name": "http", "containerPort": port, "protocol": "TCP"}],
        "livenessProbe": probe("/healthz", 20),
        "readinessProbe": probe("/readyz", readiness_seconds),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    });
    extended(common, own)
}

/// Lists that both have are joined. Otherwise `own` wins.
fn extended(mut common: Value, own: Value) -> Value {
    let Value::Object(own) = own else { return common };
    for (key, value) in own.into_iter().filter(|(_, value)| !value.is_null()) {
        match (&mut common[&key], value) {
            (Value::Array(items), Value::Array(more)) => items.extend(more),
            (field, value) => *field = value,
        }
    }
    common
}
