//! The hub as a process, between real control planes.

#![allow(clippy::unwrap_used)]

mod agents;
mod clusters;
mod commands;
mod dashboard;
mod definitions;
mod drift;
mod foundry;
mod hosting;
mod operations;
mod resilience;
mod rollouts;
mod selection;
#[path = "../../../fitout-sources/tests/sources/servers.rs"]
mod servers;
#[path = "../support/mod.rs"]
mod support;
mod tenancy;
