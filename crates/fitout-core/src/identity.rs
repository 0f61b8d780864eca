//! The IAM role that an add-on's pods act as.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::apis;
use crate::config::{map_at, replace};
use crate::diagnostic::Place;
use crate::json::Lenient;
use crate::object::{GroupKind, Object, ObjectId};
use crate::workload::{self, Pods};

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

/// Read by the EKS pod identity webhook, when a pod is created.
const ACCOUNT_ANNOTATION: &str = "eks.amazonaws.com/role-arn";
/// On pod templates, so that another role means new pods.
const POD_ANNOTATION: &str = "fitout.dev/role-arn";
/// ACK's IAM Role.
pub const ROLE_API: (&str, &str) = ("iam.services.k8s.aws/v1alpha1", "Role");

impl RoleRef {
    /// `namespace` is the add-on's.
    pub fn id(&self, namespace: &str) -> ObjectId {
        let namespace = Some(self.from.namespace.as_deref().unwrap_or(namespace).to_owned());
        ObjectId { kind: GroupKind::of(ROLE_API.0, ROLE_API.1), namespace, name: self.from.name.clone(), host: None }
    }
}

/// How far ACK has got with a Role.
#[derive(Debug, PartialEq)]
pub enum RoleState {
    Ready,
    /// What is yet to happen.
    Pending(String),
    /// ACK has given up, for this reason.
    Terminal(String),
}

impl RoleState {
    pub fn of(role: Option<&Value>) -> Self {
        let Some(role) = role else { return Self::Pending("waiting for it to exist".to_owned()) };
        let conditions = role["status"]["conditions"].items();
        let holding = |kind: &str| conditions.iter().find(|it| it["type"] == kind && it["status"] == "True");
        let message = |condition: &Value| condition["message"].text().to_owned();
        if let Some(terminal) = holding("ACK.Terminal") {
            return Self::Terminal(message(terminal));
        }
        match (holding("ACK.ResourceSynced"), arn_of(role)) {
            (Some(_), Some(_)) => Self::Ready,
            (Some(_), None) => Self::Pending("waiting for its ARN".to_owned()),
            (None, _) => {
                let cause = holding("ACK.Recoverable").map(|it| format!(": {}", message(it))).unwrap_or_default();
                Self::Pending(format!("waiting for ACK to sync it{cause}"))
            }
        }
    }
}

pub fn arn_of(role: &Value) -> Option<RoleArn> {
    role["status"]["ackResourceMetadata"]["arn"].as_str()?.parse().ok()
}

pub fn is_service_account(object: &Object) -> bool {
    object.id().kind.parts() == ("", "ServiceAccount")
}

/// Gives the role to every service account, in place of any other, and marks the pods that run as one.
/// `namespace` is that of objects which name none.
pub fn assign(placed: &mut [(Object, Place)], namespace: &str, role: &RoleArn) {
    let home = |object: &Object| object.id().namespace.clone().unwrap_or_else(|| namespace.to_owned());
    let annotate = |holder: &mut Map<String, Value>, metadata: &str, key: &str| {
        map_at(holder, &[metadata, "annotations"]).map(|it| it.insert(key.to_owned(), role.to_string().into()));
    };
    let accounts = placed.iter().map(|(object, _)| object).filter(|object| is_service_account(object));
    let accounts: BTreeSet<_> = accounts.map(|account| (home(account), account.name().to_owned())).collect();
    // Jobs and Pods cannot be changed, and a CronJob's next pod is new anyway.
    let rolls = |kind: &GroupKind| match kind.parts() {
        ("apps", kind) => matches!(kind, "DaemonSet" | "Deployment" | "StatefulSet"),
        (group, _) => !apis::is_built_in(group),
    };
    for (object, _) in placed.iter_mut().filter(|(it, _)| is_service_account(it) || rolls(&it.id().kind)) {
        let mut body = object.body();
        if let Some(account) = body.as_object_mut().filter(|_| is_service_account(object)) {
            annotate(account, "metadata", ACCOUNT_ANNOTATION);
        }
        let has_role = |pod: &Map<_, _>| accounts.contains(&(home(object), workload::service_account(pod).to_owned()));
        workload::each_pods(&object.id().kind, &mut body, &mut |pods| match pods {
            Pods::Template(template) if template.get("spec").and_then(Value::as_object).is_some_and(has_role) => {
                annotate(template, "metadata", POD_ANNOTATION);
            }
            Pods::Operated(spec) if has_role(spec) => annotate(spec, "podMetadata", POD_ANNOTATION),
            _ => {}
        });
        replace(object, &body);
    }
}
