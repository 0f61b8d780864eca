//! The `DeploymentConfig` document: one site's mirrors, proxy and placement.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::site::Vars;

/// Settings that reach every add-on which uses them, whatever its source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// The namespace to install in, in place of the add-on's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub install_namespace: Option<String>,
    /// What `${vars.NAME}` stands for in an Addon, unless its Cluster says otherwise.
    #[serde(skip_serializing_if = "Vars::is_empty")]
    pub vars: Vars,
}

impl Config {
    /// A field that is not set overrides nothing.
    #[must_use]
    pub fn over(self, beneath: &Self) -> Self {
        Self {
            install_namespace: self.install_namespace.or_else(|| beneath.install_namespace.clone()),
            vars: beneath.vars.clone().into_iter().chain(self.vars).collect(),
        }
    }
}
