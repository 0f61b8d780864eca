//! The IAM role that an add-on's pods act as.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The ARN of an IAM role, like `arn:aws:iam::111122223333:role/external-dns`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RoleArn(String);

#[derive(Debug, thiserror::Error)]
#[error("a role's ARN has up to 255 characters, like `arn:aws:iam::111122223333:role/external-dns`")]
pub struct InvalidRoleArn;

impl FromStr for RoleArn {
    type Err = InvalidRoleArn;

    fn from_str(text: &str) -> Result<Self, InvalidRoleArn> {
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^arn:aws(-[a-z]+)*:iam::[0-9]{12}:role/([!-~]+/)?[A-Za-z0-9_+=,.@-]{1,64}$")
                .expect("the pattern is valid")
        });
        (text.len() <= 255 && SHAPE.is_match(text)).then(|| Self(text.to_owned())).ok_or(InvalidRoleArn)
    }
}

impl fmt::Display for RoleArn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A `Role` of ACK's IAM controller, on the target cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RoleRef {
    pub from: RoleName,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RoleName {
    pub name: String,
    /// Defaults to the add-on's install namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}
