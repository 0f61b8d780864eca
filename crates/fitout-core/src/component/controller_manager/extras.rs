//! The autoscaler, the monitor, the alert and the log parser, each for a cluster that has its operator.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Instance, PROGRAM, selector};

const AUTOSCALER: &str = "autoscaling.k8s.io/v1/VerticalPodAutoscaler";
const MONITOR: &str = "monitoring.coreos.com/v1/ServiceMonitor";
const RULE: &str = "monitoring.coreos.com/v1/PrometheusRule";
const PARSER: &str = "fluentbit.fluent.io/v1alpha2/ClusterParser";
const FILTER: &str = "fluentbit.fluent.io/v1alpha2/ClusterFilter";
pub(super) const APIS: &[&str] = &[AUTOSCALER, MONITOR, RULE, PARSER, FILTER];

/// A line of klog, such as `I0131 09:15:02.123456    17 leaderelection.go:271] acquired lease`.
const LOG_LINE: &str = r"^(?<severity>[IWEF])(?<time>\d{4} \S+)\s+(?<pid>\d+)\s+(?<source>[^ \]]+)\] (?<log>.*)$";

fn object(api: &str, metadata: &Value, spec: &Value) -> Value {
    let (api_version, kind) = api.rsplit_once('/').unwrap_or_default();
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

impl Instance<'_> {
    pub(super) fn extras(&self, served: &BTreeSet<&str>) -> Vec<Value> {
        let mut objects = Vec::new();
        objects.extend(served.contains(AUTOSCALER).then(|| self.autoscaler()));
        objects.extend(served.contains(MONITOR).then(|| self.monitor()));
        // Scaled to nothing, it is down on purpose.
        objects.extend((served.contains(RULE) && self.replicas() > 0).then(|| self.alert()));
        // fluent-bit does not start with a filter whose parser is missing.
        if served.contains(PARSER) && served.contains(FILTER) {
            objects.extend(self.logging());
        }
        objects
    }

    fn autoscaler(&self) -> Value {
        let mut metadata = json!({"name": format!("{}-vpa", self.name)});
        // `Auto` is its deprecated other name.
        let mut policy = json!({"updateMode": "Recreate"});
        if self.values.is_scale_down_disabled {
            // These two speak only to Gardener's controller, so the requirement that it would set is here as well.
            metadata["labels"] = json!({"autoscaling.gardener.cloud/eviction-requirements": "managed-by-controller"});
            metadata["annotations"] =
                json!({"eviction-requirements.autoscaling.gardener.cloud/downscale-restriction": "never"});
            policy["evictionRequirements"] =
                json!([{"resources": ["memory", "cpu"], "changeRequirement": "TargetHigherThanRequests"}]);
        }
        let containers = json!([{"containerName": PROGRAM, "controlledValues": "RequestsOnly"}, {"containerName": "*", "mode": "Off"}]);
        let spec = json!({
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name},
            "updatePolicy": policy,
            "resourcePolicy": {"containerPolicies": containers},
        });
        object(AUTOSCALER, &metadata, &spec)
    }

    fn prometheus(&self) -> &'static str {
        if self.is_garden() { "garden" } else { "shoot" }
    }

    fn for_prometheus(&self) -> Value {
        json!({"name": format!("{}-{}", self.prometheus(), self.name), "labels": {"prometheus": self.prometheus()}})
    }

    fn monitor(&self) -> Value {
        let (secrets, login) = (&self.values.secrets, format!("shoot-access-prometheus-{}", self.prometheus()));
        let ([login, token], [ca, certificate, _]) =
            (secrets.prometheus_token.or(&login, "token"), secrets.ca.or("ca"));
        let server = format!("{}.{}.svc", self.name, self.namespace);
        let kept = "^(rest_client_requests_total|process_max_fds|process_open_fds)$";
        let endpoint = json!({
            "port": "metrics",
            "scheme": "https",
            "tlsConfig": {"ca": {"secret": {"name": ca, "key": certificate}}, "serverName": server},
            "authorization": {"credentials": {"name": login, "key": token}},
            "relabelings": [{"action": "labelmap", "regex": "__meta_kubernetes_service_label_(.+)"}],
            "metricRelabelings": [{"action": "keep", "sourceLabels": ["__name__"], "regex": kept}],
        });
        object(
            MONITOR,
            &self.for_prometheus(),
            &json!({"selector": {"matchLabels": selector()}, "endpoints": [endpoint]}),
        )
    }

    /// One Prometheus may scrape many namespaces, and another cluster's pod must not stand in for this one.
    fn alert(&self) -> Value {
        let (name, namespace) = (&self.name, self.namespace);
        let (key, value) = if self.is_garden() { ("topology", "garden") } else { ("type", "seed") };
        let rule = json!({
            "alert": "KubeControllerManagerDown",
            "expr": format!(r#"absent(up{{job="{name}", namespace="{namespace}"}} == 1)"#),
            "for": "15m",
            "labels": {"service": PROGRAM, "severity": "critical", "visibility": "all", key: value},
            "annotations": {
                "summary": format!("No pod of {namespace}/{name} answers."),
                "description": "Until one does, its cluster's workloads get no new pods and nothing is cleaned up.",
            },
        });
        object(
            RULE,
            &self.for_prometheus(),
            &json!({"groups": [{"name": format!("{PROGRAM}.rules"), "rules": [rule]}]}),
        )
    }

    /// These have no namespace, and a hosting cluster has a pair for each cluster that it hosts. So the
    /// namespace is in their names, and the filter matches the log files of that namespace alone.
    fn logging(&self) -> [Value; 2] {
        let (name, namespace) = (&self.name, self.namespace);
        let metadata = |name: &str| json!({"name": name, "labels": {"fluentbit.gardener/type": "seed"}});
        let parser = format!("{name}-parser.{namespace}");
        let regex = json!({"regex": LOG_LINE, "timeKey": "time", "timeFormat": "%m%d %H:%M:%S.%L"});
        let filter = json!({
            "match": format!("kubernetes.*{name}-*_{namespace}_{PROGRAM}-*"),
            "filters": [{"parser": {"keyName": "log", "parser": parser, "reserveData": true}}],
        });
        [
            object(PARSER, &metadata(&parser), &json!({"regex": regex})),
            object(FILTER, &metadata(&format!("{name}.{namespace}")), &filter),
        ]
    }
}
