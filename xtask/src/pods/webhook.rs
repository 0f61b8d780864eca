//! The admission webhook of the add-on `guard`. It signs a ConfigMap with its pod's name, and refuses one
//! that has the key `forbidden`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use axum::routing::{get, post};
use axum::serve::Listener;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

pub(super) const REFUSAL: &str = "the guard allows no key named forbidden";

struct Secured(TcpListener, TlsAcceptor);

pub(super) fn serve(folder: &Path) -> Result<()> {
    let certificate = CertificateDer::from_pem_slice(&fs_err::read(folder.join("tls.crt"))?)?;
    let key = PrivateKeyDer::from_pem_slice(&fs_err::read(folder.join("tls.key"))?)?;
    #[expect(deprecated, reason = "ring is the one provider that we build")]
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config =
        config.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(vec![certificate], key)?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = Secured(TcpListener::bind((Ipv4Addr::UNSPECIFIED, 8443)).await?, Arc::new(config).into());
        Ok(axum::serve(listener, Router::new().route("/", post(review)).route("/healthz", get("ok"))).await?)
    })
}

async fn review(Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let mut response = if request["object"]["data"].get("forbidden").is_some() {
        json!({"allowed": false, "status": {"message": REFUSAL}})
    } else {
        let pod = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let patch = json!([{"op": "add", "path": "/data/admittedBy", "value": pod}]);
        json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
    };
    response["uid"] = request["uid"].clone();
    Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

impl Listener for Secured {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
