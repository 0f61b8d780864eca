//! Registry logins, in the `config.json` format that Helm and Docker share.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;

use super::Logins;
use crate::error::{Problem, Result};
use crate::http::Authorization;
use crate::limits;

#[derive(Clone)]
pub(crate) enum RegistryLogin {
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token, such as `az acr login` leaves.
    IdentityToken(String),
    /// A token that is sent as it is.
    Bearer(String),
}

impl RegistryLogin {
    pub(crate) fn authorization(&self) -> Option<Authorization> {
        match self {
            Self::Password { user, password } => Some(Authorization::basic(user, password)),
            Self::Bearer(token) => Some(Authorization::bearer(token)),
            Self::IdentityToken(_) => None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Config {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: String,
}

impl Config {
    /// The login that the file itself holds.
    pub(super) fn stored(&self, server: &str) -> Result<Option<RegistryLogin>, String> {
        let Some(auths) = &self.auths else { return Ok(None) };
        let by_host = || auths.iter().find(|(key, _)| host_of(key) == host_of(server)).map(|(_, entry)| entry);
        let Some(entry) = auths.get(server).or_else(by_host) else { return Ok(None) };
        if !entry.identitytoken.is_empty() {
            return Ok(Some(RegistryLogin::IdentityToken(entry.identitytoken.clone())));
        }
        if !entry.auth.is_empty() {
            let invalid = || format!("`auth` for {server} is not `user:password` in base64");
            return decode(&entry.auth).map(Some).ok_or_else(invalid);
        }
        let login = RegistryLogin::Password { user: entry.username.clone(), password: entry.password.clone() };
        Ok((!entry.username.is_empty()).then_some(login))
    }
}

impl Logins {
    /// The login for `host` (with its port, if any): Helm's, or else Docker's.
    pub(crate) async fn registry(&self, host: &str) -> Result<Option<RegistryLogin>> {
        // Both programs file Docker Hub under its old address.
        let server = if host == "registry-1.docker.io" { "https://index.docker.io/v1/" } else { host };
        let docker = self.path("DOCKER_CONFIG").or_else(|| Some(self.path("HOME")?.join(".docker")));
        let helm = self.helm_file("HELM_REGISTRY_CONFIG", "registry/config.json");
        for file in [helm, docker.map(|folder| folder.join("config.json"))].into_iter().flatten() {
            if let Some(login) = self.look_in(&file, server).await? {
                return Ok(Some(login));
            }
        }
        Ok(None)
    }

    async fn look_in(&self, file: &Path, server: &str) -> Result<Option<RegistryLogin>> {
        let Some(bytes) = super::read(file).await? else { return Ok(None) };
        let config: Config =
            serde_json::from_slice(&bytes).map_err(|error| super::malformed(file, error.line() as u64))?;
        let helper = config.cred_helpers.as_ref().and_then(|all| all.get(server)).or(config.creds_store.as_ref());
        if let Some(helper) = helper.filter(|helper| !helper.is_empty())
            && let Some(login) = self.ask_helper(helper, server).await?
        {
            return Ok(Some(login));
        }
        config.stored(server).map_err(|reason| super::unusable(file, reason))
    }

    async fn ask_helper(&self, helper: &str, server: &str) -> Result<Option<RegistryLogin>> {
        let program = format!("docker-credential-{helper}");
        let failed = |reason: String| Problem::Settings { what: format!("`{program}`"), reason };
        let ask = async {
            let mut child = self.command(&program).arg("get").stdin(Stdio::piped()).spawn()?;
            if let Some(mut stdin) = child.stdin.take() {
                // A helper may answer, or fail, without reading. Its exit status tells.
                let _ = stdin.write_all(server.as_bytes()).await;
            }
            child.wait_with_output().await
        };
        let output = tokio::time::timeout(limits::SILENCE, ask)
            .await
            .map_err(|_| failed("it did not answer in time".to_owned()))?
            .map_err(|cause| Problem::Program { program: program.clone(), cause })?;
        // What a helper prints is never quoted: it may be the secret.
        if !output.status.success() {
            if String::from_utf8_lossy(&output.stdout).contains("credentials not found") {
                return Ok(None);
            }
            let reason = format!("it failed ({}); `echo {server} | {program} get` shows why", output.status);
            return Err(failed(reason).into());
        }
        let HelperAnswer { username, secret } =
            serde_json::from_slice(&output.stdout).map_err(|_| failed("its answer is not a login".to_owned()))?;
        Ok(match username.as_str() {
            _ if secret.is_empty() => None,
            "<token>" => Some(RegistryLogin::IdentityToken(secret)),
            _ => Some(RegistryLogin::Password { user: username, password: secret }),
        })
    }
}

fn decode(auth: &str) -> Option<RegistryLogin> {
    let text = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(auth.trim_end_matches('=')).ok()?).ok()?;
    let (user, password) = text.split_once(':')?;
    Some(RegistryLogin::Password { user: user.to_owned(), password: password.to_owned() })
}

/// Older logins are filed under a whole URL.
pub(super) fn host_of(key: &str) -> &str {
    let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
    match rest.split_once('/').map_or(rest, |(host, _)| host) {
        "docker.io" | "registry-1.docker.io" => "index.docker.io",
        host => host,
    }
}
