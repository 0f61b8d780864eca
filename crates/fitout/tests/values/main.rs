//! What goes into a rendering (values, secrets, patches) and an add-on's own health rules.

#![allow(clippy::unwrap_used)]

mod compared;
mod health;
mod patches;
mod schema;
mod sops;
#[path = "../support/mod.rs"]
mod support;
mod values_from;

/// The object of this name in the output of `render -o json`.
#[track_caller]
fn rendered(ran: &support::Ran, name: &str) -> serde_json::Value {
    let list = ran.json();
    list["items"].as_array().unwrap().iter().find(|object| object["metadata"]["name"] == name).unwrap().clone()
}
