//! Requests and limits, for all containers or for those that a pattern names.

use std::collections::BTreeMap;
use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::serde_as_str;
use crate::limits;
use crate::object::GroupKind;

const TYPES: [&str; 7] = ["cronjobs", "daemonsets", "deployments", "jobs", "pods", "replicasets", "statefulsets"];

/// The same for all containers, or a list in which the last entry that matches a container wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Resources {
    Each(Vec<ContainerResources>),
    All(Requirements),
}

/// The resources of some containers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContainerResources {
    /// `type:workload:container`, such as `deployments:web:*`. A part is `*`, or a regular expression for
    /// the whole name.
    #[serde(rename = "containerID")]
    pub container_id: ContainerId,
    /// What takes the place of their own.
    pub resources: Requirements,
}

/// Requests and limits, as in a container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirements {
    /// What a container is sure to get, such as `{cpu: 100m, memory: 64Mi}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Quantity>,
    /// The most that it may use.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, Quantity>,
}

/// An amount such as `2`, `250m` or `1.5Gi`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Written")]
pub struct Quantity {
    text: String,
    amount: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Written {
    Text(String),
    Number(f64),
}

#[derive(Clone, Debug)]
pub struct ContainerId {
    text: String,
    pattern: Regex,
}

#[derive(Debug, thiserror::Error)]
#[error("write an amount like `2`, `250m` or `512Mi`")]
pub struct InvalidQuantity;

#[derive(Debug, thiserror::Error)]
pub enum InvalidContainerId {
    #[error("write `type:workload:container`, like `'deployments:web:*'`")]
    Shape,
    #[error("its first part is `*` or one of {}", TYPES.join(", "))]
    Type,
    #[error("a part is `*` alone, or a regular expression such as `web-.*`")]
    Pattern,
}

impl Resources {
    pub(super) fn of(&self, kind: &GroupKind, workload: &str, container: &str) -> Option<&Requirements> {
        match self {
            Self::All(requirements) => Some(requirements),
            Self::Each(entries) => {
                let id = format!("{}s:{workload}:{container}", kind.kind.to_lowercase());
                entries.iter().rfind(|entry| entry.container_id.pattern.is_match(&id)).map(|entry| &entry.resources)
            }
        }
    }

    pub(super) fn chart_values(&self) -> Vec<Value> {
        let entry = |pattern: &str, resources| json!({"containerIDRegex": pattern, "resources": resources});
        match self {
            Self::All(requirements) => vec![entry("^.+:.+:.+$", requirements)],
            Self::Each(each) => each.iter().map(|it| entry(it.container_id.pattern.as_str(), &it.resources)).collect(),
        }
    }
}

impl Requirements {
    /// A resource of which more is requested than the limit allows.
    pub(crate) fn beyond_limit(&self) -> Option<&str> {
        // `100m` and `0.1` differ by a rounding error.
        let exceeds = |request: &Quantity, limit: &Quantity| request.amount > limit.amount * (1.0 + 1e-12);
        let mut requests = self.requests.iter();
        requests
            .find(|(name, it)| self.limits.get(*name).is_some_and(|limit| exceeds(it, limit)))
            .map(|(name, _)| &**name)
    }
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
        const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
        let (number, suffix) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let power = |units: &[&str], base: f64, first: i32| {
            units.iter().zip(first..).find(|(unit, _)| **unit == suffix).map(|(_, power)| base.powi(power))
        };
        let exponent = || Some(10_f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?));
        let scale = power(&DECIMAL, 1000.0, -3).or_else(|| power(&BINARY, 1024.0, 1)).or_else(exponent);
        let amount = number.parse::<f64>().ok().zip(scale).map(|(number, scale)| number * scale);
        amount.filter(|it| it.is_finite()).map(|amount| Self { text: text.to_owned(), amount }).ok_or(InvalidQuantity)
    }
}

impl TryFrom<Written> for Quantity {
    type Error = InvalidQuantity;

    fn try_from(written: Written) -> Result<Self, InvalidQuantity> {
        match written {
            Written::Text(text) => text.parse(),
            Written::Number(number) => number.to_string().parse(),
        }
    }
}

impl From<Quantity> for Written {
    fn from(quantity: Quantity) -> Self {
        Self::Text(quantity.text)
    }
}

impl ContainerId {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl PartialEq for ContainerId {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl FromStr for ContainerId {
    type Err = InvalidContainerId;

    fn from_str(text: &str) -> Result<Self, InvalidContainerId> {
        let parts: Vec<_> = text.split(':').collect();
        if parts.len() != 3 || parts.contains(&"") {
            return Err(InvalidContainerId::Shape);
        }
        if parts[0] != "*" && !TYPES.contains(&parts[0]) {
            return Err(InvalidContainerId::Type);
        }
        let compile = |pattern: &str| RegexBuilder::new(pattern).size_limit(limits::PATTERN_BYTES).build();
        // Each part stands alone, so that a `|` in one cannot reach into the next.
        let group = |part: &&str| match *part {
            "*" => Ok(".+".to_owned()),
            part => compile(part).map(|_| format!("({part})")),
        };
        let groups: Result<Vec<_>, _> = parts.iter().map(group).collect();
        let pattern = groups.and_then(|groups| compile(&format!("^{}$", groups.join(":"))));
        pattern.map(|pattern| Self { text: text.to_owned(), pattern }).map_err(|_| InvalidContainerId::Pattern)
    }
}

serde_as_str!(ContainerId);
