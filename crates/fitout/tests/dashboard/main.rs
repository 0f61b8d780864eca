//! `fitout ui` and `fitout report`, as a client without a browser sees them.

#![allow(clippy::unwrap_used)]

#[path = "../install/common.rs"]
#[allow(dead_code, reason = "this target uses a part")]
mod common;
#[path = "../hub/link.rs"]
#[allow(dead_code)]
mod link;
mod outages;
#[path = "../hub/place.rs"]
#[allow(dead_code)]
mod place;
#[path = "../hub/process.rs"]
#[allow(dead_code)]
mod process;
mod reports;
mod safety;
#[path = "../support/mod.rs"]
mod support;
mod views;
