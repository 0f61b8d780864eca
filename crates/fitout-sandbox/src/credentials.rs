//! The keys, certificates and tokens of one sandbox. All are new each time.

use std::{
    io::{self, Write},
    net::Ipv4Addr,
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use fs_err::os::unix::fs::OpenOptionsExt;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use serde_json::json;

use crate::{ADMIN_USER, CONTEXT, Result};

pub(crate) const CA_FILE: &str = "ca.crt";
pub(crate) const SERVING_CERT_FILE: &str = "serving.crt";
pub(crate) const SERVING_KEY_FILE: &str = "serving.key";
pub(crate) const SIGNING_KEY_FILE: &str = "service-accounts.key";
pub(crate) const VERIFYING_KEY_FILE: &str = "service-accounts.pub";
pub(crate) const TOKEN_FILE: &str = "tokens.csv";

pub(crate) const CONTROLLER_MANAGER_USER: &str = "system:kube-controller-manager";
/// The simulated nodes, and whatever else the sandbox itself asks of the API server.
pub(crate) const SIMULATOR_USER: &str = "system:fitout-sandbox";

pub(crate) struct Credentials {
    pub(crate) ca_pem: String,
    ca_der: Vec<u8>,
    pub(crate) admin_token: String,
    pub(crate) controller_manager_token: String,
    simulator_token: String,
}

impl Credentials {
    /// Makes the credentials and writes the files that the control plane reads.
    pub(crate) fn create_in(folder: &Path) -> Result<Self> {
        let ca_key = KeyPair::generate()?;
        let mut ca_params = certificate_params("fitout-sandbox-ca", Vec::new())?;
        ca_params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca_params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        let ca = ca_params.self_signed(&ca_key)?;

        let serving_key = KeyPair::generate()?;
        let mut serving = certificate_params("kube-apiserver", vec!["127.0.0.1".into(), "localhost".into()])?;
        serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        serving.use_authority_key_identifier_extension = true;
        let serving = serving.signed_by(&serving_key, &Issuer::new(ca_params, ca_key))?;

        let credentials = Self {
            ca_pem: ca.pem(),
            ca_der: ca.der().to_vec(),
            admin_token: new_token(),
            controller_manager_token: new_token(),
            simulator_token: new_token(),
        };
        let tokens = [
            (&credentials.admin_token, ADMIN_USER),
            (&credentials.controller_manager_token, CONTROLLER_MANAGER_USER),
            (&credentials.simulator_token, SIMULATOR_USER),
        ];
        let signing_key = KeyPair::generate()?;
        for (name, content) in [
            (CA_FILE, ca.pem()),
            (SERVING_CERT_FILE, serving.pem()),
            (SERVING_KEY_FILE, serving_key.serialize_pem()),
            (SIGNING_KEY_FILE, signing_key.serialize_pem()),
            (VERIFYING_KEY_FILE, signing_key.public_key_pem()),
            (TOKEN_FILE, tokens.map(|(token, user)| format!("{token},{user},{user},system:masters\n")).concat()),
        ] {
            write_private(&folder.join(name), &content)?;
        }
        Ok(credentials)
    }

    pub(crate) fn write_kubeconfig(&self, path: &Path, port: u16, token: &str) -> io::Result<()> {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
            "clusters": [{"name": CONTEXT, "cluster": {
                "server": server_url(port),
                "certificate-authority-data": BASE64_STANDARD.encode(&self.ca_pem),
            }}],
            "users": [{"name": CONTEXT, "user": {"token": token}}],
        });
        write_private(path, &format!("{kubeconfig:#}\n"))
    }

    /// A client configuration that owes nothing to the environment: no kubeconfig and no proxy.
    pub(crate) fn simulator_config(&self, port: u16) -> io::Result<kube::Config> {
        let mut config = kube::Config::new(server_url(port).parse().map_err(io::Error::other)?);
        config.root_cert = Some(vec![self.ca_der.clone()]);
        config.auth_info.token = Some(self.simulator_token.clone().into());
        config.disable_compression = true;
        config.default_retry = false;
        Ok(config)
    }
}

pub(crate) fn server_url(port: u16) -> String {
    format!("https://{}:{port}", Ipv4Addr::LOCALHOST)
}

/// rcgen's default validity spans centuries, which suits a key that is deleted with its sandbox.
fn certificate_params(common_name: &str, hosts: Vec<String>) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}

fn new_token() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

fn write_private(path: &Path, content: &str) -> io::Result<()> {
    fs_err::File::options()
        .create(true)
        .truncate(true)
        .write(true)
        .mode(0o600)
        .open(path)?
        .write_all(content.as_bytes())
}
