//! An add-on's name.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `metadata.name`: a DNS label, so that it can name a namespace, a release and a label value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct AddonName(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("a name has 1 to 63 lower-case letters, digits and `-`, and neither starts nor ends with `-`")]
pub struct InvalidName;

pub fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !text.starts_with('-')
        && !text.ends_with('-')
}

impl AddonName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for AddonName {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        is_dns_label(text).then(|| Self(text.into())).ok_or(InvalidName)
    }
}

impl TryFrom<String> for AddonName {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl Borrow<str> for AddonName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for AddonName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
