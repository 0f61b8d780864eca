//! Tokens of the managed cluster's ServiceAccounts.

use fitout_core::digest::Digest;
use fitout_core::grant::Issued;
use fitout_core::json::Lenient;
use fitout_core::object::{GroupKind, ObjectId};
use serde_json::{Value, json};

use crate::cluster::{Call, ClusterError, call, decode, kubeconfig, server_of, trusted_pem};
use crate::session::Session;
use crate::worker::{Failure, Worker};

fn account_id(namespace: &str, name: &str) -> (ObjectId, String) {
    let id = ObjectId::new(GroupKind::new("", "ServiceAccount"), Some(namespace), name);
    let collection = call::beside("/api/v1", "serviceaccounts", &id);
    (id, collection)
}

/// A token ends with its account, so one that was made anew needs another.
pub(super) async fn basis(
    session: &Session,
    namespace: &str,
    account: &str,
    server: &Option<String>,
) -> Result<Digest, ClusterError> {
    let (cluster, (_, accounts)) = (&session.home.cluster, account_id(namespace, account));
    let live = cluster.get(call::member(&accounts, account)).await?.unwrap_or_default();
    let server = server.clone().unwrap_or_else(|| server_of(cluster.config()));
    Ok(Digest::of(&(&live["metadata"]["uid"], server, trusted_pem(cluster.config()))))
}

pub(super) async fn mint(
    worker: &Worker,
    namespace: &str,
    account: &str,
    server: &Option<String>,
) -> Result<(Issued, Digest), Failure> {
    let (session, (id, accounts)) = (&worker.session, account_id(namespace, account));
    let ask = async {
        // A controller makes this one, and a cluster may be waiting for that very controller.
        if account == "default" {
            let body = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}});
            match worker.insist(&id, Call::create(accounts.clone(), &body), false).await {
                Ok(_) | Err(ClusterError::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let spec = json!({"expirationSeconds": session.options.credential_lifetime.as_secs()});
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec});
        let call = Call::create(format!("{}/token", call::member(&accounts, account)), &request);
        let answer: Value = decode(&worker.insist(&id, call, true).await?)?;
        let expires_at = answer["status"]["expirationTimestamp"].text().parse();
        let expires_at = expires_at.map_err(|_| ClusterError::Garbled("the token has no expiry".to_owned()))?;
        Ok((answer["status"]["token"].text().to_owned(), expires_at, basis(session, namespace, account, server).await?))
    };
    let (token, expires_at, basis) = ask.await.map_err(|error| error.about(&id))?;

    let config = session.home.cluster.config();
    let server = server.clone().unwrap_or_else(|| server_of(config));
    let address: http::Uri = server.parse().unwrap_or_default();
    // A client that has the whole Secret mounted reads the file again when the token is renewed.
    let user = json!({"token": token, "tokenFile": "token"});
    let mut data = vec![
        ("kubeconfig", kubeconfig("managed", config, &server, Some(namespace), &user)),
        ("token", token),
        ("namespace", namespace.to_owned()),
        ("host", address.host().unwrap_or_default().trim_matches(['[', ']']).to_owned()),
        ("port", address.port_u16().unwrap_or(443).to_string()),
    ];
    data.extend(trusted_pem(config).map(|pem| ("ca.crt", pem)));
    Ok((Issued::new(data, expires_at), basis))
}
