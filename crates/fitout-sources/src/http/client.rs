//! Building an HTTP client from TLS and proxy settings.

use std::path::{Path, PathBuf};

use reqwest::{Certificate, Client, Identity, NoProxy, Proxy, redirect};

use super::describe;
use crate::error::{FetchError, Problem, Result};
use crate::logins::{Logins, tenant};
use crate::{address, limits};

/// Whom to trust beside the system's authorities, and who we are.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Tls {
    pub(crate) ca_bundle: Option<String>,
    pub(crate) ca_file: Option<PathBuf>,
    /// A certificate file and its key file.
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
    /// The same, from a Secret.
    pub(crate) identity_pem: Option<String>,
    pub(crate) skip_verify: bool,
}

impl Tls {
    pub(crate) fn trusting(ca_bundle: Option<&str>) -> Self {
        Self { ca_bundle: ca_bundle.map(str::to_owned), ..Self::default() }
    }
}

pub(super) fn build(tls: &Tls, logins: &Logins) -> Result<Client> {
    // This fails only if the program has chosen a provider already, and that one serves as well.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange; it is the one provider that we build")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let mut builder = Client::builder()
        .user_agent(concat!("fitout/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(limits::CONNECT)
        .read_timeout(limits::SILENCE)
        .timeout(limits::TRANSFER)
        // We follow redirects ourselves, to choose the credentials for each hop.
        .redirect(redirect::Policy::none())
        // Some servers label a .tgz `Content-Encoding: gzip`. Unpacking it would break its digest.
        .no_gzip()
        .no_deflate()
        .no_proxy()
        .tls_danger_accept_invalid_certs(tls.skip_verify);
    for proxy in proxies(logins)? {
        builder = builder.proxy(proxy);
    }
    if let Some(bundle) = &tls.ca_bundle {
        builder = builder.tls_certs_merge(certificates(bundle.as_bytes()).ok_or(Problem::CaBundle)?);
    }
    if let Some(file) = &tls.ca_file {
        let found = certificates(&read(file)?).ok_or_else(|| unusable(file, "it holds no PEM certificate"))?;
        builder = builder.tls_certs_merge(found);
    }
    if let Some((certificate, key)) = &tls.identity {
        let pem = [read(certificate)?, read(key)?].join(&b'\n');
        let identity = Identity::from_pem(&pem);
        builder = builder.identity(identity.map_err(|_| unusable(certificate, "it or its key is not valid PEM"))?);
    }
    if let Some(pem) = &tls.identity_pem {
        let identity = Identity::from_pem(pem.as_bytes());
        builder = builder.identity(identity.map_err(|_| tenant::unusable("its `tls.crt` or `tls.key` is not PEM"))?);
    }
    if logins.tenant().is_some() {
        builder = builder.dns_resolver(address::Resolver);
    }
    builder.build().map_err(|error| Problem::Settings { what: "TLS".to_owned(), reason: describe(error) }.into())
}

pub(crate) fn certificates(pem: &[u8]) -> Option<Vec<Certificate>> {
    Certificate::from_pem_bundle(pem).ok().filter(|found| !found.is_empty())
}

fn proxies(logins: &Logins) -> Result<Vec<Proxy>> {
    type Make = fn(String) -> reqwest::Result<Proxy>;
    let variable = |name: &str| logins.text(name).or_else(|| logins.text(&name.to_lowercase()));
    let exempt = variable("NO_PROXY").and_then(NoProxy::from_string);
    let kinds: [(_, Make); 3] = [("HTTPS_PROXY", Proxy::https), ("HTTP_PROXY", Proxy::http), ("ALL_PROXY", Proxy::all)];
    let mut proxies = Vec::new();
    for (name, make) in kinds {
        if let Some(url) = variable(name) {
            let invalid = |_| Problem::Settings { what: name.to_owned(), reason: "it is not a URL".to_owned() };
            proxies.push(make(url.to_owned()).map_err(invalid)?.no_proxy(exempt.clone()));
        }
    }
    Ok(proxies)
}

fn read(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).map_err(|error| unusable(file, error))
}

fn unusable(file: &Path, reason: impl ToString) -> FetchError {
    let what = format!("{}, which Helm's repositories.yaml names", file.display());
    Problem::Settings { what, reason: reason.to_string() }.into()
}
