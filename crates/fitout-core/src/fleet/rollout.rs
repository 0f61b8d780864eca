//! `clusters.rollout`: how fast a change may spread.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::addon::Timeout;
use crate::selector::Selector;

/// How a change spreads over the clusters. Without this, all get it at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollout {
    /// In order. A cluster is in the first that selects it, and the others come last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<Stage>,
    /// How many clusters of a stage change at once: a number, or a percentage that is rounded up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_concurrency: Option<Amount>,
    /// How many clusters may fail: a number, or a percentage of all that is rounded down. Defaults to 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_failures: Option<Amount>,
    /// How long a cluster must stay healthy before it counts as done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak: Option<Timeout>,
    /// How long a cluster may take to become healthy before it counts as failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timeout>,
    /// What follows more failures than `maxFailures`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnBreach>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub selector: Selector,
    /// In place of the rollout's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrency: Option<Amount>,
    /// In place of the rollout's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<Timeout>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnBreach {
    Pause,
    Rollback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub enum Amount {
    Count(usize),
    Percent(usize),
}

#[derive(Debug, thiserror::Error)]
#[error("write a whole number, or a percentage up to 100 like `25%`")]
pub struct InvalidAmount;

impl Amount {
    /// At least one, so that a small fleet still moves.
    pub(super) fn at_once(self, of: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (of * percent).div_ceil(100),
        }
        .max(1)
    }

    /// Never more than was stated.
    pub(super) fn tolerated(self, of: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => of * percent / 100,
        }
    }
}

impl FromStr for Amount {
    type Err = InvalidAmount;

    fn from_str(text: &str) -> Result<Self, InvalidAmount> {
        match text.strip_suffix('%') {
            Some(number) => number.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        }
        .ok_or(InvalidAmount)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl TryFrom<serde_json::Value> for Amount {
    type Error = InvalidAmount;

    fn try_from(value: serde_json::Value) -> Result<Self, InvalidAmount> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<Amount> for serde_json::Value {
    fn from(amount: Amount) -> Self {
        match amount {
            Amount::Count(count) => count.into(),
            Amount::Percent(_) => amount.to_string().into(),
        }
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["integer", "string"]})
    }
}
