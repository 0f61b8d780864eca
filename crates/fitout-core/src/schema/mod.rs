//! Checking values against JSON Schemas: a catalog entry's, and those of a chart and its subcharts.

mod chart;
mod coalesce;
mod compile;
mod cost;
mod origin;
mod outline;
mod path;
mod pattern;
mod violation;

use std::collections::{BTreeMap, BTreeSet};

use jsonschema::Validator;
use serde_json::Value;

pub use self::chart::{Chart, ChartSchemas, Dependency};
pub use self::coalesce::Helm;
pub use self::origin::{Origin, Trace, trace};
use self::outline::Outline;
pub use self::path::{Path, Step};
pub use self::violation::{Fault, Violation};
use crate::diagnostic::{Diagnostic, Place};

/// A schema of draft 4, 6, 7, 2019-09 or 2020-12, which is the default.
pub struct Schema {
    validator: Validator,
    outline: Outline,
    /// Each pattern as it was written, by the form that the validator has.
    patterns: BTreeMap<String, String>,
    /// The references that were not followed.
    unchecked: Vec<Path>,
}

/// What is wrong with a schema itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    /// Within the schema.
    pub path: Path,
    pub problem: String,
}

impl Schema {
    /// Every violation, in order of path.
    pub fn check(&self, values: &Value) -> Result<BTreeSet<Violation>, Flaw> {
        cost::check(&self.outline, values)?;
        Ok(self.validator.iter_errors(values).flat_map(|error| self.explain(&error, values)).collect())
    }
}

impl Flaw {
    fn new(path: Path, problem: impl Into<String>) -> Self {
        Self { path, problem: problem.into() }
    }

    /// `schema` is what to call it, and `place` is that of `self.path`.
    pub fn diagnostic(&self, schema: &str, place: Place) -> Diagnostic {
        let pointer = self.path.pointer();
        Diagnostic::new(format!("{schema} cannot be used: at `#{}`, {}", pointer.escape_debug(), self.problem))
            .at(place)
            .hint("correct the schema; it must be a JSON Schema that holds all that it refers to")
    }
}
