//! Tests against the real control plane.
#![allow(clippy::unwrap_used)]

mod control_plane;
mod kept;
mod lifetime;
mod nodes;
mod support;
mod tools;
