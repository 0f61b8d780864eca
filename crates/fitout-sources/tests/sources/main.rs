//! Every source, fetched from real files and from servers on loopback.

#![allow(clippy::unwrap_used)]

mod cache;
mod catalogs;
mod charts;
mod dependencies;
mod git;
mod manifests;
mod offline;
mod registry;
mod repository;
mod servers;
mod tenants;
mod user;
