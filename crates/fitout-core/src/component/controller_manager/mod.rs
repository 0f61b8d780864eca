//! Kubernetes' own controller manager, for a cluster whose control plane runs as pods. It follows
//! Gardener's component: the target is the cluster that it controls, and the runtime the one that it is on.

mod check;
mod command;
mod controllers;
mod duration;
mod extras;
mod values;
mod workload;

use std::time::Duration;

use serde_json::{Value, json};

pub(super) use self::values::Values;
use super::{Blueprint, Context, refusal};
use crate::hosting::LOCATION;
use crate::rbac::cluster_binding;
use crate::schema::Violation;
use crate::version::Version;

/// Also the name of its container, its ServiceAccount and its Lease.
const PROGRAM: &str = "kube-controller-manager";
const TARGET_NAMESPACE: &str = "kube-system";
const PORT: u16 = 10257;

struct Instance<'a> {
    values: Values,
    version: Version,
    /// That of its Deployment.
    name: String,
    namespace: &'a str,
}

impl Blueprint for Values {
    const OPTIONAL_APIS: &[&str] = extras::APIS;
    const TIMEOUT: Option<Duration> = Some(Duration::from_secs(3 * 60));

    fn objects(self, context: &Context) -> Result<Vec<Value>, Vec<Violation>> {
        let version =
            self.target_version.as_deref().map_or_else(|| Ok(context.kubernetes.clone()), Version::of_cluster);
        let version = version.map_err(|rule| vec![refusal("targetVersion", "is no version", rule.to_string())])?;
        let violations = check::violations(&self, version.minor());
        if !violations.is_empty() {
            return Err(violations);
        }
        let (name, setting) = (format!("{}{PROGRAM}", self.name_prefix), &context.addon.setting);
        let instance = Instance { values: self, version, name, namespace: context.addon.namespace() };
        let mut objects = [instance.workload(setting.server.as_deref()), instance.extras(&context.served)].concat();
        if setting.host.is_some() {
            objects.iter_mut().for_each(|object| object["metadata"]["annotations"][LOCATION] = "hosting".into());
        }
        objects.extend(instance.on_target());
        Ok(objects)
    }
}

impl Instance<'_> {
    fn replicas(&self) -> u32 {
        self.values.replicas.unwrap_or(1)
    }

    /// Gardener gives a prefix only to its own control plane, which another Prometheus watches.
    fn is_garden(&self) -> bool {
        !self.values.name_prefix.is_empty()
    }

    /// They outlive the add-on, so that a control plane can move to another runtime cluster.
    fn on_target(&self) -> [Value; 2] {
        let metadata = |name: &str| {
            let annotations = json!({"helm.sh/resource-policy": "keep"});
            json!({"name": name, "labels": self.values.managed_resource_labels, "annotations": annotations})
        };
        let mut account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata(PROGRAM)});
        account["metadata"]["namespace"] = TARGET_NAMESPACE.into();
        account["automountServiceAccountToken"] = false.into();
        let (metadata, role) = (metadata(&format!("gardener.cloud:target:{PROGRAM}")), format!("system:{PROGRAM}"));
        [account, cluster_binding(metadata, &role, TARGET_NAMESPACE, PROGRAM)]
    }
}

fn selector() -> Value {
    json!({"app": "kubernetes", "role": "controller-manager"})
}
