//! Recognising files that SOPS has encrypted, and telling which of their values were secret.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::json::Lenient;
use crate::{patch, redact, yaml};

pub(crate) const CIPHERTEXT: &str = "ENC[AES256_GCM,";

/// The content of an encrypted file. Its digest stands for that of the plain text.
#[derive(Clone, Debug, Serialize)]
pub struct Encrypted {
    #[serde(skip)]
    pub file: Arc<str>,
    pub text: Arc<str>,
}

impl Encrypted {
    pub fn recognise(file: &str, bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok().filter(|text| text.contains(CIPHERTEXT))?;
        let has_metadata = |document: yaml::Document| document.value["sops"]["mac"].text().starts_with(CIPHERTEXT);
        yaml::read(file, bytes).flatten().any(has_metadata).then(|| Self { file: file.into(), text: text.into() })
    }

    /// What `sops` calls its format.
    pub fn format(&self) -> &'static str {
        if self.text.trim_start().starts_with('{') { "json" } else { "yaml" }
    }

    /// The values of `plain` that the file did not show. What names an object is not among them, since
    /// Fitout has to speak of it.
    pub fn secrets(&self, plain: &[u8]) -> BTreeSet<String> {
        let mut sealed = yaml::read("", self.text.as_bytes()).flatten();
        let mut secrets = BTreeSet::new();
        for yaml::Document { mut value, .. } in yaml::read("", plain).flatten() {
            if value["kind"].is_string() && value["metadata"].is_object() {
                value.as_object_mut().map(patch::take_identity);
            }
            collect(&sealed.next().map(|document| document.value).unwrap_or_default(), &value, &mut secrets);
        }
        secrets
    }
}

fn collect(sealed: &Value, plain: &Value, secrets: &mut BTreeSet<String>) {
    match plain {
        _ if plain == sealed => {}
        Value::Object(fields) => fields.iter().for_each(|(key, value)| collect(&sealed[key], value, secrets)),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| collect(&sealed[at], item, secrets)),
        scalar => redact::collect(scalar, secrets),
    }
}
