//! The hub: Fitout's engine as a Kubernetes controller for a fleet of clusters.
//!
//! A planner works out what each cluster is to have, and paces changes by writing `Installation`s. A
//! worker for each cluster carries those out with the engine, and reports in their status.

pub mod api;
pub mod archive;
pub mod blobs;
pub mod probes;
pub mod metrics;
pub mod leader;
pub mod crds;
mod error;

pub use error::Error;
