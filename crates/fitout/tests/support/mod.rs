//! Runs the built binary against a real API server that all tests of one target share.
//!
//! A test keeps apart from the others through `$ID`: in every file and argument it stands for a name
//! of the test's own, which is also the default namespace of its add-ons and of `kubectl`.

#![allow(dead_code, clippy::unwrap_used, reason = "each test target uses a part")]

pub(crate) mod endpoint;
pub(crate) mod fleet;
pub(crate) mod link;
pub(crate) mod order;
pub(crate) mod place;
pub(crate) mod process;
pub(crate) mod tls;
pub(crate) mod ui;
pub(crate) mod web;
pub(crate) mod yaml;

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use fitout_sandbox::{AuditEvent, Options, Sandbox, Silent, Tool, Toolbox};
use serde_json::Value;

static TOOLBOX: LazyLock<Toolbox> = LazyLock::new(|| Toolbox::from_env().unwrap());
static SHARED: LazyLock<Arc<Sandbox>> = LazyLock::new(start_cluster);

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

pub(crate) fn tool(tool: Tool) -> PathBuf {
    block_on(TOOLBOX.locate(tool, &Silent)).unwrap()
}

/// A cluster that calls webhooks and does not say that it is a sandbox, so Fitout treats it as real.
pub(crate) fn start_cluster() -> Arc<Sandbox> {
    let options = Options { webhooks: true, audit: true, announce: false, ..Options::default() };
    Arc::new(block_on(Sandbox::start(&TOOLBOX, options, &Silent)).unwrap())
}

/// Waits for something that the test has set in motion.
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// A folder of files and a share of a cluster.
pub(crate) struct Scene {
    pub id: String,
    folder: tempfile::TempDir,
    cluster: Option<Arc<Sandbox>>,
}

impl Scene {
    pub(crate) fn new() -> Self {
        Self::on(SHARED.clone())
    }

    /// For a test that disturbs the whole cluster.
    pub(crate) fn on(cluster: Arc<Sandbox>) -> Self {
        Self { cluster: Some(cluster), ..Self::offline() }
    }

    pub(crate) fn offline() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let id = format!("t{:03}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self { id, folder: tempfile::tempdir().unwrap(), cluster: None }
    }

    pub(crate) fn cluster(&self) -> &Sandbox {
        self.cluster.as_ref().unwrap()
    }

    /// The 34 of Kubernetes 1.34, since the tests also run on an older release.
    pub(crate) fn minor_version(&self) -> u32 {
        let server: Value = serde_json::from_str(&self.kubectl("get --raw /version")).unwrap();
        server["gitVersion"].as_str().unwrap().split('.').nth(1).unwrap().parse().unwrap()
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn expand(&self, text: &str) -> String {
        text.replace("$ID", &self.id)
    }

    pub(crate) fn write(&self, file: &str, text: &str) -> &Self {
        let path = self.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, self.expand(text)).unwrap();
        self
    }

    /// Writes an add-on of plain manifests. `spec` holds further lines of its spec, not indented.
    pub(crate) fn addon(&self, name: &str, spec: &str, manifests: &[&str]) -> &Self {
        self.write(&format!("{name}/objects.yaml"), &manifests.join("\n---\n"));
        self.document(name, &format!("manifests: {{path: {name}/objects.yaml}}"), spec)
    }

    /// Writes an add-on whose chart, in the folder `name`, has these templates.
    pub(crate) fn chart(&self, name: &str, spec: &str, templates: &[&str]) -> &Self {
        self.write(&format!("{name}/Chart.yaml"), &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
        self.write(&format!("{name}/templates/all.yaml"), &templates.join("\n---\n"));
        self.document(name, &format!("chart: {{path: {name}}}"), spec)
    }

    pub(crate) fn document(&self, name: &str, source: &str, spec: &str) -> &Self {
        let namespace = if spec.lines().any(|line| line.starts_with("namespace:")) { "" } else { "  namespace: $ID\n" };
        let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
        let head = format!("apiVersion: fitout.dev/v1alpha1\nkind: Addon\nmetadata: {{name: {name}}}");
        self.write(&format!("{name}.yaml"), &format!("{head}\nspec:\n  source: {{{source}}}\n{namespace}{spec}"))
    }

    /// A program in the scene's folder that sees this cluster, and none of the user's logins.
    pub(crate) fn program(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(shlex::split(&self.expand(arguments)).unwrap()).current_dir(self.path()).stdin(Stdio::null());
        let kubeconfig = self.cluster.as_ref().map_or(Path::new("/dev/null"), |cluster| cluster.kubeconfig());
        command.env_clear().envs(
            ["PATH", "TMPDIR", "KUBEBUILDER_ASSETS"]
                .map(|name| Some((name, std::env::var_os(name)?)))
                .into_iter()
                .flatten(),
        );
        command.env("HOME", self.path().join(".home")).env("KUBECONFIG", kubeconfig);
        command.env("FITOUT_CACHE_DIR", TOOLBOX.cache_dir());
        command
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        static RENDERERS: LazyLock<[PathBuf; 2]> = LazyLock::new(|| [Tool::Helm, Tool::Kustomize].map(tool));
        LazyLock::force(&RENDERERS);
        self.program(env!("CARGO_BIN_EXE_fitout"), &format!("--state-namespace $ID-state {arguments}"))
    }

    /// Fitout with the usual tools, but a cache of the scene's own.
    pub(crate) fn with_own_cache(&self, arguments: &str) -> Command {
        let (mut command, cache) = (self.command(arguments), self.path().join(".cache"));
        if std::fs::create_dir(&cache).is_ok() {
            std::os::unix::fs::symlink(TOOLBOX.cache_dir().join("tools"), cache.join("tools")).unwrap();
        }
        command.env("FITOUT_CACHE_DIR", cache);
        command
    }

    pub(crate) fn fitout(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub(crate) fn spawn(&self, arguments: &str) -> Running {
        Running::of(&mut self.command(arguments))
    }

    /// Runs kubectl, which must succeed.
    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        Ran::of(&mut self.program(tool(Tool::Kubectl), &format!("-n $ID {arguments}"))).ok().stdout
    }

    /// The live object, such as `deployment/web`, or null.
    pub(crate) fn get(&self, object: &str) -> Value {
        let json = self.kubectl(&format!("get {object} --ignore-not-found --show-managed-fields -o json"));
        serde_json::from_str(&json).unwrap_or_default()
    }

    pub(crate) fn exists(&self, object: &str) -> bool {
        !self.get(object).is_null()
    }

    /// One add-on's entry in `status -o json`, or null.
    pub(crate) fn status(&self, addon: &str) -> Value {
        self.fitout("status -o json").ok().addon(addon)
    }

    /// Fitout's requests so far that concern this scene, in the order in which they ended.
    pub(crate) fn requests(&self) -> Vec<AuditEvent> {
        let mut events = self.cluster().audit_events().unwrap();
        events.retain(|event| event.user_agent.starts_with("fitout/") && event.uri.contains(&self.id));
        events
    }

    /// `verb path` of each write that Fitout sends during `action`, dry runs aside.
    pub(crate) fn writes_during(&self, action: impl FnOnce()) -> Vec<String> {
        let before = self.requests().len();
        action();
        let writes = self.requests().into_iter().skip(before).filter(|event| event.is_write && !event.is_dry_run);
        writes.map(|event| format!("{} {}", event.verb, event.uri.split('?').next().unwrap())).collect()
    }
}

/// A finished command.
#[derive(Debug)]
pub(crate) struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text());
        self
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "no `{text}` in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub(crate) fn omits(self, text: &str) -> Self {
        assert!(!self.text().contains(text), "`{text}` in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in:\n{}", self.text()))
    }

    /// The entry of `addons` with this name, or null.
    #[track_caller]
    pub(crate) fn addon(&self, name: &str) -> Value {
        self.json()["addons"]
            .as_array()
            .unwrap()
            .iter()
            .find(|addon| addon["name"] == name)
            .cloned()
            .unwrap_or_default()
    }
}

/// A command that is still running. It is killed if the test fails.
pub(crate) struct Running {
    child: Child,
    stderr: BufReader<ChildStderr>,
    heard: String,
}

impl Running {
    pub(crate) fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child, heard: String::new() }
    }

    /// Reads its progress up to the first line that has `text`.
    #[track_caller]
    pub(crate) fn until(&mut self, text: &str) -> &mut Self {
        while !self.heard.contains(text) {
            assert!(self.stderr.read_line(&mut self.heard).unwrap() > 0, "no `{text}` in:\n{}", self.heard);
        }
        self
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub(crate) fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn finish(mut self) -> Ran {
        let (mut pipe, mut stderr) = (self.child.stdout.take().unwrap(), std::mem::take(&mut self.heard));
        let stdout = std::thread::spawn(move || std::io::read_to_string(&mut pipe).unwrap());
        self.stderr.read_to_string(&mut stderr).unwrap();
        Ran { code: self.child.wait().unwrap().code(), stdout: stdout.join().unwrap(), stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
