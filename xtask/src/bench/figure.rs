//! One quantity over several runs, and the target that it is held to.

use std::fmt;

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Seconds,
    Times,
    Count,
    Megabytes,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    AtMost(f64),
    AtLeast(f64),
    Under(f64),
    /// Holds in every run, where the others hold for the median.
    Zero,
}

/// `None` where it could not be measured.
type Sample<'a, T> = &'a dyn Fn(&T) -> Option<f64>;

pub(super) struct Figure {
    name: &'static str,
    unit: Unit,
    target: Option<Target>,
    sorted: Vec<f64>,
}

impl Figure {
    pub(super) fn new(name: &'static str, unit: Unit, target: Option<Target>, mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        Self { name, unit, target, sorted: samples }
    }

    /// Makes figures of what each trial measured.
    pub(super) fn over<T>(trials: &[T]) -> impl Fn(&'static str, Unit, Option<Target>, Sample<T>) -> Self {
        move |name, unit, target, sample| Self::new(name, unit, target, trials.iter().filter_map(sample).collect())
    }

    pub(super) fn is_missed(&self) -> bool {
        let (Some(target), Some(median)) = (self.target, self.median()) else { return false };
        match target {
            Target::AtMost(limit) => median > limit,
            Target::AtLeast(limit) => median < limit,
            Target::Under(limit) => median >= limit,
            Target::Zero => self.sorted.iter().any(|&sample| sample > 0.0),
        }
    }

    /// Name, median, range, target and verdict.
    pub(super) fn row(&self) -> [String; 5] {
        let range = match self.sorted[..] {
            [least, .., most] if least < most => format!("{} to {}", self.show(least), self.show(most)),
            _ => String::new(),
        };
        let verdict = match (self.target, self.median()) {
            (None, _) | (_, None) => "",
            _ if self.is_missed() => "MISSED",
            _ => "met",
        };
        let median = self.median().map_or_else(|| "not measured".into(), |median| self.show(median));
        let target = self.target.map(|target| target.to_string()).unwrap_or_default();
        [self.name.into(), median, range, target, verdict.into()]
    }

    fn median(&self) -> Option<f64> {
        let last = self.sorted.len().checked_sub(1)?;
        Some(self.sorted[last / 2].midpoint(self.sorted[last.div_ceil(2)]))
    }

    fn show(&self, value: f64) -> String {
        match self.unit {
            Unit::Seconds => format!("{value:.2} s"),
            Unit::Times => format!("{value:.2}x"),
            Unit::Count => ((value * 10.0).round() / 10.0).to_string(),
            Unit::Megabytes if value < 10.0 => format!("{value:.2} MB"),
            Unit::Megabytes => format!("{value:.0} MB"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(limit) => write!(f, "at most {limit}"),
            Self::AtLeast(limit) => write!(f, "at least {limit}"),
            Self::Under(limit) => write!(f, "under {limit}"),
            Self::Zero => f.write_str("0"),
        }
    }
}

/// By nearest rank.
pub(crate) fn percentile(samples: &[f64], percent: usize) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).copied()
}
