//! The hub as a process, between real control planes.

#![allow(clippy::unwrap_used)]

mod agents;
mod clusters;
mod commands;
mod dashboard;
mod definitions;
mod drift;
mod fleet;
mod foundry;
mod hosting;
#[allow(dead_code)]
mod link;
mod operations;
#[allow(dead_code)]
mod place;
#[allow(dead_code)]
mod process;
mod resilience;
mod rollouts;
mod selection;
#[path = "../../../fitout-sources/tests/sources/servers.rs"]
mod servers;
#[path = "../support/mod.rs"]
mod support;
mod tenancy;
mod web;
