//! Runs a program to its end, and measures its time and its own peak memory.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const SAMPLING: Duration = Duration::from_millis(5);
const LINES_SHOWN: usize = 120;

pub(crate) struct Finished {
    pub stdout: String,
    pub stderr: String,
    pub time: Duration,
    /// Unknown where there is no `/proc`.
    pub peak_megabytes: Option<f64>,
}

/// Any exit code but 0 is an error that holds the end of the program's output.
pub(crate) fn run(command: &mut Command) -> Result<Finished> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let title = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    // Files, unlike pipes, never make the program wait for a reader.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);

    let started = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot start {title}"))?;
    let (pid, (running, ended)) = (child.id(), mpsc::channel());
    let sampler = thread::spawn(move || sample_peak(pid, &ended));
    let status = child.wait()?;
    let time = started.elapsed();
    drop(running);

    let peak_megabytes = sampler.join().ok().flatten();
    let (stdout, stderr) = (contents(stdout)?, contents(stderr)?);
    ensure!(status.success(), "{title} ended with {status}\n{}\n{}", tail(&stderr), tail(&stdout));
    Ok(Finished { stdout, stderr, time, peak_megabytes })
}

/// `getrusage` would include Helm. The kernel's high-water mark does not, but it goes with the process.
fn sample_peak(pid: u32, ended: &mpsc::Receiver<()>) -> Option<f64> {
    let mut peak = None;
    while ended.recv_timeout(SAMPLING) == Err(RecvTimeoutError::Timeout) {
        peak = megabytes(pid, "VmHWM").or(peak);
    }
    peak
}

/// A figure of a process's memory, such as `VmHWM`. Unknown where there is no `/proc`.
pub(crate) fn megabytes(pid: u32, figure: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(figure)?.strip_prefix(':'))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

fn contents(mut file: std::fs::File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn tail(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")
}
