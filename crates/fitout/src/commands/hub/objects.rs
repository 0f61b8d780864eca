//! The objects that run a hub.

use fitout_core::addon::is_dns_label;
use fitout_core::config::images::Image;
use fitout_core::eks::Allowance;
use fitout_core::fleet::{GROUP, HUB};
use fitout_core::own_pod::{self, PORT};
use fitout_core::rbac::{RBAC, binding};
use fitout_hub::api::Kind;
use fitout_hub::crds::crds;
use fitout_hub::mail::MAILBOX_ROLE;
use serde_json::{Value, json};

pub(super) const NAME: &str = HUB;

pub(super) struct Deployed<'a> {
    pub image: &'a Image,
    pub namespace: &'a str,
    pub shard: Option<&'a str>,
    pub replicas: u16,
    pub own_cluster: bool,
    pub server: Option<&'a str>,
    pub aws_roles: &'a [Allowance],
}

/// Short enough to be part of an add-on's name.
pub(super) fn shard_name(text: &str) -> Result<String, String> {
    const LONGEST: usize = 63 - NAME.len() - 1;
    (is_dns_label(text) && text.len() <= LONGEST).then(|| text.to_owned()).ok_or_else(|| {
        format!("a shard's name has up to {LONGEST} lower-case letters, digits and `-`, with no `-` at either end")
    })
}

impl Deployed<'_> {
    pub(super) fn name(&self) -> String {
        self.shard.map_or_else(|| NAME.to_owned(), |shard| format!("{NAME}-{shard}"))
    }

    /// In an order that suits `kubectl apply`. A shard has only its pods.
    pub(super) fn objects(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        if self.shard.is_none() {
            objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}));
            objects.extend(crds());
            objects.extend(self.permissions());
        }
        let budget = json!({
            "maxUnavailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
            "selector": {"matchLabels": self.labels()},
        });
        objects.push(self.object("apps/v1", "Deployment", &self.name(), json!({"spec": self.deployment()})));
        objects.push(self.object("policy/v1", "PodDisruptionBudget", &self.name(), json!({"spec": budget})));
        objects
    }

    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": NAME, "app.kubernetes.io/instance": self.name()})
    }

    fn object(&self, api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
        (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
        body["metadata"] = json!({"name": name, "labels": self.labels()});
        if !kind.starts_with("Cluster") {
            body["metadata"]["namespace"] = self.namespace.into();
        }
        body
    }

    fn permissions(&self) -> Vec<Value> {
        let rbac = |kind: &str, name: &str, body| self.object(&format!("{RBAC}/v1"), kind, name, body);
        let binding = |name, kind: &str, role: &str| {
            rbac(&format!("{kind}Binding"), name, binding((kind, role), self.namespace, NAME))
        };
        let leases = rule("coordination.k8s.io", &["leases"], &["get", "list", "watch", "create", "update"]);
        let mut objects = vec![
            self.object("v1", "ServiceAccount", NAME, json!({})),
            rbac("ClusterRole", NAME, json!({"rules": cluster_rules()})),
            binding(NAME, "ClusterRole", NAME),
            rbac("ClusterRole", MAILBOX_ROLE, json!({"rules": mailbox_rules()})),
            rbac("Role", NAME, json!({"rules": [leases]})),
            binding(NAME, "Role", NAME),
        ];
        objects.extend(self.own_cluster.then(|| binding("fitout-hub-own-cluster", "ClusterRole", "cluster-admin")));
        objects
    }

    fn deployment(&self) -> Value {
        let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": self.labels()}});
        let pod = json!({
            "affinity": {
                "nodeAffinity": own_pod::preferring_x86_64(),
                "podAntiAffinity": {
                    "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}],
                },
            },
            "containers": [self.container()],
        });
        json!({
            "replicas": self.replicas,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "selector": {"matchLabels": self.labels()},
            "template": {
                "metadata": {
                    "labels": self.labels(),
                    "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": PORT.to_string()},
                },
                "spec": own_pod::spec(NAME, pod),
            },
        })
    }

    fn container(&self) -> Value {
        let mut arguments = vec![format!("--namespace={}", self.namespace), format!("--listen=[::]:{PORT}")];
        arguments.extend(self.shard.map(|shard| format!("--shard={shard}")));
        arguments.push(format!("--agent-image={}", self.image.as_str()));
        arguments.extend(self.server.map(|server| format!("--server={server}")));
        arguments.extend(self.aws_roles.iter().map(|role| format!("--aws-role={role}")));
        let resources = json!({"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}});
        own_pod::container("hub", PORT, 5, json!({"image": self.image, "args": arguments, "resources": resources}))
    }
}

/// Any namespace may be a tenant, so these hold in all.
fn cluster_rules() -> Vec<Value> {
    const READ: &[&str] = &["get", "list", "watch"];
    let kinds = Kind::ALL.map(|kind| kind.resource().plural);
    let mut definitions = rule("apiextensions.k8s.io", &["customresourcedefinitions"], READ);
    definitions["resourceNames"] = json!(["addons.fitout.dev", "clusters.cluster.x-k8s.io"]);
    let mut mailbox_role = rule(RBAC, &["clusterroles"], &["bind"]);
    mailbox_role["resourceNames"] = json!([MAILBOX_ROLE]);
    vec![
        rule(GROUP, &kinds.each_ref().map(String::as_str), READ),
        rule(GROUP, &["addons"], &["patch"]),
        rule(GROUP, &["clusters", "installations"], &["create", "patch", "delete"]),
        rule(GROUP, &["addons/status", "clusters/status", "installations/status"], &["patch"]),
        rule("", &["secrets", "configmaps"], READ),
        rule("", &["secrets"], &["create", "delete"]),
        rule("", &["namespaces"], &["get", "list", "watch", "create"]),
        rule("", &["serviceaccounts"], READ),
        rule("coordination.k8s.io", &["leases"], READ),
        rule(RBAC, &["rolebindings"], &["create"]),
        mailbox_role,
        rule("events.k8s.io", &["events"], &["create", "patch"]),
        rule("cluster.x-k8s.io", &["clusters"], READ),
        rule("eks.services.k8s.aws", &["clusters"], &["get"]),
        definitions,
    ]
}

/// The hub binds these to itself in each namespace that it makes for a cluster.
fn mailbox_rules() -> Vec<Value> {
    vec![
        rule("", &["namespaces"], &["delete"]),
        rule("", &["secrets"], &["update", "patch"]),
        rule("", &["configmaps", "serviceaccounts"], &["create", "patch", "delete"]),
        rule("", &["serviceaccounts/token"], &["create"]),
        rule("coordination.k8s.io", &["leases"], &["create", "patch"]),
        rule(RBAC, &["roles", "rolebindings"], &["create", "patch", "delete"]),
        rule(RBAC, &["clusterroles"], &["bind"]),
    ]
}

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}
