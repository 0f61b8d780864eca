//! Whether a live object does what it was asked to, judged from the object alone.

mod leadership;
mod pods;
mod workloads;

use serde_json::Value;

pub(crate) use self::leadership::lease_named;
pub use self::leadership::{Contender, LEADER_LEASE, Renewals, Sighting};
pub use self::pods::{gist, pod_selector, pod_trouble};
use crate::apis;
use crate::json::Lenient;
use crate::object::GroupKind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Ready,
    /// There is nothing to wait for, but the operator should know this.
    Noted(String),
    Progressing(String),
    /// It will not recover by itself.
    Failed(String),
}

impl Health {
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Ready | Self::Noted(_))
    }
}

/// Custom kinds whose controllers always report, with the condition that they set.
const WELL_KNOWN: [(&str, &str, &str); 15] = [
    ("apiextensions.crossplane.io", "CompositeResourceDefinition", "Established"),
    ("cert-manager.io", "Certificate ClusterIssuer Issuer", "Ready"),
    ("external-secrets.io", "ClusterExternalSecret ClusterSecretStore ExternalSecret PushSecret SecretStore", "Ready"),
    ("gateway.networking.k8s.io", "Gateway", "Programmed"),
    ("gateway.networking.k8s.io", "GatewayClass", "Accepted"),
    ("helm.toolkit.fluxcd.io", "HelmRelease", "Ready"),
    ("karpenter.k8s.aws", "EC2NodeClass", "Ready"),
    ("karpenter.sh", "NodePool", "Ready"),
    ("keda.sh", "ScaledJob ScaledObject", "Ready"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization", "Ready"),
    ("kyverno.io", "ClusterPolicy Policy", "Ready"),
    ("monitoring.coreos.com", "Alertmanager Prometheus PrometheusAgent ThanosRuler", "Available"),
    ("pkg.crossplane.io", "Configuration Function Provider", "Healthy"),
    ("postgresql.cnpg.io", "Cluster", "Ready"),
    ("source.toolkit.fluxcd.io", "Bucket GitRepository OCIRepository", "Ready"),
];

fn required_condition(kind: &GroupKind) -> Option<&'static str> {
    if kind.parts() == ("apiregistration.k8s.io", "APIService") {
        return Some("Available");
    }
    let listed = |(group, kinds, _): &&(&str, &str, &str)| {
        *group == kind.group && kinds.split(' ').any(|name| name == kind.kind)
    };
    WELL_KNOWN.iter().find(listed).map(|(.., condition)| *condition)
}

/// Whether only a running container can make an object of this kind healthy.
pub fn needs_operator(kind: &GroupKind) -> bool {
    required_condition(kind).is_some()
}

/// Whether anything but an object's metadata bears on its health.
pub fn reads_body(kind: &GroupKind) -> bool {
    !apis::is_built_in(&kind.group)
        || needs_operator(kind)
        || kind.is_crd()
        || matches!(
            kind.parts(),
            ("apps", _)
                | ("batch", "Job")
                | ("policy", "PodDisruptionBudget")
                | ("", "PersistentVolumeClaim" | "Pod" | "ReplicationController" | "Service")
        )
}

pub(crate) const UNSEEN: &str = "its controller has not seen the change yet";

pub fn judge(kind: &GroupKind, live: &Value) -> Health {
    if live["metadata"]["deletionTimestamp"].is_string() {
        return Health::Progressing(being_deleted(live));
    }
    if !reads_body(kind) {
        return Health::Ready;
    }
    let must_observe = matches!(
        kind.parts(),
        ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
            | ("policy", "PodDisruptionBudget")
            | ("", "ReplicationController")
    );
    let observed = live["status"]["observedGeneration"].as_i64().or(must_observe.then_some(0));
    if is_behind(observed, live) {
        return Health::Progressing(UNSEEN.to_owned());
    }
    match kind.parts() {
        ("apps", "Deployment") => workloads::deployment(live),
        ("apps", "StatefulSet") => workloads::stateful_set(live),
        ("apps", "DaemonSet") => workloads::daemon_set(live),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set(live),
        ("batch", "Job") => workloads::job(live),
        ("", "Pod") => pods::pod(live),
        ("", "Service") => service(live),
        ("", "PersistentVolumeClaim") => claim(live),
        ("policy", "PodDisruptionBudget") => Health::Ready,
        _ if kind.is_crd() => match condition(live, "NamesAccepted") {
            Some(names) if names["status"] == "False" => Health::Failed(explain(names)),
            _ => by_conditions(live, Some("Established")),
        },
        _ => by_conditions(live, required_condition(kind)),
    }
}

/// As `judge`, for a hook: a Job or Pod must finish, and anything else need only exist.
pub fn judge_hook(kind: &GroupKind, live: &Value) -> Health {
    match kind.parts() {
        ("batch", "Job") => workloads::job(live),
        ("", "Pod") => pods::finished(live),
        _ => Health::Ready,
    }
}

pub fn being_deleted(live: &Value) -> String {
    let finalizers: Vec<_> = live["metadata"]["finalizers"].items().iter().map(Lenient::text).collect();
    match finalizers[..] {
        [] => "being deleted".to_owned(),
        ["foregroundDeletion"] => {
            "its deletion waits for its pods to stop, and for Kubernetes's garbage collector".to_owned()
        }
        _ => format!("its deletion waits for the finalizer {}", finalizers.join(", ")),
    }
}

pub(crate) fn is_behind(observed: Option<i64>, live: &Value) -> bool {
    observed.is_some_and(|observed| observed < live["metadata"]["generation"].count())
}

fn service(live: &Value) -> Health {
    let addresses = live["status"]["loadBalancer"]["ingress"].items();
    let has_address = !live["spec"]["externalIPs"].items().is_empty()
        || addresses.iter().any(|address| !address["ip"].text().is_empty() || !address["hostname"].text().is_empty());
    match live["spec"]["type"] == "LoadBalancer" && !has_address {
        true => Health::Progressing("no load balancer address yet".to_owned()),
        false => Health::Ready,
    }
}

fn claim(live: &Value) -> Health {
    match live["status"]["phase"].text() {
        "Bound" => Health::Ready,
        "Lost" => Health::Failed("its volume is lost".to_owned()),
        _ => Health::Progressing("no volume is bound yet".to_owned()),
    }
}

fn by_conditions(live: &Value, required: Option<&str>) -> Health {
    let is_current = |found: &Value| !is_behind(found["observedGeneration"].as_i64(), live);
    let holding = |name| condition(live, name).filter(|found| found["status"] == "True" && is_current(found));
    if let Some(stalled) = holding("Stalled") {
        return Health::Failed(explain(stalled));
    }
    if let Some(reconciling) = holding("Reconciling") {
        return Health::Progressing(explain(reconciling));
    }
    let name = required.unwrap_or("Ready");
    match condition(live, name) {
        Some(found) if !is_current(found) => Health::Progressing(format!("{name} is from before the change")),
        Some(found) if found["status"] != "True" => Health::Progressing(format!("not {name}: {}", explain(found))),
        None if required.is_some() => Health::Progressing(format!("not reported {name} yet")),
        _ => Health::Ready,
    }
}

fn condition<'a>(live: &'a Value, name: &str) -> Option<&'a Value> {
    live["status"]["conditions"].items().iter().find(|condition| condition["type"] == name)
}

/// The reason and message of a condition or container state.
fn explain(state: &Value) -> String {
    match (state["reason"].text(), state["message"].text().trim()) {
        ("", "") => "no reason given".to_owned(),
        (only, "") | ("", only) => only.to_owned(),
        (reason, message) => format!("{reason}: {message}"),
    }
}
