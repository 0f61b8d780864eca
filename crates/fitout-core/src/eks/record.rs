//! What an add-on's record says of its counterpart in EKS. None of it is secret.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClusterIdentity, EksCluster, EksError, Fault, Live, Wanted};
use crate::addon::Tags;
use crate::catalog::Publication;
use crate::digest::Digest;
use crate::identity::RoleArn;
use crate::record::Status;
use crate::version::Version;

/// Where a cluster is in EKS, and the role in which it is asked about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub cluster: String,
    /// Without one, that of the AWS configuration.
    pub region: Option<String>,
    pub role: Option<RoleArn>,
}

/// Written before the add-on is created, so that a run which is killed leaves no orphan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Managed {
    pub location: Location,
    pub name: String,
    /// Absent until EKS has told it.
    pub arn: Option<String>,
    pub namespace: Option<String>,
    pub version: Version,
    pub role: Option<String>,
    /// Of the text of its values. Absent if one is secret, since a digest would confirm a guess.
    pub values: Option<Digest>,
    /// What Fitout may have set, and so removes once the Addon drops it.
    pub tag_keys: BTreeSet<String>,
    pub has_pod_roles: bool,
    pub publication: Publication,
    /// Its status in EKS, if that has just been asked.
    #[serde(skip)]
    pub status: Option<Status>,
}

/// An add-on in Amazon EKS.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub name: String,
    pub cluster: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arn: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// As EKS has it. Absent if EKS could not be asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
}

impl EksCluster {
    pub fn location(&self) -> Result<Location, EksError> {
        let ClusterIdentity::Name(cluster) = &self.identity else {
            let message = "only a hub follows `spec.eks.ref`: write the cluster's name in EKS as `spec.eks.name`";
            return Err(EksError::new(Fault::Misplaced, message));
        };
        Ok(Location { cluster: cluster.clone(), region: self.region.clone(), role: self.role_arn.clone() })
    }
}

impl Location {
    /// With the region of the cluster's ARN, so that another AWS configuration finds the same cluster.
    #[must_use]
    pub fn settled_by(&self, arn: &str) -> Self {
        Self { region: self.region.clone().or_else(|| part_of(arn, REGION)), ..self.clone() }
    }
}

impl Managed {
    /// For an add-on that is about to be created.
    pub fn intended(location: &Location, wanted: &Wanted, has_secrets: bool) -> Self {
        Self {
            location: location.clone(),
            name: wanted.name.clone(),
            arn: None,
            namespace: wanted.namespace.clone(),
            version: wanted.version.clone(),
            role: wanted.role.clone(),
            values: (!has_secrets).then(|| digest(&wanted.values_text())),
            tag_keys: wanted.tags.keys().cloned().collect(),
            has_pod_roles: wanted.pod_roles.as_ref().is_some_and(|roles| !roles.is_empty()),
            publication: Publication::default(),
            status: None,
        }
    }

    #[must_use]
    pub fn found_as(self, live: &Live) -> Self {
        Self {
            arn: Some(live.arn.clone()),
            namespace: live.namespace.clone(),
            version: live.version.clone(),
            role: live.role.clone(),
            values: self.values.as_ref().map(|_| digest(&live.values)),
            publication: live.publication.clone(),
            ..self
        }
    }

    /// While a change is under way, it stands as `before` left it, with whatever either may have set.
    #[must_use]
    pub fn succeeding(mut self, before: Option<&Self>) -> Self {
        if let Some(before) = before {
            self.tag_keys.extend(before.tag_keys.iter().cloned());
            self.has_pod_roles |= before.has_pod_roles;
            (self.version, self.role) = (before.version.clone(), before.role.clone());
        }
        self.values = self.values.and(before.and_then(|before| before.values.clone()));
        self
    }

    /// Whether `live` is the one that Fitout created or adopted, and not another of that name.
    pub fn is_of(&self, live: &Live) -> bool {
        self.arn.as_ref().map_or_else(|| self.edits(live, &Tags::new()).is_empty(), |arn| *arn == live.arn)
    }

    /// The fields that somebody else has changed. `tags` are the add-on's.
    pub fn edits(&self, live: &Live, tags: &Tags) -> Vec<&'static str> {
        let fields = [
            ("version", self.version != live.version),
            ("values", self.values.as_ref().is_some_and(|values| *values != digest(&live.values))),
            ("serviceAccountRoleARN", self.role != live.role),
            ("tags", tags.iter().any(|(key, value)| live.tags.get(key) != Some(value))),
        ];
        fields.into_iter().filter(|(_, differs)| *differs).map(|(field, _)| field).collect()
    }

    pub fn summary(&self) -> Summary {
        Summary {
            name: self.name.clone(),
            cluster: self.location.cluster.clone(),
            arn: self.arn.clone(),
            account: self.arn.as_ref().and_then(|arn| part_of(arn, ACCOUNT)),
            region: self.location.region.clone(),
            status: self.status,
        }
    }
}

fn digest(values: &str) -> Digest {
    Digest::of(&if values.is_empty() { "{}" } else { values })
}

const REGION: usize = 3;
const ACCOUNT: usize = 4;

/// Of `arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE`.
fn part_of(arn: &str, index: usize) -> Option<String> {
    arn.split(':').nth(index).filter(|part| !part.is_empty()).map(str::to_owned)
}
