//! Where one add-on's time went in a run.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::addon::AddonName;

/// A shorter span counts towards the one before it.
const SHORTEST_MILLIS: u64 = 5;
/// An add-on may have any number of waves, and its record must stay small.
const MOST_MARKS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Activity {
    Waiting,
    Rendering,
    /// Hooks included.
    Applying,
    TurningReady,
}

/// An activity lasts until the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mark {
    pub activity: Activity,
    pub at_millis: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// The start of the run, from which the other times count.
    #[schemars(with = "String")]
    pub began: Timestamp,
    /// Before the first it waits.
    pub marks: Vec<Mark>,
    /// Absent while it lasts, and if the run was killed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_millis: Option<u64>,
    /// The add-on that it waited for last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<AddonName>,
}

impl Timing {
    pub fn new(began: Timestamp) -> Self {
        Self { began, marks: Vec::new(), ended_millis: None, after: None }
    }

    pub fn mark(&mut self, activity: Activity, at_millis: u64) {
        if self.activity() == activity {
            return;
        }
        let is_full = self.marks.len() == MOST_MARKS;
        // Applying is what tells an add-on that started from one that did not.
        let is_brief =
            |last: &Mark| last.activity != Activity::Applying && at_millis < last.at_millis + SHORTEST_MILLIS;
        self.marks.pop_if(|last| is_full || is_brief(last));
        if self.activity() != activity {
            self.marks.push(Mark { activity, at_millis });
        }
    }

    pub fn is_open(&self) -> bool {
        self.ended_millis.is_none()
    }

    pub fn activity(&self) -> Activity {
        self.marks.last().map_or(Activity::Waiting, |mark| mark.activity)
    }

    pub fn at(&self, millis: u64) -> Timestamp {
        let offset = SignedDuration::from_millis(millis.try_into().unwrap_or(i64::MAX));
        self.began.checked_add(offset).unwrap_or(Timestamp::MAX)
    }

    /// The last moment that it tells of.
    pub(crate) fn known_until(&self) -> Timestamp {
        self.at(self.ended_millis.or(self.marks.last().map(|mark| mark.at_millis)).unwrap_or_default())
    }

    /// Grows with every later report on the same add-on.
    pub fn recency(&self) -> impl Ord + use<> {
        (self.began, self.ended_millis.is_some(), self.known_until())
    }
}
