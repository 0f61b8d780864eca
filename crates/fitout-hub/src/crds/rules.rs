//! What the API server checks beyond types, so that the commonest mistakes fail at `kubectl apply`.

use serde_json::{Value, json};

use crate::api::Kind;

pub(super) fn addon_name() -> Value {
    rule(
        "self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')",
        "an Addon's name has up to 63 lower-case letters, digits and `-`, with a letter or digit at each end",
    )
}

/// The server refuses a rule whose worst case it cannot bound, so some lists have a limit for its sake.
pub(super) fn limits(path: &str) -> Option<(&'static str, usize)> {
    match path {
        ".tags" => Some(("maxProperties", 50)),
        ".tags.*" => Some(("maxLength", 256)),
        ".requires" | ".health" | ".valuesFrom" | ".patches" | ".podIdentityAssociations" => {
            Some(("maxItems", 100_000))
        }
        _ => None,
    }
}

/// The CEL rules of the field at `path` in the spec.
pub(super) fn at(path: &str, kind: Kind) -> Vec<Value> {
    match (kind, path) {
        (Kind::Addon, "") => vec![
            // Only `dyn` reaches a field that has two forms.
            rule(
                "!(has(self.values) && has(dyn(self).configurationValues))",
                "keep one of `values` and `configurationValues`",
            ),
            exclusive("serviceAccountRoleARN", "serviceAccountRoleRef"),
            exclusive("clusterName", "clusters"),
            exclusive("clusterRef", "clusters"),
            exclusive("clusterName", "clusterRef"),
        ],
        (Kind::Addon, ".source") => vec![one_of(&["chart", "kustomize", "manifests", "catalog", "component", "eks"])],
        (Kind::Addon, ".podIdentityAssociations.*") => vec![one_of(&["roleARN", "roleRef"])],
        (Kind::AddonVersion, ".source") => vec![
            one_of(&["chart", "kustomize", "manifests", "component"]),
            rule("!has(self.catalog)", "an entry's source cannot be another catalog entry"),
            rule("!has(self.eks)", "an entry's source cannot be an EKS add-on"),
        ],
        (_, ".source.chart") => vec![rule(
            "[has(self.repo), has(self.name), has(self.version)].all(it, it != has(self.path))",
            "give either `path`, or `repo` with `name` and `version`",
        )],
        (_, ".source.manifests") => vec![
            one_of(&["path", "url", "inline"]),
            rule("has(self.url) == has(self.sha256)", "`url` and `sha256` go together"),
        ],
        (_, ".requires.*") => vec![rule(
            "[has(self.name), has(self.provides), has(self.cluster), \
             has(self.matchLabels) || has(self.matchExpressions)].exists_one(it, it)",
            "give exactly one of `name`, `provides`, `cluster` and a selector",
        )],
        (_, ".health.*") => vec![one_of(&["ready", "skip"])],
        (_, ".patches.*" | ".clusters.overrides.*.patches.*") => {
            vec![rule("has(dyn(self).patch) != has(self.path)", "give exactly one of `patch` and `path`")]
        }
        (_, ".valuesFrom.*") => vec![rule(
            "!(has(self.__namespace__) && has(self.from) && self.from == 'hub')",
            "`namespace` cannot go with `from: hub`: a hub reads only what is beside the Addon",
        )],
        (_, ".tags") => {
            vec![rule("self.all(key, size(key) >= 1 && size(key) <= 128)", "a tag's key has 1 to 128 characters")]
        }
        (Kind::Cluster, "") => vec![exclusive("agent", "kubeconfigSecretRef"), exclusive("agent", "eks")],
        (Kind::Cluster, ".eks") => vec![one_of(&["name", "ref"])],
        (Kind::Installation, ".addon" | ".cluster") => vec![rule("self == oldSelf", "cannot be changed")],
        _ => Vec::new(),
    }
}

fn rule(expression: &str, message: &str) -> Value {
    json!({"rule": expression, "message": message})
}

fn exclusive(first: &str, second: &str) -> Value {
    rule(&format!("!(has(self.{first}) && has(self.{second}))"), &format!("keep one of `{first}` and `{second}`"))
}

fn one_of(fields: &[&str]) -> Value {
    let present: Vec<_> = fields.iter().map(|field| format!("has(self.{field})")).collect();
    rule(
        &format!("[{}].exists_one(it, it)", present.join(", ")),
        &format!("give exactly one of `{}`", fields.join("`, `")),
    )
}
