//! The validator's findings in the user's words. They quote the schema and keys, and never a value.

use std::collections::BTreeSet;

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, ValidationError};
use serde_json::Value;

use super::Schema;
use super::path::{Path, Step};
use crate::diagnostic::did_you_mean;
use crate::words::{self, counted};

/// How many choices a message lists.
const LISTED: usize = 12;

/// One way in which values break a schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    pub path: Path,
    /// Continues a sentence that starts with the path.
    pub problem: String,
    pub hint: Option<String>,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    UnknownKey,
    /// A value that is wrong whatever is added to it or beside it.
    Wrong,
    Missing,
    /// It depends on other values.
    Combination,
}

impl Violation {
    pub(super) fn new(path: Path, fault: Fault, problem: impl Into<String>) -> Self {
        Self { path, problem: problem.into(), hint: None, fault }
    }
}

impl Schema {
    pub(super) fn explain(&self, error: &ValidationError<'_>, values: &Value) -> Vec<Violation> {
        let path = Path::from_pointer(error.instance_path().as_str(), values);
        let value = values.pointer(error.instance_path().as_str()).unwrap_or(&Value::Null);
        let route = error.evaluation_path().as_str();
        let mut found = match (error.kind(), value.as_object()) {
            (Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected }, _) => {
                self.unknown(&path, unexpected.iter())
            }
            // With no `properties` beside it, the validator blames the map.
            (Kind::FalseSchema, Some(map)) if is_closed_map(route) => self.unknown(&path, map.keys()),
            (Kind::Required { property }, _) => {
                vec![Violation::new(path.key(property.as_str().unwrap_or_default()), Fault::Missing, "is required")]
            }
            (Kind::PropertyNames { error }, _) => {
                let path = path.key(error.instance().as_str().unwrap_or_default());
                vec![Violation::new(path, Fault::UnknownKey, format!("has a name that {}", self.demand(error.kind())))]
            }
            (Kind::AnyOf { context } | Kind::OneOfNotValid { context }, _) => self.alternatives(context, path, values),
            (Kind::Type { kind }, _) => vec![mistyped(path, types(kind).collect(), value)],
            (kind, map) => {
                let fault = if map.is_some() { Fault::Combination } else { Fault::Wrong };
                vec![Violation::new(path, fault, self.demand(kind))]
            }
        };
        let conditions = ["then", "else", "dependencies", "dependentSchemas", "unevaluatedProperties"];
        if route.split('/').any(|keyword| conditions.contains(&keyword)) {
            found.iter_mut().filter(|it| it.fault != Fault::Missing).for_each(|it| it.fault = Fault::Combination);
        }
        found
    }

    fn unknown<'a>(&self, map: &Path, keys: impl Iterator<Item = &'a String>) -> Vec<Violation> {
        let known = self.outline.keys_at(map);
        let listing = || match known.len() {
            0 => "remove it".to_owned(),
            _ => format!(
                "the keys here are {}",
                words::first(LISTED, known.iter().map(|key| format!("`{}`", key.escape_debug())))
            ),
        };
        let violation = |key: &String| match known.contains(key.as_str()) {
            true => Violation::new(map.key(key), Fault::Combination, "is not allowed as it is, with these values"),
            false => Violation {
                hint: Some(did_you_mean(key, known.iter().copied()).unwrap_or_else(listing)),
                ..Violation::new(map.key(key), Fault::UnknownKey, "is not a known key")
            },
        };
        keys.map(violation).collect()
    }

    /// Leaves out the alternatives that are meant for another type, and so often comes down to one.
    fn alternatives(&self, all: &[Vec<ValidationError<'_>>], path: Path, values: &Value) -> Vec<Violation> {
        let pointer = path.pointer();
        let (mut wanted, mut fitting) = (BTreeSet::new(), Vec::new());
        for errors in all {
            let here = errors.iter().filter(|error| error.instance_path().as_str() == pointer);
            match here.map(ValidationError::kind).find(|kind| matches!(kind, Kind::Type { .. })) {
                Some(Kind::Type { kind }) => wanted.extend(types(kind)),
                _ => fitting.push(errors.iter().flat_map(|error| self.explain(error, values)).collect::<Vec<_>>()),
            }
        }
        match fitting.len() {
            0 => vec![mistyped(path, wanted, values.pointer(&pointer).unwrap_or(&Value::Null))],
            1 => fitting.remove(0),
            _ => {
                let firsts = fitting.iter().filter_map(|all| all.first()).take(LISTED);
                let firsts: Vec<_> = firsts.map(|it| format!("`{}` {}", it.path, it.problem)).collect();
                let hint = Some(format!("either {}", firsts.join("; or ")));
                vec![Violation { hint, ..Violation::new(path, Fault::Combination, "fits none of its allowed forms") }]
            }
        }
    }

    fn demand(&self, kind: &Kind) -> String {
        let count = |limit: &u64, noun| counted(usize::try_from(*limit).unwrap_or(usize::MAX), noun);
        match kind {
            Kind::Constant { expected_value } => format!("must be {expected_value}"),
            Kind::Enum { options } => {
                format!(
                    "must be one of {}",
                    words::first(LISTED, options.as_array().into_iter().flatten().map(Value::to_string))
                )
            }
            Kind::Pattern { pattern } => format!("must match `{}`", self.patterns.get(pattern).unwrap_or(pattern)),
            Kind::Format { format } => format!("must have the format `{format}`"),
            Kind::Minimum { limit } => format!("must be at least {limit}"),
            Kind::Maximum { limit } => format!("must be at most {limit}"),
            Kind::ExclusiveMinimum { limit } => format!("must be more than {limit}"),
            Kind::ExclusiveMaximum { limit } => format!("must be less than {limit}"),
            Kind::MultipleOf { multiple_of } => format!("must be a multiple of {multiple_of}"),
            Kind::MinLength { limit } => format!("must have at least {}", count(limit, "character")),
            Kind::MaxLength { limit } => format!("must have at most {}", count(limit, "character")),
            Kind::MinItems { limit } => format!("must have at least {}", count(limit, "item")),
            Kind::MaxItems { limit } => format!("must have at most {}", count(limit, "item")),
            Kind::AdditionalItems { limit } => format!("must have at most {}", counted(*limit, "item")),
            Kind::MinProperties { limit } => format!("must have at least {}", count(limit, "key")),
            Kind::MaxProperties { limit } => format!("must have at most {}", count(limit, "key")),
            Kind::UniqueItems => "must not hold an item twice".to_owned(),
            Kind::FalseSchema => "is not allowed".to_owned(),
            Kind::Not { .. } => "has a form that is ruled out".to_owned(),
            Kind::OneOfMultipleValid { .. } => "fits several forms that exclude each other".to_owned(),
            Kind::BacktrackLimitExceeded { .. } => "takes too long to match with its pattern".to_owned(),
            other => format!("must meet its `{}` rule", other.keyword()),
        }
    }
}

/// Whether an evaluation path ends in that keyword, and not in a property of that name.
fn is_closed_map(route: &str) -> bool {
    route.strip_suffix("/additionalProperties").is_some_and(|before| !before.ends_with("/properties"))
}

fn types(kind: &TypeKind) -> impl Iterator<Item = &'static str> {
    let all = match kind {
        TypeKind::Single(one) => vec![*one],
        TypeKind::Multiple(set) => set.iter().collect(),
    };
    all.into_iter().map(name)
}

pub(super) fn not_a_map(path: Path, value: &Value) -> Violation {
    mistyped(path, [name(JsonType::Object)].into(), value)
}

fn mistyped(path: Path, wanted: BTreeSet<&str>, value: &Value) -> Violation {
    let takes = |kind| wanted.contains(name(kind));
    let hint = match value {
        Value::Number(_) | Value::Bool(_) if takes(JsonType::String) => Some("put it in quotes".to_owned()),
        Value::Null if !matches!(path.steps().last(), Some(Step::Index(_))) => {
            Some("give it a value, or leave the key out".to_owned())
        }
        _ => None,
    };
    let found = match value {
        Value::Number(number) if takes(JsonType::Integer) && number.is_f64() => "a fraction",
        Value::Number(_) => name(JsonType::Number),
        other => name(other.into()),
    };
    let problem = format!("must be {}, but is {found}", Vec::from_iter(wanted).join(" or "));
    Violation { hint, ..Violation::new(path, Fault::Wrong, problem) }
}

fn name(kind: JsonType) -> &'static str {
    match kind {
        JsonType::Array => "a list",
        JsonType::Boolean => "a boolean",
        JsonType::Integer => "a whole number",
        JsonType::Null => "null",
        JsonType::Number => "a number",
        JsonType::Object => "a map",
        JsonType::String => "a string",
    }
}
