//! The pull secret, and its copies. A copy is no part of a revision: it follows its source with no
//! upgrade, its content is in no record, and a rollback brings back no expired login.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::marks;
use crate::object::{GroupKind, ObjectId};

const DEFAULT_NAMESPACE: &str = "fitout-system";

/// The name of a Secret in `fitout-system`, or its name and namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum PullSecret {
    Name(String),
    Placed {
        /// The Secret's name, which its copies have too.
        name: String,
        /// Where it is. The default is `fitout-system`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        namespace: Option<String>,
    },
}

/// A Secret that is to hold what another does.
#[derive(Clone, Debug, PartialEq)]
pub struct SecretCopy {
    pub id: ObjectId,
    pub source: ObjectId,
}

/// What it takes to bring a copy up to date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyAction {
    Keep,
    Create,
    Update,
    /// A Secret's type cannot change.
    Replace,
    /// A Secret that is no copy has the name, and pods pull with that.
    Yield,
    /// The source is gone, and the copy is all there is.
    Outlive,
    /// There is neither a source nor a copy.
    Lack,
}

impl PullSecret {
    pub fn name(&self) -> &str {
        let (Self::Name(name) | Self::Placed { name, .. }) = self;
        name
    }

    pub fn id(&self) -> ObjectId {
        let namespace = match self {
            Self::Placed { namespace: Some(namespace), .. } => namespace,
            _ => DEFAULT_NAMESPACE,
        };
        ObjectId::new(GroupKind::new("", "Secret"), Some(namespace), self.name())
    }

    /// The copy that pods in `namespace` need, unless the Secret itself is there.
    pub(crate) fn copy_in(&self, namespace: &ObjectId) -> Option<SecretCopy> {
        let source = self.id();
        let id = ObjectId { namespace: Some(namespace.name.clone()), host: namespace.host.clone(), ..source.clone() };
        (id != source).then_some(SecretCopy { id, source })
    }

    /// Whether the kubelet would read a login from `secret`.
    pub fn is_usable(secret: &Value) -> bool {
        matches!(secret["type"].as_str(), Some("kubernetes.io/dockerconfigjson" | "kubernetes.io/dockercfg"))
    }
}

impl SecretCopy {
    /// The source's `namespace/name`.
    pub fn origin(&self) -> String {
        origin_of(&self.source)
    }

    /// It names no add-on, so that all in a namespace write the same.
    pub fn body(&self, source: &Value) -> Value {
        let metadata = json!({
            "name": self.id.name,
            "namespace": self.id.namespace,
            "labels": {marks::MANAGED: "true"},
            "annotations": {marks::COPY_OF: self.origin()},
        });
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": source["type"], "data": source["data"]})
    }

    pub fn action(&self, source: Option<&Value>, live: Option<&Value>) -> CopyAction {
        match (source, live) {
            (_, Some(live)) if !marks::is_copy(live) => CopyAction::Yield,
            (None, None) => CopyAction::Lack,
            (None, Some(_)) => CopyAction::Outlive,
            (Some(_), None) => CopyAction::Create,
            (Some(source), Some(live)) if source["type"] != live["type"] => CopyAction::Replace,
            (Some(source), Some(live)) => {
                let has_data =
                    source["data"].as_object().into_iter().flatten().all(|(key, it)| live["data"][key] == *it);
                let has_origin = live["metadata"]["annotations"][marks::COPY_OF] == self.origin();
                if has_data && has_origin { CopyAction::Keep } else { CopyAction::Update }
            }
        }
    }
}

impl CopyAction {
    pub fn writes(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Replace)
    }
}

/// A Secret, as its copies name it.
pub(crate) fn origin_of(id: &ObjectId) -> String {
    format!("{}/{}", id.namespace.as_deref().unwrap_or_default(), id.name)
}
