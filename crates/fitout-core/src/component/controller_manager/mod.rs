//! Kubernetes' own controller manager, for a cluster whose control plane runs as pods.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Blueprint, Context, refusal};
use crate::schema::Violation;
use crate::selector::Labels;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Values {
    /// Labels for the objects on the target cluster.
    managed_resource_labels: Labels,
}

impl Blueprint for Values {
    fn objects(self, _: &Context) -> Result<Vec<Value>, Vec<Violation>> {
        if self.managed_resource_labels.contains_key("") {
            return Err(vec![refusal("managedResourceLabels", "has an empty key", "remove it")]);
        }
        let labels = self.managed_resource_labels;
        let metadata = json!({"name": "kube-controller-manager", "namespace": "kube-system", "labels": labels});
        Ok(vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})])
    }
}
