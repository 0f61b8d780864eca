//! An admission webhook on loopback, which the real API server calls over TLS.

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;

use crate::support::tls::{AUTHORITY, TlsListener};

/// Bound and not listening, it refuses connections until it is told to `serve`.
pub(crate) struct Endpoint {
    socket: TcpSocket,
}

impl Endpoint {
    pub(crate) fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { socket }
    }

    pub(crate) fn client_config(&self) -> Value {
        let url = format!("https://{}/", self.socket.local_addr().unwrap());
        json!({"url": url, "caBundle": BASE64_STANDARD.encode(AUTHORITY.pem())})
    }

    /// Answers each request with what `respond` makes of it, until the result is dropped.
    pub(crate) fn serve(self, respond: fn(&Value) -> Value) -> Runtime {
        let review = move |body: Bytes| async move {
            let mut review: Value = serde_json::from_slice(&body).unwrap();
            let request = review["request"].take();
            review["response"] = respond(&request);
            review["response"]["uid"] = request["uid"].clone();
            ([("content-type", "application/json")], review.to_string())
        };
        let runtime = Runtime::new().unwrap();
        let listener = TlsListener::new(runtime.block_on(async { self.socket.listen(16) }).unwrap());
        runtime.spawn(async move { axum::serve(listener, axum::Router::new().fallback(review)).await });
        runtime
    }
}
