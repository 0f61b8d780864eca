//! A kubeconfig that must get nothing from the machine that reads it.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use fitout_sources::is_link_local;
use http::Uri;
use kube::config::{Cluster, Kubeconfig};

use super::ClusterError;
use super::access::unusable;

#[derive(Clone, PartialEq)]
pub struct Untrusted(pub Arc<[u8]>);

impl Untrusted {
    pub(super) fn kubeconfig(&self) -> Result<Kubeconfig, ClusterError> {
        let file = Kubeconfig::from_yaml(&String::from_utf8_lossy(&self.0)).map_err(unusable)?;
        let users = file.auth_infos.iter().filter_map(|user| user.auth_info.as_ref()).flat_map(|user| {
            [
                ("exec", user.exec.is_some()),
                ("auth-provider", user.auth_provider.is_some()),
                ("tokenFile", user.token_file.is_some()),
                ("client-certificate", user.client_certificate.is_some()),
                ("client-key", user.client_key.is_some()),
            ]
        });
        let clusters = file.clusters.iter().filter_map(|cluster| cluster.cluster.as_ref());
        clusters.clone().try_for_each(check_addresses).map_err(|why| ClusterError::Config(why.to_owned()))?;
        let clusters = clusters.map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some()));
        match users.chain(clusters).find(|(_, is_set)| *is_set) {
            Some((field, _)) => Err(ClusterError::Config(format!(
                "the kubeconfig has `{field}`, but a hub runs no program and reads no file for one"
            ))),
            None => Ok(file),
        }
    }
}

/// A cloud's metadata service would give away the hub's identity. None speaks TLS, whatever name leads to it.
fn check_addresses(cluster: &Cluster) -> Result<(), &'static str> {
    // kube says what is wrong with one that does not parse.
    let [server, proxy] = [&cluster.server, &cluster.proxy_url].map(|url| url.as_ref()?.parse::<Uri>().ok());
    if [&server, &proxy].into_iter().flatten().filter_map(Uri::host).any(is_link_local) {
        return Err("the kubeconfig has a link-local address, which a hub does not connect to");
    }
    let is_loopback = |host: &str| host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback());
    match server {
        Some(server) if server.scheme_str() != Some("https") && !server.host().is_some_and(is_loopback) => {
            Err("the kubeconfig's `server` is not https://, which a hub insists on")
        }
        _ => Ok(()),
    }
}

impl fmt::Debug for Untrusted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(a kubeconfig)")
    }
}
