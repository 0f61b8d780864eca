//! What `hub run` and `agent run` share. All that they say is JSON on stderr, the error that ends them too.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use fitout_core::diagnostic::Diagnostic;
use fitout_engine::{Foundry, Program, Programs};
use fitout_hub::metrics::Metrics;
use fitout_hub::probes;
use fitout_sandbox::{Silent, Toolbox};
use futures::FutureExt;
use futures::future::{BoxFuture, pending};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::Exit;
use crate::app::{App, tool_for};

#[derive(Args)]
pub(crate) struct Daemon {
    /// Serve /healthz, /readyz and /metrics here, like 127.0.0.1:8080; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// The least that is logged
    #[arg(long, value_name = "LEVEL", default_value = "info", ignore_case = true)]
    log_level: LogLevel,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

/// What its work is given.
pub(crate) struct Means {
    pub foundry: Arc<Foundry>,
    pub scratch: PathBuf,
    pub metrics: Arc<Metrics>,
    /// Cancelled at the first signal.
    pub stop: CancellationToken,
}

/// Finds programs with no progress bar among the logs.
struct Renderers(Arc<Toolbox>);

impl Daemon {
    /// `name` is `hub` or `agent`.
    pub(crate) async fn run(&self, app: &App, name: &str, work: impl AsyncFnOnce(Means) -> Result<()>) -> Result<Exit> {
        log_as_json(self.log_level)?;
        Ok(match self.serve(app, name, work).await {
            Ok(()) => {
                tracing::info!("stopped");
                Exit::Done
            }
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "the {name} cannot run");
                Exit::Failed
            }
        })
    }

    async fn serve(&self, app: &App, name: &str, work: impl AsyncFnOnce(Means) -> Result<()>) -> Result<()> {
        // Each watch on each cluster is a connection, and the usual limit is 1,024.
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum.or(limit.current), ..limit });
        let metrics = Arc::new(Metrics::new());
        let _probes = match self.listen {
            Some(address) => {
                let listener = bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
                tracing::info!(address = %listener.local_addr()?, "listening");
                Some(AbortOnDropHandle::new(tokio::spawn(probes::serve(listener, metrics.clone()))))
            }
            None => None,
        };
        let (scratch, stop) =
            (tempfile::Builder::new().prefix(&format!("fitout-{name}-")).tempdir()?, CancellationToken::new());
        let mut work = pin!(work(Means {
            foundry: Foundry::new(app.toolbox.cache_dir().join(name), Renderers(app.toolbox.clone())),
            scratch: scratch.path().to_owned(),
            metrics: metrics.clone(),
            stop: stop.clone(),
        }));
        tokio::select! {
            ended = &mut work => return ended,
            _ = app.stoppable(pending::<Result<()>>()) => tracing::info!("stopping"),
        }
        metrics.set_ready(false);
        stop.cancel();
        work.await
    }
}

/// Only Fitout's own lines: a library may quote an answer that holds a Secret.
fn log_as_json(level: LogLevel) -> Result<()> {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
    // Otherwise a closed stderr is a panic.
    let lines = lines.with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("fitout", level)).try_init()?;
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "this is a bug in Fitout")));
    Ok(())
}

/// `[::]` means every address, on a machine without IPv6 too.
async fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    match TcpListener::bind(address).await {
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    }
}

impl Programs for Renderers {
    fn locate(&self, program: Program) -> BoxFuture<'_, Result<PathBuf, Diagnostic>> {
        let tool = tool_for(program);
        let explain = move |error| {
            Diagnostic::new(format!("{:#}", anyhow::Error::from(error))).hint(format!("put {tool} on its PATH"))
        };
        self.0.locate(tool, &Silent).map(move |path| path.map_err(explain)).boxed()
    }
}
