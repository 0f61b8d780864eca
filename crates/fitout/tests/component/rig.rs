//! A target cluster that has no controller manager, and its namespace on the hosting cluster that all tests share.

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use fitout_sandbox::{Options, Sandbox, Silent, Toolbox};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::support::place::{Place, Plane};
use crate::support::web::name_of;
use crate::support::{Ran, Running, Scene, block_on, eventually};

pub(crate) const DEPLOYMENT: &str = "deployment/kube-controller-manager";
pub(crate) const LEASE: &str = "lease/kube-controller-manager";
pub(crate) const SERVER: &str = "secret/kube-controller-manager-server";
pub(crate) const APPLY: &str = "apply . --cluster $ID";

/// It has the APIs of the autoscaler, of Prometheus and of fluent-bit.
static HOST: LazyLock<Plane> = LazyLock::new(|| {
    let place = Place::new(&Plane::start(), "host", "default");
    for (group, version, kind, scope) in [
        ("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler", "Namespaced"),
        ("monitoring.coreos.com", "v1", "ServiceMonitor", "Namespaced"),
        ("monitoring.coreos.com", "v1", "PrometheusRule", "Namespaced"),
        ("fluentbit.fluent.io", "v1alpha2", "ClusterParser", "Cluster"),
        ("fluentbit.fluent.io", "v1alpha2", "ClusterFilter", "Cluster"),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        place.apply(&format!(
            "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {plural}.{group}, annotations: {{api-approved.kubernetes.io: unapproved}}}}
spec:
  group: {group}
  names: {{kind: {kind}, plural: {plural}}}
  scope: {scope}
  versions:
    - name: {version}
      served: true
      storage: true
      schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}"
        ));
    }
    place.kubectl("wait --for condition=Established --timeout 120s crd --all");
    eventually("the kinds are listed", || place.kubectl("api-resources -o name").matches("fluentbit.").count() == 2);
    place.plane
});

pub(crate) struct Rig {
    /// Its `kube-system`, and the folder.
    pub target: Place,
    pub host: Place,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let hosting = std::thread::spawn(|| HOST.clone());
        let options = Options { controllers: false, audit: true, announce: false, ..Options::default() };
        let sandbox = block_on(Sandbox::start(&Toolbox::from_env().unwrap(), options, &Silent)).unwrap();
        let target = Place::new(&Plane::of(Arc::new(sandbox)), &Scene::offline().id, "kube-system");
        let host = Place::new(&hosting.join().unwrap(), &target.id, "klusterlet-$ID");
        host.create_namespace();

        let parts = [("target", &target), ("seed", &host)].map(|(name, place)| {
            let own = place.plane.kubeconfig(place.cluster().server_url(), place.cluster().admin_token(), "default");
            serde_json::from_str::<Value>(&own.replace("\"test\"", &format!("\"{name}\""))).unwrap()
        });
        let mut file = parts[0].clone();
        for list in ["contexts", "clusters", "users"] {
            file[list] = parts.iter().map(|part| part[list][0].clone()).collect();
        }
        let cluster = |metadata: Value, context: &str| json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": {"context": context}});
        target.write(".kubeconfig", &file.to_string());
        target.write("target.json", &cluster(json!({"name": "$ID", "annotations": hosted()}), "target").to_string());
        target.write("seed.json", &cluster(json!({"name": "seed"}), "seed").to_string());
        Self { target, host }
    }

    /// `values` is the inside of a flow map.
    pub(crate) fn declare(&self, values: &str) -> &Self {
        self.target.document("kcm", "component: kube-controller-manager", &format!("values: {{{values}}}"));
        self
    }

    pub(crate) fn fitout(&self, arguments: &str) -> Ran {
        self.target.fitout(arguments)
    }

    pub(crate) fn begin_apply(&self) -> Running {
        Running::of(&mut self.target.command(APPLY))
    }

    pub(crate) fn status(&self) -> Value {
        self.fitout("status -o json").ok().addon("kcm")
    }

    /// Returns the status that has it.
    pub(crate) fn until_issue(&self, text: &str) -> Value {
        let mut status = Value::Null;
        eventually(text, || {
            status = self.status();
            status["issues"].to_string().contains(text)
        });
        status
    }

    /// Writes the four Secrets under their usual names.
    pub(crate) fn give_secrets(&self) -> &Self {
        for name in ["ca", "ca-client", "ca-kubelet"] {
            self.give_authority(name);
        }
        self.give_secret("service-account-key", json!({"id_rsa": KeyPair::generate().unwrap().serialize_pem()}))
    }

    pub(crate) fn give_authority(&self, name: &str) -> &Self {
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let certificate = params.self_signed(&key).unwrap().pem();
        let bundle = self.target.cluster().ca_pem();
        self.give_secret(name, json!({"ca.crt": certificate, "ca.key": key.serialize_pem(), "bundle.crt": bundle}))
    }

    pub(crate) fn give_secret(&self, name: &str, data: Value) -> &Self {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
        self.host.apply(&secret.to_string());
        self
    }

    pub(crate) fn secret_text(&self, secret: &str, key: &str) -> String {
        let encoded = self.host.get(secret)["data"][key].take();
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
    }

    /// The Deployment's only pod, once that is of this generation and ready.
    pub(crate) fn pod(&self, generation: u64) -> Value {
        let mut pods = Vec::new();
        eventually("the Deployment has rolled out", || {
            let status = &self.host.get(DEPLOYMENT)["status"];
            pods = self.host.list("pod");
            let counts = ["replicas", "updatedReplicas", "availableReplicas"];
            status["observedGeneration"] == generation && counts.iter().all(|it| status[it] == 1) && pods.len() == 1
        });
        pods.remove(0)
    }

    pub(crate) fn pod_name(&self, generation: u64) -> String {
        name_of(&self.pod(generation)).to_owned()
    }

    /// Fitout's writes so far: all on the target, and on the host those that concern it.
    pub(crate) fn writes(&self) -> Vec<String> {
        let mut requests = self.target.cluster().audit_events().unwrap();
        requests.retain(|event| event.user_agent.starts_with("fitout/"));
        let writes = requests.into_iter().chain(self.host.requests()).filter(|it| it.is_write && !it.is_dry_run);
        writes.map(|event| format!("{} {}", event.verb, event.uri)).collect()
    }
}

pub(crate) fn hosted() -> Value {
    json!({
        "addon.open-cluster-management.io/enable-hosted-mode-addons": "true",
        "import.open-cluster-management.io/klusterlet-deploy-mode": "Hosted",
        "import.open-cluster-management.io/hosting-cluster-name": "seed",
    })
}
