//! Choosing the cluster that the flags and the files name, and opening it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use fitout_core::catalog::Platform;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::document::Document;
use fitout_core::fleet::HUB_NAMESPACE;
use fitout_core::site::Cluster;
use fitout_engine::load::Documents;
use fitout_engine::{
    Access, ClusterError, Error, Fit, Hosts, HubAccounts, Link, Session, SessionOptions, assumed_kubernetes,
    prepare_offline,
};
use fitout_hub::client::Hub;
use fitout_sandbox::Sandbox;
use futures::future::try_join_all;

use super::App;
use crate::eks::EksOptions;
use crate::hosts::{Contexts, NoHub};
use crate::options::{ClusterOptions, Described, Files, Namespace};
use crate::output::say;

/// Nothing renews them between one `apply` and the next.
const CREDENTIAL_LIFETIME: Duration = Duration::from_hours(365 * 24);

/// A session, with the throwaway clusters that it may be on.
pub(crate) struct Connection {
    pub session: Arc<Session>,
    _sandboxes: Vec<Sandbox>,
}

impl App {
    pub(crate) async fn session(&self) -> Result<Arc<Session>> {
        self.open(None, self.cluster.context.clone()).await
    }

    /// The cluster to choose versions for, for a command that can do without one.
    pub(crate) async fn consult(
        &self,
        documents: &Documents,
        cluster: Option<&str>,
        described: &Described,
    ) -> Result<Option<Arc<Session>>> {
        let context = self.context(documents, cluster)?;
        if described.is_given() {
            return Ok(None);
        }
        let cluster = cluster.map(|name| documents.cluster(name)).transpose()?;
        let is_named = context.is_some() || self.eks().api(cluster).map_err(Error::from)?.is_some();
        match self.open(cluster, context).await {
            // Versions for a cluster that was named must not be chosen without it.
            Err(error) if !is_named && matches!(error.downcast_ref(), Some(Error::Cluster(_))) => {
                say(&format!("No cluster was asked ({error}), so any version fits; --kube-version describes one."));
                Ok(None)
            }
            session => session.map(Some),
        }
    }

    /// The context of the `Cluster` that was picked, which `--context` may not contradict.
    fn context(&self, documents: &Documents, cluster: Option<&str>) -> Result<Option<String>, Error> {
        let cluster = cluster.map(|name| documents.cluster(name)).transpose()?;
        match (cluster.and_then(|it| Some((it, it.spec.context.as_ref()?))), &self.cluster.context) {
            (Some((cluster, own)), Some(given)) if own != given => Err(Diagnostic::new(format!(
                "the Cluster {} is reached by the context `{own}`, not `{given}`",
                cluster.name
            ))
            .at(cluster.written.place("spec.context"))
            .hint("leave out --context, or pick another --cluster")
            .into()),
            (own, given) => Ok(own.map(|(_, context)| context).or(given.as_ref()).cloned()),
        }
    }

    /// Connects for a command that takes files. Bad files are reported even where there is no cluster.
    pub(crate) async fn connect(&self, files: &Files, documents: &Documents, sandbox: bool) -> Result<Connection> {
        let cluster = files.cluster.as_deref().map(|name| documents.cluster(name)).transpose()?;
        let check = async || {
            if !documents.bind(cluster, &assumed_kubernetes()).problems.is_empty() {
                let loaded =
                    self.resolve(documents, &files.resolve_options(), Fit::Described(&Platform::default())).await?;
                self.stoppable(prepare_offline(&self.workshop, &loaded, &files.only, None)).await?;
            }
            anyhow::Ok(())
        };
        if !sandbox {
            let context = self.context(documents, files.cluster.as_deref())?;
            let error = match self.open(cluster, context).await {
                Ok(session) => return Ok(Connection { session, _sandboxes: Vec::new() }),
                Err(error) => error,
            };
            check().await?;
            return Err(match (error.downcast_ref(), cluster.filter(|it| it.spec.context.is_some())) {
                (Some(Error::Cluster(missing @ ClusterError::NoContext(_))), Some(cluster)) => {
                    let problem =
                        Diagnostic::new(format!("{missing}, by which the Cluster {} is reached", cluster.name));
                    let hint = "use the kubeconfig that has it, or rehearse with --sandbox";
                    Error::from(problem.at(cluster.written.place("spec.context")).hint(hint)).into()
                }
                _ => error,
            });
        }
        if self.cluster.kubeconfig.is_some() || self.cluster.context.is_some() {
            let problem =
                Diagnostic::new("--sandbox starts a cluster of its own").hint("leave out --kubeconfig and --context");
            return Err(Error::from(problem).into());
        }
        self.eks().refuse_for("--sandbox").map_err(Error::from)?;
        check().await?;
        self.display.phase("Starting a sandbox: etcd, kube-apiserver and kube-controller-manager on loopback");
        let downloads = self.display.downloads();
        let start = || Sandbox::start(&self.toolbox, fitout_sandbox::Options::default(), &downloads);
        let count = if cluster.is_some_and(|it| it.hosting_cluster().is_some()) { 2 } else { 1 };
        let sandboxes = self.stoppable(try_join_all((0..count).map(|_| start()))).await?;
        let access = |sandbox: &Sandbox| Access { kubeconfig: Some(sandbox.kubeconfig().to_owned()), ..self.access() };
        let session = self.open_with(&access(&sandboxes[0]), Contexts::Rehearsed(sandboxes.get(1).map(access))).await?;
        Ok(Connection { session, _sandboxes: sandboxes })
    }

    pub(crate) fn state_namespace(&self) -> &str {
        &self.cluster.state_namespace
    }

    /// The cluster that the global flags name.
    pub(crate) fn access(&self) -> Access {
        let ClusterOptions { kubeconfig, context, as_user, as_group, .. } = self.cluster.clone();
        Access { kubeconfig, context, as_user, as_groups: as_group, ..Access::default() }
    }

    pub(crate) fn eks(&self) -> &EksOptions {
        &self.cluster.eks
    }

    /// The hub that the global flags name.
    pub(crate) async fn hub(&self, namespace: &Namespace) -> Result<Hub> {
        self.eks().refuse_for("a hub").map_err(Error::from)?;
        let mut hub = Hub::connect(&self.access(), namespace.given.as_deref().unwrap_or(HUB_NAMESPACE)).await?;
        hub.tell = Some(say);
        Ok(hub)
    }

    /// A session on a cluster that is reached already, such as one of a hub's.
    pub(crate) async fn open_member(&self, link: &Arc<Link>, hosts: Arc<dyn Hosts>) -> Result<Arc<Session>, Error> {
        self.open_on(link, hosts, None).await
    }

    async fn open_on(
        &self,
        link: &Arc<Link>,
        hosts: Arc<dyn Hosts>,
        hub: Option<Arc<dyn HubAccounts>>,
    ) -> Result<Arc<Session>, Error> {
        Session::open(link, self.session_options(hosts, hub), self.events.clone()).await
    }

    fn session_options(&self, hosts: Arc<dyn Hosts>, hub: Option<Arc<dyn HubAccounts>>) -> SessionOptions {
        let ClusterOptions { state_namespace, lock_timeout, .. } = self.cluster.clone();
        let (stop, credential_lifetime) = (self.stop.clone(), CREDENTIAL_LIFETIME);
        SessionOptions { state_namespace, lock_timeout, stop, hosts, hub, credential_lifetime }
    }

    /// What it takes to open sessions on the cluster that the global flags name.
    pub(crate) fn means(&self) -> Result<(Access, SessionOptions), Error> {
        let access = self.access_to(None, self.cluster.context.clone())?;
        let options = self.session_options(Arc::new(self.beside(&access)), None);
        Ok((access, options))
    }

    fn access_to(&self, cluster: Option<&Document<Cluster>>, context: Option<String>) -> Result<Access, Error> {
        let has_kubeconfig = context.is_some() || self.cluster.kubeconfig.is_some();
        Ok(Access { context, eks: self.eks().access(cluster, has_kubeconfig)?, ..self.access() })
    }

    fn beside(&self, access: &Access) -> Contexts {
        Contexts::Beside(access.clone(), self.cluster.hosting_context.clone())
    }

    async fn open(&self, cluster: Option<&Document<Cluster>>, context: Option<String>) -> Result<Arc<Session>> {
        self.open_by(&self.access_to(cluster, context)?).await
    }

    pub(crate) async fn open_by(&self, access: &Access) -> Result<Arc<Session>> {
        self.open_with(access, self.beside(access)).await
    }

    async fn open_with(&self, access: &Access, hosts: Contexts) -> Result<Arc<Session>> {
        let hub = matches!(hosts, Contexts::Rehearsed(_)).then(|| Arc::new(NoHub) as _);
        self.stoppable(async { self.open_on(&Link::new(access).await?, Arc::new(hosts), hub).await }).await
    }
}
