//! A kubeconfig that must get nothing from the machine that reads it.

use std::fmt;
use std::sync::Arc;

use kube::config::Kubeconfig;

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
        let clusters = clusters.map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some()));
        match users.chain(clusters).find(|(_, is_set)| *is_set) {
            Some((field, _)) => Err(ClusterError::Config(format!(
                "the kubeconfig has `{field}`, but a hub runs no program and reads no file for one"
            ))),
            None => Ok(file),
        }
    }
}

impl fmt::Debug for Untrusted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(a kubeconfig)")
    }
}
