//! What the importers of Helm releases share: those for Helm itself, Helmfile and Flux.

mod derived;
mod names;
mod secrets;
mod source;
mod withheld;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub(super) use self::derived::Derived;
pub(super) use self::names::Names;
pub(super) use self::secrets::{holds_secret, looks_secret, take_out};
pub use self::source::Repository;
pub(super) use self::source::{Missing, in_repository, oci_reference, set_source};
pub use self::withheld::Withheld;
use super::{Document, Field, Imported};
use crate::diagnostic::{Diagnostic, Place};
use crate::document::{Kind, is_key, is_label_word};

/// From here on, Helm prints a number from a values file like `1e+06`.
const FIRST_LARGE_NUMBER: u64 = 1_000_000;

/// An import, and the values that its documents only refer to.
pub struct Converted {
    pub imported: Imported,
    pub withheld: Vec<Withheld>,
}

pub type Outcome = Result<Converted, Vec<Diagnostic>>;

/// The files that a definition names. The caller reads them, so that nothing here does.
pub trait Disk {
    /// `None` if there is no such file.
    fn read(&self, path: &Path) -> Option<Result<Vec<u8>, Diagnostic>>;
    fn is_folder(&self, path: &Path) -> bool;
    /// What a message calls it.
    fn shown(&self, path: &Path) -> String;
    /// How the imported documents name it.
    fn written(&self, path: &Path) -> PathBuf;
}

/// The Addon `name`, which takes over the Helm release `release`.
pub(super) fn adopting(name: &str, release: &str, namespace: &str, origin: Place) -> Document {
    let mut addon = Document::new(Kind::Addon, name, origin);
    addon.set("name", Some(release).filter(|release| *release != name));
    addon.set("namespace", namespace);
    addon.set("adopt", true);
    addon
}

pub(super) fn is_enabled(addon: &Document) -> bool {
    addon.spec.get("enabled") != Some(&Value::Bool(false))
}

pub(super) fn is_large_number(value: &Value) -> bool {
    value.as_i64().is_some_and(|number| number.unsigned_abs() >= FIRST_LARGE_NUMBER)
}

/// An add-on that is absent can only be required optionally.
pub(super) fn requirement(name: &str, is_present: bool) -> Value {
    if is_present { json!({"name": name}) } else { json!({"name": name, "optional": true}) }
}

/// Gives `addon` those of `labels` that are not its tool's own.
pub(super) fn copy_labels(addon: &mut Document, labels: Option<Field>, is_tools_own: fn(&str) -> bool) {
    for (key, field) in labels.map(|labels| labels.entries()).unwrap_or_default() {
        match field.text().filter(|_| !is_tools_own(&key)) {
            Some(text) if is_key(&key) && (text.is_empty() || is_label_word(&text)) => {
                addon.labels.insert(key, text);
            }
            Some(_) => field.note("is not carried over", "an Addon's labels follow Kubernetes' rules"),
            None => {}
        }
    }
}
