//! Catalogs, the lock file, folders for several clusters, and the commands around them.

#![allow(clippy::unwrap_used)]

mod clusters;
mod common;
mod folders;
mod lock;
mod remote;
#[path = "../../../fitout-sources/tests/sources/servers.rs"]
mod servers;
#[path = "../support/mod.rs"]
mod support;
mod upgrades;
mod versions;
