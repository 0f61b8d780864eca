//! `source.eks`: the real SDK against a fake of EKS and STS on loopback, beside a real API server.

#![allow(clippy::unwrap_used)]

mod access;
mod catalog;
mod fake;
mod faults;
mod files;
mod front;
mod hub;
mod lifecycle;
mod repair;
mod site;
#[path = "../support/mod.rs"]
mod support;
mod world;
