//! `spec.valuesFrom`: chart values that are kept in a Secret or ConfigMap.

use std::fmt;
use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::diagnostic::Diagnostic;
use crate::json::Lenient;
use crate::object::{GroupKind, ObjectId};
use crate::{limits, values};

/// Helm's limit on a list index in `--set`.
const LARGEST_INDEX: usize = 65_536;
/// Helm prints larger numbers like `1e+06`, which would spoil an account number.
const LARGEST_NUMBER: u64 = 999_999;

/// One entry of `valuesFrom`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValuesFrom {
    pub kind: Holder,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Where the key's text goes as one value. Without it, the text is a values file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_path: Option<ValuePath>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    /// Where the object is: on the target `cluster`, or on the `hub`, beside the Addon.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Whence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Whence {
    Cluster,
    Hub,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Holder {
    Secret,
    ConfigMap,
}

/// What one entry adds to the values.
#[derive(Clone, Debug, Serialize)]
pub enum Layer {
    Merge(Map<String, Value>),
    Set(ValuePath, Value),
}

impl ValuesFrom {
    /// The Secret or ConfigMap, for an add-on that is installed in `namespace`.
    pub fn id(&self, namespace: &str) -> ObjectId {
        let namespace = Some(self.namespace.as_deref().unwrap_or(namespace).to_owned());
        let kind = if self.kind == Holder::Secret { "Secret" } else { "ConfigMap" };
        ObjectId { kind: GroupKind::new("", kind), namespace, name: self.name.clone(), host: None }
    }

    pub fn is_on_hub(&self) -> bool {
        self.from == Some(Whence::Hub)
    }

    /// What tells its object from the others on the hub.
    pub fn hub_key(&self) -> String {
        format!("{:?}/{}", self.kind, self.name)
    }

    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or("values.yaml")
    }

    /// Reads the key of a live object, if it has it. No error quotes the content.
    pub fn read(&self, id: &ObjectId, live: &Value) -> Result<Option<Layer>, Diagnostic> {
        let key = self.key();
        let encoded = if self.kind == Holder::Secret { "data" } else { "binaryData" };
        let bytes = match (live[encoded].get(key), live["data"].get(key)) {
            (Some(text), _) => STANDARD.decode(text.text()).unwrap_or_default(),
            (None, Some(text)) => text.text().into(),
            (None, None) => return Ok(None),
        };
        let Some(path) = &self.target_path else {
            return values::read("", &bytes).map(|values| Some(Layer::Merge(values))).map_err(|problem| {
                let line = problem.place.and_then(|place| place.line).unwrap_or(1);
                Diagnostic::new(format!("line {line} of the key `{key}` of {id}: {}", problem.message))
                    .hint("the key must hold a values file; to use it as one value, add a `targetPath`")
            });
        };
        let text = String::from_utf8(bytes).map_err(|_| {
            Diagnostic::new(format!("the key `{key}` of {id} is not text")).hint("store it in base64 or as UTF-8")
        })?;
        // A password of digits must not turn into a number.
        let typed = serde_json::from_str::<Value>(&text).ok().filter(|value| {
            let is_small = value.as_i64().is_some_and(|number| number.unsigned_abs() <= LARGEST_NUMBER);
            self.kind == Holder::ConfigMap && (is_small || value.is_boolean() || value.is_string())
        });
        Ok(Some(Layer::Set(path.clone(), typed.unwrap_or(Value::String(text)))))
    }
}

impl Layer {
    pub fn add_to(self, values: &mut Map<String, Value>) {
        match self {
            Self::Merge(more) => values::merge(values, more),
            Self::Set(path, value) => {
                let mut root = Value::Object(std::mem::take(values));
                *path.steps.iter().fold(&mut root, Step::enter) = value;
                if let Value::Object(root) = root {
                    *values = root;
                }
            }
        }
    }

    pub fn values(&self) -> Vec<&Value> {
        match self {
            Self::Merge(values) => values.values().collect(),
            Self::Set(_, value) => vec![value],
        }
    }
}

/// A place among the values, written as for `helm --set`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct ValuePath {
    text: String,
    /// Starts with a key.
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Key(String),
    Index(usize),
}

impl Step {
    /// Makes room for the step, in place of anything of another shape.
    fn enter<'a>(holder: &'a mut Value, step: &Self) -> &'a mut Value {
        match step {
            Self::Key(key) => {
                if !holder.is_object() {
                    *holder = Map::new().into();
                }
                &mut holder[key]
            }
            Self::Index(index) => {
                let mut items = if let Value::Array(items) = holder.take() { items } else { Vec::new() };
                items.resize(items.len().max(index + 1), Value::Null);
                *holder = items.into();
                &mut holder[index]
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("write it as for `helm --set`, like `auth.users[0].password`, with `\\.` for a dot within a key")]
pub struct InvalidValuePath;

impl FromStr for ValuePath {
    type Err = InvalidValuePath;

    fn from_str(text: &str) -> Result<Self, InvalidValuePath> {
        let (mut steps, mut rest) = (Vec::new(), text);
        while steps.len() < limits::NESTING {
            let (mut key, mut chars) = (String::new(), rest.chars());
            while let Some(c) = chars.next().filter(|c| !matches!(c, '.' | '[')) {
                key.push(if c == '\\' { chars.next().ok_or(InvalidValuePath)? } else { c });
                rest = chars.as_str();
            }
            steps.push(Some(key).filter(|key| !key.is_empty()).map(Step::Key).ok_or(InvalidValuePath)?);
            while let Some((digits, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                let index = digits.parse().ok().filter(|index| *index <= LARGEST_INDEX).ok_or(InvalidValuePath)?;
                steps.push(Step::Index(index));
                rest = after;
            }
            if rest.is_empty() && steps.len() < limits::NESTING {
                return Ok(Self { text: text.to_owned(), steps });
            }
            rest = rest.strip_prefix('.').ok_or(InvalidValuePath)?;
        }
        Err(InvalidValuePath)
    }
}

crate::written_as_text!(ValuePath);

impl fmt::Display for ValuePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
