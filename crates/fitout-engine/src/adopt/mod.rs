//! Taking over what other tools installed.

mod inventory;
mod release;
mod stewards;

pub use self::inventory::{create_secrets, helm_releases};
pub(crate) use self::release::{Release, archive};
pub(crate) use self::stewards::objection;
