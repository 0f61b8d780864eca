//! What makes one folder serve several clusters: `Cluster` documents, selectors and overrides.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::catalog::Request;
use crate::config::Config;
use crate::diagnostic::did_you_mean;
use crate::document::Document;
use crate::eks::EksCluster;
use crate::fleet::{AgentSpec, Rollout};
use crate::patch::Patch;
use crate::selector::{Labels, Selector};
use crate::version::Version;

/// A label that every cluster has, so that a selector can name it.
pub const NAME_LABEL: &str = "fitout.dev/cluster";
/// The `DeploymentConfig` that applies to every add-on.
pub const DEFAULT_CONFIG: &str = "default";

pub type Vars = BTreeMap<String, String>;
pub type Configs = BTreeMap<String, Document<Config>>;

/// One cluster that the folder serves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Cluster {
    /// The kubeconfig context that reaches it. With `--cluster`, no other is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// What `${vars.NAME}` stands for on this cluster.
    #[serde(skip_serializing_if = "Vars::is_empty")]
    pub vars: Vars,
    /// A DeploymentConfig for all its add-ons, above `default` and beneath their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_ref: Option<String>,
    /// On a hub: the Secret beside it that holds its kubeconfig. Defaults to `NAME-kubeconfig`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubeconfig_secret_ref: Option<KubeconfigRef>,
    /// On a hub: it is not reached by a kubeconfig, but has an agent that dials out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentSpec>,
    /// Where it is in Amazon EKS. That reaches it too, unless a context or a kubeconfig is named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eks: Option<EksCluster>,
    /// Its API server's address in the kubeconfigs that Fitout issues, if pods reach it by another than Fitout does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// On a hub: nothing is applied, repaired or removed there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KubeconfigRef {
    pub name: String,
    /// Defaults to `value`, `kubeconfig` or the only key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterRef {
    pub from: ClusterName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterName {
    /// A Cluster beside the Addon.
    pub name: String,
}

/// Which clusters get the add-on, and how it differs between them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Clusters {
    /// Matches the labels of Cluster documents. Without it, every cluster gets the add-on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// Each that matches a cluster is applied, in this order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// On a hub: remove the add-on from a cluster that stops matching.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prune: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Override {
    pub selector: Selector,
    /// In place of the version of the catalog entry, or of the chart in a repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Request>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Merged over all of the add-on's own values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<PathBuf>,
    /// Merged over this override's files.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    /// Applied after the add-on's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
}

/// All that an Addon can depend on, beyond its own text.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The one that was picked, if any was.
    pub cluster: Option<&'a Document<Cluster>>,
    pub clusters: &'a BTreeMap<String, Document<Cluster>>,
    pub configs: &'a Configs,
    pub kubernetes: &'a Version,
}

impl Document<Cluster> {
    pub fn is_selected_by(&self, selector: &Selector) -> bool {
        let mut labels: Labels = self.labels.clone();
        labels.insert(NAME_LABEL.to_owned(), self.name.clone());
        selector.matches(&labels)
    }
}

impl Site<'_> {
    /// How to say which cluster is meant.
    pub fn pick_one(&self) -> String {
        match self.clusters.is_empty() {
            true => "add a document of `kind: Cluster`, and pass its name to --cluster".to_owned(),
            false => format!("pass --cluster with {}", one_of(self.clusters.keys())),
        }
    }

    /// `default`, the cluster's and then `own`, each over those before it.
    pub fn config(&self, own: Option<&str>) -> Config {
        let of_cluster = self.cluster.and_then(|cluster| cluster.spec.config_ref.as_deref());
        let layers = [Some(DEFAULT_CONFIG), of_cluster, own].into_iter().filter_map(|name| self.configs.get(name?));
        layers.fold(Config::default(), |beneath, config| config.spec.clone().over(&beneath))
    }
}

/// A hint for a name that is not among `known`: the near ones, or else the first few.
pub fn other_names<'a>(name: &str, known: impl Iterator<Item = &'a String> + Clone, none: &str) -> String {
    did_you_mean(name, known.clone().map(String::as_str)).unwrap_or_else(|| match known.clone().next() {
        Some(_) => format!("write {}", one_of(known)),
        None => none.to_owned(),
    })
}

fn one_of<'a>(names: impl Iterator<Item = &'a String>) -> String {
    const SHOWN: usize = 12;
    let names: Vec<_> = names.take(SHOWN + 1).map(String::as_str).collect();
    match &names[..] {
        [only] => format!("`{only}`"),
        _ if names.len() > SHOWN => format!("one of `{}`, ...", names[..SHOWN].join("`, `")),
        _ => format!("one of `{}`", names.join("`, `")),
    }
}
