//! What a release's objects show about its values.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Revision;
use crate::import::release::{is_large_number, looks_secret};
use crate::json::Lenient;
use crate::yaml;

/// Anything shorter turns up in a Secret by chance.
const TELLING_LENGTH: usize = 8;

pub(super) struct Rendered {
    keys: Vec<SecretKey>,
    /// All but the data of Secrets, as JSON.
    public: String,
}

struct SecretKey {
    secret: String,
    key: String,
    text: String,
    encoded: String,
    /// Whether the Secret outlasts the release's hooks, in the release's namespace.
    is_lasting: bool,
}

impl Rendered {
    pub(super) fn of(revision: &Revision) -> Self {
        let mut rendered = Self { keys: Vec::new(), public: String::new() };
        for document in yaml::read("", revision.text().as_bytes()).flatten() {
            match document.value {
                mut list if list["kind"].text().ends_with("List") && list["items"].is_array() => {
                    let items = list["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
                    items.into_iter().for_each(|item| rendered.add(item, &revision.namespace));
                }
                object => rendered.add(object, &revision.namespace),
            }
        }
        rendered
    }

    fn add(&mut self, mut object: Value, namespace: &str) {
        if object["kind"] == "Secret" {
            let (data, plain) = (object["data"].take().text_map(), object["stringData"].take().text_map());
            let metadata = &object["metadata"];
            let is_lasting = metadata["annotations"][crate::bundle::HELM_HOOK].is_null()
                && ["", namespace].contains(&metadata["namespace"].text());
            let decoded = |encoded: &str| String::from_utf8_lossy(&STANDARD.decode(encoded).unwrap_or_default()).into();
            let data = data.into_iter().map(|(key, encoded)| (key, decoded(&encoded), encoded));
            for (key, text, encoded) in data.chain(plain.into_iter().map(|(key, text)| (key, text, String::new()))) {
                self.keys.push(SecretKey {
                    secret: metadata["name"].text().to_owned(),
                    key,
                    text,
                    encoded,
                    is_lasting,
                });
            }
        }
        self.public.push_str(&object.to_string());
    }

    pub(super) fn is_fluxs(&self) -> bool {
        self.public.contains("\"helm.toolkit.fluxcd.io/name\":")
    }

    /// Whether it looks like a credential, or the chart puts it in Secrets and nowhere else.
    pub(super) fn is_secret(&self, key: &str, text: &str) -> bool {
        if looks_secret(key, text) {
            let key = key.to_ascii_lowercase();
            let names = |field| self.public.contains(&format!("\"{field}\":{}", Value::from(text)));
            let is_reference = (key.ends_with("secret") && ["name", "secretName"].into_iter().any(names))
                || (key.ends_with("key") && names("key"));
            return !is_reference || self.keys.iter().any(|it| it.text == text);
        }
        let is_only_in_secrets = |line: &str| {
            let holds = |it: &SecretKey| {
                it.text == line || (line.len() >= TELLING_LENGTH && (it.text.contains(line) || it.encoded == line))
            };
            let quoted = Value::from(line).to_string();
            self.keys.iter().any(holds) && !self.public.contains(&quoted[1..quoted.len() - 1])
        };
        // Line by line, since a template may indent it.
        text.lines().map(str::trim).any(is_only_in_secrets)
    }

    /// The Secret and key that hold exactly `text`.
    pub(super) fn holder(&self, text: &str) -> Option<(&str, &str)> {
        self.keys.iter().find(|it| it.is_lasting && it.text == text).map(|it| (&*it.secret, &*it.key))
    }

    /// `--set` gives Helm an integer and a values file a float, so a large number that the chart has put in
    /// text keeps its digits only as a string.
    pub(super) fn keep_digits(&self, value: &mut Value) {
        match value {
            Value::Object(map) => map.values_mut().for_each(|value| self.keep_digits(value)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.keep_digits(item)),
            number if is_large_number(number) => {
                let digits = number.to_string();
                let secrets: String = self.keys.iter().map(|it| Value::from(it.text.as_str()).to_string()).collect();
                let shows = |text: &str| self.public.contains(text) || secrets.contains(text);
                // As a field of its own, or through `toYaml` or `toJson`, it has to stay a number.
                let is_number = [":", ": ", "- ", "[", ","]
                    .iter()
                    .any(|lead| [",", "}", "]", "\\n"].iter().any(|end| shows(&format!("{lead}{digits}{end}"))));
                if !is_number && (shows(&digits) || shows(&STANDARD.encode(&digits))) {
                    *number = digits.into();
                }
            }
            _ => {}
        }
    }
}
