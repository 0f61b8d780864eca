//! Secret values, which stay on the cluster: an add-on reads them from a Secret of its own.

use serde_json::{Map, Value, json};

use crate::diagnostic::{Diagnostic, Place};
use crate::import::Document;
use crate::json::Lenient;
use crate::{values, yaml};

/// The values of one release that its Addon leaves out.
pub struct Withheld {
    pub release: String,
    /// Where Helm keeps the release's record.
    pub storage_namespace: String,
    pub namespace: String,
    /// The Secret that is to hold them, as a values file under `values.yaml`.
    pub secret: String,
    pub origin: Place,
    paths: Vec<Vec<String>>,
}

impl Withheld {
    /// Has `addon` read the values at `paths` from a Secret, if there are any.
    pub(in crate::import) fn of(addon: &mut Document, paths: Vec<Vec<String>>) -> Option<Self> {
        if paths.is_empty() {
            return None;
        }
        let text = |key| addon.spec.get(key).map_or(addon.name.as_str(), Lenient::text).to_owned();
        let (release, namespace, secret) = (text("name"), text("namespace"), format!("{}-imported-values", addon.name));
        let mut entries = addon.spec.get("valuesFrom").map(Lenient::items).unwrap_or_default().to_vec();
        entries.push(json!({"kind": "Secret", "name": secret}));
        addon.set("valuesFrom", entries);
        let (storage_namespace, origin) = (namespace.clone(), addon.origin.clone());
        Some(Self { release, storage_namespace, namespace, secret, origin, paths })
    }

    #[must_use]
    pub(in crate::import) fn recorded_in(self, namespace: &str) -> Self {
        Self { storage_namespace: namespace.to_owned(), ..self }
    }

    /// "`auth.password`, `env`"
    pub fn listed(&self) -> String {
        self.paths.iter().map(|path| format!("`{}`", path.join("."))).collect::<Vec<_>>().join(", ")
    }

    /// What is left to do, unless the Secret has been created.
    pub fn note(&self) -> Diagnostic {
        let Self { release, namespace, secret, .. } = self;
        Diagnostic::new(format!("secret values of the release `{release}` are not written: {}", self.listed()))
            .at(self.origin.clone())
            .hint(format!(
                "the add-on reads them from `values.yaml` in the Secret {namespace}/{secret}: create it, or let \
                 --create-secrets copy them there from the running release"
            ))
    }

    /// The Secret's values file, from the values that the release runs with. One that it lacks is left out.
    pub fn values_file(&self, running: &Map<String, Value>) -> String {
        let mut picked = Map::new();
        for (first, rest) in self.paths.iter().filter_map(|path| path.split_first()) {
            let found = running.get(first).and_then(|top| rest.iter().try_fold(top, |value, key| value.get(key)));
            if let Some(value) = found {
                let nested = rest.iter().rfold(value.clone(), |value, key| json!({key: value}));
                values::merge(&mut picked, Map::from_iter([(first.clone(), nested)]));
            }
        }
        yaml::to_string(&picked.into())
    }
}
