//! The reader of a `DeploymentConfig`'s spec.

use super::field::Field;
use super::record::record;
use super::{names, site};
use crate::config::Config;

pub(super) fn spec(field: &Field) -> Option<Config> {
    record(field, "{nodeSelector: {pool: system}}", |fields| {
        Some(Config {
            install_namespace: fields.optional("installNamespace", names::namespace),
            vars: fields.optional("vars", site::vars).unwrap_or_default(),
        })
    })
}
