//! The file that an operator carries from the hub to a cluster.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::addon::{API_VERSION, is_dns_label};
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::yaml;
use fitout_engine::Work;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{pack, unpack};
use crate::Error;

const KIND: &str = "Invitation";

/// It holds a token.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Invitation {
    pub cluster: String,
    /// The hub's namespace that the Cluster is in.
    pub namespace: String,
    pub expires_at: Timestamp,
    pub(crate) mailbox: String,
    pub(crate) kubeconfig: String,
    /// The agent's own add-on, as it is to be on that cluster.
    pub agent: Work,
}

impl Invitation {
    /// All but `body` is only for people.
    pub fn to_yaml(&self) -> Result<String, Error> {
        Ok(yaml::to_string(&json!({
            "apiVersion": API_VERSION,
            "kind": KIND,
            "cluster": self.cluster,
            "expiresAt": self.expires_at,
            "body": STANDARD.encode(pack(self)?.0),
        })))
    }

    pub fn read(file: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let refusal = |message: &str| {
            Diagnostic::new(message).at(Place::file(file)).hint("`fitout cluster invite NAME > FILE` writes one")
        };
        let documents = yaml::read(file, bytes).map(|document| Ok(document?.value));
        let documents = documents.collect::<Result<Vec<_>, Diagnostic>>();
        let mut documents = documents.map_err(|problem| Diagnostic { hint: refusal("").hint, ..problem })?;
        documents.retain(|document| !document.is_null());
        let body = match &documents[..] {
            [only] if only["kind"] == KIND => only["body"].as_str().unwrap_or_default(),
            [_, _, ..] if documents.iter().all(|it| it["kind"] == KIND) => {
                return Err(refusal("it holds more than one invitation"));
            }
            _ => return Err(refusal("this is not an invitation")),
        };
        let body = STANDARD.decode(body.split_whitespace().collect::<String>()).unwrap_or_default();
        let invitation = unpack::<Self>(KIND, &body).ok().filter(|it| is_dns_label(&it.mailbox));
        invitation.ok_or_else(|| refusal("the invitation was cut short or changed"))
    }
}
