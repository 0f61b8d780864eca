//! The hub: Fitout's engine as a Kubernetes controller for a fleet of clusters.
//!
//! A planner works out what each cluster is to have, and paces changes by writing `Installation`s. A
//! worker for each cluster carries those out with the engine, and reports in their status. For a
//! cluster that the hub cannot reach, the same worker runs in an agent there.

pub mod agent;
mod announcer;
pub mod api;
mod archive;
mod blobs;
mod cache;
mod capi;
pub mod client;
mod controller;
pub mod crds;
mod eks;
mod error;
mod hub;
mod issues;
mod janitor;
mod kubeconfig;
mod leader;
pub mod mail;
mod member;
pub mod metrics;
mod pacing;
mod planner;
pub mod probes;
mod stored;
mod unpacked;
mod worker;

pub use controller::{Options, run};
pub use error::Error;
