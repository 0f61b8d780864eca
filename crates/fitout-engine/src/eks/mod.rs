//! Add-ons that Amazon EKS manages. They have a record and a place in the graph like any other, and no objects.

mod assess;
mod converge;
mod driver;
mod patience;
mod poll;
mod reach;
mod remove;

pub(crate) use self::assess::Assessment;
pub use self::driver::{Answer, Aws, Eks, Endpoint, Identity, Key, UpdateState};
pub(crate) use self::poll::{Polls, Sighting};
pub use self::reach::EksAccess;
pub(crate) use self::reach::{Directory, Reached};
pub(crate) use self::remove::remove;
