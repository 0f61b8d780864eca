//! The readers of a `Cluster`'s spec, and of an Addon's `clusters`.

use super::field::{Field, boolean, list, parsed, text, values};
use super::record::record;
use super::{names, patches, requires};
use crate::selector::Selector;
use crate::site::{Cluster, Clusters, Override, Vars};

pub(super) fn cluster(field: &Field) -> Option<Cluster> {
    record(field, "{context: prod, vars: {region: eu-west-1}}", |fields| {
        Some(Cluster {
            context: fields.optional("context", text),
            vars: fields.optional("vars", vars).unwrap_or_default(),
            config_ref: fields.optional("configRef", names::object_name),
        })
    })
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
