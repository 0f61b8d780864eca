//! Where a dashboard's data comes from.

use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::diff::ObjectDiff;
use fitout_core::survey::{Member, Survey};
use futures::future::BoxFuture;

/// Why something cannot be shown.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub message: String,
    pub hint: Option<String>,
}

/// A cluster or a hub.
pub trait Source: Send + Sync {
    /// What to call it in a heading.
    fn title(&self) -> String;

    /// Publishes a survey now, and another after each change, until it no longer can.
    fn follow<'a>(&'a self, publish: &'a (dyn Fn(Survey) + Send + Sync)) -> BoxFuture<'a, Problem>;

    /// From the first of the revisions to the second.
    fn compare<'a>(&'a self, addon: &'a AddonName, revisions: [u32; 2]) -> BoxFuture<'a, Compared>;

    /// For a hub: the records that one of its clusters keeps itself.
    fn member(&self, name: &str, member: &Member) -> Option<Arc<dyn Source>>;
}

pub(crate) type Compared = Result<Vec<ObjectDiff>, Problem>;

impl Problem {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: Some(hint.into()) }
    }
}
