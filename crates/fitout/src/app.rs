//! Wires the engine to this machine: its tools, its logins and its terminal.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use fitout_core::diagnostic::Diagnostic;
use fitout_engine::load::{Loaded, load};
use fitout_engine::{
    Access, Error, Events, Program, Programs, Session, SessionOptions, Set, Workshop, prepare_offline,
};
use fitout_sandbox::{Sandbox, Tool, Toolbox};
use fitout_sources::{Fetcher, Logins};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::options::{ClusterOptions, Files, Offline};
use crate::output::progress::Display;

pub(crate) struct App {
    pub toolbox: Arc<Toolbox>,
    pub display: Display,
    pub workshop: Arc<Workshop>,
    events: Events,
    cluster: ClusterOptions,
    stop: CancellationToken,
}

/// A session, with the throwaway cluster that it may be on.
pub(crate) struct Connection {
    pub session: Arc<Session>,
    _sandbox: Option<Sandbox>,
}

struct Renderers(Arc<Toolbox>, Display);

impl Programs for Renderers {
    fn locate(&self, program: Program) -> BoxFuture<'_, Result<PathBuf, Diagnostic>> {
        let tool = match program {
            Program::Helm => Tool::Helm,
            Program::Kustomize => Tool::Kustomize,
            Program::Sops => Tool::Sops,
        };
        async move {
            self.0.locate(tool, &self.1.downloads()).await.map_err(|error| {
                Diagnostic::new(format!("{:#}", anyhow::Error::from(error))).hint(format!("put {tool} on the PATH"))
            })
        }
        .boxed()
    }
}

impl App {
    pub(crate) fn new(cluster: ClusterOptions, stop: CancellationToken) -> Result<Self> {
        let (toolbox, display) = (Arc::new(Toolbox::from_env()?), Display::new());
        let sink = display.clone();
        let events = Events::new(move |event| sink.show(event));
        let fetcher = Fetcher::new(toolbox.cache_dir().join("sources"), Logins::from_env());
        let workshop = Workshop::new(fetcher, Renderers(toolbox.clone(), display.clone()), events.clone());
        Ok(Self { toolbox, display, workshop, events, cluster, stop })
    }

    /// For work that holds no lock, and so can simply be dropped on Ctrl-C.
    pub(crate) async fn stoppable<T, E: Into<anyhow::Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        self.stop.run_until_cancelled(work).await.ok_or(Error::Interrupted)?.map_err(Into::into)
    }

    pub(crate) async fn load(&self, files: &Files) -> Result<Loaded> {
        let paths = files.paths.clone();
        self.stoppable(tokio::task::spawn_blocking(move || load(&paths))).await
    }

    pub(crate) async fn prepare(&self, Offline { files, kube_version }: &Offline) -> Result<Set> {
        let loaded = self.load(files).await?;
        let set = self.stoppable(prepare_offline(&self.workshop, &loaded, &files.only, kube_version.clone())).await;
        self.display.finish();
        set
    }

    pub(crate) async fn session(&self) -> Result<Arc<Session>> {
        self.open(self.cluster.kubeconfig.clone()).await
    }

    /// Connects for a command that takes files. Bad files are reported even where there is no cluster.
    pub(crate) async fn connect(&self, files: &Files, loaded: &Loaded, sandbox: bool) -> Result<Connection> {
        let check = || self.stoppable(prepare_offline(&self.workshop, loaded, &files.only, None));
        if !sandbox {
            let session = self.session().await;
            if session.is_err() && !loaded.problems.is_empty() {
                check().await?;
            }
            return Ok(Connection { session: session?, _sandbox: None });
        }
        if self.cluster.kubeconfig.is_some() || self.cluster.context.is_some() {
            let problem =
                Diagnostic::new("--sandbox starts a cluster of its own").hint("leave out --kubeconfig and --context");
            return Err(Error::from(problem).into());
        }
        if !loaded.problems.is_empty() {
            check().await?;
        }
        self.display.phase("Starting a sandbox: etcd, kube-apiserver and kube-controller-manager on loopback");
        let downloads = self.display.downloads();
        let sandbox =
            self.stoppable(Sandbox::start(&self.toolbox, fitout_sandbox::Options::default(), &downloads)).await?;
        Ok(Connection { session: self.open(Some(sandbox.kubeconfig().to_owned())).await?, _sandbox: Some(sandbox) })
    }

    async fn open(&self, kubeconfig: Option<PathBuf>) -> Result<Arc<Session>> {
        let ClusterOptions { context, as_user, as_group, state_namespace, lock_timeout, .. } = &self.cluster;
        let options = SessionOptions {
            access: Access {
                kubeconfig,
                context: context.clone(),
                as_user: as_user.clone(),
                as_groups: as_group.clone(),
            },
            state_namespace: state_namespace.clone(),
            lock_timeout: *lock_timeout,
            stop: self.stop.clone(),
        };
        self.stoppable(Session::open(options, self.events.clone())).await
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.display.finish();
    }
}
