//! Finding a cluster and its credentials, as kubectl does.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::{ClusterError, Untrusted, plugin};
use crate::eks::{Eks, EksAccess};

/// kubectl's flags of the same names.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    /// A kubeconfig that a hub's tenant has given, in place of any file.
    pub untrusted: Option<Untrusted>,
    pub eks: EksAccess,
}

impl Access {
    pub async fn config(&self) -> Result<kube::Config, ClusterError> {
        let (mut config, _) = self.load().await?;
        config.default_retry = true;
        if let Some(eks) = self.minter() {
            config.auth_info.token = Some(eks.token().await.map_err(ClusterError::Eks)?.0.into());
        }
        Ok(config)
    }

    /// What gives the tokens, where no kubeconfig does.
    pub(super) fn minter(&self) -> Option<Arc<dyn Eks>> {
        match &self.eks {
            EksAccess::Through(eks) => Some(eks.clone()),
            _ => None,
        }
    }

    /// The configuration, and the name of its context.
    pub(super) async fn load(&self) -> Result<(kube::Config, String), ClusterError> {
        let file = match (self.minter(), &self.untrusted) {
            (Some(eks), _) => eks.cluster().await.map_err(ClusterError::Eks)?.kubeconfig(),
            (None, Some(untrusted)) => Ok(untrusted.kubeconfig()?),
            (None, None) => self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from),
        };
        let (mut config, context) = match file {
            Ok(file) => {
                let context = self.context.clone().or_else(|| file.current_context.clone()).unwrap_or_default();
                let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
                (kube::Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)?, context)
            }
            Err(error @ (KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath)) if self.may_be_a_pod() => {
                (kube::Config::incluster().map_err(|_| unusable(error))?, "in-cluster".to_owned())
            }
            Err(error) => return Err(unusable(error)),
        };
        // As in kubectl, the file wins: it is read again, and so follows a renewal.
        if config.auth_info.token_file.as_ref().is_some_and(|file| Path::new(file).is_file()) {
            config.auth_info.token = None;
        }
        if let Some(user) = &self.as_user {
            config.auth_info.impersonate = Some(user.clone());
        }
        if !self.as_groups.is_empty() {
            config.auth_info.impersonate_groups = Some(self.as_groups.clone());
        }
        // kube would retry a dead aggregated API for minutes. `Cluster::send` has its own rules.
        config.default_retry = false;
        config.connect_timeout = Some(std::time::Duration::from_secs(10));
        Ok((config, context))
    }

    fn may_be_a_pod(&self) -> bool {
        self.kubeconfig.is_none() && self.context.is_none() && std::env::var_os("KUBECONFIG").is_none()
    }
}

pub(super) fn unusable(error: KubeconfigError) -> ClusterError {
    ClusterError::Config(match error {
        // The parser's message quotes the file, credentials and all.
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default();
            format!("the kubeconfig is not valid{line}")
        }
        KubeconfigError::LoadContext(name) => return ClusterError::NoContext(name),
        KubeconfigError::CurrentContextNotSet => "the kubeconfig has no current context".to_owned(),
        KubeconfigError::ReadConfig(cause, path) => format!("cannot read the kubeconfig {}: {cause}", path.display()),
        other => other.to_string(),
    })
}

/// A client with the credentials that it was built with.
#[derive(Clone)]
pub(super) struct Login {
    pub client: kube::Client,
    pub config: Arc<kube::Config>,
    pub serial: u64,
    renew_at: Option<Timestamp>,
}

impl Login {
    pub(super) async fn new(
        mut config: kube::Config,
        minter: Option<Arc<dyn Eks>>,
        serial: u64,
    ) -> Result<Self, ClusterError> {
        let expiry = match minter {
            Some(eks) => {
                let (token, expiry) = eks.token().await.map_err(ClusterError::Eks)?;
                config.auth_info.token = Some(token.into());
                Some(expiry)
            }
            None => plugin::log_in(&mut config.auth_info).await?,
        };
        let now = Timestamp::now();
        let client = client_for(config.clone()).await?;
        let margin = |expiry: Timestamp| (expiry.duration_since(now) / 2).min(SignedDuration::from_mins(1));
        // One that seems to have expired already tells of a wrong clock: it serves until the server refuses it.
        let renew_at = expiry.filter(|expiry| *expiry > now).and_then(|expiry| expiry.checked_sub(margin(expiry)).ok());
        Ok(Self { client, config: Arc::new(config), serial, renew_at })
    }

    pub(super) fn is_expiring(&self) -> bool {
        self.renew_at.is_some_and(|at| at <= Timestamp::now())
    }
}

pub(super) async fn client_for(config: kube::Config) -> Result<kube::Client, ClusterError> {
    let server = config.cluster_url.to_string();
    // This reads files, and the older `auth-provider` runs a program.
    let built = tokio::task::spawn_blocking(move || kube::Client::try_from(config)).await;
    built.map_err(|error| ClusterError::Config(error.to_string()))?.map_err(|error| match error {
        kube::Error::Auth(_) => ClusterError::of_transport(&server, &error),
        other => ClusterError::Config(format!("the kubeconfig cannot be used: {other}")),
    })
}
