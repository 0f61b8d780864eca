//! A folder with the Cluster `prod`, which is in a fake EKS of the test's own.

use std::ops::Deref;
use std::process::Command;

use serde_json::{Value, json};

use crate::fake::Fake;
use crate::support::{Ran, Scene};

pub(crate) const APPLY: &str = "apply . --cluster prod";
pub(crate) const PLAN: &str = "plan . --cluster prod --exit-code";
pub(crate) const NOTHING: [&str; 0] = [];

pub(crate) struct Site {
    scene: Scene,
    pub eks: Fake,
}

impl Deref for Site {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

pub(crate) fn role(name: &str) -> String {
    format!("arn:aws:iam::111122223333:role/{name}")
}

pub(crate) fn document(kind: &str, name: &str, spec: &str) -> String {
    format!("{{apiVersion: fitout.dev/v1alpha1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}")
}

pub(crate) fn crd_of_ack(service: &str, kind: &str) -> String {
    let (group, plural) = (format!("{service}.services.k8s.aws"), format!("{}s", kind.to_lowercase()));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": schema});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
    });
    crd.to_string()
}

impl Site {
    pub(crate) fn new() -> Self {
        let scene = Scene::new();
        let site = Self { eks: Fake::before(scene.cluster()), scene };
        site.cluster_spec("eks: {name: prod, region: eu-west-1}");
        site
    }

    pub(crate) fn cluster_spec(&self, spec: &str) -> &Self {
        self.write("cluster.yaml", &document("Cluster", "prod", spec));
        self
    }

    /// Writes the Addon `cni`. `version` may be empty, and `spec` holds further fields, in flow style.
    pub(crate) fn cni(&self, version: &str, spec: &str) -> &Self {
        let version = if version.is_empty() { String::new() } else { format!(", version: '{version}'") };
        self.write(
            "cni.yaml",
            &document("Addon", "cni", &format!("source: {{eks: {{name: vpc-cni{version}}}}}, {spec}")),
        );
        self
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = self.scene.command(arguments);
        self.eks.equip(&mut command);
        command
    }

    pub(crate) fn fitout(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// Applies the folder, and returns the operations that could change something in EKS.
    #[track_caller]
    pub(crate) fn apply(&self) -> Vec<&'static str> {
        self.eks.mutations_during(|| self.fitout(APPLY).ok())
    }

    pub(crate) fn status(&self) -> Value {
        self.fitout("status -o json").ok().addon("cni")
    }
}
