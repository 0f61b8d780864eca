//! The worker that keeps one cluster's add-ons as they are to be, whether a hub runs it or an agent.

mod board;
mod monitor;
mod post;
mod runs;
mod task;
mod tending;
mod turns;

pub(crate) use self::board::{Board, Statuses, finished};
pub(crate) use self::post::{Duty, Post, Station};
pub(crate) use self::runs::Materials;
pub(crate) use self::runs::{CREDENTIAL_LIFETIME, revision};
pub(crate) use self::tending::Tending;
pub(crate) use self::turns::{Queue, Queues};
