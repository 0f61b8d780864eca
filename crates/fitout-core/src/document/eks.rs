//! The readers of what documents say of Amazon EKS.

use super::field::{Field, checked, list, parsed};
use super::record::record;
use super::{addon, names, site};
use crate::addon::Spec;
use crate::eks::{ClusterIdentity, EksCluster, EksSource, PodIdentity, PodRole};
use crate::source::{Content, SecretRef};

const ROLE: &str = "arn:aws:iam::111122223333:role/cni";
/// Fields that act on objects, which Fitout never sees of such an add-on.
const FOR_OBJECTS: [&str; 6] =
    ["patches", "ignoreFields", "health", "namespaceMetadata", "onImmutableChange", "hubAccess"];

pub(super) fn source(field: &Field) -> Option<EksSource> {
    record(field, "{name: vpc-cni, version: v1.19.2-eksbuild.1}", |fields| {
        let version = fields.optional("version", parsed);
        Some(EksSource { version, name: fields.required("name", "vpc-cni", name)? })
    })
}

fn name(field: &Field) -> Option<String> {
    let is_name = |text: &str| {
        text.len() <= 100
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    checked(
        field,
        is_name,
        "a name in EKS has up to 100 letters, digits, `-` and `_`, and starts with a letter or digit",
    )
}

pub(super) fn request_token(field: &Field) -> Option<String> {
    let is_token = |text: &str| text.len() <= 255 && !text.contains(char::is_control);
    checked(field, is_token, "a token is one line of up to 255 characters")
}

pub(super) fn pod_identities(field: &Field) -> Option<Vec<PodIdentity>> {
    let all = list(pod_identity)(field)?;
    let mut accounts = std::collections::BTreeSet::new();
    match all.iter().find(|it| !accounts.insert(&it.service_account)) {
        Some(again) => field.fail(format!("names `{}` twice", again.service_account), "a service account has one role"),
        None => Some(all),
    }
}

fn pod_identity(field: &Field) -> Option<PodIdentity> {
    record(field, &format!("{{serviceAccount: aws-node, roleARN: {ROLE}}}"), |fields| {
        let role = fields.one_of(
            "give either `roleARN`, or `roleRef: {from: {name: cni}}`",
            &[
                |fields| fields.optional("roleARN", parsed).map(PodRole::Arn),
                |fields| fields.optional("roleRef", addon::role_ref).map(PodRole::Ref),
            ],
        );
        let service_account = fields.required("serviceAccount", "aws-node", names::object_name);
        Some(PodIdentity { service_account: service_account?, role: role? })
    })
}

pub(super) fn cluster(field: &Field) -> Option<EksCluster> {
    record(field, "{name: prod, region: eu-west-1}", |fields| {
        Some(EksCluster {
            region: fields
                .optional("region", |field| checked(field, crate::eks::is_region, "write it like `eu-west-1`")),
            role_arn: fields.optional("roleARN", parsed),
            credentials_secret_ref: fields.optional("credentialsSecretRef", |field| {
                record(field, "{name: aws-keys}", |fields| {
                    Some(SecretRef { name: fields.required("name", "aws-keys", names::object_name)? })
                })
            }),
            identity: fields.one_of(
                "give either its `name` in EKS, or `ref: {from: {name: prod}}` for a Cluster of ACK",
                &[
                    |fields| fields.optional("name", name).map(ClusterIdentity::Name),
                    |fields| fields.optional("ref", site::cluster_ref).map(ClusterIdentity::Ref),
                ],
            )?,
        })
    })
}

/// Refuses the fields of `spec`, read from `field`, that its source cannot honour.
pub(super) fn check_fit(field: &Field, spec: &Spec) {
    let refuse = |key: &str, predicate: &str, hint: &str| {
        if let Some(entry) = field.node.entry(key).filter(|entry| !entry.value.is_null()) {
            field.notes.report(entry.at, format!("`{}.{key}` {predicate}", field.path), hint);
        }
    };
    if !matches!(spec.source.content, Content::Eks(_)) {
        refuse("podIdentityAssociations", "needs `source.eks`", "use `serviceAccountRoleARN` with other sources");
        return;
    }
    for key in FOR_OBJECTS {
        refuse(key, "cannot go with `source.eks`", "EKS writes this add-on's objects, so configure it with `values`");
    }
    if spec.tags.keys().any(|key| key.to_ascii_lowercase().starts_with("aws:")) {
        refuse("tags", "has a key that starts with `aws:`", "AWS keeps that prefix for itself");
    }
}
