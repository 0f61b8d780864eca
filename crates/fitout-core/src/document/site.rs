//! The readers of a `Cluster`'s spec, and of an Addon's `clusters`.

use std::time::Duration;

use super::field::{Field, boolean, list, parsed, text, values, word};
use super::record::record;
use super::{names, patches, requires};
use crate::addon::Timeout;
use crate::fleet::{AgentSpec, Amount, OnBreach, Rollout, Stage};
use crate::selector::Selector;
use crate::site::{Cluster, ClusterName, ClusterRef, Clusters, KubeconfigRef, Override, Vars};

pub(super) fn cluster(field: &Field) -> Option<Cluster> {
    record(field, "{context: prod, vars: {region: eu-west-1}}", |fields| {
        fields.exclude("agent", "kubeconfigSecretRef");
        fields.exclude("agent", "eks");
        Some(Cluster {
            eks: fields.optional("eks", super::eks::cluster),
            agent: fields.optional("agent", agent),
            context: fields.optional("context", text),
            vars: fields.optional("vars", vars).unwrap_or_default(),
            config_ref: fields.optional("configRef", names::object_name),
            kubeconfig_secret_ref: fields.optional("kubeconfigSecretRef", |field| {
                record(field, "{name: prod-kubeconfig}", |fields| {
                    let key = fields.optional("key", text);
                    Some(KubeconfigRef { key, name: fields.required("name", "prod-kubeconfig", names::object_name)? })
                })
            }),
            server: fields.optional("server", |field| super::source::url(field, &["https://"])),
            suspend: fields.optional("suspend", boolean).unwrap_or_default(),
        })
    })
}

fn agent(field: &Field) -> Option<AgentSpec> {
    let heartbeat = |field: &Field| match parsed::<Timeout>(field)? {
        often if often.0 < AgentSpec::SHORTEST_HEARTBEAT => field.fail("is too short", "write at least `1s`"),
        heartbeat => Some(heartbeat),
    };
    record(field, "{heartbeat: 10s}", |fields| {
        Some(AgentSpec {
            accepted: fields.optional("accepted", parsed),
            heartbeat: fields.optional("heartbeat", heartbeat),
        })
    })
}

pub(super) fn cluster_ref(field: &Field) -> Option<ClusterRef> {
    let name = |field: &Field| {
        record(field, "{name: prod}", |fields| {
            Some(ClusterName { name: fields.required("name", "prod", names::object_name)? })
        })
    };
    record(field, "{from: {name: prod}}", |fields| {
        Some(ClusterRef { from: fields.required("from", "{name: prod}", name)? })
    })
}

pub(super) fn rollout(field: &Field) -> Option<Rollout> {
    record(field, "{maxConcurrency: 25%, soak: 10m}", |fields| {
        Some(Rollout {
            stages: fields.optional("stages", list(stage)).unwrap_or_default(),
            max_concurrency: fields.optional("maxConcurrency", concurrency),
            max_failures: fields.optional("maxFailures", parsed),
            soak: fields.optional("soak", soak).flatten(),
            deadline: fields.optional("deadline", parsed),
            on_failure: fields.optional("onFailure", |field| {
                word(field, &[("Pause", OnBreach::Pause), ("Rollback", OnBreach::Rollback)])
            }),
        })
    })
}

fn stage(field: &Field) -> Option<Stage> {
    record(field, "{name: canary, selector: {matchLabels: {env: dev}}}", |fields| {
        let selector = fields.required("selector", "{matchLabels: {env: dev}}", selector);
        Some(Stage {
            name: fields.optional("name", names::label_value),
            max_concurrency: fields.optional("maxConcurrency", concurrency),
            soak: fields.optional("soak", soak).map(|soak| soak.unwrap_or(Timeout(Duration::ZERO))),
            selector: selector?,
        })
    })
}

fn soak(field: &Field) -> Option<Option<Timeout>> {
    if matches!(field.node.text(), Some("0" | "0s")) { Some(None) } else { parsed(field).map(Some) }
}

fn concurrency(field: &Field) -> Option<Amount> {
    match parsed(field)? {
        Amount::Count(0) | Amount::Percent(0) => {
            field.fail("would let no cluster change", "write at least 1, or use `fitout rollout pause`")
        }
        amount => Some(amount),
    }
}

pub(super) fn vars(field: &Field) -> Option<Vars> {
    let is_name = |text: &str| {
        text.len() <= 255
            && text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
    };
    let rule = "a variable's name has letters, digits, `_` and `-`, and starts with a letter or `_`";
    names::keyed(field, "{region: eu-west-1}", (is_name, rule), names::possibly_empty)
}

pub(super) fn clusters(field: &Field) -> Option<Clusters> {
    record(field, "{selector: {matchLabels: {env: prod}}}", |fields| {
        Some(Clusters {
            selector: fields.optional("selector", selector),
            overrides: fields.optional("overrides", list(override_)).unwrap_or_default(),
            rollout: fields.optional("rollout", rollout),
            prune: fields.optional("prune", boolean).unwrap_or_default(),
        })
    })
}

pub(super) fn selector(field: &Field) -> Option<Selector> {
    record(field, "{matchLabels: {env: prod}}", requires::selector)
}

fn override_(field: &Field) -> Option<Override> {
    record(field, "{selector: {matchLabels: {env: prod}}, values: {replicas: 3}}", |fields| {
        let selector = fields.required("selector", "{matchLabels: {env: prod}}", selector);
        Some(Override {
            version: fields.optional("version", parsed),
            enabled: fields.optional("enabled", boolean),
            values_files: fields.optional("valuesFiles", list(parsed)).unwrap_or_default(),
            values: fields.optional("values", values).unwrap_or_default(),
            patches: fields.optional("patches", list(patches::patch)).unwrap_or_default(),
            selector: selector?,
        })
    })
}
