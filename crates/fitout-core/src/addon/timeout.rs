//! A length of time, as users write it.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A duration written like `90s`, `5m` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Timeout(pub Duration);

#[derive(Debug, thiserror::Error)]
#[error("a timeout is more than nothing and at most a week, with a unit: `90s`, `5m` or `1h30m`")]
pub struct InvalidTimeout;

impl std::str::FromStr for Timeout {
    type Err = InvalidTimeout;

    fn from_str(text: &str) -> Result<Self, InvalidTimeout> {
        const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
        let duration = humantime::parse_duration(text).map_err(|_| InvalidTimeout)?;
        (!duration.is_zero() && duration <= WEEK).then_some(Self(duration)).ok_or(InvalidTimeout)
    }
}

crate::written_as_text!(Timeout);

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}
