//! Writing a kubeconfig for somebody else.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

/// The certificates that `config` trusts, unless those are the system's.
pub(crate) fn trusted_pem(config: &kube::Config) -> Option<String> {
    let encode = |der: &Vec<u8>| {
        let format = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        pem::encode_config(&pem::Pem::new("CERTIFICATE", der.clone()), format)
    };
    Some(config.root_cert.as_ref()?.iter().map(encode).collect())
}

pub fn server_of(config: &kube::Config) -> String {
    config.cluster_url.to_string().trim_end_matches('/').to_owned()
}

/// One that trusts what `config` trusts. `user` is a kubeconfig's stanza of that name.
pub fn kubeconfig(name: &str, config: &kube::Config, server: &str, namespace: Option<&str>, user: &Value) -> String {
    let set = |fields: &[(&str, Option<Value>)]| {
        Value::from_iter(fields.iter().filter_map(|(key, it)| Some((*key, it.clone()?))))
    };
    let cluster = set(&[
        ("certificate-authority-data", trusted_pem(config).map(|pem| STANDARD.encode(pem).into())),
        ("tls-server-name", config.tls_server_name.clone().map(Value::from)),
        ("insecure-skip-tls-verify", config.accept_invalid_certs.then_some(true.into())),
        ("server", Some(server.into())),
    ]);
    let context =
        set(&[("cluster", Some(name.into())), ("user", Some(name.into())), ("namespace", namespace.map(Value::from))]);
    fitout_core::yaml::to_string(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": context}],
    }))
}
