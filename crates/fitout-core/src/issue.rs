//! What is wrong with an add-on, and what to do about it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::object::ObjectId;

/// The first nine are those of Amazon EKS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IssueCode {
    AccessDenied,
    AddonPermissionFailure,
    AddonSubscriptionNeeded,
    AdmissionRequestDenied,
    ClusterUnreachable,
    ConfigurationConflict,
    InsufficientNumberOfReplicas,
    K8sResourceNotFound,
    UnsupportedAddonModification,
    DependencyNotReady,
    CredentialsExpiring,
    DeletionStuck,
    FieldContested,
    HookFailed,
    HostUnreachable,
    Interrupted,
    InternalFailure,
    InvalidInput,
    InvalidObject,
    RenderFailed,
    ResourceNotReady,
    WebhookUnavailable,
}

impl IssueCode {
    pub fn can_follow_from_a_dependency(self) -> bool {
        use IssueCode::*;
        matches!(
            self,
            DependencyNotReady
                | HookFailed
                | InsufficientNumberOfReplicas
                | Interrupted
                | ResourceNotReady
                | WebhookUnavailable
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    pub code: IssueCode,
    pub message: String,
    #[serde(default)]
    pub resources: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Issue {
    pub fn new(code: IssueCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), resources: Vec::new(), hint: None }
    }

    pub fn about(id: &ObjectId, code: IssueCode, message: impl fmt::Display) -> Self {
        Self { resources: vec![id.to_string()], ..Self::new(code, format!("{id}: {message}")) }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<Option<String>>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// An object that is not healthy, for this reason.
    pub fn unhealthy(id: &ObjectId, reason: impl fmt::Display) -> Self {
        let counts_replicas = id.kind.group == "apps" || id.kind.kind == "ReplicationController";
        let code = if counts_replicas { IssueCode::InsufficientNumberOfReplicas } else { IssueCode::ResourceNotReady };
        let namespace = id.namespace.as_ref().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        let (kind, name) = (&id.kind.kind, &id.name);
        let there = id.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        let look = format!("see `kubectl describe {} {name}{namespace}`{there}", id.kind.to_string().to_lowercase());
        Self::about(id, code, reason).hint(match crate::workload::runs_pods(&id.kind) {
            true => look,
            false => format!("{look}, or exempt it with `health: [{{kind: {kind}, name: {name}, skip: true}}]`"),
        })
    }
}
