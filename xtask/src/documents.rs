//! Writes the files that Fitout and its peers are given.

use std::path::Path;

use anyhow::Result;
use fitout_core::yaml;
use serde_json::{Value, json};

pub(crate) fn addon(name: &str, spec: Value) -> Value {
    document("Addon", name, spec)
}

pub(crate) fn document(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "fitout.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub(crate) fn write(file: &Path, documents: impl IntoIterator<Item = Value>) -> Result<()> {
    let texts: Vec<_> = documents.into_iter().map(|document| yaml::to_string(&document)).collect();
    Ok(fs_err::write(file, texts.join("---\n"))?)
}
