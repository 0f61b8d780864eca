//! An admission webhook that the real API server calls over TLS.

use std::sync::Arc;

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;

use crate::common::{count, history, marker, try_kubectl};
use crate::support::{Scene, eventually};

/// Denies the ConfigMap `forbidden`, and allows the rest.
async fn review(body: Bytes) -> impl axum::response::IntoResponse {
    let mut review: Value = serde_json::from_slice(&body).unwrap();
    let request = review["request"].take();
    let status = json!({"message": "that name is against the rules"});
    review["response"] = json!({"uid": request["uid"], "allowed": request["name"] != "forbidden", "status": status});
    ([("content-type", "application/json")], review.to_string())
}

struct Tls(TcpListener, TlsAcceptor);

impl axum::serve::Listener for Tls {
    type Io = tokio_rustls::server::TlsStream<tokio::net::TcpStream>;
    type Addr = std::net::SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            let (stream, peer) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.0.local_addr()
    }
}

#[test]
fn pitfall_04_a_silent_webhook_is_retried_and_a_denial_is_not() {
    let scene = Scene::new();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    // Bound and not listening, it refuses connections.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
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
            "clientConfig": {
                "url": format!("https://{}/", socket.local_addr().unwrap()),
                "caBundle": BASE64_STANDARD.encode(identity.cert.pem()),
            },
        }],
    });
    scene.addon("guard", "", &[&marker("guard"), &configuration.to_string()]).fitout("apply .").ok();
    eventually("the webhook is in force", || try_kubectl(&scene, "create cm probe --dry-run=server").code != Some(0));

    let mut apply = scene.addon("app", "requires: [{name: guard}]", &[&marker("app")]).spawn("apply .");
    apply.until("connection refused");
    #[allow(deprecated, reason = "ring is the one provider that we build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], identity.signing_key.serialize_der().try_into().unwrap())
        .unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.spawn(async move {
        let listener = Tls(socket.listen(16).unwrap(), Arc::new(config).into());
        axum::serve(listener, axum::Router::new().fallback(review)).await
    });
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
