//! The hub: Fitout's engine as a Kubernetes controller for a fleet of clusters.
//!
//! A planner works out what each cluster is to have, and paces changes by writing `Installation`s. A
//! worker for each cluster carries those out with the engine, and reports in their status.

pub mod api;
pub mod archive;
pub mod blobs;
mod cache;
mod capi;
pub mod client;
mod controller;
pub mod crds;
mod error;
mod hub;
mod issues;
mod kubeconfig;
pub mod leader;
mod member;
pub mod metrics;
mod pacing;
mod planner;
pub mod probes;
mod stored;
mod unpacked;

pub use controller::{Options, run};
pub use error::Error;
