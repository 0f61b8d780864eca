//! Kills, lost replies, outages, rival runs and damaged records, through the built binary.

#![allow(clippy::unwrap_used)]

mod credentials;
mod damage;
mod handovers;
mod kills;
mod lock;
mod permissions;
mod proxy;
mod requests;
mod scenario;
#[path = "../support/mod.rs"]
mod support;
mod watches;
