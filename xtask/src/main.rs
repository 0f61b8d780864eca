//! Generators, and checks and benchmarks that drive the built `fitout` binary, as a user would.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this is a command-line tool")]

mod bench;
mod binary;
mod corpus;
mod documents;
mod endure;
mod fleet;
mod generate;
mod link;
mod measure;
mod older;
mod plane;
mod pods;
mod rig;
mod simulated;
mod table;
mod tls;
mod tsv;

use std::process::ExitCode;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install, apply again and delete a folder of real add-ons
    Corpus(corpus::Corpus),
    /// Time a release build against the critical path and against Helmfile
    Bench(bench::Bench),
    /// Put a hub through a seeded stream of changes and faults
    Endure(endure::Endure),
    /// Run the hub and a webhook as real pods; needs root and containerd
    Pods(pods::Pods),
    /// Fetch Kubernetes 1.33 and Helm 3.19, and print their folder
    OlderTools,
    /// Write the files that follow from the Rust types
    Generate(generate::Generate),
}

fn main() -> ExitCode {
    // Each simulated cluster takes several connections.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum.or(limit.current), ..limit });
    let outcome = match Task::parse() {
        Task::Corpus(corpus) => corpus.run(),
        Task::Bench(bench) => bench.run(),
        Task::Pods(pods) => pods.run(),
        Task::Endure(endure) => endure.run(),
        Task::OlderTools => older::run(),
        Task::Generate(generate) => generate.run(),
    };
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
