//! The `AddonVersion` document: one version of one add-on.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::addon::{AddonName, Requirement, Target};
use crate::digest::Digest;
use crate::document::{Declared, Document, unpacked};
use crate::object::ApiName;
use crate::source::{Files, Source};
use crate::values::Layer;
use crate::version::{Range, Version};

/// One version of an add-on, as a catalog offers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// What `source.catalog.name` says to get it.
    pub name: AddonName,
    pub version: Version,
    /// What it is for, in one line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub source: Source,
    /// Where it is installed, unless the Addon says otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Merged beneath the Addon's values.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    /// Capabilities that others can require.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub provides: Vec<String>,
    /// Kinds that it registers only once it runs, as `group/version/Kind`.
    #[serde(default, rename = "providesAPIs", skip_serializing_if = "Vec::is_empty")]
    pub provides_apis: Vec<ApiName>,
    /// What must hold before it starts, beside what the Addon requires.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<Requirement>,
    /// A JSON Schema for the Addon's values, in place or as a string.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["object", "string"]))]
    pub configuration_schema: Option<Map<String, Value>>,
    /// The Kubernetes versions that it supports. Without any, it supports all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub compatibilities: Vec<Compatibility>,
    /// The processors that it runs on. Without any, it runs on all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub architectures: BTreeSet<Architecture>,
    #[serde(flatten)]
    pub publication: Publication,
    /// Written by `fitout push`: the digest of the local file or folder that it names.
    #[serde(default, skip_serializing_if = "Files::is_empty")]
    pub files: Files,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Compatibility {
    /// A minor version like `"1.33"`, or a range of them.
    pub cluster_version: Range,
    /// Whether an Addon that names no version gets this one there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub default: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Publication {
    /// Who answers for the entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Who makes the software.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publisher: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marketplace_information: Option<Marketplace>,
}

/// Where the add-on is sold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Marketplace {
    #[serde(default, rename = "productID", skip_serializing_if = "Option::is_none")]
    pub product_id: Option<String>,
    #[serde(default, rename = "productURL", skip_serializing_if = "Option::is_none")]
    pub product_url: Option<String>,
}

/// The entry that an add-on came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub name: AddonName,
    pub version: Version,
    #[serde(flatten)]
    pub publication: Publication,
}

/// A processor, as the label `kubernetes.io/arch` names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Architecture(String);

#[derive(Debug, thiserror::Error)]
#[error("write it as Kubernetes does: `amd64`, `arm64`, `arm`, `386`, `ppc64le`, `s390x`, `riscv64` or `loong64`")]
pub struct InvalidArchitecture;

impl FromStr for Architecture {
    type Err = InvalidArchitecture;

    fn from_str(text: &str) -> Result<Self, InvalidArchitecture> {
        match text {
            "x86_64" => Ok(Self("amd64".to_owned())),
            "aarch64" => Ok(Self("arm64".to_owned())),
            "amd64" | "arm64" | "arm" | "386" | "ppc64le" | "s390x" | "riscv64" | "loong64" => {
                Ok(Self(text.to_owned()))
            }
            _ => Err(InvalidArchitecture),
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What is known of the cluster that a version must fit.
#[derive(Clone, Debug, Default)]
pub struct Platform {
    pub kubernetes: Option<Version>,
    /// Those of its nodes.
    pub architectures: BTreeSet<Architecture>,
}

/// Why an entry does not fit a platform.
#[derive(Clone, Debug, PartialEq)]
pub enum Misfit {
    Kubernetes(Version),
    Architecture(Architecture),
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kubernetes(version) => write!(f, "Kubernetes {}.{}", version.major(), version.minor()),
            Self::Architecture(architecture) => write!(f, "{architecture} nodes"),
        }
    }
}

impl Entry {
    pub fn misfit(&self, platform: &Platform) -> Option<Misfit> {
        let kubernetes = platform.kubernetes.as_ref().filter(|version| !self.supports(version));
        let lacking = platform.architectures.difference(&self.architectures).find(|_| !self.architectures.is_empty());
        kubernetes.cloned().map(Misfit::Kubernetes).or_else(|| lacking.cloned().map(Misfit::Architecture))
    }

    fn supports(&self, kubernetes: &Version) -> bool {
        let mut required = self.requires.iter().filter(|it| !it.optional).filter_map(|it| match &it.target {
            Target::Cluster { cluster } => cluster.version.as_ref(),
            _ => None,
        });
        let mut listed = self.compatibilities.iter().map(|it| &it.cluster_version);
        (self.compatibilities.is_empty() || listed.any(|range| range.contains(kubernetes)))
            && required.all(|range| range.contains(kubernetes))
    }

    /// Where the cluster's version is not known, the default of any will do.
    pub(super) fn is_marked_default(&self, platform: &Platform) -> bool {
        let mut marked = self.compatibilities.iter().filter(|it| it.default);
        marked.any(|it| platform.kubernetes.as_ref().is_none_or(|version| it.cluster_version.contains(version)))
    }

    /// Covers what decides its objects and their order, beside the content of its source.
    pub fn digest(&self) -> Digest {
        let order = (&self.requires, &self.provides, &self.provides_apis);
        Digest::of(&(
            &self.source.content,
            &self.source.git,
            &self.namespace,
            &self.values,
            &self.configuration_schema,
            order,
        ))
    }
}

impl Document<Entry> {
    pub fn values(&self) -> Option<Layer> {
        self.written.get("spec.values").map(Layer::written)
    }

    pub fn schema(&self) -> Option<Layer> {
        self.written.get("spec.configurationSchema").map(unpacked).map(Layer::written)
    }

    /// Puts the entry in the place of the add-on's `source.catalog`.
    pub fn complete(&self, declared: &mut Declared) {
        let (entry, own) = (self.spec.clone(), declared.addon.spec.requires.len());
        for index in 0..entry.requires.len() {
            let place = self.written.place(&format!("spec.requires.{index}"));
            declared.move_field(format!("spec.requires.{}", own + index), place);
        }
        let spec = &mut declared.addon.spec;
        spec.source = Source {
            ca_bundle: spec.source.ca_bundle.take().or(entry.source.ca_bundle),
            secret_ref: spec.source.secret_ref.take().or(entry.source.secret_ref),
            ..entry.source
        };
        spec.files = entry.files;
        spec.version = spec.version.take().or(Some(entry.version.clone()));
        spec.namespace = spec.namespace.take().or(entry.namespace);
        spec.provides.extend(entry.provides);
        spec.provides_apis.extend(entry.provides_apis);
        spec.requires.extend(entry.requires);
        declared.addon.origin =
            Some(Origin { name: entry.name, version: entry.version, publication: entry.publication });
    }
}
