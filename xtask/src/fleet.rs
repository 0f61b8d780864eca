//! A hub process, its control plane, and those of its members.

use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fitout_core::json::Lenient;
use fitout_sandbox::{Options, Silent, Tool, Toolbox};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::binary::Binary;
use crate::plane::Plane;
use crate::{documents, measure};

pub(crate) const OBJECTS: &str = "/apis/fitout.dev/v1alpha1/namespaces/default";
const PATIENCE: Duration = Duration::from_secs(1800);

pub(crate) struct Fleet<'a> {
    /// The hub, and then any agent.
    processes: Vec<Child>,
    pub hub: Plane,
    /// Those that have a control plane of their own.
    pub members: Vec<Plane>,
    /// How many Clusters there are.
    pub size: usize,
    pub folder: TempDir,
    binary: &'a Binary,
    toolbox: Toolbox,
}

/// It does not say that it is a sandbox.
fn as_if_real() -> Options {
    Options { announce: false, ..Options::default() }
}

impl<'a> Fleet<'a> {
    /// With no members yet.
    pub(crate) fn start(binary: &'a Binary) -> Result<Self> {
        let toolbox = Toolbox::from_env()?;
        let (hub, folder) = (Plane::start(&toolbox, as_if_real())?, tempfile::tempdir()?);
        let mut fleet = Self { processes: Vec::new(), hub, members: Vec::new(), size: 0, folder, binary, toolbox };
        fs_err::write(fleet.folder.path().join("crds.yaml"), fleet.fitout(&["hub", "crds"])?)?;
        fleet.kubectl(&["apply", "--server-side", "-f", "crds.yaml"])?;
        fleet.kubectl(&["wait", "--for=condition=Established", "crd", "--all"])?;
        fleet.kubectl(&["create", "namespace", "fitout-system"])?;
        fleet.kill_and_start_hub()?;
        Ok(fleet)
    }

    /// For a member.
    pub(crate) fn plane(&self) -> Result<Plane> {
        Plane::start(&self.toolbox, as_if_real())
    }

    /// They become the Clusters `member-0`, `member-1` and so on, in the namespace `default`.
    pub(crate) fn register(&mut self, kubeconfigs: impl Iterator<Item = String>) -> Result<()> {
        let mut objects = Vec::new();
        for kubeconfig in kubeconfigs {
            let (name, secret) = (format!("member-{}", self.size), format!("member-{}-kubeconfig", self.size));
            let object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret}, "stringData": {"value": kubeconfig}});
            objects.push((format!("/api/v1/namespaces/default/secrets/{secret}"), object));
            objects.push((format!("{OBJECTS}/clusters/{name}"), documents::document("Cluster", &name, json!({}))));
            self.size += 1;
        }
        self.hub.apply_all(objects)?;
        let is_ready = |it: &&Value| it["status"]["conditions"][0]["status"] == "True";
        self.until("every Cluster is ready", Duration::from_secs(1), || {
            Ok(self.hub.get(&format!("{OBJECTS}/clusters"))?["items"].items().iter().filter(is_ready).count()
                == self.size)
        })
    }

    pub(crate) fn kill_and_start_hub(&mut self) -> Result<()> {
        self.kill_all();
        self.spawn(&["hub", "run", "--listen", "127.0.0.1:0", "--agent-image", "example.com/fitout:1"])
    }

    fn kill_all(&mut self) {
        for mut process in self.processes.drain(..) {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// One more member, which has an agent.
    pub(crate) fn add_pulled(&mut self) -> Result<()> {
        let (member, name) = (self.plane()?, format!("member-{}", self.size));
        let kubeconfig = format!("--kubeconfig={}", member.sandbox.kubeconfig().display());
        self.members.push(member);
        self.size += 1;
        let invitation = self.fitout(&["cluster", "invite", &name, "--namespace=default"])?;
        fs_err::write(self.folder.path().join("invitation"), invitation)?;
        self.fitout(&["agent", "install", "invitation", &kubeconfig])?;
        self.spawn(&["agent", "run", "--listen", "127.0.0.1:0", &kubeconfig])?;
        self.fitout(&["cluster", "accept", &name, "--namespace=default"]).map(drop)
    }

    fn spawn(&mut self, arguments: &[&str]) -> Result<()> {
        let log = std::fs::OpenOptions::new().create(true).append(true).open(self.folder.path().join("hub.log"))?;
        let mut run = self.command(&self.binary.path(), arguments)?;
        // As in its pod.
        run.env("MALLOC_ARENA_MAX", "2");
        self.processes.push(run.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn()?);
        Ok(())
    }

    pub(crate) fn fitout(&self, arguments: &[&str]) -> Result<String> {
        Ok(measure::run(&mut self.command(&self.binary.path(), arguments)?)?.stdout)
    }

    fn kubectl(&self, arguments: &[&str]) -> Result<()> {
        let kubectl = self.hub.runtime.block_on(self.toolbox.locate(Tool::Kubectl, &Silent))?;
        measure::run(&mut self.command(&kubectl, arguments)?).map(drop)
    }

    /// A home of its own means no login and no warm cache.
    fn command(&self, program: &std::path::Path, arguments: &[&str]) -> Result<Command> {
        let helm = self.hub.runtime.block_on(self.toolbox.locate(Tool::Helm, &Silent))?;
        let (mut command, folder) = (Command::new(program), self.folder.path());
        command
            .args(arguments)
            .current_dir(folder)
            .env_clear()
            .env("PATH", helm.parent().context("Helm has no folder")?);
        command
            .env("HOME", folder.join(".home"))
            .env("TMPDIR", folder)
            .env("KUBECONFIG", self.hub.sandbox.kubeconfig());
        Ok(command)
    }

    pub(crate) fn until(&self, what: &str, every: Duration, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
        let started = Instant::now();
        while !holds()? {
            ensure!(started.elapsed() < PATIENCE, "never happened: {what}\n{}", self.log()?);
            sleep(every);
        }
        Ok(())
    }

    /// The value of a series without labels.
    pub(crate) fn metric(&self, name: &str) -> Result<f64> {
        let address = |line| Some(serde_json::from_str::<Value>(line).ok()?["address"].as_str()?.to_owned());
        let log = self.log()?;
        let url =
            format!("http://{}/metrics", log.lines().rev().find_map(address).context("the hub logged no address")?);
        let text = self.hub.runtime.block_on(async { self.hub.client.get(url).send().await?.text().await })?;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
        value.with_context(|| format!("the hub has no metric {name}"))
    }

    /// A figure such as `VmHWM`, of the process that was started last. Unknown where there is no `/proc`.
    pub(crate) fn megabytes(&self, figure: &str) -> Option<f64> {
        measure::megabytes(self.processes.last()?.id(), figure)
    }

    pub(crate) fn descriptors(&self) -> Option<f64> {
        Some(std::fs::read_dir(format!("/proc/{}/fd", self.processes.last()?.id())).ok()?.count() as f64)
    }

    pub(crate) fn log(&self) -> Result<String> {
        Ok(fs_err::read_to_string(self.folder.path().join("hub.log"))?)
    }
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        self.kill_all();
    }
}
