//! Running a program that a tenant's input drives, within limits.

use std::io;
use std::process::{Output, Stdio};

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

/// Runs `command` to its end. Printing too much is an error of the kind `FileTooLarge`.
pub async fn run_bounded(command: &mut Command, stdin: &[u8]) -> io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).process_group(0);
    let mut child = command.spawn()?;
    // Dropped before `child`, while the id cannot have passed to another process.
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    #[cfg(target_os = "linux")]
    if let Some(pid) = group.0 {
        use rustix::process::{Resource, Rlimit, prlimit};
        for (resource, limit) in [(Resource::Data, limits::PROGRAM_MEMORY), (Resource::Fsize, limits::PROGRAM_FILE)] {
            // It fails if the program has ended, or has a lower limit already.
            let _ = prlimit(Some(pid), resource, Rlimit { current: Some(limit), maximum: Some(limit) });
        }
    }
    let pipe = child.stdin.take();
    // A program that fails early closes the pipe, and says why on stderr.
    let feed = async move { Ok(async { pipe?.write_all(stdin).await.ok() }.await) };
    let (_, stdout, stderr) = tokio::try_join!(feed, read(child.stdout.take()), read(child.stderr.take()))?;
    let status = child.wait().await?;
    group.0 = None;
    Ok(Output { status, stdout, stderr })
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe
        && pipe.take(limits::PROGRAM_OUTPUT + 1).read_to_end(&mut bytes).await? as u64 > limits::PROGRAM_OUTPUT
    {
        let reason = format!("it printed more than the limit of {} MiB", limits::PROGRAM_OUTPUT / limits::MIB);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
    }
    Ok(bytes)
}
