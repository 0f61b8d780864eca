//! `import`: other tools' definitions, and what Fitout makes of the result.

#![allow(clippy::unwrap_used)]

mod ack;
mod common;
mod konvoy;
mod ocm;
#[path = "../../../fitout-sources/tests/sources/servers.rs"]
mod servers;
mod shared;
#[path = "../support/mod.rs"]
mod support;
