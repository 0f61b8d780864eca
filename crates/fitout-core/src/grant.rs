//! Credentials that Fitout issues and renews. A revision holds only the empty Secret that asks for
//! them, so they are in no record, and renewing them is no upgrade.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::addon::AddonName;
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::json::Lenient;
use crate::object::{Object, ObjectId};

/// The field manager of the Secret's content.
pub const ISSUER: &str = "fitout-issuer";
const GRANT: &str = "fitout.dev/grant";
const BASIS: &str = "fitout.dev/issued-for";
const KEYS: &str = "fitout.dev/issued-keys";
const RENEW_AT: &str = "fitout.dev/renew-at";
const EXPIRES_AT: &str = "fitout.dev/expires-at";

/// What a Secret is to hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Grant {
    /// The way to the managed cluster, as one of its ServiceAccounts: `kubeconfig`, `token`, `ca.crt`,
    /// `namespace`, `host` and `port`.
    Access {
        namespace: String,
        account: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        server: Option<String>,
    },
    /// The way to the hub, as the add-on's own account there: `kubeconfig`, `token`, `ca.crt` and `namespace`.
    Hub { addon: AddonName },
    /// All that another Secret holds: the one on the managed cluster, or else the one of that name beside it.
    Copy { namespace: String, name: String },
    /// A server's certificate and key: `tls.crt` and `tls.key`.
    Certificate(Serving),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Serving {
    /// The Secret of the CA that signs it, in the same namespace.
    pub ca: String,
    /// The keys of that Secret.
    pub certificate: String,
    pub private_key: String,
    /// DNS names. The first is also the common name.
    pub names: Vec<String>,
}

impl Serving {
    pub fn ca_beside(&self, secret: &ObjectId) -> ObjectId {
        ObjectId { name: self.ca.clone(), ..secret.clone() }
    }
}

/// Fresh credentials.
pub struct Issued {
    pub data: BTreeMap<String, Vec<u8>>,
    pub expires_at: Timestamp,
}

/// How it is with the credentials in a live Secret.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// Never issued, or edited since.
    Lacking,
    Fresh {
        renew_at: Timestamp,
    },
    Due {
        expires_at: Timestamp,
    },
    Expired,
}

impl Grant {
    pub fn secret(&self, name: &str) -> Value {
        let metadata = json!({"name": name, "annotations": {GRANT: json!(self).to_string()}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    }

    /// The namespace that it needs on the managed cluster.
    pub(crate) fn namespace(&self) -> Option<&str> {
        match self {
            Self::Access { namespace, .. } => Some(namespace),
            _ => None,
        }
    }

    pub fn of_live(secret: &Value) -> Option<Self> {
        serde_json::from_str(secret["metadata"]["annotations"][GRANT].as_str()?).ok()
    }

    pub(crate) fn of(object: &Object) -> Result<Option<Self>, Diagnostic> {
        let text = object.annotation(GRANT).filter(|_| crate::redact::is_secret(&object.id().kind));
        let malformed = |_| Diagnostic::new(format!("only Fitout sets the annotation `{GRANT}`")).hint("remove it");
        text.map(serde_json::from_str).transpose().map_err(malformed)
    }
}

impl Issued {
    pub fn new(texts: impl IntoIterator<Item = (&'static str, String)>, expires_at: Timestamp) -> Self {
        Self { data: texts.into_iter().map(|(key, text)| (key.to_owned(), text.into_bytes())).collect(), expires_at }
    }

    /// The annotations that go with it. `basis` covers all that it was made from.
    pub fn annotations(&self, basis: &Digest, now: Timestamp) -> Value {
        let halfway = Timestamp::from_second(now.as_second().midpoint(self.expires_at.as_second())).unwrap_or(now);
        json!({BASIS: basis, KEYS: self.data.len().to_string(), RENEW_AT: halfway, EXPIRES_AT: self.expires_at})
    }
}

/// Needs only the Secret's metadata. `None` if it has no grant.
pub fn standing(live: &Value, now: Timestamp) -> Option<Standing> {
    let (metadata, annotations) = (&live["metadata"], &live["metadata"]["annotations"]);
    annotations.get(GRANT)?;
    // Whoever edits or removes a key takes it from the issuer.
    let issuer = metadata["managedFields"].items().iter().find(|it| it["manager"] == ISSUER);
    let keys = issuer.and_then(|it| it["fieldsV1"]["f:data"].as_object()).map_or(0, Map::len);
    let time = |key: &str| annotations[key].text().parse::<Timestamp>().ok();
    Some(match (time(RENEW_AT), time(EXPIRES_AT)) {
        _ if Some(keys) != annotations[KEYS].text().parse().ok() => Standing::Lacking,
        (_, None) => Standing::Lacking,
        (_, Some(expires_at)) if expires_at <= now => Standing::Expired,
        (Some(renew_at), Some(expires_at)) if now < renew_at => Standing::Fresh { renew_at: renew_at.min(expires_at) },
        (_, Some(expires_at)) => Standing::Due { expires_at },
    })
}

/// Why new credentials are to be issued, if they are.
pub fn renewal(live: &Value, basis: Option<&Digest>, now: Timestamp) -> Option<&'static str> {
    match standing(live, now) {
        None | Some(Standing::Lacking) => Some("its credentials are missing or were edited"),
        Some(Standing::Expired) => Some("its credentials have expired"),
        Some(Standing::Due { .. }) => Some("its credentials are due for renewal"),
        Some(Standing::Fresh { .. }) => basis
            .filter(|it| live["metadata"]["annotations"][BASIS] != it.as_str())
            .map(|_| "what it is made from has changed"),
    }
}
