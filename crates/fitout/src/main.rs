//! The `fitout` command: arguments, terminal output and exit codes.

mod app;
mod commands;
mod daemon;
mod dashboard;
mod eks;
mod folder;
mod hosts;
mod options;
mod output;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use fitout_engine::Error;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::commands::Command;

/// Installs a Kubernetes cluster's add-ons in dependency order, and says why when it cannot.
#[derive(Parser)]
#[command(name = "fitout", version, after_help = EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cluster: options::ClusterOptions,
    /// Download nothing: use what `fitout pull` has put in the cache
    #[arg(long, global = true, env = "FITOUT_OFFLINE", value_parser = clap::builder::FalseyValueParser::new())]
    offline: bool,
}

const EXIT_CODES: &str =
    "Exit codes: 0 done; 1 the operation failed; 2 invalid input, nothing written; 3 `plan --exit-code` found changes.";

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    Failed = 1,
    InvalidInput = 2,
    Changes = 3,
}

fn main() -> ExitCode {
    let Arguments { command, cluster, offline } = Arguments::parse();
    let run = || {
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(async {
            let stop = CancellationToken::new();
            let app = App::new(cluster, offline, stop.clone())?;
            let signals = stop_on_signal(stop)?;
            tokio::select! {
                result = command.run(&app) => result,
                () = signals => Err(Error::Interrupted.into()),
            }
        });
        // A credential plugin may still be waiting for input on a blocking thread.
        runtime.shutdown_timeout(Duration::from_secs(1));
        result
    };
    ExitCode::from(run().unwrap_or_else(|error| output::errors::report(&error)) as u8)
}

/// The first signal stops the work in order. The returned future ends at the second.
fn stop_on_signal(stop: CancellationToken) -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        // `timeout` signals both its child and their group, which is one request.
        let mut first = None;
        while first.is_none_or(|at: Instant| at.elapsed() < Duration::from_millis(100)) {
            tokio::select! {
                _ = interrupt.recv() => stop.cancel(),
                _ = terminate.recv() => stop.cancel(),
            }
            first.get_or_insert_with(Instant::now);
        }
    })
}
