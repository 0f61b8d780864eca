//! An admission webhook on loopback, which the real API server calls over TLS.

use std::sync::Arc;

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertifiedKey, KeyPair};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

/// Bound and not listening, it refuses connections until it is told to `serve`.
pub(crate) struct Endpoint {
    socket: TcpSocket,
    identity: CertifiedKey<KeyPair>,
}

impl Endpoint {
    pub(crate) fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { socket, identity: rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap() }
    }

    pub(crate) fn client_config(&self) -> Value {
        let url = format!("https://{}/", self.socket.local_addr().unwrap());
        json!({"url": url, "caBundle": BASE64_STANDARD.encode(self.identity.cert.pem())})
    }

    /// Answers each request with what `respond` makes of it, until the result is dropped.
    pub(crate) fn serve(self, respond: fn(&Value) -> Value) -> Runtime {
        let Self { socket, identity } = self;
        #[allow(deprecated, reason = "ring is the one provider that we build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![identity.cert.der().clone()],
                identity.signing_key.serialize_der().try_into().unwrap(),
            )
            .unwrap();
        let review = move |body: Bytes| async move {
            let mut review: Value = serde_json::from_slice(&body).unwrap();
            let request = review["request"].take();
            review["response"] = respond(&request);
            review["response"]["uid"] = request["uid"].clone();
            ([("content-type", "application/json")], review.to_string())
        };
        let runtime = Runtime::new().unwrap();
        let listener = Tls(runtime.block_on(async { socket.listen(16) }).unwrap(), Arc::new(config).into());
        runtime.spawn(async move { axum::serve(listener, axum::Router::new().fallback(review)).await });
        runtime
    }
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
