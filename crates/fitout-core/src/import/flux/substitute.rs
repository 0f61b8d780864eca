//! A Kustomization's `postBuild`, as far as the files show its variables.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::tree::{Object, Tree};
use crate::json::Lenient;
use crate::selector::Labels;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$?)\$\{([_a-zA-Z][_a-zA-Z0-9]*)([^}\n]*)\}").expect("the pattern is valid"));

/// The first thing in `text` that a `postBuild` would replace.
pub(super) fn first_variable(text: &str) -> Option<&str> {
    VARIABLE.find_iter(text).map(|found| found.as_str()).find(|found| !found.starts_with("$$"))
}

pub(super) struct Variables {
    known: Labels,
    /// Whether some come from an object that was not read. A Secret never is.
    is_partial: bool,
    pub awaits_config_map: bool,
    is_on: bool,
}

impl Variables {
    pub(super) fn of(tree: &Tree, kustomization: &Object) -> Self {
        let settings = &kustomization.body["spec"]["postBuild"];
        let (mut known, mut is_partial, mut awaits_config_map) = (Labels::new(), false, false);
        for reference in settings["substituteFrom"].items() {
            let id = kustomization.id.beside("", reference);
            match tree.config_maps.get(&id) {
                Some(data) => known.extend(data.clone()),
                None => (is_partial, awaits_config_map) = (true, awaits_config_map || id.kind == "ConfigMap"),
            }
        }
        known.extend(settings["substitute"].text_map());
        let is_on = is_partial || !known.is_empty() || settings["substituteStrategy"] == "Always";
        Self { known, is_partial, awaits_config_map, is_on }
    }

    /// Flux works on an object's text, so that a variable can be a number. Those that cannot be worked out
    /// stay as they are, and are returned too.
    pub(super) fn substitute(&self, text: &str, body: &Value) -> (String, BTreeSet<String>) {
        let mut unknown = BTreeSet::new();
        if !self.is_on || ["labels", "annotations"].iter().any(|marks| body["metadata"][marks][SWITCH] == "disabled") {
            return (text.to_owned(), unknown);
        }
        let replace = |found: &Captures| {
            if !found[1].is_empty() {
                return found[0][1..].to_owned();
            }
            let value = self.known.get(&found[2]).map(|value| value.replace('\n', ""));
            let value = value.or_else(|| (!self.is_partial).then(String::new));
            let default = [":=", ":-", "="].into_iter().find_map(|operator| found[3].strip_prefix(operator));
            match (value, default) {
                (Some(value), Some(default)) if value.is_empty() => default.to_owned(),
                (Some(value), _) if default.is_some() || found[3].is_empty() => value,
                _ => {
                    unknown.insert(found[0].to_owned());
                    found[0].to_owned()
                }
            }
        };
        (VARIABLE.replace_all(text, replace).into_owned(), unknown)
    }
}
