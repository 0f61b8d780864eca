//! Wires the engine to this machine: its tools, its logins and its terminal.

mod connect;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use fitout_core::diagnostic::Diagnostic;
use fitout_engine::load::{self, Documents, Loaded};
use fitout_engine::{Error, Events, Fit, Program, Programs, ResolveOptions, Set, Workshop, prepare_offline, resolve};
use fitout_sandbox::{Tool, Toolbox};
use fitout_sources::{Fetcher, Logins};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

pub(crate) use self::connect::Connection;
use crate::options::{Catalogs, ClusterOptions, Files, Offline};
use crate::output::progress::Display;

pub(crate) struct App {
    pub toolbox: Arc<Toolbox>,
    pub display: Display,
    pub workshop: Arc<Workshop>,
    pub events: Events,
    tools: Tools,
    cluster: ClusterOptions,
    stop: CancellationToken,
}

#[derive(Clone)]
struct Tools {
    toolbox: Arc<Toolbox>,
    display: Display,
}

pub(crate) fn tool_for(program: Program) -> Tool {
    match program {
        Program::Helm => Tool::Helm,
        Program::Kustomize => Tool::Kustomize,
        Program::Sops => Tool::Sops,
    }
}

impl Tools {
    async fn find(&self, tool: Tool) -> Result<PathBuf, Diagnostic> {
        self.toolbox.locate(tool, &self.display.downloads()).await.map_err(|error| {
            Diagnostic::new(format!("{:#}", anyhow::Error::from(error))).hint(format!("put {tool} on the PATH"))
        })
    }
}

impl Programs for Tools {
    fn locate(&self, program: Program) -> BoxFuture<'_, Result<PathBuf, Diagnostic>> {
        self.find(tool_for(program)).boxed()
    }
}

impl App {
    pub(crate) fn new(cluster: ClusterOptions, offline: bool, stop: CancellationToken) -> Result<Self> {
        let (toolbox, display) = (Toolbox::from_env()?, Display::new());
        let sink = display.clone();
        let events = Events::new(move |event| sink.show(event));
        let fetcher = Fetcher::new(toolbox.cache_dir().join("sources"), Logins::from_env());
        let (fetcher, toolbox) = if offline { (fetcher.offline(), toolbox.offline()) } else { (fetcher, toolbox) };
        let toolbox = Arc::new(toolbox);
        let tools = Tools { toolbox: toolbox.clone(), display: display.clone() };
        let workshop = Workshop::new(fetcher, tools.clone(), events.clone());
        Ok(Self { toolbox, display, workshop, tools, events, cluster, stop })
    }

    pub(crate) async fn tool(&self, tool: Tool) -> Result<PathBuf, Error> {
        self.tools.find(tool).await.map_err(|problem| Error::Unavailable(vec![problem]))
    }

    /// For work that holds no lock, and so can simply be dropped on Ctrl-C.
    pub(crate) async fn stoppable<T, E: Into<anyhow::Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        self.stop.run_until_cancelled(work).await.ok_or(Error::Interrupted)?.map_err(Into::into)
    }

    pub(crate) async fn load(&self, files: &Files) -> Result<Documents> {
        let documents = self.read(load::load, &files.paths, &files.catalogs).await?;
        files.check_update(|name| documents.templates().any(|it| it.name.as_str() == name)).map_err(Error::from)?;
        Ok(documents)
    }

    pub(crate) async fn read(
        &self,
        read: fn(&[PathBuf]) -> Documents,
        paths: &[PathBuf],
        catalogs: &Catalogs,
    ) -> Result<Documents> {
        let paths = paths.to_vec();
        let mut documents = self.stoppable(tokio::task::spawn_blocking(move || read(&paths))).await?;
        documents.prefer_catalogs(&catalogs.locations);
        Ok(documents)
    }

    pub(crate) async fn resolve(
        &self,
        documents: &Documents,
        options: &ResolveOptions,
        fit: Fit<'_>,
    ) -> Result<Loaded> {
        self.stoppable(resolve(&self.workshop, documents, options, fit)).await
    }

    pub(crate) async fn prepare(&self, Offline { files, described }: &Offline) -> Result<Set> {
        let documents = self.load(files).await?;
        let options = ResolveOptions { notes_unpinned: described.kube_version.is_some(), ..files.resolve_options() };
        let loaded = self.resolve(&documents, &options, Fit::Described(&described.platform())).await?;
        let prepared = prepare_offline(&self.workshop, &loaded, &files.only, described.kube_version.clone());
        let set = self.stoppable(prepared).await;
        self.display.finish();
        set
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.display.finish();
    }
}
