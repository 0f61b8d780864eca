//! What documents say of Amazon EKS.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::Request;
use crate::identity::{RoleArn, RoleRef};
use crate::site::ClusterRef;
use crate::source::SecretRef;

/// An add-on that Amazon EKS installs and manages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EksSource {
    /// Its name in EKS, like `vpc-cni`.
    pub name: String,
    /// Exact, a range or `latest`. Without it, EKS's default is installed, and then kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Request>,
}

/// The IAM role of one of an EKS add-on's service accounts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodIdentity {
    pub service_account: String,
    #[serde(flatten)]
    pub role: PodRole,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PodRole {
    #[serde(rename = "roleARN")]
    Arn(RoleArn),
    /// An ACK Role whose ARN is awaited.
    #[serde(rename = "roleRef")]
    Ref(RoleRef),
}

/// Where a cluster is in Amazon EKS.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EksCluster {
    #[serde(flatten)]
    pub identity: ClusterIdentity,
    /// On the command line it defaults to that of the AWS configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// A role to assume. On a hub, its operator must have listed it for the namespace.
    #[serde(default, rename = "roleARN", skip_serializing_if = "Option::is_none")]
    pub role_arn: Option<RoleArn>,
    /// On a hub: the Secret beside the Cluster that holds an access key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials_secret_ref: Option<SecretRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ClusterIdentity {
    /// Its name in EKS.
    Name(String),
    /// On a hub: a Cluster of ACK's EKS controller, beside this one.
    Ref(ClusterRef),
}
