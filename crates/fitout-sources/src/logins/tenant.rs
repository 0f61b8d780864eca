//! The login of a hub's tenant: the Secret that `source.secretRef` names, and nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::source::{Chart, Content, Manifests, Source};
use url::Url;

use super::registry::{Config, host_of};
use super::{Logins, RegistryLogin};
use crate::error::{FetchError, Problem, Result};
use crate::http::{Authorization, Tls};

/// The variables that say how the network is reached, and hold no login for a source.
const NETWORK: [&str; 7] =
    ["PATH", "HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const KEYS: &str = "`username` and `password`, `token`, `.dockerconfigjson`, `tls.crt` and `tls.key`, `ca.crt`, \
                    or `identity` and `known_hosts`";
pub(crate) const ADVICE: &str = "on a hub, the only login is the Secret that `source.secretRef` names";

/// Empty for a source with no `secretRef`.
#[derive(Default)]
pub(crate) struct Tenant {
    /// The source's own server, which alone is given `login` and `identity`. A chart may name any other.
    server: Option<Server>,
    login: Option<RegistryLogin>,
    /// A client certificate and its key, as PEM.
    identity: Option<String>,
    registries: Config,
    pub(crate) authority: Option<String>,
    pub(crate) ssh: Option<Ssh>,
}

pub(crate) struct Ssh {
    pub(crate) key: String,
    pub(crate) known_hosts: String,
}

#[derive(PartialEq)]
struct Server {
    has_tls: bool,
    /// With its port, unless that is the usual one.
    host: String,
}

impl Server {
    fn of(url: &Url) -> Option<Self> {
        let has_tls = matches!(url.scheme(), "https" | "oci");
        let port = url.port().filter(|port| *port != if has_tls { 443 } else { 80 });
        let host = format!("{}{}", url.host_str()?, port.map(|port| format!(":{port}")).unwrap_or_default());
        Some(Self { has_tls, host: host_of(&host.to_lowercase()).to_owned() })
    }
}

impl Logins {
    /// For a hub's tenant, who gets none of these logins, reads no repository on the disk and reaches no
    /// link-local address. Only proxies and trusted authorities carry over.
    #[must_use]
    pub fn for_tenant(&self) -> Self {
        let mut variables = self.variables.clone();
        variables.retain(|name, _| NETWORK.iter().any(|kept| name.eq_ignore_ascii_case(kept)));
        Self { variables, tenant: Some(Arc::default()) }
    }

    pub(crate) fn with_secret(&self, source: &Source, secret: &BTreeMap<String, Vec<u8>>) -> Result<Self> {
        Ok(Self { tenant: Some(Arc::new(Tenant::read(source, secret)?)), ..self.for_tenant() })
    }

    pub(crate) fn tenant(&self) -> Option<&Tenant> {
        self.tenant.as_deref()
    }
}

impl Tenant {
    fn read(source: &Source, secret: &BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let text = |keys: &[&str]| {
            let found = keys.iter().find_map(|key| secret.get(*key)).map(|bytes| String::from_utf8_lossy(bytes));
            // Files and `echo` leave a line break at the end.
            found.map(|text| text.trim_end_matches(['\r', '\n']).to_owned()).filter(|text| !text.is_empty())
        };
        let pair = |first: &[&str], second: &str| match (text(first), text(&[second])) {
            (None, None) => Ok(None),
            (Some(first), Some(second)) => Ok(Some((first, second))),
            _ => Err(unusable(format!("it has only one of `{}` and `{second}`", first[0]))),
        };
        let token = text(&["token", "bearerToken"]);
        if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(unusable("its `token` is not one word"));
        }
        let password =
            pair(&["username"], "password")?.map(|(user, password)| RegistryLogin::Password { user, password });
        let registries = text(&[".dockerconfigjson"]).map(|json| serde_json::from_str(&json)).transpose();
        let registries: Option<Config> = registries.map_err(|_| unusable("its `.dockerconfigjson` is not valid"))?;
        let has_registries = registries.is_some();
        let tenant = Self {
            server: address(source).and_then(|address| Server::of(&Url::parse(address).ok()?)),
            login: password.or(token.map(RegistryLogin::Bearer)),
            identity: pair(&["tls.crt"], "tls.key")?.map(|(certificate, key)| format!("{certificate}\n{key}\n")),
            registries: registries.unwrap_or_default(),
            authority: text(&["ca.crt"]),
            ssh: pair(&["identity", "ssh-privatekey"], "known_hosts")?
                .map(|(key, known_hosts)| Ssh { key, known_hosts }),
        };
        let has_keys = tenant.identity.is_some() || tenant.authority.is_some() || tenant.ssh.is_some();
        if tenant.login.is_none() && !has_registries && !has_keys {
            return Err(unusable(format!("it needs {KEYS}")));
        }
        Ok(tenant)
    }

    /// Credential helpers are never run.
    pub(crate) fn login(&self, url: &Url) -> Result<Option<RegistryLogin>> {
        let Some(server) = Server::of(url) else { return Ok(None) };
        match &self.login {
            Some(login) if self.server.as_ref() == Some(&server) => Ok(Some(login.clone())),
            _ if server.has_tls || self.server.as_ref() == Some(&server) => {
                self.registries.stored(&server.host).map_err(unusable)
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn authorization(&self, url: &Url) -> Result<Option<Authorization>> {
        Ok(self.login(url)?.as_ref().and_then(RegistryLogin::authorization))
    }

    pub(crate) fn identity(&self, url: &Url) -> Option<&String> {
        self.identity.as_ref().filter(|_| self.server == Server::of(url))
    }

    /// `tls`, with what the Secret adds for a request to `url`.
    pub(crate) fn tls(&self, url: &Url, tls: Tls) -> Tls {
        Tls { ca_bundle: self.trusting(tls.ca_bundle), identity_pem: self.identity(url).cloned(), ..tls }
    }

    pub(crate) fn trusting(&self, ca_bundle: Option<String>) -> Option<String> {
        ca_bundle.into_iter().chain(self.authority.clone()).reduce(|first, second| format!("{first}\n{second}"))
    }
}

fn address(source: &Source) -> Option<&str> {
    match (&source.git, &source.content) {
        (Some(git), _) => Some(&git.url),
        (_, Content::Chart(Chart::Repository { repo: url, .. }) | Content::Manifests(Manifests::Url { url, .. })) => {
            Some(url)
        }
        _ => None,
    }
}

pub(crate) fn unusable(reason: impl Into<String>) -> FetchError {
    Problem::Settings { what: "the Secret that `secretRef` names".to_owned(), reason: reason.into() }.into()
}
