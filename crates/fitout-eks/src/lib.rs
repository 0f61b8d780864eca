//! The engine's driver for Amazon EKS, on the official AWS SDK.

mod api;
mod config;
mod convert;
mod error;
mod token;

pub use self::config::Sdk;
