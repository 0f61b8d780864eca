//! As whom a hub calls AWS for a tenant.

use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

use super::{ClusterIdentity, EksCluster, EksError, Fault};
use crate::addon::{API_VERSION, is_dns_label};
use crate::document;
use crate::identity::RoleArn;

/// A role that the Clusters of one namespace may name, written `NAMESPACE=ARN`.
#[derive(Clone, Debug, PartialEq)]
pub struct Allowance {
    namespace: String,
    role: RoleArn,
}

#[derive(Debug, thiserror::Error)]
#[error("write it like team-a=arn:aws:iam::111122223333:role/addons")]
pub struct InvalidAllowance;

impl FromStr for Allowance {
    type Err = InvalidAllowance;

    fn from_str(text: &str) -> Result<Self, InvalidAllowance> {
        let (namespace, role) = text.split_once('=').filter(|(it, _)| is_dns_label(it)).ok_or(InvalidAllowance)?;
        Ok(Self { namespace: namespace.to_owned(), role: role.parse().map_err(|_| InvalidAllowance)? })
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.namespace, self.role)
    }
}

/// Reads `spec.eks` of a Cluster in `namespace` as strictly as a file. What it returns names a listed role
/// or the tenant's own key, so the hub's identity serves only to assume that role.
pub fn for_tenant(eks: &Value, namespace: &str, allowed: &[Allowance]) -> Result<EksCluster, EksError> {
    let written =
        json!({"apiVersion": API_VERSION, "kind": "Cluster", "metadata": {"name": "it"}, "spec": {"eks": eks}});
    let mut contents = document::read("Cluster", written.to_string().as_bytes());
    let Some(cluster) = contents.clusters.pop().and_then(|cluster| cluster.spec.eks) else {
        let messages: Vec<_> = contents.problems.iter().map(|problem| problem.message.as_str()).collect();
        return Err(EksError::new(Fault::Misplaced, messages.join("; ")));
    };
    let is_listed = |role: &RoleArn| allowed.iter().any(|it| it.namespace == namespace && it.role == *role);
    match &cluster.role_arn {
        Some(role) if !is_listed(role) => {
            Err(EksError::new(Fault::Unlisted, format!("the role {role} is not listed for the namespace {namespace}")))
        }
        None if cluster.credentials_secret_ref.is_none() => Err(EksError::new(
            Fault::Unlisted,
            "`spec.eks` needs `roleARN` or `credentialsSecretRef`, since a hub does not lend its own identity",
        )),
        _ if cluster.region.is_none() && matches!(cluster.identity, ClusterIdentity::Name(_)) => {
            Err(EksError::new(Fault::Misplaced, "on a hub, `spec.eks` needs a `region`"))
        }
        _ => Ok(cluster),
    }
}

/// `eks` with what a Cluster of `ack` says in place of its `ref`. A tenant writes that too, so it is yet to be read.
pub fn followed(eks: &Value, ack: &Value) -> Value {
    let mut eks = eks.clone();
    (eks["ref"], eks["name"]) = (Value::Null, ack["spec"]["name"].clone());
    if eks["region"].is_null() {
        eks["region"] = ack["status"]["ackResourceMetadata"]["region"].clone();
    }
    eks
}
