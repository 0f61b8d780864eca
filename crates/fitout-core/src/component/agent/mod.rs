//! Fitout's own agent, as an add-on that it upgrades by itself.

mod values;

use serde_json::{Value, json};

pub(super) use self::values::Values;
use super::{Blueprint, Context, unusable};
use crate::digest::Digest;
use crate::fleet::{AGENT, HUB};
use crate::hosting::{LOCATION, managed_kubeconfig};
use crate::json::Lenient;
use crate::own_pod::{self, PORT};
use crate::rbac::{self, RBAC};
use crate::schema::Violation;

/// Of 4,096 that lie below those of Services and of outgoing connections.
const FIRST_NODE_PORT: u16 = 24000;
const MANAGED: &str = "/var/run/fitout/managed";
/// Only a hub knows the image, so this stands for it in what is rendered from files.
const UNKNOWN_IMAGE: &str = "image-of-the-hub.invalid/fitout";

impl Blueprint for Values {
    fn objects(self, context: &Context) -> Result<Vec<Value>, Vec<Violation>> {
        if context.addon.name().as_str() != AGENT {
            let hint = Some(format!("name the Addon `{AGENT}`"));
            return Err(vec![Violation { hint, ..unusable("a cluster has one agent, which is known by its name") }]);
        }
        let namespace = context.addon.namespace();
        let mut objects = vec![
            object("v1", "ServiceAccount", AGENT, json!({})),
            // An agent that moves to another namespace keeps its rights until the next one has taken over.
            binding("ClusterRoleBinding", &format!("{AGENT}:{namespace}"), namespace),
            object("apps/v1", "Deployment", AGENT, json!({"spec": self.deployment(context)})),
        ];
        if context.addon.setting.host.is_some() {
            // There it may manage its cluster's own namespace, for the other hosted add-ons.
            let mut on_host = binding("RoleBinding", AGENT, namespace);
            on_host["metadata"]["annotations"][LOCATION] = "hosting".into();
            objects.push(on_host);
        }
        Ok(objects)
    }
}

impl Values {
    /// The old pod stays until the new one is ready, which that is once it has reached the hub.
    fn deployment(&self, context: &Context) -> Value {
        let mut pod = self.pod(context, PORT);
        if self.host_network {
            // The next pod must start beside this one, so each form of it has a port of its own.
            let digest = Digest::of(&(&pod, context.config));
            let offset = u16::from_str_radix(&digest.as_str()[..3], 16).unwrap_or_default();
            pod = self.pod(context, FIRST_NODE_PORT + offset);
        }
        json!({
            "replicas": self.replicas.unwrap_or(1),
            "revisionHistoryLimit": 2,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "selector": {"matchLabels": labels()},
            "template": {"metadata": {"labels": labels()}, "spec": pod},
        })
    }

    fn pod(&self, context: &Context, port: u16) -> Value {
        let (global, is_hosted) = (&self.global, context.addon.setting.host.is_some());
        let managed = json!([{"name": "managed", "secret": {"secretName": managed_kubeconfig(context.addon.name())}}]);
        let mut nodes = json!(global.node_selector);
        nodes["kubernetes.io/os"] = "linux".into();
        let infrastructure = json!([
            {"key": "dedicated", "operator": "Equal", "value": "infra", "effect": "NoSchedule"},
            {"key": "node-role.kubernetes.io/infra", "operator": "Exists", "effect": "NoSchedule"},
        ]);
        let pull_secret = Some(&global.image_pull_secret).filter(|name| !name.is_empty());
        let own = json!({
            "priorityClassName": self.priority_class_name,
            "hostNetwork": self.host_network.then_some(true),
            "nodeSelector": nodes,
            "tolerations": self.tolerations.as_ref().map_or(infrastructure, |own| json!(own)),
            "affinity": self.affinity,
            "imagePullSecrets": pull_secret.map(|name| json!([{"name": name}])),
            "containers": [self.container(context, port)],
            "volumes": is_hosted.then_some(managed),
        });
        own_pod::spec(AGENT, own)
    }

    fn container(&self, context: &Context, port: u16) -> Value {
        let managed = json!([{"name": "managed", "mountPath": MANAGED, "readOnly": true}]);
        let proxy = self.global.proxy_config.iter().filter(|(_, value)| !value.is_empty());
        let resources = json!({"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}});
        let own = json!({
            "image": self.global.image_overrides.fitout_agent.as_deref().unwrap_or(UNKNOWN_IMAGE),
            "imagePullPolicy": self.global.image_pull_policy,
            "args": self.arguments(context, port),
            "env": Vec::from_iter(proxy.map(|(name, value)| json!({"name": name, "value": value}))),
            "resources": self.resources.as_ref().map_or(resources, |own| json!(own)),
            "volumeMounts": context.addon.setting.host.is_some().then_some(managed),
        });
        own_pod::container("agent", port, 2, own)
    }

    fn arguments(&self, context: &Context, port: u16) -> Vec<String> {
        let (setting, mut arguments) = (&context.addon.setting, vec![format!("--listen=[::]:{port}")]);
        if let Some(host) = setting.host_name() {
            arguments.extend([format!("--kubeconfig={MANAGED}/kubeconfig"), format!("--hosted-on={host}")]);
        }
        if self.on_hub_cluster.unwrap_or(setting.on_hub_cluster) {
            arguments.push("--on-hub-cluster".to_owned());
        }
        if self.on_multicluster_hub.unwrap_or(setting.on_multicluster_hub) {
            arguments.push(format!("--keep={HUB}"));
        }
        arguments.extend(self.log_level.as_ref().map(|level| format!("--log-level={}", json!(level).text())));
        arguments
    }
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": AGENT})
}

fn object(api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
    (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
    body["metadata"] = json!({"name": name, "labels": labels()});
    body
}

/// An add-on may hold any object.
fn binding(kind: &str, name: &str, namespace: &str) -> Value {
    let body = rbac::binding(("ClusterRole", "cluster-admin"), namespace, AGENT);
    object(&format!("{RBAC}/v1"), kind, name, body)
}
