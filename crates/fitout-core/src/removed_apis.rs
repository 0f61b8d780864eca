//! The APIs that Kubernetes has stopped serving, from its Deprecated API Migration Guide.

use crate::apis::Apis;
use crate::bundle::{Bundle, Item};
use crate::diagnostic::Diagnostic;
use crate::version::Version;

/// The first minor version without it, the group version, and its kinds if others outlived them.
const REMOVED: [(u64, &str, &str); 25] = [
    (16, "apps/v1beta1", ""),
    (16, "apps/v1beta2", ""),
    (16, "extensions/v1beta1", "DaemonSet Deployment NetworkPolicy PodSecurityPolicy ReplicaSet"),
    (22, "admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"),
    (22, "apiextensions.k8s.io/v1beta1", ""),
    (22, "apiregistration.k8s.io/v1beta1", ""),
    (22, "certificates.k8s.io/v1beta1", "CertificateSigningRequest"),
    (22, "coordination.k8s.io/v1beta1", "Lease"),
    (22, "extensions/v1beta1", "Ingress"),
    (22, "networking.k8s.io/v1beta1", "Ingress IngressClass"),
    (22, "rbac.authorization.k8s.io/v1beta1", ""),
    (22, "scheduling.k8s.io/v1beta1", "PriorityClass"),
    (22, "storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment"),
    (25, "autoscaling/v2beta1", ""),
    (25, "batch/v1beta1", ""),
    (25, "discovery.k8s.io/v1beta1", ""),
    (25, "events.k8s.io/v1beta1", ""),
    (25, "node.k8s.io/v1beta1", ""),
    (25, "policy/v1beta1", "PodDisruptionBudget"),
    (25, "policy/v1beta1", "PodSecurityPolicy"),
    (26, "autoscaling/v2beta2", ""),
    (26, "flowcontrol.apiserver.k8s.io/v1beta1", ""),
    (27, "storage.k8s.io/v1beta1", "CSIStorageCapacity"),
    (29, "flowcontrol.apiserver.k8s.io/v1beta2", ""),
    (32, "flowcontrol.apiserver.k8s.io/v1beta3", ""),
];

/// One problem for each object whose API `kubernetes` no longer serves.
pub fn used_by(bundle: &Bundle, kubernetes: &Version) -> Vec<Diagnostic> {
    let problem = |item: &Item| {
        let (api_version, kind) = (item.object.api_version(), item.object.kind());
        let (minor, ..) = REMOVED.iter().find(|(minor, removed, kinds)| {
            *removed == api_version
                && (kinds.is_empty() || kinds.split(' ').any(|name| name == kind))
                && (kubernetes.major(), kubernetes.minor()) >= (1, *minor)
        })?;
        let hint = match Apis::built_in().resources().find(|resource| resource.kind.kind == kind) {
            Some(successor) => format!("{kind} is served as {}", successor.api_version),
            None => format!("nothing has taken the place of {kind}: switch it off"),
        };
        Some(item.problem(format!("Kubernetes 1.{minor} removed {}", item.object.api())).hint(hint))
    };
    bundle.all_items().filter_map(problem).collect()
}
