//! The component `kube-controller-manager`, between a real hosting cluster and real targets.

#![allow(clippy::unwrap_used)]

mod files;
#[path = "../hub/fleet.rs"]
mod fleet;
mod leadership;
#[allow(dead_code)]
#[path = "../hub/link.rs"]
mod link;
#[allow(dead_code)]
#[path = "../hub/place.rs"]
mod place;
#[allow(dead_code)]
#[path = "../hub/process.rs"]
mod process;
mod program;
mod rig;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code)]
#[path = "../hub/web.rs"]
mod web;
