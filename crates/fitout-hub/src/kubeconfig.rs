//! Where a Cluster's kubeconfig is.

use fitout_core::diagnostic::Diagnostic;
use fitout_engine::load::SecretData;
use fitout_engine::{Access, Untrusted};
use serde_json::Value;

/// By default, the name that Cluster API gives it.
pub(crate) fn secret_name(cluster: &str, spec: &Value) -> String {
    spec["kubeconfigSecretRef"]["name"].as_str().map_or_else(|| format!("{cluster}-kubeconfig"), str::to_owned)
}

/// Where the spec names no key, it takes a usual one or the only one.
pub(crate) fn access(secret: &str, mut data: SecretData, spec: &Value) -> Result<Access, Diagnostic> {
    let only = data.keys().next().filter(|_| data.len() == 1).map(String::as_str);
    let usual = ["value", "kubeconfig"].into_iter().find(|key| data.contains_key(*key));
    let key = spec["kubeconfigSecretRef"]["key"].as_str().or(usual).or(only).unwrap_or("value").to_owned();
    let lacking = || Diagnostic::new(format!("the Secret {secret} has no key `{key}`"));
    let file = data.remove(&key).ok_or_else(|| lacking().hint("name the right one in `kubeconfigSecretRef.key`"))?;
    Ok(Access { untrusted: Some(Untrusted(file.into())), ..Access::default() })
}

pub(crate) fn check_pushed(spec: &Value) -> Result<(), Diagnostic> {
    match spec["agent"] {
        Value::Null => Ok(()),
        _ => Err(Diagnostic::new("it has an agent, and cannot be reached from the hub")),
    }
}
