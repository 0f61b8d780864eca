//! The programs and processor time that all add-ons of a run share.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::Diagnostic;
use fitout_sources::Fetcher;
use futures::future::{BoxFuture, OptionFuture};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::Instant;

use super::foundry::Tenancy;
use super::secrets::Decryption;
use super::{Job, RenderError};
use crate::error::Error;
use crate::event::Events;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Helm,
    Kustomize,
    Sops,
}

/// Finds the programs that render, when one is first needed.
pub trait Programs: Send + Sync {
    fn locate(&self, program: Program) -> BoxFuture<'_, Result<PathBuf, Diagnostic>>;
}

/// What fetching and rendering need. No cluster is among it.
pub struct Workshop {
    pub(crate) fetcher: Fetcher,
    pub(crate) events: Events,
    pub(super) tools: Arc<Tools>,
    /// Set on a hub.
    pub(crate) tenancy: Option<Tenancy>,
    /// A program that cannot be had is looked for once a run.
    paths: [OnceCell<Result<PathBuf, Diagnostic>>; 3],
    /// By ciphertext, since each may cost a call to a key service or a touch of a hardware key.
    pub(super) decryptions: Mutex<BTreeMap<Arc<str>, Arc<Decryption>>>,
    notes: Mutex<BTreeSet<(AddonName, String)>>,
}

/// What a process has once, however many workshops it has.
pub(super) struct Tools {
    programs: Box<dyn Programs>,
    paths: [OnceCell<PathBuf>; 3],
    pub is_helm_3: OnceCell<bool>,
    /// Rendering is bound by the processor.
    processors: Arc<Semaphore>,
}

/// When a program ran for an add-on.
#[derive(Default)]
pub(crate) struct Spells(Mutex<Vec<Range<Instant>>>);

impl Spells {
    async fn time<T>(&self, work: impl Future<Output = T>) -> T {
        let (began, result) = (Instant::now(), work.await);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(began..Instant::now());
        result
    }

    pub(crate) fn all(&self) -> Vec<Range<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

pub(super) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(2, usize::from));
    *CORES
}

impl Tools {
    pub(super) fn new(programs: impl Programs + 'static) -> Arc<Self> {
        let (paths, is_helm_3) = Default::default();
        Arc::new(Self {
            programs: Box::new(programs),
            paths,
            is_helm_3,
            processors: Semaphore::new(cores() + 1).into(),
        })
    }
}

impl Workshop {
    pub fn new(fetcher: Fetcher, programs: impl Programs + 'static, events: Events) -> Arc<Self> {
        Self::with(fetcher, Tools::new(programs), events, None)
    }

    pub(super) fn with(fetcher: Fetcher, tools: Arc<Tools>, events: Events, tenancy: Option<Tenancy>) -> Arc<Self> {
        let (paths, decryptions, notes) = Default::default();
        Arc::new(Self { fetcher, events, tools, tenancy, paths, decryptions, notes })
    }

    /// On a hub it has none of the process's environment.
    pub(super) async fn command(&self, program: Program) -> Result<Command, RenderError> {
        let path = self.locate(program).await.map_err(RenderError::Unavailable)?;
        let mut command = Command::new(std::path::absolute(&path).unwrap_or(path));
        if self.tenancy.is_some() {
            // `helm` may be a script. Kustomize is not to find `git`.
            command
                .env_clear()
                .envs(std::env::var_os("PATH").filter(|_| program == Program::Helm).map(|it| ("PATH", it)));
        }
        Ok(command)
    }

    /// Makes sure that the programs are on this machine.
    pub async fn fetch_programs(&self, programs: impl IntoIterator<Item = Program>) -> Result<(), Error> {
        for program in programs {
            self.locate(program).await.map_err(|problem| Error::Unavailable(vec![problem]))?;
        }
        Ok(())
    }

    async fn locate(&self, program: Program) -> Result<PathBuf, Diagnostic> {
        let shared = &self.tools.paths[program as usize];
        let find = || async { shared.get_or_try_init(|| self.tools.programs.locate(program)).await.cloned() };
        self.paths[program as usize].get_or_init(find).await.clone()
    }

    /// Runs a program. The inner error is what it printed on failing.
    pub(super) async fn run(&self, command: Command, stdin: &str) -> Result<Result<Vec<u8>, String>, RenderError> {
        let _turn = self.tools.processors.acquire().await;
        Self::execute(command, stdin).await
    }

    async fn execute(mut command: Command, stdin: &str) -> Result<Result<Vec<u8>, String>, RenderError> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let exchange = async {
            let mut child = command.spawn()?;
            let pipe = child.stdin.take();
            // A program that fails early closes the pipe, and says why on stderr.
            let feed = async move { pipe?.write_all(stdin.as_bytes()).await.ok() };
            tokio::join!(feed, child.wait_with_output()).1
        };
        exchange.await.map(outcome).map_err(|error| cannot_run(&command, &error))
    }

    /// Runs the program that renders `job`, which on a hub has limits and an empty home.
    pub(super) async fn run_for(
        &self,
        job: &Job,
        mut command: Command,
        stdin: &str,
    ) -> Result<Result<Vec<u8>, String>, RenderError> {
        let Some(tenancy) = &self.tenancy else {
            let _turn = self.tools.processors.acquire().await;
            return job.spells.time(Self::execute(command, stdin)).await;
        };
        let home = tempfile::Builder::new().prefix("fitout-home-").tempdir().map_err(|it| cannot_run(&command, &it))?;
        command.current_dir(home.path()).env("HOME", home.path()).env("TMPDIR", home.path());
        let declared = &job.input.declared;
        let (doing, place) = (format!("rendering {}", declared.addon.name()), declared.place("spec.source"));
        match job
            .spells
            .time(tenancy.run(&mut command, stdin, &job.fetched.digest))
            .await
            .map(|ended| ended.map(outcome))
        {
            None => Err(RenderError::Unavailable(tenancy.too_slow(&doing).at(place))),
            Some(Err(error)) if error.kind() == io::ErrorKind::QuotaExceeded => {
                let problem = Diagnostic::new(format!("{doing} was stopped: {error}")).at(place);
                Err(problem.hint("look for a loop in its templates, or split it into several add-ons").into())
            }
            Some(Err(error)) => Err(cannot_run(&command, &error)),
            Some(Ok(outcome)) => Ok(outcome),
        }
    }

    /// Does processor-bound work off the threads that serve watches and the lock.
    pub(crate) async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let leave = OptionFuture::from(self.tenancy.as_ref().map(Tenancy::leave_to_compute)).await;
        let turn = self.tools.processors.clone().acquire_owned().await;
        // The work goes on when its run is given up, and so keeps the turn.
        let work = move || {
            let _held = (leave, turn);
            work()
        };
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// An add-on may be rendered several times in a run.
    pub(crate) fn note_once(&self, addon: &AddonName, text: String) {
        if self.notes.lock().unwrap_or_else(PoisonError::into_inner).insert((addon.clone(), text.clone())) {
            self.events.note(Some(addon), text);
        }
    }
}

fn outcome(output: Output) -> Result<Vec<u8>, String> {
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

fn cannot_run(command: &Command, error: &io::Error) -> RenderError {
    let program = Path::new(command.as_std().get_program()).display();
    RenderError::Unavailable(Diagnostic::new(format!("cannot run {program}: {error}")))
}

/// A Go program's closing error, without the warnings before it.
pub(super) fn last_error(stderr: &str) -> &str {
    let from = if stderr.starts_with("Error: ") { Some(0) } else { stderr.find("\nError: ").map(|at| at + 1) };
    from.map_or(stderr, |at| &stderr[at + "Error: ".len()..]).trim()
}
