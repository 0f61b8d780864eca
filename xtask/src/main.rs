//! Generators, corpus runs and benchmarks. The last two drive the built `fitout` binary, as a user would.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this is a command-line tool")]

mod bench;
mod binary;
mod corpus;
mod documents;
mod generate;
mod measure;
mod plane;
mod pods;
mod rig;
mod table;
mod tsv;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install, apply again and delete a folder of real add-ons
    Corpus(corpus::Corpus),
    /// Time a release build against the critical path and against Helmfile
    Bench(bench::Bench),
    /// Run the hub and a webhook as real pods; needs root and containerd
    Pods(pods::Pods),
    /// Write the files that follow from the Rust types
    Generate,
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Corpus(corpus) => corpus.run(),
        Task::Bench(bench) => bench.run(),
        Task::Pods(pods) => pods.run(),
        Task::Generate => generate::run(),
    };
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
