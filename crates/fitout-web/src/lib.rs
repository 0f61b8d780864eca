//! The dashboard and the HTML report. Both are drawn from a [`fitout_core::survey::Survey`], by the same views.
//!
//! The server renders every page. One stream of server-sent events tells a browser that something has changed,
//! and its pages then fetch themselves again.

mod feed;
mod guard;
mod report;
mod route;
mod server;
mod source;
mod views;

pub use guard::{InvalidToken, Token};
pub use report::{Run, report};
pub use server::serve;
pub use source::{Problem, Source};

const STYLE: &str = include_str!("../assets/style.css");
