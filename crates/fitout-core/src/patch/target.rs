//! Which objects a patch is for.

use std::fmt;
use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json::Lenient;
use crate::limits;
use crate::object::{GroupKind, Object};
use crate::selector::{Expression, Operator, Selector};

/// An object matches if it meets every part that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Target {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<NamePattern>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<NamePattern>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<NamePattern>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<NamePattern>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<NamePattern>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<SelectorText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotation_selector: Option<SelectorText>,
}

impl Target {
    /// The one object that a merge patch names, in whichever version it is rendered.
    pub(super) fn of_object(identity: &Map<String, Value>) -> Option<Self> {
        let exactly = |text: &str| regex::escape(text).replace("\\-", "-").parse().ok();
        let metadata = |key| exactly(identity.get("metadata")?[key].as_str()?);
        let group = |api_version: &Value| exactly(&GroupKind::of(api_version.as_str()?, "").group);
        Some(Self {
            group: identity.get("apiVersion").and_then(group),
            kind: Some(exactly(identity.get("kind")?.as_str()?)?),
            name: Some(metadata("name")?),
            namespace: metadata("namespace"),
            ..Self::default()
        })
    }

    pub(super) fn matches(&self, object: &Object, namespace: Option<&str>) -> bool {
        let version = object.api_version().rsplit('/').next().unwrap_or_default();
        let names = [&*object.id().kind.group, version, object.kind(), object.name(), namespace.unwrap_or_default()];
        let selects = |selector: &Option<SelectorText>, field| {
            selector.as_ref().is_none_or(|it| it.selector.matches(&object.body()["metadata"][field].text_map()))
        };
        self.patterns().iter().zip(names).all(|((_, pattern), name)| pattern.is_none_or(|it| it.matches(name)))
            && selects(&self.label_selector, "labels")
            && selects(&self.annotation_selector, "annotations")
    }

    fn patterns(&self) -> [(&'static str, Option<&NamePattern>); 5] {
        [
            ("group", self.group.as_ref()),
            ("version", self.version.as_ref()),
            ("kind", self.kind.as_ref()),
            ("name", self.name.as_ref()),
            ("namespace", self.namespace.as_ref()),
        ]
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let patterns = self.patterns().map(|(part, pattern)| (part, pattern.map(NamePattern::as_str)));
        let selectors = [("labels", &self.label_selector), ("annotations", &self.annotation_selector)];
        let selectors = selectors.map(|(part, selector)| (part, selector.as_ref().map(|it| it.text.as_str())));
        let given = patterns.into_iter().chain(selectors).filter(|(_, text)| *text != Some(""));
        let parts: Vec<_> = given.filter_map(|(part, text)| Some(format!("{part} `{}`", text?))).collect();
        f.write_str(&if parts.is_empty() { "every object".to_owned() } else { parts.join(", ") })
    }
}

/// A regular expression that must match a whole name.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct NamePattern {
    text: String,
    regex: Regex,
}

#[derive(Debug, thiserror::Error)]
#[error("write a name, or a regular expression for the whole of it, like `web-.*`")]
pub struct InvalidPattern;

impl NamePattern {
    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        self.regex.is_match(name)
    }
}

impl FromStr for NamePattern {
    type Err = InvalidPattern;

    fn from_str(text: &str) -> Result<Self, InvalidPattern> {
        let regex = RegexBuilder::new(&format!("^(?:{text})$")).size_limit(limits::PATTERN_BYTES).build();
        Ok(Self { text: text.to_owned(), regex: regex.map_err(|_| InvalidPattern)? })
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

crate::written_as_text!(NamePattern);

impl PartialEq for NamePattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// A selector as `kubectl --selector` takes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct SelectorText {
    text: String,
    selector: Selector,
}

#[derive(Debug, thiserror::Error)]
#[error("write it as for `kubectl --selector`, like `app=web,tier in (edge,base),!beta`")]
pub struct InvalidSelector;

impl FromStr for SelectorText {
    type Err = InvalidSelector;

    fn from_str(text: &str) -> Result<Self, InvalidSelector> {
        let mut is_in_set = false;
        let ends_term = |c| {
            is_in_set = c == '(' || (is_in_set && c != ')');
            c == ',' && !is_in_set
        };
        let match_expressions = text.split(ends_term).map(term).collect::<Option<_>>().ok_or(InvalidSelector)?;
        Ok(Self { text: text.to_owned(), selector: Selector { match_expressions, ..Selector::default() } })
    }
}

fn term(text: &str) -> Option<Expression> {
    let text = text.trim();
    let (key, operator, values) = if let Some((front, set)) = text.split_once('(') {
        let (key, operator) = match front.trim_end().rsplit_once(' ')? {
            (key, "in") => (key, Operator::In),
            (key, "notin") => (key, Operator::NotIn),
            _ => return None,
        };
        (key, operator, set.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, Operator::NotIn, vec![value])
    } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
        (key, Operator::In, vec![value])
    } else if let Some(key) = text.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (text, Operator::Exists, Vec::new())
    };
    let word = |text: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        text.trim().chars().all(is_allowed).then(|| text.trim().to_owned())
    };
    let values = values.into_iter().map(word).collect::<Option<_>>()?;
    Some(Expression { key: word(key).filter(|key| !key.is_empty())?, operator, values })
}

impl fmt::Display for SelectorText {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

crate::written_as_text!(SelectorText);
