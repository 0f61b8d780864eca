//! Which controllers run. One whose API is not served would wait for it, and hold others up.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::values::Values;
use crate::diagnostic::did_you_mean;

/// The minor versions in which a row holds.
type Minors = Range<u64>;
const LATEST: u64 = u64::MAX;
const ALWAYS: Minors = 0..LATEST;

const NEED_WORKERS: [(Minors, &str); 4] = [
    (
        ALWAYS,
        "attachdetach cloud-node-lifecycle endpoint ephemeral-volume nodeipam nodelifecycle persistentvolume-binder \
         persistentvolume-expander pv-protection ttl",
    ),
    (33..LATEST, "device-taint-eviction-controller"),
    (34..LATEST, "podcertificaterequest-cleaner-controller"),
    (36..LATEST, "podgroup-protection-controller resourcepoolstatusrequest-controller"),
];

/// Groups go by their first word. The program refuses the name `cloud-node`, which Gardener has under `v1`.
const NEED_API: &[(&str, Minors, &str)] = &[
    ("admissionregistration/v1", 30..LATEST, "validatingadmissionpolicy-status-controller"),
    ("admissionregistration/v1beta1", 28..30, "validatingadmissionpolicy-status-controller"),
    ("apps/v1/daemonsets", ALWAYS, "daemonset"),
    ("apps/v1/deployments", ALWAYS, "deployment"),
    ("apps/v1/replicasets", ALWAYS, "deployment replicaset"),
    ("apps/v1/statefulsets", ALWAYS, "statefulset"),
    ("apps/v1beta1", ALWAYS, "disruption"),
    ("authentication/v1", ALWAYS, "attachdetach persistentvolume-expander"),
    ("authorization/v1", ALWAYS, "csrapproving"),
    ("autoscaling/v1/horizontalpodautoscalers", ALWAYS, "horizontalpodautoscaling"),
    ("autoscaling/v2/horizontalpodautoscalers", ALWAYS, "horizontalpodautoscaling"),
    ("batch/v1/cronjobs", ALWAYS, "cronjob"),
    ("batch/v1/jobs", ALWAYS, "cronjob job ttl-after-finished"),
    ("certificates/v1/certificatesigningrequests", ALWAYS, "csrapproving csrcleaner csrsigning"),
    ("certificates/v1alpha1", 32..LATEST, "kube-apiserver-serving-clustertrustbundle-publisher-controller"),
    ("certificates/v1alpha1", 34..35, "podcertificaterequest-cleaner-controller"),
    ("certificates/v1beta1", ALWAYS, "csrsigning"),
    ("certificates/v1beta1", 33..LATEST, "kube-apiserver-serving-clustertrustbundle-publisher-controller"),
    ("coordination/v1/leases", ALWAYS, "nodelifecycle storage-version-gc"),
    ("discovery/v1/endpointslices", ALWAYS, "endpointslice endpointslicemirroring"),
    ("extensions/v1beta1", ALWAYS, "disruption"),
    ("internal/v1alpha1", ALWAYS, "storage-version-gc"),
    ("networking/v1/servicecidrs", 33..LATEST, "service-cidr-controller"),
    ("networking/v1alpha1", 29..31, "service-cidr-controller"),
    ("networking/v1beta1", 31..33, "service-cidr-controller"),
    ("policy/v1/poddisruptionbudgets", ALWAYS, "disruption"),
    ("rbac/v1/clusterroles", ALWAYS, "clusterrole-aggregation"),
    ("resource/v1/resourceclaims", 34..LATEST, "device-taint-eviction-controller resourceclaim-controller"),
    ("resource/v1alpha2", 27..31, "resource-claim-controller"),
    ("resource/v1alpha3", 31..32, "resource-claim-controller"),
    ("resource/v1beta1", 32..34, "resource-claim-controller"),
    ("resource/v1beta1", 33..34, "device-taint-eviction-controller"),
    ("storage/v1/csidrivers", 32..LATEST, "selinux-warning-controller"),
    ("storage/v1/volumeattributesclasses", 34..LATEST, "volumeattributesclass-protection-controller"),
    ("storage/v1beta1", 32..34, "volumeattributesclass-protection-controller"),
    ("storagemigration/v1alpha1", 30..LATEST, "storage-version-migrator-controller"),
    (
        "/v1",
        ALWAYS,
        "attachdetach bootstrapsigner cloud-node-lifecycle cronjob csrapproving csrsigning daemonset deployment \
         disruption endpoint endpointslice endpointslicemirroring ephemeral-volume horizontalpodautoscaling job \
         namespace nodelifecycle persistentvolume-binder persistentvolume-expander podgc pv-protection pvc-protection \
         replicaset replicationcontroller resourcequota root-ca-cert-publisher route service serviceaccount \
         serviceaccount-token statefulset tokencleaner ttl ttl-after-finished",
    ),
    ("/v1", 0..30, "garbagecollector"),
    ("/v1", 27..LATEST, "resource-claim-controller"),
    ("/v1", 28..LATEST, "legacy-service-account-token-cleaner"),
    ("/v1", 29..LATEST, "service-cidr-controller taint-eviction-controller"),
    ("/v1", 32..LATEST, "selinux-warning-controller volumeattributesclass-protection-controller"),
    ("/v1", 33..LATEST, "device-taint-eviction-controller"),
];

/// Kubernetes' groups that no controller in the table needs.
const OTHER_GROUPS: [&str; 6] = ["apiextensions", "apiregistration", "events", "flowcontrol", "node", "scheduling"];

/// The value of `--controllers`.
pub(super) fn selection(values: &Values, minor: u64) -> String {
    let mut disabled = BTreeSet::new();
    if values.is_workerless {
        let rows = NEED_WORKERS.iter().filter(|(minors, _)| minors.contains(&minor));
        disabled.extend(rows.flat_map(|(_, names)| names.split(' ')));
        let workers = &values.controller_workers;
        let counts = [
            ("namespace", workers.namespace),
            ("resourcequota", workers.resource_quota),
            ("serviceaccount-token", workers.service_account_token),
        ];
        disabled.extend(counts.into_iter().filter(|(_, count)| *count == Some(0)).map(|(name, _)| name));
    }
    let switches = values.runtime_config.iter().map(|(key, is_on)| (shortened(key), *is_on)).collect();
    let rows = NEED_API.iter().filter(|(api, minors, _)| minors.contains(&minor) && !is_served(api, &switches));
    disabled.extend(rows.flat_map(|(.., names)| names.split(' ')));
    let enabled = ["*", "bootstrapsigner", "tokencleaner"].into_iter().filter(|name| !disabled.contains(name));
    let all: Vec<_> = enabled.map(str::to_owned).chain(disabled.iter().map(|name| format!("-{name}"))).collect();
    all.join(",")
}

/// As for the API server, the most exact switch decides.
fn is_served(api: &str, switches: &BTreeMap<String, bool>) -> bool {
    let version = api.match_indices('/').nth(1).map_or(api, |(at, _)| &api[..at]);
    // Most alpha and beta APIs are off anyway, so only one that is named says something of a controller.
    let is_stable = version.ends_with("/v1") || version.ends_with("/v2");
    let broad = ["api/ga", "api/all"].into_iter().filter(|_| is_stable);
    [api, version].into_iter().chain(broad).find_map(|key| switches.get(key)).is_none_or(|is_on| *is_on)
}

/// A key of `--runtime-config` in the form of the table.
fn shortened(key: &str) -> String {
    match key.trim_end_matches('/').split_once('/') {
        None => format!("/{}", key.trim_end_matches('/')),
        Some(("api", "v1")) => "/v1".to_owned(),
        Some((group, rest)) => {
            let endings = [".authorization.k8s.io", ".apiserver.k8s.io", ".k8s.io"];
            format!("{}/{rest}", endings.iter().find_map(|ending| group.strip_suffix(ending)).unwrap_or(group))
        }
    }
}

/// A hint, if the key cannot be meant as it is written. A group that is like none of Kubernetes' may be another server's.
pub(super) fn mistake(key: &str) -> Option<String> {
    let short = shortened(key);
    let parts: Vec<_> = short.split('/').collect();
    let is_version = |text: &str| {
        let is_number = |text: &str| text.parse::<u8>().is_ok();
        let mut numbers =
            text.strip_prefix('v').into_iter().flat_map(|it| it.split("alpha")).flat_map(|it| it.split("beta"));
        text.starts_with('v') && numbers.all(is_number)
    };
    match parts[..] {
        ["api", "all" | "ga" | "beta" | "alpha"] => None,
        [group, version] | [group, version, _] if is_version(version) => {
            let known = || NEED_API.iter().filter_map(|(api, ..)| api.split('/').next()).chain(OTHER_GROUPS);
            let is_settled = group.contains('.') || known().any(|it| it == group);
            did_you_mean(group, known().filter(|it| !it.is_empty() && !is_settled))
        }
        _ => Some("write it like `apps/v1`, `batch/v1/cronjobs` or `api/all`".to_owned()),
    }
}
