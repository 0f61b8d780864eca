//! The `Addon` document. Every type serialises to the form that users write.

mod name;
mod timeout;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::name::{AddonName, InvalidName, is_dns_label};
pub use self::timeout::{InvalidTimeout, Timeout};
use crate::catalog::Origin;
use crate::conflict::{FieldPattern, Mode};
use crate::eks::{self, EksSource, PodIdentity};
use crate::hosting::Setting;
use crate::identity::{RoleArn, RoleRef};
use crate::lock::AddonPins;
use crate::object::{ApiName, ObjectId};
use crate::patch::Patch;
pub use crate::readiness::HealthRule;
use crate::selector::{Labels, Selector};
use crate::site::{ClusterRef, Clusters};
use crate::source::{Content, Files, Source};
use crate::values_from::ValuesFrom;
use crate::version::{Range, Version};

pub const API_VERSION: &str = "fitout.dev/v1alpha1";
/// Helm's limit, which leaves room for the suffixes that charts add.
pub(crate) const LONGEST_RELEASE_NAME: usize = 53;
pub const USUAL_TIMEOUT: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Addon {
    pub metadata: Metadata,
    pub spec: Spec,
    /// The catalog entry that has taken the place of its `source.catalog`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(default, skip_serializing_if = "Setting::is_plain")]
    pub setting: Setting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Delete,
    Retain,
}

impl DeletionPolicy {
    /// That of an Addon's spec as the hub stores it, which counts even where the rest cannot be read.
    pub fn is_retain(spec: &serde_json::Value) -> bool {
        Self::deserialize(&spec["deletionPolicy"]).is_ok_and(|policy| policy == Self::Retain)
    }
}

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub name: AddonName,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub source: Source,
    /// The release name. Defaults to `metadata.name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The install namespace, created if it is missing. Defaults to `metadata.name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Labels and annotations for that namespace, in place before any pod starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_metadata: Option<NamespaceMetadata>,
    /// What `requires` compares with. Defaults to the chart's or the catalog entry's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// With `false`, the add-on counts as absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Files of chart values, merged first. They may be encrypted with SOPS.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<PathBuf>,
    /// Values in Secrets and ConfigMaps, merged over the files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_from: Vec<ValuesFrom>,
    /// Chart values, merged last.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    /// Strategic-merge or JSON patches for what the source renders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// Capabilities that others can require.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub provides: Vec<String>,
    /// Kinds that the add-on registers only once it runs. Each names a kind.
    #[serde(default, rename = "providesAPIs", skip_serializing_if = "Vec::is_empty")]
    pub provides_apis: Vec<ApiName>,
    /// What must all hold before it starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<Requirement>,
    /// Rules for when an object is ready, in place of the built-in ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health: Vec<HealthRule>,
    /// Counted from the add-on's own start, like `90s` or `1h30m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,
    /// What follows a failed upgrade.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
    /// For fields that another manager has changed: one mode, or one each for create and update.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolve_conflicts: Option<ResolveConflicts>,
    /// Fields that are set on create and then left to others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore_fields: Vec<IgnoreFields>,
    /// What to do when a field cannot be changed in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_immutable_change: Option<OnImmutableChange>,
    /// Take over the Helm release, or the EKS add-on, of this name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,
    /// The name of a DeploymentConfig. The one named `default` applies beneath it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_ref: Option<String>,
    /// The IAM role for its service accounts.
    #[serde(default, rename = "serviceAccountRoleARN", skip_serializing_if = "Option::is_none")]
    pub service_account_role_arn: Option<RoleArn>,
    /// An ACK Role whose ARN is awaited, in place of `serviceAccountRoleARN`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account_role_ref: Option<RoleRef>,
    /// For `source.eks`: the IAM role of each service account, through EKS Pod Identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_identity_associations: Option<Vec<PodIdentity>>,
    /// For `source.eks`: the token of the request that first creates it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_request_token: Option<String>,
    /// Up to 50, for finding the add-on. They reach none of its objects.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: Tags,
    /// With `false`, its pods stay on a cluster whose add-ons are otherwise hosted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosted: Option<bool>,
    /// On a hub: its pods get a kubeconfig for the hub, in the Secret `NAME-hub-kubeconfig`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hub_access: bool,
    /// The one Cluster that gets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Clusters>,
    /// As `clusterName`, in the form of ACK.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_ref: Option<ClusterRef>,
    /// On a hub: nothing is applied, repaired or removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// On a hub: whether the add-on leaves its clusters with this object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// On a hub: it may take the add-on from the command line, once on each cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub take_over: bool,
    /// Written by `fitout push`: the digest of each local file or folder that it names.
    #[serde(default, skip_serializing_if = "Files::is_empty")]
    pub files: Files,
    /// Written by `fitout push`: what the lock file pins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pins: Option<AddonPins>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    Stop,
    Rollback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnImmutableChange {
    Fail,
    Replace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("type" = ["object", "string"]))]
pub struct ResolveConflicts {
    pub on_create: Mode,
    pub on_update: Mode,
}

/// One entry of `ignoreFields`: fields of every object, of a kind, or of one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IgnoreFields {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub paths: Vec<FieldPattern>,
}

impl IgnoreFields {
    pub fn covers(&self, id: &ObjectId) -> bool {
        self.kind.as_ref().is_none_or(|kind| *kind == id.kind.kind)
            && self.name.as_ref().is_none_or(|name| *name == id.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NamespaceMetadata {
    pub labels: Labels,
    pub annotations: BTreeMap<String, String>,
}

/// One entry of `requires`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    #[serde(flatten)]
    pub target: Target,
    /// The range that the matching add-on's version must be in. Not for `cluster`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Range>,
    /// Orders without insisting.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Target {
    Name { name: AddonName },
    Capability { provides: String },
    Cluster { cluster: ClusterFacts },
    // Last, since an empty map is a selector too.
    Labels(Selector),
}

/// Facts about the live cluster, all of which must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterFacts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Range>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<ApiName>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub default_storage_class: bool,
}

impl Addon {
    pub fn name(&self) -> &AddonName {
        &self.metadata.name
    }

    pub fn release_name(&self) -> &str {
        self.spec.name.as_deref().unwrap_or(self.name().as_str())
    }

    pub fn namespace(&self) -> &str {
        let usual = if self.eks().is_some() { eks::USUAL_NAMESPACE } else { self.name().as_str() };
        self.spec.namespace.as_deref().unwrap_or(usual)
    }

    /// Its source, if Amazon EKS manages it.
    pub fn eks(&self) -> Option<&EksSource> {
        match &self.spec.source.content {
            Content::Eks(source) => Some(source),
            _ => None,
        }
    }

    /// `given` is that of the run.
    pub fn timeout(&self, given: Option<Duration>) -> Duration {
        let of_source = match self.spec.source.content {
            Content::Component(component) => component.timeout(),
            Content::Eks(_) => Some(eks::USUAL_TIMEOUT),
            _ => None,
        };
        self.spec.timeout.map(|own| own.0).or(given).or(of_source).unwrap_or(USUAL_TIMEOUT)
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.spec.enabled.unwrap_or(true)
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Name { name } => write!(f, "{name}")?,
            Target::Capability { provides } => write!(f, "capability {provides}")?,
            Target::Labels(selector) => write!(f, "labels {selector}")?,
            Target::Cluster { cluster } => {
                let facts = [
                    cluster.version.as_ref().map(|range| format!("Kubernetes {range}")),
                    cluster.api.as_ref().map(|api| format!("the API {api}")),
                    cluster.default_storage_class.then(|| "a default StorageClass".to_owned()),
                ];
                f.write_str(&facts.into_iter().flatten().collect::<Vec<_>>().join(" and "))?;
            }
        }
        self.version.iter().try_for_each(|range| write!(f, " {range}"))
    }
}
