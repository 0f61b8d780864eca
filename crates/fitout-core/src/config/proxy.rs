//! The HTTP proxy of a site, and the certificate authority that it signs with.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::edit::{Fields, map_at, put_named};
use super::serde_as_str;
use crate::json::Lenient;

/// The bundle travels in this annotation of the pod, and the downward API makes a file of it. So a hook
/// needs no ConfigMap to be there before it, and a changed bundle is a changed template.
const CA_ANNOTATION: &str = "fitout.dev/proxy-ca";
const CA_VOLUME: &str = "fitout-proxy-ca";
const CA_FOLDER: &str = "/etc/fitout-proxy-ca";
const CA_FILE: &str = "ca.crt";
/// Half of what Kubernetes allows all of a pod's annotations.
const LARGEST_BUNDLE: usize = 128 * 1024;
/// Where Go looks for roots unless `SSL_CERT_DIR` is set.
const SYSTEM_FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

/// Proxy variables for every container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Proxy {
    /// The proxy for HTTP, such as `http://proxy.example.com:3128`. An empty string means none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http_proxy: Option<ProxyUrl>,
    /// The proxy for HTTPS. An empty string means none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub https_proxy: Option<ProxyUrl>,
    /// Hosts, domains and address ranges to reach directly, with commas between them. Include `.svc` and
    /// the range of the cluster's Services.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_proxy: Option<String>,
    /// Certificates to trust besides the system's: PEM, plain or in base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<CaBundle>,
}

/// It may hold a password.
#[derive(Clone, PartialEq)]
pub struct ProxyUrl(String);

#[derive(Clone, Debug, PartialEq)]
pub struct CaBundle(String);

#[derive(Debug, thiserror::Error)]
#[error("write a URL like `http://proxy.example.com:3128`, with any `/`, `?`, `#` or space in a login percent-encoded")]
pub struct InvalidProxyUrl;

#[derive(Debug, thiserror::Error)]
pub enum InvalidCaBundle {
    #[error("give the certificates themselves, from `-----BEGIN CERTIFICATE-----` on, plain or in base64")]
    NoCertificate,
    #[error("take the private key out: everybody who can read a pod can read the bundle")]
    PrivateKey,
    #[error("it is over 128 KiB: give only the proxy's own authority, since the system's roots stay trusted")]
    TooLarge,
}

impl Proxy {
    pub(super) fn over(self, beneath: Self) -> Self {
        Self {
            http_proxy: self.http_proxy.or(beneath.http_proxy),
            https_proxy: self.https_proxy.or(beneath.https_proxy),
            no_proxy: self.no_proxy.or(beneath.no_proxy),
            ca_bundle: self.ca_bundle.or(beneath.ca_bundle),
        }
    }

    fn servers(&self) -> impl Iterator<Item = (&'static str, &ProxyUrl)> {
        let both = [("HTTP_PROXY", &self.http_proxy), ("HTTPS_PROXY", &self.https_proxy)];
        both.into_iter().filter_map(|(name, url)| Some((name, url.as_ref().filter(|url| !url.0.is_empty())?)))
    }

    pub(super) fn has_server(&self) -> bool {
        self.servers().next().is_some()
    }

    fn exclusions(&self) -> impl Iterator<Item = &str> {
        entries(self.no_proxy.as_deref().unwrap_or_default())
    }

    fn pem(&self) -> Option<&str> {
        self.ca_bundle.as_ref().map(CaBundle::as_str).filter(|pem| !pem.is_empty())
    }

    pub(super) fn chart_values(&self) -> BTreeMap<&'static str, &str> {
        let others = [("NO_PROXY", self.no_proxy.as_deref()), ("PROXY_CA_BUNDLE", self.pem())];
        let others = others.into_iter().filter_map(|(name, value)| Some((name, value.filter(|it| !it.is_empty())?)));
        self.servers().map(|(name, url)| (name, url.as_str())).chain(others).collect()
    }

    /// The texts to mask, so that no password is printed.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.servers().filter_map(|(_, url)| url.secret())
    }

    /// Which of the cluster's own addresses would be reached through the proxy.
    pub fn gaps(&self, api_server: Option<IpAddr>) -> Vec<String> {
        let is_covered = |covers: &dyn Fn(&str) -> bool| self.exclusions().any(|entry| entry == "*" || covers(entry));
        let services = Some(".svc").filter(|_| !is_covered(&|entry| matches!(entry, ".svc" | "svc" | "*.svc")));
        // The kubelet fills this in.
        let is_named = is_covered(&|entry| entry == "$(KUBERNETES_SERVICE_HOST)");
        let api_server = api_server.filter(|address| !is_named && !is_covered(&|entry| includes(entry, *address)));
        services.map(str::to_owned).into_iter().chain(api_server.map(|address| address.to_string())).collect()
    }

    /// Gives a pod the file that `configure` mounts.
    pub(super) fn add_volume(&self, template: &mut Fields) {
        let Some(pem) = self.pem() else { return };
        if let Some(annotations) = map_at(template, &["metadata", "annotations"]) {
            annotations.insert(CA_ANNOTATION.to_owned(), pem.into());
        }
        let field = json!({"apiVersion": "v1", "fieldPath": format!("metadata.annotations['{CA_ANNOTATION}']")});
        let volume = json!({"name": CA_VOLUME, "downwardAPI": {"items": [{"path": CA_FILE, "fieldRef": field}]}});
        map_at(template, &["spec"]).into_iter().for_each(|pod| put_named(pod, "volumes", volume.clone()));
    }

    /// Programs differ in which letter case they read, so a container gets both.
    pub(super) fn configure(&self, container: &mut Fields) {
        let sets_exclusions = self.has_server() && self.exclusions().next().is_some();
        let looked_up = if sets_exclusions { set_aside_exclusions(container) } else { Vec::new() };
        let own = |name: &str| {
            let variable = container.get("env")?.items().iter().find(|variable| variable["name"] == name)?;
            variable["value"].as_str().filter(|value| !value.is_empty())
        };
        let mut variables: Vec<_> = self.servers().map(|(name, url)| (name.to_owned(), url.0.clone())).collect();
        // A chart knows which of its own addresses must stay direct.
        let mut direct: Vec<_> = self.exclusions().collect();
        for entry in ["NO_PROXY", "no_proxy"]
            .into_iter()
            .filter_map(own)
            .flat_map(entries)
            .chain(looked_up.iter().map(String::as_str))
        {
            direct.extend((!direct.contains(&entry)).then_some(entry));
        }
        if sets_exclusions {
            variables.push(("NO_PROXY".to_owned(), direct.join(",")));
        }
        variables.extend(variables.clone().into_iter().map(|(name, value)| (name.to_lowercase(), value)));
        if self.pem().is_some() {
            // `SSL_CERT_FILE` would replace the system's roots, where these two add to them.
            let folders = own("SSL_CERT_DIR").unwrap_or(SYSTEM_FOLDERS).split(':').filter(|it| *it != CA_FOLDER);
            variables.push(("SSL_CERT_DIR".to_owned(), folders.chain([CA_FOLDER]).collect::<Vec<_>>().join(":")));
            if own("NODE_EXTRA_CA_CERTS").is_none() {
                variables.push(("NODE_EXTRA_CA_CERTS".to_owned(), format!("{CA_FOLDER}/{CA_FILE}")));
            }
            put_named(container, "volumeMounts", json!({"name": CA_VOLUME, "mountPath": CA_FOLDER, "readOnly": true}));
        }
        for (name, value) in variables {
            put_named(container, "env", json!({"name": name, "value": value}));
        }
    }
}

/// Renames the exclusions that come from `valueFrom`, and returns the references that the kubelet expands to them.
fn set_aside_exclusions(container: &mut Fields) -> Vec<String> {
    let Some(variables) = container.get_mut("env").and_then(|env| env.as_array_mut()) else { return Vec::new() };
    let is_looked_up = |it: &mut serde_json::Value| {
        matches!(it["name"].text(), "NO_PROXY" | "no_proxy") && it["valueFrom"].is_object()
    };
    let (mut own, mut references) = (variables.extract_if(.., is_looked_up).collect::<Vec<_>>(), Vec::new());
    for variable in &mut own {
        variable["name"] = format!("FITOUT_OWN_{}", variable["name"].text()).into();
        references.push(format!("$({})", variable["name"].text()));
    }
    // A reference sees only the variables before it.
    variables.splice(..0, own);
    references
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// Whether `entry` is the address, or a range that has it.
fn includes(entry: &str, address: IpAddr) -> bool {
    entry.parse::<IpNet>().is_ok_and(|range| range.contains(&address))
        || entry.parse() == Ok(address)
        || entry.parse() == Ok(SocketAddr::new(address, 443))
}

impl ProxyUrl {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The password, or as much around it as it takes to tell it from other text.
    fn secret(&self) -> Option<String> {
        const DISTINCT: usize = 8;
        let login = self.0.split_once("://")?.1.rsplit_once('@')?.0;
        // A login with no colon is a token.
        let password = login.split_once(':').map_or(login, |(_, password)| password);
        Some(if password.len() >= DISTINCT { password.to_owned() } else { format!("://{login}@") })
    }
}

impl fmt::Debug for ProxyUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.rsplit('@').next().unwrap_or_default())
    }
}

impl FromStr for ProxyUrl {
    type Err = InvalidProxyUrl;

    fn from_str(text: &str) -> Result<Self, InvalidProxyUrl> {
        let is_url = text.split_once("://").is_some_and(|(scheme, rest)| {
            let authority = rest.strip_suffix('/').unwrap_or(rest);
            let server = authority.rsplit('@').next().unwrap_or_default();
            let (host, port) = server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, "80"));
            matches!(scheme, "http" | "https" | "socks5" | "socks5h")
                && !authority.contains(|c: char| !c.is_ascii_graphic() || "/?#".contains(c))
                && !host.is_empty()
                && port.parse::<u16>().is_ok()
        });
        (is_url || text.is_empty()).then(|| Self(text.to_owned())).ok_or(InvalidProxyUrl)
    }
}

impl CaBundle {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for CaBundle {
    type Err = InvalidCaBundle;

    fn from_str(text: &str) -> Result<Self, InvalidCaBundle> {
        let decoded = STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
        let pem = decoded.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| text.to_owned());
        let has_certificate =
            ["BEGIN", "END"].iter().all(|mark| pem.contains(&format!("-----{mark} CERTIFICATE-----")));
        match () {
            () if pem.contains("PRIVATE KEY-----") => Err(InvalidCaBundle::PrivateKey),
            () if !has_certificate && !text.is_empty() => Err(InvalidCaBundle::NoCertificate),
            () if pem.len() > LARGEST_BUNDLE => Err(InvalidCaBundle::TooLarge),
            () => Ok(Self(pem)),
        }
    }
}

serde_as_str!(ProxyUrl);
serde_as_str!(CaBundle);
