//! An admission webhook that the real API server calls over TLS.

use serde_json::{Value, json};

use crate::support::endpoint::Endpoint;
use crate::support::order::{count, history, marker, try_kubectl};
use crate::support::{Scene, eventually};

/// Denies the ConfigMap `forbidden`, and allows the rest.
fn review(request: &Value) -> Value {
    json!({"allowed": request["name"] != "forbidden", "status": {"message": "that name is against the rules"}})
}

#[test]
fn pitfall_04_a_silent_webhook_is_retried_and_a_denial_is_not() {
    let scene = Scene::new();
    let endpoint = Endpoint::new();
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "$ID"},
        "webhooks": [{
            "name": "guard.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.id}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
            "clientConfig": endpoint.client_config(),
        }],
    });
    scene.addon("guard", "", &[&marker("guard"), &configuration.to_string()]).fitout("apply .").ok();
    eventually("the webhook is in force", || try_kubectl(&scene, "create cm probe --dry-run=server").code != Some(0));

    let mut apply = scene.addon("app", "requires: [{name: guard}]", &[&marker("app")]).spawn("apply .");
    apply.until("connection refused");
    let _serving = endpoint.serve(review);
    apply.finish().ok();
    assert_eq!(count(&scene, "patch configmaps/app"), 1);
    assert!(!history(&scene).iter().any(|write| write.starts_with("delete")));

    scene.addon("bad", "timeout: 1h", &[&marker("forbidden")]);
    let ran = scene.fitout("apply . -o json").exits(1).says("that name is against the rules");
    assert_eq!(ran.addon("bad")["issues"][0]["code"], "AdmissionRequestDenied");
    let attempts = scene.requests().into_iter().filter(|it| it.is_write && it.uri.contains("/forbidden"));
    assert_eq!(attempts.filter(|it| !it.is_dry_run).count(), 1);
    scene.fitout("delete guard --cascade --yes").ok();
}
