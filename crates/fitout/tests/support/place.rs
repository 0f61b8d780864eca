//! One namespace of one control plane, as its administrator sees it.

use std::ops::Deref;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use fitout_sandbox::{Sandbox, Tool};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::process::TETHER;
use crate::support::{Ran, Scene, start_cluster, tool};

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A control plane, and a client that is far cheaper than kubectl.
#[derive(Clone)]
pub(crate) struct Plane {
    pub sandbox: Arc<Sandbox>,
    client: reqwest::Client,
}

impl Plane {
    pub(crate) fn start() -> Self {
        Self::of(start_cluster())
    }

    pub(crate) fn of(sandbox: Arc<Sandbox>) -> Self {
        let authority = reqwest::Certificate::from_pem(sandbox.ca_pem().as_bytes()).unwrap();
        let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only([authority]);
        Self { sandbox, client: client.build().unwrap() }
    }

    /// The status code and the answer.
    pub(crate) fn request(&self, method: Method, uri: &str, media: &str, body: &Value) -> (u16, Value) {
        let request = self.client.request(method, format!("{}{uri}", self.sandbox.server_url()));
        let request = request.bearer_auth(self.sandbox.admin_token()).header(CONTENT_TYPE, media);
        let request = if body.is_null() { request } else { request.body(body.to_string()) };
        RUNTIME.block_on(async {
            let answer = request.send().await.unwrap();
            (answer.status().as_u16(), answer.json().await.unwrap_or_default())
        })
    }

    /// A kubeconfig that reaches it at `server`.
    pub(crate) fn kubeconfig(&self, server: &str, token: &str, namespace: &str) -> String {
        let authority = BASE64_STANDARD.encode(self.sandbox.ca_pem());
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority-data": authority}}],
            "users": [{"name": "test", "user": {"token": token}}],
        });
        config.to_string()
    }
}

/// Objects are named as kubectl names them, in the singular: `configmap/settings`. `$ID` works everywhere.
pub(crate) struct Place {
    pub plane: Plane,
    pub namespace: String,
    scene: Scene,
}

impl Deref for Place {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Place {
    pub(crate) fn new(plane: &Plane, id: &str, namespace: &str) -> Self {
        let mut scene = Scene::on(plane.sandbox.clone());
        scene.id = id.to_owned();
        let (namespace, sandbox) = (scene.expand(namespace), &plane.sandbox);
        scene.write(".kubeconfig", &plane.kubeconfig(sandbox.server_url(), sandbox.admin_token(), &namespace));
        Self { plane: plane.clone(), namespace, scene }
    }

    /// Another namespace of the same control plane, with a folder of its own.
    pub(crate) fn within(&self, namespace: &str) -> Self {
        Self::new(&self.plane, &self.id, namespace)
    }

    /// Fitout, with this namespace as its context's and the record in its usual place.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_fitout"), arguments);
        command.env("KUBECONFIG", self.path().join(".kubeconfig"));
        command
    }

    /// Fitout as if it were a pod here that has this token, for a [`crate::support::process::Process`].
    pub(crate) fn daemon(&self, token: &str) -> Command {
        let _ = [Tool::Helm, Tool::Kustomize].map(tool);
        // This folder goes with the control plane, even if nothing is ever dropped.
        let sandbox = &self.plane.sandbox;
        let home = tempfile::tempdir_in(sandbox.kubeconfig().parent().unwrap()).unwrap().keep();
        let kubeconfig = self.plane.kubeconfig(sandbox.server_url(), token, "fitout-system");
        std::fs::write(home.join("kubeconfig"), kubeconfig).unwrap();
        let mut command = self.program("/bin/sh", "-c");
        command.args([TETHER, "fitout", env!("CARGO_BIN_EXE_fitout")]).current_dir(&home);
        command.env("KUBECONFIG", home.join("kubeconfig")).env("HOME", &home).env("TMPDIR", &home);
        command
    }

    pub(crate) fn fitout(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    #[track_caller]
    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        self.scene.kubectl(&format!("-n {} {arguments}", self.namespace))
    }

    /// The live object, or null.
    #[track_caller]
    pub(crate) fn get(&self, object: &str) -> Value {
        let answer = self.plane.request(Method::GET, &self.uri(object), "application/json", &Value::Null);
        if answer.0 == 404 { Value::Null } else { accepted(answer) }
    }

    #[track_caller]
    pub(crate) fn exists(&self, object: &str) -> bool {
        !self.get(object).is_null()
    }

    /// All objects of a kind, which may be followed by `?labelSelector=...`.
    #[track_caller]
    pub(crate) fn list(&self, kind: &str) -> Vec<Value> {
        self.get(kind)["items"].as_array().cloned().unwrap_or_default()
    }

    /// Applies YAML documents on the server, so that a field which the last call had and this one lacks goes.
    #[track_caller]
    pub(crate) fn apply(&self, documents: &str) -> &Self {
        for document in fitout_core::yaml::read("test.yaml", self.expand(documents).as_bytes()) {
            accepted(self.offer(&document.unwrap().value));
        }
        self
    }

    /// Applies one object, which the API server may refuse.
    pub(crate) fn offer(&self, object: &Value) -> (u16, Value) {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let namespace = text("/metadata/namespace").unwrap_or(&self.namespace);
        let all = collection(text("/apiVersion").unwrap(), &text("/kind").unwrap().to_lowercase(), namespace);
        let uri = format!("{all}/{}?fieldManager=test&force=true", text("/metadata/name").unwrap());
        self.plane.request(Method::PATCH, &uri, "application/apply-patch+yaml", object)
    }

    /// A merge patch, by the field manager `editor`.
    #[track_caller]
    pub(crate) fn patch(&self, object: &str, patch: Value) -> &Self {
        let uri = format!("{}?fieldManager=editor", self.uri(object));
        let patch = serde_json::from_str(&self.expand(&patch.to_string())).unwrap();
        accepted(self.plane.request(Method::PATCH, &uri, "application/merge-patch+json", &patch));
        self
    }

    /// Does not wait for finalizers.
    #[track_caller]
    pub(crate) fn delete(&self, object: &str) -> &Self {
        accepted(self.plane.request(Method::DELETE, &self.uri(object), "application/json", &Value::Null));
        self
    }

    pub(crate) fn create_namespace(&self) -> &Self {
        self.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {}}}}}", self.namespace))
    }

    /// A token for a new administrator, whom the audit log calls `system:serviceaccount:kube-system:NAME`.
    pub(crate) fn administrator(&self, name: &str) -> String {
        let system = self.within("kube-system");
        system.apply(&format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: {name}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}}
subjects: [{{kind: ServiceAccount, name: {name}, namespace: kube-system}}]"
        ));
        let uri = system.uri(&format!("serviceaccount/{name}/token"));
        let request = json!({"spec": {"expirationSeconds": 86400}});
        let answer = accepted(self.plane.request(Method::POST, &uri, "application/json", &request));
        answer["status"]["token"].as_str().unwrap().to_owned()
    }

    fn uri(&self, object: &str) -> String {
        let object = self.expand(object);
        let (kind, rest) = object.split_at(object.find(['/', '?']).unwrap_or(object.len()));
        let version = match kind {
            "addon" | "addonversion" | "cluster" | "deploymentconfig" | "installation" => "fitout.dev/v1alpha1",
            "deployment" | "daemonset" | "statefulset" => "apps/v1",
            "job" => "batch/v1",
            "lease" => "coordination.k8s.io/v1",
            "role" | "rolebinding" | "clusterrole" | "clusterrolebinding" => "rbac.authorization.k8s.io/v1",
            "customresourcedefinition" => "apiextensions.k8s.io/v1",
            "configmap" | "event" | "namespace" | "pod" | "secret" | "service" | "serviceaccount" => "v1",
            _ => panic!("`{kind}` is not in this table; add it, or use kubectl"),
        };
        collection(version, kind, &self.namespace) + rest
    }
}

fn collection(version: &str, kind: &str, namespace: &str) -> String {
    let root = if version.contains('/') { "apis" } else { "api" };
    match kind {
        "namespace" | "clusterrole" | "clusterrolebinding" | "customresourcedefinition" => {
            format!("/{root}/{version}/{kind}s")
        }
        _ => format!("/{root}/{version}/namespaces/{namespace}/{kind}s"),
    }
}

#[track_caller]
fn accepted((code, answer): (u16, Value)) -> Value {
    assert!(code < 300, "the API server answered {code}: {}", answer["message"]);
    answer
}
