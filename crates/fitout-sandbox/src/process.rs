//! Child processes and a state folder that cannot outlive their owner, however it dies.
//!
//! No code of ours runs after SIGKILL, but the kernel closes our pipes, and small shell scripts wait for that.
//! Unlike `PR_SET_PDEATHSIG`, this is portable and does not depend on the thread that started the child.

use std::{
    env,
    ffi::OsString,
    fs::Permissions,
    io::{self, PipeWriter},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use crate::{Error, Result, Tool};

/// Becomes the program, beside a watcher that kills their process group when standard input closes.
/// Standard output is the janitor's pipe, which the program keeps open as descriptor 4 until it is dead.
const SUPERVISOR: &str = r#"exec 3<&0 4>&1 </dev/null >&2
{ trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0; } &
exec "$@" 3<&-"#;

/// Removes the folder when standard input closes, which is when the owner and every program are gone.
const JANITOR: &str = r#"trap '' HUP INT TERM; read -r _; exec rm -rf -- "$1""#;

const LOG_LINES_SHOWN: usize = 10;

/// A folder that only this user can enter. Drop its [`Process`]es first.
pub(crate) struct StateDir {
    path: PathBuf,
    in_use: PipeWriter,
    // Declared after the pipe, which must close before the janitor can end.
    _janitor: Janitor,
}

impl StateDir {
    pub(crate) fn create_in(parent: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("fitout-sandbox-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let (released, in_use) = io::pipe()?;
        let janitor = shell(JANITOR, "fitout-sandbox-janitor")
            .arg(folder.path())
            .current_dir("/")
            .stdin(released)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|source| Error::Spawn { program: "the sandbox's janitor", source })?;
        Ok(Self { path: folder.keep(), in_use, _janitor: Janitor(janitor) })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Runs a program in this folder, with its output in `<program>.log`.
    pub(crate) fn spawn(&self, tool: Tool, executable: &Path, arguments: &[String]) -> Result<Process> {
        let program = tool.program();
        let log = self.path.join(format!("{program}.log"));
        let child = shell(SUPERVISOR, "fitout-sandbox-supervisor")
            .arg(std::path::absolute(executable)?)
            .args(arguments)
            .current_dir(&self.path)
            // Collecting garbage less often buys a tenth of the start-up time for some 70 MB.
            .env("GOGC", "300")
            .stdin(Stdio::piped())
            .stdout(self.in_use.try_clone()?)
            .stderr(fs_err::File::create(&log)?.into_file())
            .spawn()
            .map_err(|source| Error::Spawn { program, source })?;
        Ok(Process { program, child, log })
    }
}

/// The environment is cleared so that no `ETCD_*`, proxy or kubeconfig setting applies. A process group of its own
/// keeps the terminal's Ctrl-C away.
fn shell(script: &str, name: &str) -> Command {
    // The janitor needs `rm` even when the caller has narrowed PATH.
    let mut path = OsString::from("/usr/bin:/bin:");
    path.push(env::var_os("PATH").unwrap_or_default());
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, name]).env_clear().env("PATH", path).process_group(0);
    command
}

struct Janitor(Child);

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// A running program, killed when dropped.
pub(crate) struct Process {
    pub(crate) program: &'static str,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub(crate) fn check_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            None => Ok(()),
            Some(status) => Err(Error::Exited { program: self.program, status, log: self.log_tail() }),
        }
    }

    pub(crate) fn log_tail(&self) -> String {
        log_tail(&self.log)
    }

    /// The state is thrown away, so there is nothing to gain from a graceful stop.
    pub(crate) fn kill(&mut self) {
        let _ = self.child.kill();
        // This also closes the watcher's pipe, which ends the rest of the group.
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) fn log_tail(path: &Path) -> String {
    let bytes = fs_err::read(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
}
