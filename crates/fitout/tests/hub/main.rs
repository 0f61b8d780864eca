//! The hub as a process, between real control planes.

#![allow(clippy::unwrap_used)]

mod fleet;
#[allow(dead_code)]
mod link;
#[allow(dead_code)]
mod place;
#[allow(dead_code)]
mod process;
#[path = "../support/mod.rs"]
mod support;
