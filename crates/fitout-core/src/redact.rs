//! Keeps secret values out of messages, whoever wrote them.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::issue::Issue;
use crate::object::{GroupKind, Object};

pub const MASK: &str = "(hidden)";
/// Masking shorter values, such as `true` or `admin`, would garble messages and point at them.
const SHORTEST: usize = 6;

#[derive(Default)]
pub struct Redactor {
    /// Longest first, so that no secret is left half masked by one that it contains.
    secrets: BTreeSet<(std::cmp::Reverse<usize>, String)>,
}

pub fn is_secret(kind: &GroupKind) -> bool {
    kind.parts() == ("", "Secret")
}

impl Redactor {
    /// Learns a value in the forms that templates and error messages give it.
    pub fn learn(&mut self, secret: &str) {
        if secret.trim().len() >= SHORTEST {
            let quoted = Value::from(secret).to_string();
            let forms = [secret.trim().to_owned(), quoted[1..quoted.len() - 1].to_owned(), STANDARD.encode(secret)];
            self.secrets.extend(forms.map(|form| (std::cmp::Reverse(form.len()), form)));
        }
    }

    /// Learns the values of `object`, if it is a Secret.
    pub fn learn_from(&mut self, object: &Object) {
        if !is_secret(&object.id().kind) {
            return;
        }
        let body = object.body();
        for value in
            ["data", "stringData"].iter().filter_map(|field| body[field].as_object()).flat_map(|map| map.values())
        {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            self.learn(&text);
            if let Ok(decoded) = STANDARD.decode(&text) {
                self.learn(&String::from_utf8_lossy(&decoded));
            }
        }
    }

    pub fn mask(&self, text: &mut String) {
        for (_, secret) in &self.secrets {
            if text.contains(secret) {
                *text = text.replace(secret, MASK);
            }
        }
    }

    pub fn mask_issue(&self, issue: &mut Issue) {
        self.mask(&mut issue.message);
        issue.hint.iter_mut().for_each(|hint| self.mask(hint));
    }
}
