//! Turning a fetched source into objects, unless the same inputs have been rendered before.

mod helm;
mod lookups;
mod proxy;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use fitout_core::apis::Apis;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::digest::Digest;
use fitout_core::manifest;
use fitout_core::object::Object;
use fitout_core::record::Rendering;
use fitout_sources::{Content, Fetched, Fetcher, NamedApis};
use futures::future::BoxFuture;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::{OnceCell, Semaphore};

use crate::cluster::{Cluster, ClusterError};
use crate::event::{Event, Events};
use crate::load::Input;
use crate::session::Kubernetes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Helm,
    Kustomize,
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
    paths: [OnceCell<Result<PathBuf, Diagnostic>>; 2],
    is_helm_3: OnceCell<bool>,
    /// Rendering is bound by the processor.
    pub(crate) processors: Semaphore,
}

/// What an add-on is rendered for.
#[derive(Clone)]
pub(crate) struct Target {
    pub kubernetes: Kubernetes,
    pub cluster: Option<Cluster>,
}

/// An add-on with its source at hand.
pub(crate) struct Job {
    pub input: Input,
    pub fetched: Fetched,
    pub is_upgrade: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum RenderError {
    Invalid(Vec<Diagnostic>),
    /// It failed for want of something in the cluster, which a requirement may yet create.
    Premature(Diagnostic),
    Unavailable(Diagnostic),
    Cluster(ClusterError),
}

impl From<ClusterError> for RenderError {
    fn from(error: ClusterError) -> Self {
        Self::Cluster(error)
    }
}

type Placed = Vec<(Object, Place)>;

impl Workshop {
    pub fn new(fetcher: Fetcher, programs: impl Programs + 'static, events: Events) -> Arc<Self> {
        let processors = Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from) + 1);
        let programs = Box::new(programs);
        Arc::new(Self { fetcher, events, programs, paths: Default::default(), is_helm_3: OnceCell::new(), processors })
    }

    async fn command(&self, program: Program) -> Result<Command, RenderError> {
        let path = self.paths[program as usize].get_or_init(|| self.programs.locate(program)).await;
        Ok(Command::new(path.as_ref().map_err(|problem| RenderError::Unavailable(problem.clone()))?))
    }

    /// Runs a program. The inner error is what it printed on failing.
    async fn run(&self, mut command: Command, stdin: &str) -> Result<Result<Vec<u8>, String>, RenderError> {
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
}

impl Job {
    fn named_apis(&self) -> &NamedApis {
        match &self.fetched.content {
            Content::Chart(chart) => &chart.named_apis,
            Content::Kustomize { .. } | Content::Manifests(_) => &NamedApis::None,
        }
    }

    pub(crate) fn is_chart(&self) -> bool {
        matches!(self.fetched.content, Content::Chart(_))
    }

    /// Whether what it renders can depend on objects in the cluster.
    pub(crate) fn reads_cluster(&self) -> bool {
        matches!(&self.fetched.content, Content::Chart(chart) if chart.calls_lookup)
    }

    /// Covers as much of `apis` as the source can notice.
    pub(crate) fn apis_digest(&self, apis: &Apis) -> Option<Digest> {
        match self.named_apis() {
            NamedApis::None => None,
            NamedApis::Some(named) => Some(Digest::of(&apis.names().intersection(named).collect::<Vec<_>>())),
            NamedApis::All => Some(Digest::of(&apis.names())),
        }
    }

    fn inputs_digest(&self, target: &Target) -> Digest {
        let (addon, version) = (&self.input.declared.addon, &target.kubernetes.version);
        let for_charts =
            (addon.release_name(), addon.namespace(), &self.input.values, version.major(), version.minor());
        Digest::of(&(&self.fetched.digest, self.is_chart().then_some(for_charts)))
    }

    /// Renders for a cluster that serves `apis`, or returns the one of `earlier` that had the same inputs.
    pub(crate) async fn render(
        &self,
        workshop: &Workshop,
        target: &Target,
        apis: &Apis,
        earlier: &[Arc<Rendering>],
    ) -> Result<Arc<Rendering>, RenderError> {
        let name = self.input.declared.addon.name();
        let (inputs, apis_digest) = (self.inputs_digest(target), self.apis_digest(apis));
        // A kustomization can read files beyond its folder, which its digest does not cover.
        let is_reusable = !matches!(self.fetched.content, Content::Kustomize { .. });
        for rendering in earlier.iter().filter(|it| is_reusable && it.inputs == inputs && it.apis == apis_digest) {
            if lookups::are_unchanged(target.cluster.as_ref(), name, &rendering.lookups).await? {
                return Ok(rendering.clone());
            }
        }
        let (placed, lookups) = match &self.fetched.content {
            Content::Chart(chart) => {
                workshop.events.send(Event::Rendering(name.clone()));
                helm::render(workshop, self, chart, target, apis).await?
            }
            Content::Kustomize { folder } => {
                workshop.events.send(Event::Rendering(name.clone()));
                (self.kustomize(workshop, folder).await?, BTreeMap::new())
            }
            Content::Manifests(files) => {
                let files: Vec<_> = files.iter().map(|file| (file.name.clone(), file.bytes.clone())).collect();
                (
                    workshop.compute(move || read_manifests(&files)).await.map_err(|it| self.in_source(it))?,
                    BTreeMap::new(),
                )
            }
        };
        Ok(Arc::new(Rendering { inputs, apis: apis_digest, lookups, ..Rendering::of(placed) }))
    }

    async fn kustomize(&self, workshop: &Workshop, folder: &Path) -> Result<Placed, RenderError> {
        let mut command = workshop.command(Program::Kustomize).await?;
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
        command.args([OsStr::new("build"), folder.as_os_str()]).env("GIT_TERMINAL_PROMPT", "0");
        let place = self.input.declared.place("spec.source.kustomize");
        let output = workshop.run(command, "").await?.map_err(|stderr| {
            let message = format!("kustomize failed: {}", last_error(&stderr));
            let hint = format!("`kustomize build {}` shows the same", folder.display());
            RenderError::Invalid(vec![Diagnostic::new(message).at(place.clone()).hint(hint)])
        })?;
        // Lines of the output would mean nothing to the user.
        match workshop.compute(move || manifest::read("", &output)).await {
            Ok(placed) => Ok(placed.into_iter().map(|(object, _)| (object, place.clone())).collect()),
            Err(problems) => Err(RenderError::Invalid(problems.into_iter().map(|it| it.at(place.clone())).collect())),
        }
    }

    /// Inline manifests have no file of their own, so their problems point into the Addon.
    fn in_source(&self, problems: Vec<Diagnostic>) -> RenderError {
        let source = &self.input.declared.addon.spec.source;
        if !matches!(
            source.content,
            fitout_core::source::Content::Manifests(fitout_core::source::Manifests::Inline { .. })
        ) {
            return RenderError::Invalid(problems);
        }
        let relocate = |problem: Diagnostic| {
            let line = problem.place.as_ref().and_then(|place| place.line).unwrap_or(1);
            let message = format!("line {line} of the inline manifests: {}", problem.message);
            Diagnostic { message, ..problem }.at(self.input.declared.place("spec.source.manifests.inline"))
        };
        RenderError::Invalid(problems.into_iter().map(relocate).collect())
    }
}

fn read_manifests(files: &[(String, Vec<u8>)]) -> Result<Placed, Vec<Diagnostic>> {
    let (mut placed, mut problems) = (Vec::new(), Vec::new());
    for (name, bytes) in files {
        match manifest::read(name, bytes) {
            Ok(objects) => placed.extend(objects),
            Err(found) => problems.extend(found),
        }
    }
    if problems.is_empty() { Ok(placed) } else { Err(problems) }
}

/// A Go program's closing error, without the warnings before it.
fn last_error(stderr: &str) -> &str {
    let from = if stderr.starts_with("Error: ") { Some(0) } else { stderr.find("\nError: ").map(|at| at + 1) };
    from.map_or(stderr, |at| &stderr[at + "Error: ".len()..]).trim()
}
