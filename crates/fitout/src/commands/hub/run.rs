//! `fitout hub run`. All that it says is JSON on stderr, the error that ends it too.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use fitout_core::diagnostic::Diagnostic;
use fitout_core::fleet::HUB_NAMESPACE;
use fitout_engine::{Access, Foundry, Program, Programs};
use fitout_hub::api::{self, Kind};
use fitout_hub::metrics::Metrics;
use fitout_hub::probes;
use fitout_sandbox::{Silent, Toolbox};
use futures::FutureExt;
use futures::future::{BoxFuture, pending};
use kube::api::ListParams;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::objects::shard_name;
use crate::Exit;
use crate::app::{App, tool_for};
use crate::options::dns_label;

/// For the first answer of the API server.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub(crate) struct Run {
    /// Work on the clusters labelled fitout.dev/shard=NAME, in place of those with no such label
    #[arg(long, value_name = "NAME", value_parser = shard_name)]
    shard: Option<String>,
    /// Where the hub keeps its Leases, and the Addons for its own cluster
    #[arg(short, long, value_name = "NAME", default_value = HUB_NAMESPACE, value_parser = dns_label)]
    namespace: String,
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

/// Finds programs with no progress bar among the logs.
struct Renderers(Arc<Toolbox>);

impl Run {
    pub(super) async fn run(self, app: &App) -> Result<Exit> {
        log_as_json(self.log_level)?;
        Ok(match self.serve(app).await {
            Ok(()) => {
                tracing::info!("stopped");
                Exit::Done
            }
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "the hub cannot run");
                Exit::Failed
            }
        })
    }

    async fn serve(self, app: &App) -> Result<()> {
        let Self { shard, namespace, listen, .. } = self;
        tracing::info!(version = env!("CARGO_PKG_VERSION"), namespace, shard, "starting");
        let metrics = Arc::new(Metrics::new());
        let _probes = match listen {
            Some(address) => {
                let listener = bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
                tracing::info!(address = %listener.local_addr()?, "listening");
                Some(AbortOnDropHandle::new(tokio::spawn(probes::serve(listener, metrics.clone()))))
            }
            None => None,
        };
        let (access, mut signal) = (app.access(), pin!(app.stoppable(pending::<Result<()>>())));
        tokio::select! {
            checked = tokio::time::timeout(PATIENCE, check_kinds(&access)) => {
                checked.context("the hub's API server does not answer")??;
            }
            _ = &mut signal => return Ok(()),
        }
        let scratch = tempfile::Builder::new().prefix("fitout-hub-").tempdir()?;
        let options = fitout_hub::Options {
            access,
            namespace,
            state_namespace: app.state_namespace().to_owned(),
            shard,
            foundry: Foundry::new(app.toolbox.cache_dir().join("hub"), Renderers(app.toolbox.clone())),
            scratch: scratch.path().to_owned(),
            metrics: metrics.clone(),
        };
        let stop = CancellationToken::new();
        let mut hub = pin!(fitout_hub::run(options, stop.clone()));
        tokio::select! {
            ended = &mut hub => return Ok(ended?),
            _ = signal => tracing::info!("stopping"),
        }
        metrics.set_ready(false);
        stop.cancel();
        Ok(hub.await?)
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

/// Watches would retry these mistakes for ever.
async fn check_kinds(access: &Access) -> Result<()> {
    let client = api::connect(access).await?;
    for kind in Kind::ALL {
        let listed = kind.api(&client, None).list_metadata(&ListParams::default().limit(1)).await;
        match listed.map_err(fitout_hub::Error::from) {
            Ok(_) => {}
            Err(error) if error.code() == Some(404) => bail!(
                "the CRD of {kind:?} is not installed; run `fitout hub crds | kubectl apply --server-side -f -`, \
                 or `fitout hub install`"
            ),
            Err(error) => bail!("{error}"),
        }
    }
    Ok(())
}

impl Programs for Renderers {
    fn locate(&self, program: Program) -> BoxFuture<'_, Result<PathBuf, Diagnostic>> {
        let tool = tool_for(program);
        let explain = move |error| {
            Diagnostic::new(format!("{:#}", anyhow::Error::from(error))).hint(format!("put {tool} on the hub's PATH"))
        };
        self.0.locate(tool, &Silent).map(move |path| path.map_err(explain)).boxed()
    }
}
