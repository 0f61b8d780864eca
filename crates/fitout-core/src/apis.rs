//! The kinds that a cluster serves, or will serve.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::object::{ApiName, GroupKind, Object, ObjectId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Scope {
    Cluster,
    Namespaced,
}

/// One kind at one version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub kind: GroupKind,
    pub api_version: String,
    pub plural: String,
    pub scope: Scope,
    /// Whether `status` is written apart from the rest of the object.
    pub has_status: bool,
}

impl Resource {
    pub fn api(&self) -> ApiName {
        ApiName { api_version: self.api_version.clone(), kind: Some(self.kind.kind.clone()) }
    }

    /// A stand-in for a kind of which only the name is known yet.
    pub fn guess(api: &ApiName) -> Option<Self> {
        let kind = api.group_kind()?;
        let (api_version, plural) = (api.api_version.clone(), plural(&kind.kind));
        Some(Self { kind, api_version, plural, scope: Scope::Namespaced, has_status: true })
    }

    /// The kind that a CRD defines, at each version that it serves.
    pub fn defined_by(object: &Object) -> Vec<Self> {
        #[derive(Deserialize)]
        struct Crd {
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            group: String,
            names: Names,
            scope: Scope,
            versions: Vec<Version>,
        }
        #[derive(Deserialize)]
        struct Names {
            kind: String,
            plural: String,
        }
        #[derive(Deserialize)]
        struct Version {
            name: String,
            served: bool,
            subresources: Option<BTreeMap<String, IgnoredAny>>,
        }

        if !object.id().kind.is_crd() {
            return Vec::new();
        }
        // A malformed CRD defines nothing. The API server explains why, when it is applied.
        let Ok(Crd { spec }) = serde_json::from_str(object.json()) else { return Vec::new() };
        let served = spec.versions.iter().filter(|version| version.served);
        served
            .map(|version| Self {
                kind: GroupKind::new(&spec.group, &spec.names.kind),
                api_version: format!("{}/{}", spec.group, version.name),
                plural: spec.names.plural.clone(),
                scope: spec.scope,
                has_status: version.subresources.as_ref().is_some_and(|all| all.contains_key("status")),
            })
            .collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Apis {
    /// Each kind's versions, the preferred one first.
    kinds: BTreeMap<GroupKind, Vec<Resource>>,
    /// Group versions that are registered and do not answer, so that their kinds are unknown.
    unavailable: BTreeSet<String>,
}

impl Apis {
    /// What every supported Kubernetes version serves, for commands that have no cluster.
    pub fn built_in() -> Self {
        let mut apis = Self::default();
        for (api_version, namespaced, cluster_wide) in BUILT_IN {
            for (kinds, scope) in [(namespaced, Scope::Namespaced), (cluster_wide, Scope::Cluster)] {
                apis.extend(kinds.split_whitespace().map(|kind| Resource {
                    kind: GroupKind::of(api_version, kind),
                    api_version: (*api_version).to_owned(),
                    plural: plural(kind),
                    scope,
                    has_status: true,
                }));
            }
        }
        apis
    }

    pub fn mark_unavailable(&mut self, api_version: String) {
        self.unavailable.insert(api_version);
    }

    pub fn unavailable(&self) -> &BTreeSet<String> {
        &self.unavailable
    }

    pub fn is_unavailable(&self, group: &str) -> bool {
        self.unavailable.iter().any(|version| version.split_once('/').is_some_and(|(name, _)| name == group))
    }

    pub fn remove(&mut self, kind: &GroupKind) {
        self.kinds.remove(kind);
    }

    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.kinds.values().flatten()
    }

    pub fn versions(&self, kind: &GroupKind) -> &[Resource] {
        self.kinds.get(kind).map_or(&[], Vec::as_slice)
    }

    pub fn preferred(&self, kind: &GroupKind) -> Option<&Resource> {
        self.versions(kind).first()
    }

    pub fn find(&self, kind: &GroupKind, api_version: &str) -> Option<&Resource> {
        self.versions(kind).iter().find(|resource| resource.api_version == api_version)
    }

    pub fn serves(&self, api: &ApiName) -> bool {
        match api.group_kind() {
            Some(kind) => self.find(&kind, &api.api_version).is_some(),
            None => self.resources().any(|resource| resource.api_version == api.api_version),
        }
    }

    /// Every API in both of the forms that charts ask for.
    pub fn names(&self) -> BTreeSet<String> {
        let forms = |resource: &Resource| [resource.api_version.clone(), resource.api().to_string()];
        self.resources().flat_map(forms).chain(self.unavailable.iter().cloned()).collect()
    }

    /// `id` without a namespace if its kind has none. An object may have been given one before its
    /// kind was known.
    pub fn canonical(&self, id: &ObjectId) -> ObjectId {
        match self.preferred(&id.kind) {
            Some(Resource { scope: Scope::Cluster, .. }) => ObjectId { namespace: None, ..id.clone() },
            _ => id.clone(),
        }
    }
}

impl Extend<Resource> for Apis {
    fn extend<I: IntoIterator<Item = Resource>>(&mut self, resources: I) {
        for resource in resources {
            let versions = self.kinds.entry(resource.kind.clone()).or_default();
            match versions.iter_mut().find(|known| known.api_version == resource.api_version) {
                Some(known) => *known = resource,
                None => versions.push(resource),
            }
        }
    }
}

/// Whether Kubernetes itself defines the group, now or in an earlier version.
pub fn is_built_in(group: &str) -> bool {
    !group.contains('.')
        || BUILT_IN.iter().any(|(version, ..)| version.split_once('/').is_some_and(|(name, _)| name == group))
}

fn plural(kind: &str) -> String {
    let lower = kind.to_lowercase();
    match lower.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if kind == "Endpoints" => lower,
        None if lower.ends_with('s') => lower + "es",
        None => lower + "s",
    }
}

/// Group version, namespaced kinds, cluster-wide kinds.
const BUILT_IN: &[(&str, &str, &str)] = &[
    (
        "v1",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
         ResourceQuota Secret Service ServiceAccount",
        "Namespace Node PersistentVolume",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "",
        "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
         ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io/v1", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "", "APIService"),
    ("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("autoscaling/v2", "HorizontalPodAutoscaler", ""),
    ("autoscaling/v1", "HorizontalPodAutoscaler", ""),
    ("batch/v1", "CronJob Job", ""),
    ("certificates.k8s.io/v1", "", "CertificateSigningRequest"),
    ("coordination.k8s.io/v1", "Lease", ""),
    ("discovery.k8s.io/v1", "EndpointSlice", ""),
    ("events.k8s.io/v1", "Event", ""),
    ("flowcontrol.apiserver.k8s.io/v1", "", "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io/v1", "Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"),
    ("node.k8s.io/v1", "", "RuntimeClass"),
    ("policy/v1", "PodDisruptionBudget", ""),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("resource.k8s.io/v1", "ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"),
    ("scheduling.k8s.io/v1", "", "PriorityClass"),
    ("storage.k8s.io/v1", "CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment"),
];
