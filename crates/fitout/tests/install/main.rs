//! Installing and deleting add-ons, through the built binary.

#![allow(clippy::unwrap_used)]

mod access;
mod bad_input;
mod capabilities;
mod commands;
mod deletion;
mod health;
mod hooks;
mod inferred;
mod lifecycle;
mod lookups;
mod namespaces;
mod objects;
mod remote;
mod requirements;
mod sandbox;
#[path = "../../../fitout-sources/tests/sources/servers.rs"]
mod servers;
#[path = "../support/mod.rs"]
mod support;
mod waves;
mod webhooks;
