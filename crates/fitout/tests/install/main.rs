//! Installing and deleting add-ons, through the built binary.

#![allow(clippy::unwrap_used)]

mod lifecycle;
#[path = "../support/mod.rs"]
mod support;
