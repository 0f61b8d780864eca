//! One of Helmfile's releases, as an Addon.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use super::inputs::{has_whole, is_credential, names_variable};
use super::layers::{Layers, has_reference};
use super::state::SETTINGS;
use super::{Options, State, chart};
use crate::addon::Timeout;
use crate::diagnostic::Diagnostic;
use crate::import::release::{Withheld, adopting, copy_labels, holds_secret, looks_secret, set_source, take_out};
use crate::import::{Document, Import, Record};
use crate::json::Lenient;

/// Fields that are read from the state itself, or that Helmfile has already worked into others.
const READ: [&str; 20] = [
    "chart",
    "chartPath",
    "condition",
    "directory",
    "inherit",
    "installed",
    "jsonPatches",
    "missingFileHandler",
    "missingFileHandlerConfig",
    "name",
    "namespace",
    "secrets",
    "set",
    "setString",
    "setTemplate",
    "strategicMergePatches",
    "values",
    "valuesPathPrefix",
    "valuesTemplate",
    "version",
];

/// What changes the objects, and so shows in the first plan.
const UNSUPPORTED: [(&str, &str); 6] = [
    ("dependencies", "make each an add-on, or a dependency of the chart"),
    ("env", "put these values in `values`"),
    ("forceNamespace", "set the objects' namespace with `patches`"),
    ("hooks", "Fitout runs no commands: make it a Job among the objects, or an add-on that this one requires"),
    ("postRenderer", "write its changes as `patches`"),
    ("transformers", "write their changes as `patches`"),
];

/// Anything shorter turns up in other values by chance.
const TELLING_LENGTH: usize = 6;

/// The releases of the second evaluation, by their file and [`State::id`].
pub(super) type Twins<'a> = HashMap<(String, [String; 3]), (&'a State, usize)>;

pub(super) struct Release<'a> {
    pub state: &'a State,
    pub index: usize,
    pub record: Record,
    /// The text of its helmfile.
    pub written: Rc<str>,
}

impl<'a> Release<'a> {
    fn body(&self) -> &'a Value {
        &self.state.releases()[self.index]
    }

    pub(super) fn name(&self) -> &'a str {
        self.body()["name"].text()
    }

    fn own_namespace(&self) -> Option<&'a str> {
        self.state.body["namespace"].as_str().or(self.body()["namespace"].as_str())
    }

    pub(super) fn namespace(&self) -> &'a str {
        self.own_namespace().unwrap_or("default")
    }

    pub(super) fn context(&self) -> &'a str {
        self.state.body["kubeContext"].as_str().unwrap_or(self.state.setting(self.index, "kubeContext").text())
    }

    fn note(&self, import: &Import, message: impl Into<String>, hint: &str) {
        import.note(Diagnostic::new(message).at(self.record.place()).hint(hint));
    }

    pub(super) fn convert(
        &self,
        import: &Import,
        name: &str,
        twins: Option<&Twins>,
        all: &[State],
        options: &Options,
    ) -> (Document, Option<Withheld>) {
        let mut addon = adopting(name, self.name(), self.namespace(), self.record.place());
        copy_labels(&mut addon, self.record.get("labels"), |key| matches!(key, "name" | "namespace" | "chart"));
        addon.annotations.extend(self.record.text_at("description").map(|text| ("description".to_owned(), text)));
        addon.set("enabled", (!self.state.is_wanted(self.index)).then_some(false));
        set_source(import, &mut addon, chart::source(self.state, self.index, all, options));
        self.set_behaviour(import, &mut addon);
        let twin = twins.and_then(|twins| self.twin(import, twins, options));
        let paths = self.set_values(import, &mut addon, twin, options);
        let withheld = Withheld::of(&mut addon, paths);
        (addon, withheld)
    }

    fn set_behaviour(&self, import: &Import, addon: &mut Document) {
        let setting = |key| self.state.setting(self.index, key);
        let seconds = setting("timeout").as_u64().filter(|seconds| *seconds > 0);
        addon.set("timeout", seconds.map(|seconds| Timeout(Duration::from_secs(seconds)).to_string().replace(' ', "")));
        addon.set(
            "onFailure",
            (setting("atomic") == true || setting("rollbackOnFailure") == true).then_some("Rollback"),
        );
        addon.set("resolveConflicts", (setting("forceConflicts") == true).then_some("Overwrite"));
        if self.own_namespace().is_none() {
            let hint = "if the kubeconfig's context names another, set `namespace`";
            self.note(import, "it names no namespace, and is taken to be in `default`", hint);
        }
        if self.body()["chart"].text().contains("@sha256:") || self.body()["version"].text().contains('@') {
            self.note(import, "the digest of its chart is not carried over", "`fitout lock` pins one");
        }
        if let Some(wait) = self.record.get("wait").filter(|_| self.body()["wait"] == false) {
            wait.note("is not carried over: Fitout always waits", "`health` entries with `skip: true` exempt objects");
        }
        READ.iter().chain(&SETTINGS).filter_map(|key| self.record.get(key)).for_each(|field| field.take());
        for (key, hint) in UNSUPPORTED {
            self.record.get(key).iter().for_each(|field| field.note("is not carried over", hint));
        }
    }

    /// The same release with other stand-ins for the secrets.
    fn twin<'b>(&self, import: &Import, twins: &Twins<'b>, options: &Options) -> Option<(&'b State, usize)> {
        let twin = twins.get(&(options.disk.shown(&self.state.source), self.state.id(self.index))).copied();
        let is_same = |(state, index): (&State, usize)| {
            let is_equal = |key: &str| state.releases()[index][key] == self.body()[key];
            state.is_wanted(index) == self.state.is_wanted(self.index)
                && ["chart", "version", "labels", "needs", "timeout"].into_iter().all(is_equal)
        };
        if !twin.is_some_and(is_same) {
            let message = "more than its values depends on a secret, for which a stand-in was used";
            self.note(import, message, "check its name, namespace, source, `requires` and `enabled`");
        }
        twin
    }

    /// Returns the paths of the secret values.
    fn set_values(
        &self,
        import: &Import,
        addon: &mut Document,
        twin: Option<(&State, usize)>,
        options: &Options,
    ) -> Vec<Vec<String>> {
        let mut layers = Layers::of(self.state, self.index, options.disk);
        let twin = twin.map(|(state, index)| Layers::of(state, index, options.disk));
        let placed = |it: Diagnostic| if it.place.is_some() { it } else { it.at(self.record.place()) };
        layers.notes.drain(..).for_each(|note| import.note(placed(note)));
        // Helmfile never reads the files of a release that is not installed.
        let report = if self.state.is_wanted(self.index) { Import::error } else { Import::note };
        layers.errors.drain(..).for_each(|problem| report(import, placed(problem)));

        let is_telling = |(name, text): &&(String, String)| text.len() >= TELLING_LENGTH && is_credential(name, text);
        let credentials: Vec<_> = options.variables.iter().filter(is_telling).collect();
        let files = [&*self.written, layers.written.as_str()];
        let is_variable = |text: &str| {
            let is_named = |name: &str| files.iter().any(|file| names_variable(file, name));
            options.variables.iter().any(|(name, value)| value == text && is_named(name))
        };
        // What the files have in plain text is no secret from whoever reads the result, unless that is by chance.
        let is_secret = |key: &str, text: &str| {
            let is_written = || files.iter().any(|file| has_whole(file, text)) && !is_variable(text);
            let is_suspect = looks_secret(key, text) || credentials.iter().any(|(_, secret)| text.contains(secret));
            has_reference(text) || (is_suspect && !is_written())
        };
        let mut values = layers.values.clone();
        let secrets = take_out(&mut values, twin.as_ref().map(|twin| &twin.values), &is_secret);
        let mut patches = Vec::new();
        for (index, patch) in layers.patches.iter().enumerate() {
            let is_steady = twin.as_ref().is_none_or(|twin| twin.patches.get(index) == Some(patch));
            if is_steady && !holds_secret(patch, &is_secret) {
                patches.push(patch.clone());
            } else {
                let hint = "put it in a SOPS file, and name that in `patches` by its `path`";
                self.note(import, format!("patch {} holds a secret, and is not carried over", index + 1), hint);
            }
        }
        addon.set("valuesFiles", json!(layers.files));
        addon.set("values", values);
        addon.set("patches", patches);
        secrets.into_iter().map(|(path, _)| path).collect()
    }
}
