//! `fitout ui` and `fitout report`, as a client without a browser sees them.

#![allow(clippy::unwrap_used)]

mod outages;
mod reports;
mod safety;
#[path = "../support/mod.rs"]
mod support;
mod views;
