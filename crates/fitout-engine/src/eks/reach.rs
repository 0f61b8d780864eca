//! Finding a cluster in EKS, and making sure that it is the one that has the records.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::eks::{EksError, Fault, Location};
use kube::config::Kubeconfig;
use serde_json::json;
use tokio::sync::Mutex;

use super::{Aws, Eks, Endpoint, Identity};
use crate::cluster::server_of;
use crate::session::Session;

/// What is known of a cluster's place in EKS.
#[derive(Clone, Debug, Default)]
pub enum EksAccess {
    #[default]
    None,
    /// Only what its records say. Never on a hub, where a tenant can write those.
    Recorded(Arc<dyn Aws>),
    /// A kubeconfig reaches the API server.
    Beside(Arc<dyn Eks>),
    /// EKS says where the API server is, and tokens are minted for it.
    Through(Arc<dyn Eks>),
}

#[derive(Clone)]
pub(crate) struct Reached {
    pub api: Arc<dyn Eks>,
    pub location: Location,
}

/// The places that have been checked on one link.
pub(crate) struct Directory {
    access: EksAccess,
    checked: Mutex<Vec<Reached>>,
}

impl Directory {
    pub(crate) fn new(access: &EksAccess) -> Self {
        Self { access: access.clone(), checked: Mutex::default() }
    }
}

impl Identity {
    /// The user's own.
    pub fn ambient() -> Self {
        Self { key: None, session: "fitout".to_owned() }
    }
}

impl Endpoint {
    /// It has no credential.
    pub(crate) fn kubeconfig(&self) -> Result<Kubeconfig, kube::config::KubeconfigError> {
        let name = &self.arn;
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": self.server, "certificate-authority-data": self.authority}}],
            "users": [{"name": name, "user": {}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        });
        Kubeconfig::from_yaml(&file.to_string())
    }

    /// Each cluster has a CA of its own, which a tunnel to it keeps.
    fn is_reached_by(&self, config: &kube::Config) -> bool {
        let authorities = STANDARD.decode(&self.authority).ok().and_then(|text| pem::parse_many(text).ok());
        let is_trusted = |it: &pem::Pem| config.root_cert.iter().flatten().any(|der| der == it.contents());
        server_of(config).eq_ignore_ascii_case(self.server.trim_end_matches('/'))
            || authorities.iter().flatten().any(is_trusted)
    }
}

impl Session {
    /// `recorded` is where an add-on's record says that the cluster is.
    pub(crate) async fn eks(&self, recorded: Option<&Location>) -> Result<Reached, EksError> {
        let directory = self.directory();
        let api = match (&directory.access, recorded) {
            (EksAccess::Beside(api) | EksAccess::Through(api), _) => api.clone(),
            (EksAccess::Recorded(aws), Some(location)) => aws.eks(location.clone(), Identity::ambient()),
            _ => return Err(EksError::new(Fault::Misplaced, "nothing says where this cluster is in Amazon EKS")),
        };
        let mut checked = directory.checked.lock().await;
        if let Some(reached) = checked.iter().find(|it| it.api.location() == api.location()) {
            return Ok(reached.clone());
        }
        let endpoint = api.cluster().await?;
        if !endpoint.is_reached_by(self.home.cluster.config()) {
            let message = format!("the context `{}` does not lead to the EKS cluster {}", self.context(), endpoint.arn);
            return Err(EksError::new(Fault::Misplaced, message));
        }
        let reached = Reached { location: api.location().settled_by(&endpoint.arn), api };
        checked.push(reached.clone());
        Ok(reached)
    }
}
