//! Taking over what other tools installed.

mod release;
mod stewards;

pub(crate) use self::release::{Release, archive};
pub(crate) use self::stewards::objection;
