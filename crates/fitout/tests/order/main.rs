//! The order that follows from what add-ons contain, and the commands that explain it.

#![allow(clippy::unwrap_used)]

mod bare;
mod definitions;
mod drawings;
mod injection;
#[path = "../support/mod.rs"]
mod support;

/// The manifest of a Deployment, with one more line in its pods' spec.
fn with_pod_field(deployment: &str, field: &str) -> String {
    format!("{deployment}      {field}\n")
}
