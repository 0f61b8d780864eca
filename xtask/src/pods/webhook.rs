//! The admission webhook of the add-on `guard`. It signs a ConfigMap with its pod's name, and refuses one
//! that has the key `forbidden`.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::Result;
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::tls::Secured;

pub(super) const REFUSAL: &str = "the guard allows no key named forbidden";

pub(super) fn serve(folder: &Path) -> Result<()> {
    let (certificate, key) = (fs_err::read(folder.join("tls.crt"))?, fs_err::read(folder.join("tls.key"))?);
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = Secured::new(TcpListener::bind((Ipv4Addr::UNSPECIFIED, 8443)).await?, &certificate, &key)?;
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
