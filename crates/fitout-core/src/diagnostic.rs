//! Problems in the user's input, each with its place and a way forward.

use std::fmt;
use std::sync::Arc;

use crate::addon::AddonName;

/// A position in an input file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Place {
    pub file: Arc<str>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

impl Place {
    pub fn file(file: impl Into<Arc<str>>) -> Self {
        Self { file: file.into(), line: None, column: None }
    }

    pub fn at(file: impl Into<Arc<str>>, line: u32, column: u32) -> Self {
        Self { file: file.into(), line: Some(line), column: Some(column) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        [self.line, self.column].iter().flatten().try_for_each(|number| write!(f, ":{number}"))
    }
}

/// Starts each item of a list in a message.
pub const BULLET: &str = "\n  - ";

/// One problem in the input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub place: Option<Place>,
    pub message: String,
    pub hint: Option<String>,
    /// The add-on without which the run would not have this problem, where that is known.
    pub addon: Option<AddonName>,
    pub cause: Cause,
}

/// What would mend a problem, for a hub to act on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    #[default]
    Input,
    /// Another add-on's arrival, change or removal.
    Dependency,
    /// More time to fetch or render.
    Slowness,
    /// A take-over.
    Owner,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { place: None, message: message.into(), hint: None, addon: None, cause: Cause::Input }
    }

    #[must_use]
    pub fn about(self, addon: &AddonName) -> Self {
        Self { addon: Some(addon.clone()), ..self }
    }

    #[must_use]
    pub fn because(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    #[must_use]
    pub fn at(self, place: impl Into<Option<Place>>) -> Self {
        Self { place: place.into(), ..self }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\n  hint: {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

/// The candidates that `word` may be a slip for, nearest first, three at most.
pub(crate) fn near_misses<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    const LONGEST_NAME: usize = 253;
    if word.len() > LONGEST_NAME {
        return Vec::new();
    }
    let word = word.to_lowercase();
    let mut near: Vec<_> = candidates
        .into_iter()
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::osa_distance(&word, &lower);
            let shorter = word.len().min(lower.len());
            let overlaps = shorter >= 3 && (lower.contains(&word) || word.contains(&lower));
            (distance <= (shorter / 3).max(1) || overlaps).then_some((distance, candidate))
        })
        .collect();
    near.sort_unstable();
    near.dedup();
    near.into_iter().take(3).map(|(_, candidate)| candidate).collect()
}

/// "did you mean `a` or `b`?", if any candidate is near `word`.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let near = near_misses(word, candidates);
    (!near.is_empty()).then(|| format!("did you mean `{}`?", near.join("` or `")))
}
