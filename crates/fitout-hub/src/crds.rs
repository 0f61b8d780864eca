//! The CustomResourceDefinitions of the hub's kinds, generated from their types.

mod rules;
mod structural;

use fitout_core::document::{self, schema_of};
use fitout_core::fleet::{AddonStatus, ClusterStatus, GROUP, InstallationSpec, InstallationStatus, VERSION};
use fitout_core::yaml;
use serde_json::{Value, json};

use crate::api::Kind;

pub fn crds() -> Vec<Value> {
    Kind::ALL.map(definition).into()
}

/// All of them, as one stream of documents.
pub fn as_yaml() -> String {
    crds().iter().map(|crd| format!("---\n{}", yaml::to_string(crd))).collect()
}

fn definition(kind: Kind) -> Value {
    let (resource, schema) = (kind.resource(), schema(kind));
    let mut version = json!({
        "name": VERSION,
        "served": true,
        "storage": true,
        "additionalPrinterColumns": columns(kind),
    });
    if schema["properties"].get("status").is_some() {
        version["subresources"] = json!({"status": {}});
    }
    if kind == Kind::Installation {
        version["selectableFields"] = json!([{"jsonPath": ".spec.addon"}, {"jsonPath": ".spec.cluster"}]);
    }
    version["schema"] = json!({"openAPIV3Schema": schema});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", resource.plural)},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": resource.kind,
                "listKind": format!("{}List", resource.kind),
                "singular": resource.kind.to_lowercase(),
                "plural": resource.plural,
                "categories": ["fitout"],
            },
            "versions": [version],
        },
    })
}

fn schema(kind: Kind) -> Value {
    let (description, spec, status) = match kind {
        Kind::Addon => (
            "An add-on, and the clusters of this namespace that are to have it.",
            document::Kind::Addon.spec_schema(),
            Some(schema_of::<AddonStatus>()),
        ),
        Kind::AddonVersion => {
            ("One version of an add-on in this namespace's catalog.", document::Kind::AddonVersion.spec_schema(), None)
        }
        Kind::Cluster => (
            "A cluster that this namespace's Addons may select.",
            document::Kind::Cluster.spec_schema(),
            Some(schema_of::<ClusterStatus>()),
        ),
        Kind::DeploymentConfig => {
            ("Settings for every pod of the add-ons that use it.", document::Kind::DeploymentConfig.spec_schema(), None)
        }
        Kind::Installation => (
            "One add-on on one cluster. Only the hub writes it.",
            schema_of::<InstallationSpec>(),
            Some(schema_of::<InstallationStatus>()),
        ),
    };
    let mut schema = json!({
        "description": description,
        "type": "object",
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": structural::of(spec, "", kind),
        },
    });
    match kind {
        // Server-side apply leaves null where it has removed the last field.
        Kind::Cluster | Kind::DeploymentConfig => schema["properties"]["spec"]["nullable"] = true.into(),
        _ => schema["required"] = json!(["spec"]),
    }
    if let Some(status) = status {
        schema["properties"]["status"] = structural::of(status, "status", kind);
        // To kstatus, an object with no status at all is ready.
        schema["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    }
    if kind == Kind::Addon {
        schema["x-kubernetes-validations"] = json!([rules::addon_name()]);
    }
    schema
}

fn columns(kind: Kind) -> Vec<Value> {
    const READY: &str = r#".status.conditions[?(@.type=="Ready")].status"#;
    const MESSAGE: &str = r#".status.conditions[?(@.type=="Ready")].message"#;
    type Columns = &'static [(&'static str, &'static str, &'static str)];
    let (usual, wide): (Columns, Columns) = match kind {
        Kind::Addon => (
            &[
                ("Ready", "string", READY),
                ("Status", "string", ".status.status"),
                ("Clusters", "integer", ".status.clusters.total"),
                ("Healthy", "integer", ".status.clusters.healthy"),
                ("Failed", "integer", ".status.clusters.failed"),
                ("Rollout", "string", ".status.rollout.phase"),
            ],
            &[("Updated", "integer", ".status.clusters.updated"), ("Message", "string", MESSAGE)],
        ),
        Kind::AddonVersion => (&[("Addon", "string", ".spec.name"), ("Version", "string", ".spec.version")], &[]),
        Kind::Cluster => (
            &[("Ready", "string", READY), ("Version", "string", ".status.version")],
            &[("Held-By", "string", ".status.heldBy.identity"), ("Message", "string", MESSAGE)],
        ),
        Kind::DeploymentConfig => (&[], &[]),
        Kind::Installation => (
            &[
                ("Addon", "string", ".spec.addon"),
                ("Cluster", "string", ".spec.cluster"),
                ("Ready", "string", READY),
                ("Status", "string", ".status.status"),
                ("Version", "string", ".status.version"),
            ],
            &[("Revision", "integer", ".status.revision"), ("Message", "string", MESSAGE)],
        ),
    };
    let usual = usual.iter().chain(&[("Age", "date", ".metadata.creationTimestamp")]).map(|column| (column, 0));
    usual
        .chain(wide.iter().map(|column| (column, 1)))
        .map(|((name, kind, path), priority)| json!({"name": name, "type": kind, "jsonPath": path, "priority": priority}))
        .collect()
}
