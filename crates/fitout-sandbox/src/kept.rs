//! A sandbox that stays up between commands, owned by a detached process: the daemon.
//!
//! No process id is recorded, so none can be stale. The daemon holds a lock for as long as it lives, and publishes
//! a kubeconfig when it is ready. It stops when that file is removed, whether by [`down`] or along with the cache.

use std::{
    error::Error as _,
    fs::Permissions,
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    time::sleep,
};

use crate::{
    Error, Options, Progress, Result, Sandbox, Silent, Tool, Toolbox, lock::Lock, process::log_tail,
    tools::CACHE_DIR_VARIABLE,
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const STOP_LIMIT: Duration = Duration::from_secs(30);

/// The kept sandbox, while it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Running {
    /// The same path for every sandbox kept under one cache folder.
    pub kubeconfig: PathBuf,
}

/// What [`up`] found or did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Up {
    pub kubeconfig: PathBuf,
    pub was_running: bool,
}

/// The kept sandbox, if one is ready.
pub fn find(toolbox: &Toolbox) -> Result<Option<Running>> {
    let files = Files::of(toolbox);
    let is_running = Lock::is_held(&files.daemon_lock)? && files.kubeconfig.exists();
    Ok(is_running.then_some(Running { kubeconfig: files.kubeconfig }))
}

/// Starts the kept sandbox unless it is running, and waits until it is ready.
///
/// `daemon_command` must run a program that calls [`serve`] with [`Toolbox::from_env`]. If this call is cancelled or
/// its process dies, the half-started sandbox stops too.
pub async fn up(mut daemon_command: Command, toolbox: &Toolbox, progress: &dyn Progress) -> Result<Up> {
    let files = Files::of(toolbox);
    files.create_folder()?;
    let _turn = Lock::acquire(&files.command_lock).await?;
    if let Some(Running { kubeconfig }) = find(toolbox)? {
        return Ok(Up { kubeconfig, was_running: true });
    }
    // The daemon has no terminal to show a download on.
    for tool in Tool::CONTROL_PLANE {
        toolbox.locate(tool, progress).await?;
    }
    files.stop_and_clear().await?;

    let log = fs_err::File::create(&files.log)?.into_file();
    daemon_command.env(CACHE_DIR_VARIABLE, toolbox.cache_dir());
    daemon_command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
    let mut daemon = daemon_command.spawn().map_err(|error| Error::Daemon {
        message: format!("cannot run {}: {error}", daemon_command.get_program().display()),
    })?;
    await_published(&mut daemon, &files).await?;
    if let Some(mut stdin) = daemon.stdin.take() {
        stdin.write_all(b"\n")?;
    }
    // A caller that outlives the daemon would otherwise be left with a zombie.
    std::thread::spawn(move || daemon.wait());
    Ok(Up { kubeconfig: files.kubeconfig, was_running: false })
}

/// Stops the kept sandbox and waits until its programs and state are gone. Returns whether one was running.
pub async fn down(toolbox: &Toolbox) -> Result<bool> {
    let files = Files::of(toolbox);
    if !files.folder.exists() {
        return Ok(false);
    }
    let _turn = Lock::acquire(&files.command_lock).await?;
    let was_running = Lock::is_held(&files.daemon_lock)?;
    files.stop_and_clear().await?;
    Ok(was_running)
}

/// The daemon's whole job: runs the kept sandbox until [`down`] or SIGTERM. Only for a process that [`up`] started.
pub async fn serve(toolbox: &Toolbox, options: Options) -> Result<()> {
    // Leave the terminal's session. A process that is refused leads its own group, and is out of Ctrl-C's reach anyway.
    let _ = rustix::process::setsid();
    let files = Files::of(toolbox);
    files.create_folder()?;
    let _alive = Lock::acquire_within(&files.daemon_lock, STOP_LIMIT).await?;
    let mut terminate = signal(SignalKind::terminate())?;
    let outcome = tokio::select! {
        outcome = run(toolbox, options, &files) => outcome,
        Ok(()) = abandoned() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    if let Err(error) = &outcome {
        fs_err::write(&files.error, with_causes(error))?;
    }
    remove_if_present(&files.kubeconfig)?;
    outcome
}

async fn run(toolbox: &Toolbox, options: Options, files: &Files) -> Result<()> {
    fs_err::create_dir_all(&files.state)?;
    let sandbox = Sandbox::start_in(&files.state, toolbox, options, &Silent).await?;
    // Nobody else uses this sandbox's kubeconfig, and a move makes it appear whole.
    fs_err::rename(sandbox.kubeconfig(), &files.kubeconfig)?;
    while files.kubeconfig.exists() {
        sandbox.check_running().await?;
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// Yields `Ok` if [`up`] goes away without having written its byte of acceptance.
fn abandoned() -> oneshot::Receiver<()> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || {
        if io::stdin().read_exact(&mut [0]).is_err() {
            let _ = sender.send(());
        }
    });
    receiver
}

async fn await_published(daemon: &mut Child, files: &Files) -> Result<()> {
    while !files.kubeconfig.exists() {
        if let Some(status) = daemon.try_wait()? {
            let message = fs_err::read_to_string(&files.error)
                .unwrap_or_else(|_| format!("its process stopped ({status})\n{}", log_tail(&files.log)));
            return Err(Error::Daemon { message: message.trim_end().to_owned() });
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

struct Files {
    folder: PathBuf,
    /// Makes `up` and `down` take turns.
    command_lock: PathBuf,
    daemon_lock: PathBuf,
    kubeconfig: PathBuf,
    state: PathBuf,
    log: PathBuf,
    error: PathBuf,
}

impl Files {
    fn of(toolbox: &Toolbox) -> Self {
        let folder = toolbox.cache_dir().join("sandbox");
        Self {
            command_lock: folder.join("command.lock"),
            daemon_lock: folder.join("daemon.lock"),
            kubeconfig: folder.join("kubeconfig"),
            state: folder.join("state"),
            log: folder.join("daemon.log"),
            error: folder.join("daemon.error"),
            folder,
        }
    }

    fn create_folder(&self) -> io::Result<()> {
        fs_err::create_dir_all(&self.folder)?;
        fs_err::set_permissions(&self.folder, Permissions::from_mode(0o700))
    }

    async fn stop_and_clear(&self) -> Result<()> {
        remove_if_present(&self.kubeconfig)?;
        let _stopped = Lock::acquire_within(&self.daemon_lock, STOP_LIMIT).await?;
        remove_if_present(&self.error)?;
        // A power cut leaves state behind. Failure is fine: a killed daemon's janitor may be at the same job.
        let _ = fs_err::remove_dir_all(&self.state);
        Ok(())
    }
}

fn remove_if_present(file: &Path) -> io::Result<()> {
    match fs_err::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

fn with_causes(error: &Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
