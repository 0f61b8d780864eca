//! The steps of a rollout, on a simulated fleet.

#![allow(clippy::unwrap_used)]

mod examples;
mod fleet;
mod properties;
mod random;
mod undoing;
