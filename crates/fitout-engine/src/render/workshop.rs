//! The programs and processor time that all add-ons of a run share.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::Diagnostic;
use fitout_sources::Fetcher;
use futures::future::BoxFuture;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::{OnceCell, Semaphore};

use super::RenderError;
use super::secrets::Decryption;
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
    programs: Box<dyn Programs>,
    paths: [OnceCell<Result<PathBuf, Diagnostic>>; 3],
    pub(super) is_helm_3: OnceCell<bool>,
    /// By ciphertext, since each may cost a call to a key service or a touch of a hardware key.
    pub(super) decryptions: Mutex<BTreeMap<Arc<str>, Arc<Decryption>>>,
    notes: Mutex<BTreeSet<(AddonName, String)>>,
    /// Rendering is bound by the processor.
    pub(crate) processors: Semaphore,
}

impl Workshop {
    pub fn new(fetcher: Fetcher, programs: impl Programs + 'static, events: Events) -> Arc<Self> {
        Arc::new(Self {
            fetcher,
            events,
            programs: Box::new(programs),
            paths: Default::default(),
            is_helm_3: OnceCell::new(),
            decryptions: Mutex::default(),
            notes: Mutex::default(),
            processors: Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from) + 1),
        })
    }

    pub(super) async fn command(&self, program: Program) -> Result<Command, RenderError> {
        Ok(Command::new(self.locate(program).await.map_err(RenderError::Unavailable)?))
    }

    /// Makes sure that the programs are on this machine.
    pub async fn fetch_programs(&self, programs: impl IntoIterator<Item = Program>) -> Result<(), Error> {
        for program in programs {
            self.locate(program).await.map_err(|problem| Error::Unavailable(vec![problem]))?;
        }
        Ok(())
    }

    async fn locate(&self, program: Program) -> Result<PathBuf, Diagnostic> {
        self.paths[program as usize].get_or_init(|| self.programs.locate(program)).await.clone()
    }

    /// Runs a program. The inner error is what it printed on failing.
    pub(super) async fn run(&self, mut command: Command, stdin: &str) -> Result<Result<Vec<u8>, String>, RenderError> {
        let _turn = self.processors.acquire().await;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let exchange = async {
            let mut child = command.spawn()?;
            let pipe = child.stdin.take();
            // A program that fails early closes the pipe, and says why on stderr.
            let feed = async move { pipe?.write_all(stdin.as_bytes()).await.ok() };
            tokio::join!(feed, child.wait_with_output()).1
        };
        let output = exchange.await.map_err(|error| {
            let program = Path::new(command.as_std().get_program()).display();
            RenderError::Unavailable(Diagnostic::new(format!("cannot run {program}: {error}")))
        })?;
        Ok(if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into_owned())
        })
    }

    /// Does processor-bound work off the threads that serve watches and the lock.
    pub(crate) async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.processors.acquire().await;
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// An add-on may be rendered several times in a run.
    pub(super) fn note_once(&self, addon: &AddonName, text: String) {
        if self.notes.lock().unwrap_or_else(PoisonError::into_inner).insert((addon.clone(), text.clone())) {
            self.events.note(Some(addon), text);
        }
    }
}

/// A Go program's closing error, without the warnings before it.
pub(super) fn last_error(stderr: &str) -> &str {
    let from = if stderr.starts_with("Error: ") { Some(0) } else { stderr.find("\nError: ").map(|at| at + 1) };
    from.map_or(stderr, |at| &stderr[at + "Error: ".len()..]).trim()
}
