//! The labels and annotations with which one object asks Flux to treat it otherwise.

use serde_json::{Value, json};

use super::tree::Id;
use crate::diagnostic::{Diagnostic, Place};
use crate::json::Lenient;

const PREFIX: &str = "kustomize.toolkit.fluxcd.io/";
const LEAVE_OUT: &str =
    "Fitout applies it like any other: leave it out with `$patch: delete`, or name fields in `ignoreFields`";

/// Those that Fitout has no counterpart for, each with its value and a hint.
const UNSUPPORTED: [(&str, &str, &str); 4] = [
    ("ssa", "IfNotPresent", LEAVE_OUT),
    ("ssa", "Ignore", LEAVE_OUT),
    ("reconcile", "disabled", LEAVE_OUT),
    ("force", "enabled", "`onImmutableChange: Replace` does that for the whole add-on"),
];

/// The mark as a patch's target. Flux takes a label or an annotation, with its value in any letter case.
fn target(metadata: &Value, name: &str, value: &str) -> Option<Value> {
    let key = format!("{PREFIX}{name}");
    [("annotations", "annotationSelector"), ("labels", "labelSelector")].into_iter().find_map(|(marks, selector)| {
        let written = metadata[marks][&key].text();
        written.eq_ignore_ascii_case(value).then(|| json!({selector: format!("{key}={written}")}))
    })
}

/// A patch that keeps whatever Flux would not prune for the same reason as this object.
pub(super) fn keeping(metadata: &Value) -> Option<Value> {
    let patch = json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}});
    Some(json!({"target": target(metadata, "prune", "disabled")?, "patch": patch}))
}

pub(super) fn notes(id: &Id, metadata: &Value, file: &str) -> Vec<Diagnostic> {
    let found = UNSUPPORTED.into_iter().filter(|(name, value, _)| target(metadata, name, value).is_some());
    let note = |(name, value, hint): (&str, &str, &str)| {
        let message = format!("`{PREFIX}{name}: {value}` on the {} `{}` is not carried over", id.kind, id.name);
        Diagnostic::new(message).at(Place::file(file)).hint(hint)
    };
    found.map(note).collect()
}
