//! Tokens of the accounts that add-ons have on a hub.

use fitout_core::addon::AddonName;
use fitout_core::digest::Digest;
use fitout_core::grant::Issued;
use fitout_core::issue::{Issue, IssueCode};
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::json;

use crate::cluster::{kubeconfig, trusted_pem};
use crate::session::Session;
use crate::worker::Failure;

/// Finds an add-on's way to the hub. Each error says why there is none.
pub trait HubAccounts: Send + Sync {
    /// An agent answers this while the hub is away, too.
    fn account<'a>(&'a self, addon: &'a AddonName) -> BoxFuture<'a, Result<HubAccount, String>>;

    /// A new token, and when it expires.
    fn token<'a>(&'a self, addon: &'a AddonName) -> BoxFuture<'a, Result<(String, Timestamp), String>>;
}

pub struct HubAccount {
    /// A token ends with its account, so one that was made anew needs another.
    pub uid: String,
    pub namespace: String,
    pub server: String,
    /// Only what it trusts is passed on.
    pub trust: kube::Config,
}

impl HubAccount {
    fn basis(&self) -> Digest {
        Digest::of(&(&self.uid, &self.server, trusted_pem(&self.trust)))
    }
}

/// `None` where it cannot be known. What was issued is then as good as it looks.
pub(super) async fn basis(session: &Session, addon: &AddonName) -> Option<Digest> {
    Some(session.options.hub.as_ref()?.account(addon).await.ok()?.basis())
}

pub(super) async fn mint(session: &Session, addon: &AddonName) -> Result<(Issued, Digest), Failure> {
    let ask = async {
        let hub = session.options.hub.as_ref().ok_or("only a hub issues one")?;
        Ok::<_, String>((hub.account(addon).await?, hub.token(addon).await?))
    };
    let refusal = |cause| Issue::new(IssueCode::AccessDenied, format!("it gets no kubeconfig for the hub: {cause}"));
    let (account, (token, expires_at)) = ask.await.map_err(refusal)?;
    let user = json!({"token": token, "tokenFile": "token"});
    let mut data = vec![
        ("kubeconfig", kubeconfig("hub", &account.trust, &account.server, Some(&account.namespace), &user)),
        ("token", token),
        ("namespace", account.namespace.clone()),
    ];
    data.extend(trusted_pem(&account.trust).map(|pem| ("ca.crt", pem)));
    Ok((Issued::new(data, expires_at), account.basis()))
}
