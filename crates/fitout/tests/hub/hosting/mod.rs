//! Hosted mode. The Cluster `$ID` is the member `a`, and `b` and `c` can host it.

mod command_line;
mod on_hub;
mod placement;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::place::Place;
use crate::support::{Ran, tool};

const HOSTED: &str = "klusterlet-$ID";
const LOGIN: &str = "secret/web-managed-kubeconfig";

/// A controller, which may read the ConfigMaps beside it.
const WEB: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: web}
rules: [{apiGroups: [''], resources: [configmaps], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web}
subjects: [{kind: ServiceAccount, name: web}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: mounted}, data: {level: info}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: read-by-api}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 443}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      volumes: [{name: settings, configMap: {name: mounted}}]
      containers:
        - name: main
          image: app:1
          env: [{name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
";

/// The three annotations. With no `host`, a merge patch of them takes them away.
pub(crate) fn annotations(host: Option<&str>) -> Value {
    json!({
        "addon.open-cluster-management.io/enable-hosted-mode-addons": host.map(|_| "true"),
        "import.open-cluster-management.io/klusterlet-deploy-mode": host.map(|_| "Hosted"),
        "import.open-cluster-management.io/hosting-cluster-name": host,
    })
}

/// The Cluster documents.
fn clusters(host: Option<&str>) -> String {
    let cluster = |metadata: Value, context: &str| {
        let spec = json!({"context": context});
        format!(
            "---\n{}\n",
            json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": spec})
        )
    };
    let own = json!({"name": "$ID", "annotations": host.map_or(json!({}), |_| annotations(host))});
    cluster(own, "at-a") + &cluster(json!({"name": "b"}), "at-b") + &cluster(json!({"name": "c"}), "at-c")
}

pub(crate) fn text_of(secret: &Value, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

/// Runs kubectl as a hosted pod would, with the Secret mounted.
fn as_pod(host: &Place, arguments: &str) -> Ran {
    let secret = host.get(LOGIN);
    for key in secret["data"].as_object().unwrap().keys() {
        host.write(&format!(".mount/{key}"), &text_of(&secret, key));
    }
    Ran::of(
        &mut host.program(tool(fitout_sandbox::Tool::Kubectl), &format!("--kubeconfig .mount/kubeconfig {arguments}")),
    )
}

fn make_due(host: &Place) {
    host.patch(LOGIN, json!({"metadata": {"annotations": {"fitout.dev/renew-at": "2020-01-01T00:00:00Z"}}}));
}
