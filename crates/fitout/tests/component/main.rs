//! The component `kube-controller-manager`, between a real hosting cluster and real targets.

#![allow(clippy::unwrap_used)]

mod files;
mod leadership;
mod program;
mod rig;
#[path = "../support/mod.rs"]
mod support;
