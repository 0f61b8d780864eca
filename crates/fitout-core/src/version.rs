//! Versions and ranges, as Helm reads them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A version such as `1.2.3`, `v1.30` or `2024.01.05`. It prints as it was written, and compares by
/// precedence, so `v1.30` equals `1.30.0+k3s1`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    text: Box<str>,
    point: Point,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a version is written like `1.2.3`, `v1.30` or `2.0.0-rc.1`")]
pub struct InvalidVersion;

/// A set of versions such as `>=1.14 <2`, `~1.2`, `1.x` or `1.2 - 1.4 || ^2`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Range {
    text: Box<str>,
    alternatives: Box<[Box<[Comparison]>]>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a range is written as for Helm: `>=1.14`, `>=1.2 <2`, `~1.2`, `1.x` or `^1 || ^2`")]
pub struct InvalidRange;

/// The fields are in order of precedence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    numbers: [u64; 3],
    stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    PreRelease(Vec<Identifier>),
    Release,
    /// Amazon's `-eksbuild.N`: a build of the release, not a step towards it.
    Revision(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(Box<str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Comparison {
    operator: Operator,
    bound: Point,
    /// How many of the bound's numbers were written. The others are wildcards.
    given: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come before their prefixes.
const OPERATORS: [(&str, Operator); 11] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Equal),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

impl Version {
    /// A server's `gitVersion` without its vendor's suffix, which ranges would take for a pre-release:
    /// `v1.31.4-eks-2d5f260` gives `v1.31.4`.
    pub fn of_cluster(text: &str) -> Result<Self, InvalidVersion> {
        text.split(['-', '+']).next().unwrap_or(text).parse()
    }

    pub fn major(&self) -> u64 {
        self.point.numbers[0]
    }

    pub fn minor(&self) -> u64 {
        self.point.numbers[1]
    }

    pub fn is_pre_release(&self) -> bool {
        self.point.is_pre_release()
    }
}

impl Range {
    /// Whether it is one version, written in full.
    pub fn is_exact(&self) -> bool {
        Point::parse(&self.text, &[]).is_some_and(|(_, given)| given == 3)
    }

    /// A pre-release is only in an alternative that itself names one, such as `>=1.2.0-0`.
    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|all| {
            (!version.point.is_pre_release() || all.iter().any(|comparison| comparison.bound.is_pre_release()))
                && all.iter().all(|comparison| comparison.holds(&version.point))
        })
    }
}

impl Point {
    /// Also counts the numbers before the first one that is missing or among `wildcards`.
    fn parse(text: &str, wildcards: &[&str]) -> Option<(Self, usize)> {
        let (text, _build) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (core, pre_release) = split_suffix(text, '-')?;
        let parts: Vec<_> = core.split('.').collect();
        if parts.len() > 3 || !parts.iter().all(|part| is_number(part) || wildcards.contains(part)) {
            return None;
        }
        let given = parts.iter().take_while(|part| is_number(part)).count();
        let mut numbers = [0; 3];
        for (number, part) in numbers.iter_mut().zip(&parts[..given]) {
            *number = part.parse().ok()?;
        }
        Some((Self { numbers, stage: Stage::parse(pre_release)? }, given))
    }

    fn is_pre_release(&self) -> bool {
        matches!(self.stage, Stage::PreRelease(_))
    }
}

impl Stage {
    fn parse(text: &str) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::Release);
        }
        if let Some(revision) = text.strip_prefix("eksbuild.").and_then(|number| number.parse().ok()) {
            return Some(Self::Revision(revision));
        }
        let identifier = |part: &str| match part.parse() {
            Ok(_) if part.len() > 1 && part.starts_with('0') => None,
            Ok(number) => Some(Identifier::Number(number)),
            Err(_) => Some(Identifier::Word(part.into())),
        };
        text.split('.').map(identifier).collect::<Option<_>>().map(Self::PreRelease)
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Cuts off the dotted identifiers after `mark`; `None` if they are malformed.
fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((front, suffix)) = text.split_once(mark) else { return Some((text, "")) };
    let is_identifier = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    suffix.split('.').all(is_identifier).then_some((front, suffix))
}

impl Comparison {
    fn parse_all(text: &str) -> Option<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for group in text.split(',') {
            let mut words = group.split_ascii_whitespace().peekable();
            words.peek()?;
            while let Some(word) = words.next() {
                let (operator, bound) = OPERATORS
                    .iter()
                    .find_map(|(sign, operator)| Some((Some(*operator), word.strip_prefix(sign)?)))
                    .unwrap_or((None, word));
                let bound = if bound.is_empty() { words.next()? } else { bound };
                if operator.is_none() && words.next_if_eq(&"-").is_some() {
                    all.extend([Self::new(Operator::AtLeast, bound)?, Self::new(Operator::AtMost, words.next()?)?]);
                } else {
                    all.push(Self::new(operator.unwrap_or(Operator::Equal), bound)?);
                }
            }
        }
        Some(all)
    }

    fn new(operator: Operator, bound: &str) -> Option<Self> {
        Point::parse(bound, &["x", "X", "*"]).map(|(bound, given)| Self { operator, bound, given })
    }

    fn holds(&self, point: &Point) -> bool {
        let Self { operator, bound, given } = self;
        // A bound without a revision stands for every revision of its release.
        let stage = match (&point.stage, &bound.stage) {
            (Stage::Revision(_), Stage::Release) => Ordering::Equal,
            (stage, bound) => stage.cmp(bound),
        };
        let order = point.numbers.cmp(&bound.numbers).then(stage);
        let leading = |count: usize| point.numbers[..count].cmp(&bound.numbers[..count]);
        // Where a bound is all wildcard, these follow Helm rather than logic.
        match (operator, *given) {
            (Operator::Equal, 3) => order.is_eq(),
            (Operator::Equal | Operator::Tilde, 0) | (Operator::AtLeast, _) => order.is_ge(),
            (Operator::Tilde, 3) if bound.numbers == [0; 3] => order.is_ge(),
            (Operator::Equal | Operator::Tilde, given) => order.is_ge() && leading(given.min(2)).is_eq(),
            (Operator::NotEqual, 1) => leading(1).is_ne(),
            (Operator::NotEqual, 2) => leading(2).is_ne() || stage.is_ne(),
            (Operator::NotEqual, _) => order.is_ne(),
            (Operator::Above, 0 | 3) => order.is_gt(),
            (Operator::Above, given) => leading(given).is_gt(),
            (Operator::Below, _) => order.is_lt(),
            (Operator::AtMost, 3) => order.is_le(),
            (Operator::AtMost, 0) => leading(2).is_le(),
            (Operator::AtMost, given) => leading(given).is_le(),
            (Operator::Caret, 0) => order.is_ge() && leading(3).is_eq(),
            (Operator::Caret, given) => {
                let fixed = bound.numbers.iter().position(|number| *number > 0).map_or(given, |index| index + 1);
                order.is_ge() && leading(fixed).is_eq()
            }
        }
    }
}

impl FromStr for Version {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        Point::parse(text, &[]).map(|(point, _)| Self { text: text.into(), point }).ok_or(InvalidVersion)
    }
}

impl FromStr for Range {
    type Err = InvalidRange;

    fn from_str(text: &str) -> Result<Self, InvalidRange> {
        let alternatives = text.split("||").map(|all| Comparison::parse_all(all).map(Vec::into_boxed_slice));
        let alternatives = alternatives.collect::<Option<_>>().ok_or(InvalidRange)?;
        Ok(Self { text: text.into(), alternatives })
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.point.cmp(&other.point)
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.point == other.point
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

crate::written_as_text!(Version);
crate::written_as_text!(Range);
