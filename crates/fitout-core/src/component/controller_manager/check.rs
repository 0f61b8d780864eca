//! What a schema cannot say of the values, and the program would say only once it had been deployed.

use std::time::Duration;

use ipnet::IpNet;

use super::controllers;
use super::duration::GoDuration;
use super::values::Values;
use crate::component::refusal;
use crate::document::{KEY_RULE, VALUE_RULE, is_key, is_label_word};
use crate::schema::{Step, Violation};

/// The first with every flag that is used here.
const OLDEST_MINOR: u64 = 25;
/// The program keeps a bit for each node's IPv6 range, and allows this many bits of node number.
const IPV6_NODE_BITS: u8 = 16;

pub(super) fn violations(values: &Values, minor: u64) -> Vec<Violation> {
    let mut found = Vec::new();
    if minor < OLDEST_MINOR {
        found.push(refusal("targetVersion", "is too old", format!("give 1.{OLDEST_MINOR} or later")));
    }
    found.extend(networks("podNetworks", &values.pod_networks));
    found.extend(networks("serviceNetworks", &values.service_networks));
    if found.is_empty() && !values.is_workerless {
        found.extend(node_ranges(values));
    }
    found.extend(durations(values));
    let is_gate = |name: &str| name.starts_with(char::is_uppercase) && name.chars().all(|c| c.is_ascii_alphanumeric());
    for name in values.config.feature_gates.keys().filter(|name| !is_gate(name)) {
        let problem = refusal("config.featureGates", "names no feature gate", "write it like `StorageVersionAPI`");
        found.push(under(problem, Step::Key(name.clone())));
    }
    for key in values.runtime_config.keys() {
        let problem = controllers::mistake(key).map(|hint| refusal("runtimeConfig", "names no API", hint));
        found.extend(problem.map(|problem| under(problem, Step::Key(key.clone()))));
    }
    for (key, value) in &values.managed_resource_labels {
        let rule = match () {
            () if !is_key(key) => KEY_RULE,
            () if !value.is_empty() && !is_label_word(value) => VALUE_RULE,
            () => continue,
        };
        found.push(under(refusal("managedResourceLabels", "is no valid label", rule), Step::Key(key.clone())));
    }
    found
}

fn under(violation: Violation, step: Step) -> Violation {
    Violation { path: violation.path.steps().iter().cloned().chain([step]).collect(), ..violation }
}

fn networks(path: &str, written: &[String]) -> Vec<Violation> {
    const RULE: &str = "give one network, or one each of IPv4 and IPv6";
    let parsed: Vec<_> = written.iter().map(|text| text.parse::<IpNet>().ok()).collect();
    match parsed[..] {
        [_, _, _, ..] => vec![refusal(path, format!("has {} CIDRs", written.len()), RULE)],
        [Some(IpNet::V4(_)), Some(IpNet::V4(_))] | [Some(IpNet::V6(_)), Some(IpNet::V6(_))] => {
            vec![refusal(path, "has two CIDRs of one family", RULE)]
        }
        _ => {
            let problem = refusal(path, "is no CIDR", "write it like `100.96.0.0/11` or `fd00:10::/56`");
            let malformed = parsed.iter().enumerate().filter(|(_, network)| network.is_none());
            malformed.map(|(index, _)| under(problem.clone(), Step::Index(index))).collect()
        }
    }
}

fn node_ranges(values: &Values) -> impl Iterator<Item = Violation> {
    values.pod_cidrs().enumerate().filter_map(|(index, network)| {
        let given = values.node_mask(&network);
        let (mask, own) = (given.unwrap_or(if network.addr().is_ipv4() { 24 } else { 64 }), network.prefix_len());
        let (problem, hint) = match network {
            IpNet::V4(_) if !(16..=28).contains(&mask) => {
                return Some(refusal("config.nodeCIDRMaskSize", "does not suit IPv4", "give 16 to 28"));
            }
            _ if mask < own => (format!("is smaller than one node's range, a /{mask}"), "widen it"),
            IpNet::V6(_) if mask - own > IPV6_NODE_BITS => {
                (format!("holds more ranges of /{mask} than the program can count"), "narrow it to 65536 of them")
            }
            _ => return None,
        };
        let field = if network.addr().is_ipv4() { "nodeCIDRMaskSize" } else { "nodeCIDRMaskSizeIPv6" };
        Some(under(refusal("podNetworks", problem, format!("{hint}, or change `config.{field}`")), Step::Index(index)))
    })
}

fn durations(values: &Values) -> impl Iterator<Item = Violation> {
    let (config, scaler) = (&values.config, &values.config.horizontal_pod_autoscaler);
    let (moment, second) = (GoDuration(Duration::from_millis(1)), GoDuration::seconds(1));
    let all = [
        ("clusterSigningDuration", values.cluster_signing_duration, second),
        ("controllerSyncPeriods.resourceQuota", values.controller_sync_periods.resource_quota, moment),
        ("config.nodeMonitorGracePeriod", config.node_monitor_grace_period, moment),
        ("config.podEvictionTimeout", config.pod_eviction_timeout, moment),
        ("config.horizontalPodAutoscaler.cpuInitializationPeriod", scaler.cpu_initialization_period, second),
        ("config.horizontalPodAutoscaler.downscaleStabilization", scaler.downscale_stabilization, second),
        ("config.horizontalPodAutoscaler.initialReadinessDelay", scaler.initial_readiness_delay, moment),
        ("config.horizontalPodAutoscaler.syncPeriod", scaler.sync_period, second),
    ];
    all.into_iter().filter_map(|(path, given, least)| match given? {
        given if given < least => Some(refusal(path, "is too short", format!("give at least {least}"))),
        given if given > GoDuration::LONGEST => Some(refusal(path, "is too long", "give less than 292 years")),
        _ => None,
    })
}
