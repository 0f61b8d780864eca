//! Durations as Go reads and writes them.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, PartialOrd, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = r"^([0-9]{1,6}(\.[0-9]{1,9})?(h|m|s|ms|us|ns)){1,6}$"))]
pub(super) struct GoDuration(pub(super) Duration);

impl GoDuration {
    /// What Go's 64 bits of nanoseconds hold.
    pub(super) const LONGEST: Self = Self(Duration::from_nanos(i64::MAX.unsigned_abs()));

    pub(super) const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }
}

impl TryFrom<String> for GoDuration {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_unit = |c: char| c.is_ascii_alphabetic();
        let numbers = text.split(is_unit).filter(|it| !it.is_empty());
        let units = text.split(|c| !is_unit(c)).filter(|it| !it.is_empty());
        let term = |(number, unit): (&str, &str)| {
            let units = [("h", 3600e9), ("m", 60e9), ("s", 1e9), ("ms", 1e6), ("us", 1e3), ("ns", 1.0)];
            let (_, nanos) = units.into_iter().find(|(name, _)| *name == unit)?;
            let (whole, fraction) = number.split_at(number.find('.').unwrap_or(number.len()));
            let fraction = (format!("0{fraction}").parse::<f64>().ok()? * nanos).round() as u64;
            Duration::from_nanos(nanos as u64)
                .checked_mul(whole.parse().ok()?)?
                .checked_add(Duration::from_nanos(fraction))
        };
        let sum = numbers.zip(units).try_fold(Duration::ZERO, |sum, it| sum.checked_add(term(it)?));
        sum.map(Self).ok_or("a duration is written like `90s` or `1h30m`")
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, nanos) = (self.0.as_secs(), self.0.subsec_nanos());
        match seconds {
            0 if nanos > 0 => return write!(f, "{}ms", f64::from(nanos) / 1e6),
            ..60 => {}
            60..3600 => write!(f, "{}m", seconds / 60)?,
            3600.. => write!(f, "{}h{}m", seconds / 3600, seconds / 60 % 60)?,
        }
        write!(f, "{}{}s", seconds % 60, format!(".{nanos:09}").trim_end_matches('0').trim_end_matches('.'))
    }
}
