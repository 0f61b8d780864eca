//! The Deployment, and what it cannot run without.

use serde_json::{Value, json};

use super::command::{self, command};
use super::{Instance, PORT, PROGRAM, TARGET_NAMESPACE, selector};
use crate::grant::{Grant, Serving};
use crate::health::LEADER_LEASE;
use crate::version::Version;

/// The user of Kubernetes' own images.
const USER: u32 = 65532;

/// A Secret, with the file that each of its keys becomes.
struct Mount<'a> {
    volume: &'static str,
    folder: &'static str,
    secret: &'a str,
    files: Vec<(&'a str, &'static str)>,
}

impl Instance<'_> {
    pub(super) fn workload(&self, server: Option<&str>) -> Vec<Value> {
        let (name, namespace) = (&self.name, self.namespace);
        let [ca, certificate, private_key] = self.values.secrets.ca.or("ca").map(str::to_owned);
        let endings = [
            String::new(),
            format!(".{namespace}"),
            format!(".{namespace}.svc"),
            format!(".{namespace}.svc.cluster.local"),
        ];
        let names = endings.map(|ending| format!("{name}{ending}")).into();
        let serving = Grant::Certificate(Serving { ca, certificate, private_key, names });
        let access = Grant::Access {
            namespace: TARGET_NAMESPACE.to_owned(),
            account: PROGRAM.to_owned(),
            server: server.map(str::to_owned),
        };
        let (serving_name, access_name) = (format!("{name}-server"), format!("shoot-access-{name}"));
        let deployment = self.deployment(&self.mounts(&serving_name, &access_name));
        vec![serving.secret(&serving_name), access.secret(&access_name), self.service(), self.budget(), deployment]
    }

    /// Each names its keys, so that the private key of `ca` stays out of the pod.
    fn mounts<'a>(&'a self, serving: &'a str, access: &'a str) -> Vec<Mount<'a>> {
        let secrets = &self.values.secrets;
        let mount = |volume, folder, secret, files: &[_]| Mount { volume, folder, secret, files: files.to_vec() };
        let signer = |volume, folder, [secret, certificate, key]: [&'a str; 3]| {
            mount(volume, folder, secret, &[(certificate, "ca.crt"), (key, "ca.key")])
        };
        let [bundle, bundle_key] = secrets.ca_bundle.or(secrets.ca.or("ca")[0], "bundle.crt");
        let [accounts, accounts_key] = secrets.service_account_key.or("service-account-key", "id_rsa");
        let mut mounts = vec![
            mount("ca", command::CA, bundle, &[(bundle_key, "bundle.crt")]),
            signer("ca-client", command::CA_CLIENT, secrets.ca_client.or("ca-client")),
            mount("service-account-key", command::ACCOUNT_KEY, accounts, &[(accounts_key, "id_rsa")]),
            mount("server", command::SERVER, serving, &[("tls.crt", "tls.crt"), ("tls.key", "tls.key")]),
            mount("kubeconfig", command::ACCESS, access, &[("kubeconfig", "kubeconfig"), ("token", "token")]),
        ];
        if !self.values.is_workerless {
            mounts.push(signer("ca-kubelet", command::CA_KUBELET, secrets.ca_kubelet.or("ca-kubelet")));
        }
        mounts
    }

    fn deployment(&self, mounts: &[Mount]) -> Value {
        let values = &self.values;
        let volume = |mount: &Mount| {
            let items = Value::from_iter(mount.files.iter().map(|(key, path)| json!({"key": key, "path": path})));
            json!({"name": mount.volume, "secret": {"secretName": mount.secret, "defaultMode": 0o640, "items": items}})
        };
        let mut pod = json!({
            "automountServiceAccountToken": false,
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "fsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [self.container(mounts)],
            "volumes": Value::from_iter(mounts.iter().map(volume)),
        });
        if !values.priority_class_name.is_empty() {
            pod["priorityClassName"] = json!(values.priority_class_name);
        }
        let mut labels = selector();
        labels["gardener.cloud/role"] = "controlplane".into();
        let mut pod_labels = labels.clone();
        pod_labels["maintenance.gardener.cloud/restart"] = "true".into();
        pod_labels["networking.gardener.cloud/to-dns"] = "allowed".into();
        let to_api_server =
            format!("networking.resources.gardener.cloud/to-{}kube-apiserver-tcp-443", values.name_prefix);
        pod_labels[to_api_server] = "allowed".into();
        labels["high-availability-config.resources.gardener.cloud/type"] = "controller".into();
        labels["provider.extensions.gardener.cloud/mutated-by-controlplane-webhook"] = "true".into();
        let annotations = json!({LEADER_LEASE: format!("{TARGET_NAMESPACE}/{PROGRAM}")});
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": self.name, "labels": labels, "annotations": annotations},
            "spec": {
                "replicas": self.replicas(),
                "revisionHistoryLimit": 1,
                "selector": {"matchLabels": selector()},
                "template": {"metadata": {"labels": pod_labels}, "spec": pod},
            },
        })
    }

    fn container(&self, mounts: &[Mount]) -> Value {
        let probe = |period: u32, failures: u32| {
            let request = json!({"path": "/healthz", "port": PORT, "scheme": "HTTPS"});
            json!({"httpGet": request, "periodSeconds": period, "timeoutSeconds": 15, "failureThreshold": failures})
        };
        let mount = |it: &Mount| json!({"name": it.volume, "mountPath": it.folder, "readOnly": true});
        let release = self.version.to_string();
        let tag =
            format!("v{}{}", release.trim_start_matches('v'), if release.matches('.').count() < 2 { ".0" } else { "" });
        json!({
            "name": PROGRAM,
            "image": self.values.image.clone().unwrap_or_else(|| format!("registry.k8s.io/{PROGRAM}:{tag}")),
            "imagePullPolicy": "IfNotPresent",
            "command": command(self),
            "ports": [{"name": "metrics", "containerPort": PORT, "protocol": "TCP"}],
            "resources": {"requests": {"cpu": "10m", "memory": "30M"}},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            // Without the first two, a pod that cannot start would count as ready, and replace one that works.
            "startupProbe": probe(2, 60),
            "readinessProbe": probe(10, 2),
            "livenessProbe": probe(10, 2),
            "volumeMounts": Value::from_iter(mounts.iter().map(mount)),
        })
    }

    fn service(&self) -> Value {
        let scrapers = if self.is_garden() { "garden-scrape-targets" } else { "scrape-targets" };
        let allowed = format!("networking.resources.gardener.cloud/from-all-{scrapers}-allowed-ports");
        let annotations = json!({allowed: format!(r#"[{{"protocol":"TCP","port":{PORT}}}]"#)});
        let ports = json!([{"name": "metrics", "port": PORT, "protocol": "TCP"}]);
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": self.name, "labels": selector(), "annotations": annotations},
            "spec": {"type": "ClusterIP", "clusterIP": "None", "selector": selector(), "ports": ports},
        })
    }

    fn budget(&self) -> Value {
        let mut spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": selector()}});
        let runtime = self.values.runtime_version.as_deref().and_then(|text| Version::of_cluster(text).ok());
        if runtime.is_none_or(|version| version.minor() >= 26) {
            spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow".into();
        }
        let metadata = json!({"name": self.name, "labels": selector()});
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec})
    }
}
