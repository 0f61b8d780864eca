//! Small manifests. `annotations` are the object's own, and `pod` its pod template's: the inside of a flow map.

pub(crate) fn config_map(name: &str, annotations: &str, data: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, annotations: {{{annotations}}}}}\ndata: {{{data}}}\n"
    )
}

pub(crate) fn deployment(name: &str, annotations: &str, pod: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}, annotations: {{{annotations}}}}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}, annotations: {{{pod}}}}}
    spec:
      containers:
        - name: main
          image: app:1
"
    )
}

pub(crate) fn job(name: &str, annotations: &str, pod: &str) -> String {
    format!(
        "apiVersion: batch/v1
kind: Job
metadata: {{name: {name}, annotations: {{{annotations}}}}}
spec:
  backoffLimit: 0
  template:
    metadata: {{annotations: {{{pod}}}}}
    spec:
      restartPolicy: Never
      containers: [{{name: main, image: 'job:1'}}]
"
    )
}

/// The kind `Widget` in the group `$ID.example.com`, whose spec has these properties.
pub(crate) fn widget_crd(properties: &str) -> String {
    format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.$ID.example.com}}
spec:
  group: $ID.example.com
  names: {{kind: Widget, plural: widgets}}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {{status: {{}}}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {{type: object, x-kubernetes-preserve-unknown-fields: true}}
            spec: {{type: object, properties: {{{properties}}}}}
"
    )
}

pub(crate) fn widget(name: &str, spec: &str) -> String {
    format!("apiVersion: $ID.example.com/v1\nkind: Widget\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

/// For `pod`: its containers never start.
pub(crate) const BROKEN: &str = "sandbox.fitout.dev/fail: ImagePullBackOff";
