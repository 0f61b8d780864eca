//! Any number of clusters in one process, for more than real control planes would fit.
//!
//! They share one TLS port, and the token tells them apart. Each keeps its objects in memory, and serves gets,
//! lists, watches, creations, updates, deletions and applies by one manager. Discovery is a real server's. Nothing is
//! validated or defaulted, no controller runs, and a Deployment is available once it is written.

mod store;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::body::{Body, Bytes};
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;

use self::store::{Address, Selection, Store};
use crate::plane::Plane;
use crate::tls::Secured;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

pub(crate) struct Clusters {
    shared: Arc<Shared>,
    server: String,
    authority: String,
    _runtime: Runtime,
}

struct Shared {
    stores: Vec<Mutex<Store>>,
    /// The answers that are the same for all, by path.
    constant: BTreeMap<&'static str, Bytes>,
}

impl Clusters {
    /// They claim to serve what `model` does.
    pub(crate) fn start(count: usize, model: &Plane) -> Result<Self> {
        let mut constant = BTreeMap::new();
        for path in ["/version", "/readyz", "/api", "/apis"] {
            let request = model.client.get(format!("{}{path}", model.sandbox.server_url()));
            let request = request.header(header::ACCEPT, AGGREGATED).bearer_auth(model.sandbox.admin_token());
            constant.insert(
                path,
                model.runtime.block_on(async { request.send().await?.error_for_status()?.bytes().await })?,
            );
        }
        let shared =
            Arc::new(Shared { stores: (0..count).map(|index| Mutex::new(Store::new(index))).collect(), constant });
        let (runtime, identity) = (Runtime::new()?, rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?);
        let (authority, socket) = (identity.cert.pem(), TcpSocket::new_v4()?);
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let server = format!("https://{}", socket.local_addr()?);
        let listener = runtime.block_on(async { socket.listen(4096) })?;
        let listener = Secured::new(listener, authority.as_bytes(), identity.signing_key.serialize_pem().as_bytes())?;
        runtime.spawn(axum::serve(listener, Router::new().fallback(answer).with_state(shared.clone())).into_future());
        Ok(Self { shared, server, authority, _runtime: runtime })
    }

    pub(crate) fn kubeconfigs(&self) -> impl Iterator<Item = String> {
        let cluster =
            json!({"server": self.server, "certificate-authority-data": BASE64_STANDARD.encode(&self.authority)});
        (0..self.shared.stores.len()).map(move |index| {
            let config = json!({
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "it",
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
                "clusters": [{"name": "it", "cluster": cluster}],
                "users": [{"name": "it", "user": {"token": index.to_string()}}],
            });
            config.to_string()
        })
    }

    /// Of all clusters together: requests, and the writes among them.
    pub(crate) fn traffic(&self) -> (usize, usize) {
        let each = self.shared.stores.iter().map(|store| store.lock().unwrap_or_else(PoisonError::into_inner).traffic);
        each.fold((0, 0), |sum, (requests, writes)| (sum.0 + requests, sum.1 + writes))
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    Query(query): Query<BTreeMap<String, String>>,
    body: Bytes,
) -> Response {
    let token =
        headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer ")?.parse().ok());
    let Some(store) = token.and_then(|index: usize| shared.stores.get(index)) else {
        return refusal(StatusCode::UNAUTHORIZED);
    };
    let mut store = store.lock().unwrap_or_else(PoisonError::into_inner);
    store.traffic = (store.traffic.0 + 1, store.traffic.1 + usize::from(method != Method::GET));
    if let Some(constant) = shared.constant.get(uri.path()) {
        return constant.clone().into_response();
    }
    let Some(address) = Address::parse(uri.path()) else { return refusal(StatusCode::NOT_FOUND) };
    let (selection, number) = (Selection::new(&address, &query), |key| query.get(key).and_then(|it| it.parse().ok()));
    let result = match (method, &address.name) {
        (Method::GET, None) if query.contains_key("watch") => {
            let mut events = store.watch(selection, number("resourceVersion").unwrap_or(0));
            let end = tokio::time::sleep(Duration::from_secs(number("timeoutSeconds").unwrap_or(1800)));
            let lines = stream::poll_fn(move |context| events.poll_recv(context)).take_until(end);
            return Body::from_stream(lines.map(Ok::<_, Infallible>)).into_response();
        }
        (Method::GET, None) => Ok(store.list(&selection)),
        (Method::GET, Some(_)) => store.get(&address),
        (Method::DELETE, _) => Ok(store.delete(&selection)),
        (method, _) => match serde_json::from_slice::<Value>(&body) {
            Ok(object) => store.write(&method, address, object, query.contains_key("dryRun")),
            Err(_) => Err(StatusCode::BAD_REQUEST),
        },
    };
    result.map_or_else(refusal, IntoResponse::into_response)
}

fn refusal(code: StatusCode) -> Response {
    let reason = code.canonical_reason().unwrap_or_default();
    let status = json!({"kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason.replace(' ', ""), "message": reason});
    (code, Json(status)).into_response()
}
