//! Running a program that a tenant's input drives, within limits.

use std::io;
use std::process::{Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::limits;

/// Kills a program's children too, when it is abandoned.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = rustix::process::kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Runs `command` to its end. Printing or taking too much is an error of the kind `QuotaExceeded`.
pub async fn run_bounded(command: &mut Command, stdin: &[u8]) -> io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).process_group(0);
    let mut child = command.spawn()?;
    // Dropped before `child`, while the id cannot have passed to another process.
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    #[cfg(target_os = "linux")]
    if let Some(pid) = group.0 {
        use rustix::process::{Resource, Rlimit, prlimit};
        // Its children inherit these.
        for (resource, limit) in [(Resource::Data, 4 * limits::PROGRAM_MEMORY), (Resource::Fsize, limits::PROGRAM_FILE)]
        {
            // It fails if the program has ended, or has a lower limit already.
            let _ = prlimit(Some(pid), resource, Rlimit { current: Some(limit), maximum: Some(limit) });
        }
    }
    let pipe = child.stdin.take();
    // A program that fails early closes the pipe, and says why on stderr.
    let feed = async move { Ok(async { pipe?.write_all(stdin).await.ok() }.await) };
    let (stdout, stderr) = (read(child.stdout.take()), read(child.stderr.take()));
    let (_, stdout, stderr) = tokio::select! {
        ended = async { tokio::try_join!(feed, stdout, stderr) } => ended?,
        () = outgrows_memory(child.id()) => return Err(excess("needs more memory", limits::PROGRAM_MEMORY)),
    };
    let status = child.wait().await?;
    group.0 = None;
    Ok(Output { status, stdout, stderr })
}

/// Linux's own limit lets one allocation of any size through, the way that Go makes them.
async fn outgrows_memory(id: Option<u32>) {
    let resident_kib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", id?)).ok()?;
        status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    while resident_kib().is_none_or(|kib| kib << 10 <= limits::PROGRAM_MEMORY) {
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

fn excess(what: &str, limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::QuotaExceeded, format!("it {what} than the limit of {} MiB", limit / limits::MIB))
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe
        && pipe.take(limits::PROGRAM_OUTPUT + 1).read_to_end(&mut bytes).await? as u64 > limits::PROGRAM_OUTPUT
    {
        return Err(excess("printed more", limits::PROGRAM_OUTPUT));
    }
    Ok(bytes)
}
