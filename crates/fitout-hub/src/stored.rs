//! Reading the Secrets and ConfigMaps that lie beside an Addon.

use fitout_core::diagnostic::Diagnostic;
use fitout_core::values_from::{Holder, ValuesFrom};
use fitout_engine::load::SecretData;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::Error;

pub(crate) async fn secret(client: &Client, namespace: &str, name: &str) -> Result<Option<SecretData>, Error> {
    let secret = Api::<Secret>::namespaced(client.clone(), namespace).get_opt(name).await?;
    Ok(secret.map(|secret| secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()))
}

/// The object that `from` names.
pub(crate) async fn holder(client: &Client, namespace: &str, from: &ValuesFrom) -> Result<Option<Value>, Error> {
    let (client, name) = (client.clone(), &from.name);
    Ok(match from.kind {
        Holder::Secret => Api::<Secret>::namespaced(client, namespace).get_opt(name).await?.map(|it| json!(it)),
        Holder::ConfigMap => Api::<ConfigMap>::namespaced(client, namespace).get_opt(name).await?.map(|it| json!(it)),
    })
}

pub(crate) fn no_login(name: &str) -> Diagnostic {
    Diagnostic::new(format!("the Secret {name}, which `secretRef` names, does not exist"))
        .hint("create it beside the Addon")
}
