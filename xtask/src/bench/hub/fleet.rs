//! A hub process, its control plane, and those of its members.

use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fitout_sandbox::{Options, Silent, Tool, Toolbox};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::binary::Binary;
use crate::plane::Plane;
use crate::{documents, measure};

const PATIENCE: Duration = Duration::from_secs(900);

pub(super) struct Fleet<'a> {
    /// The hub, and then any agent.
    processes: Vec<Child>,
    pub hub: Plane,
    pub members: Vec<Plane>,
    pub folder: TempDir,
    binary: &'a Binary,
    toolbox: Toolbox,
}

/// It does not say that it is a sandbox, so Fitout treats it as real.
fn plane(toolbox: &Toolbox) -> Result<Plane> {
    Plane::start(toolbox, Options { announce: false, ..Options::default() })
}

impl<'a> Fleet<'a> {
    /// The members are the Clusters `member-0`, `member-1` and so on, in the namespace `default`.
    pub(super) fn start(binary: &'a Binary, members: usize) -> Result<Self> {
        let toolbox = Toolbox::from_env()?;
        let (hub, folder) = (plane(&toolbox)?, tempfile::tempdir()?);
        let members = (0..members).map(|_| plane(&toolbox)).collect::<Result<_>>()?;
        let mut fleet = Self { processes: Vec::new(), hub, members, folder, binary, toolbox };

        fs_err::write(fleet.folder.path().join("crds.yaml"), fleet.fitout(&["hub", "crds"])?)?;
        fleet.kubectl(&["apply", "--server-side", "-f", "crds.yaml"])?;
        fleet.kubectl(&["wait", "--for=condition=Established", "crd", "--all"])?;
        let mut objects = vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "fitout-system"}})];
        for (index, member) in fleet.members.iter().enumerate() {
            let metadata = json!({"name": format!("member-{index}-kubeconfig")});
            let data = json!({"value": fs_err::read_to_string(member.sandbox.kubeconfig())?});
            objects.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}));
            objects.push(documents::document("Cluster", &format!("member-{index}"), json!({})));
        }
        documents::write(&fleet.folder.path().join("clusters.yaml"), objects)?;
        fleet.kubectl(&["create", "-f", "clusters.yaml"])?;

        fleet.spawn(&["hub", "run", "--listen", "127.0.0.1:0", "--agent-image", "example.com/fitout:1"], &[])?;
        if !fleet.members.is_empty() {
            fleet.kubectl(&["wait", "--for=condition=Ready", "--timeout=120s", "clusters.fitout.dev", "--all"])?;
        }
        Ok(fleet)
    }

    /// One more member, which has an agent.
    pub(super) fn add_pulled(&mut self) -> Result<()> {
        let (member, name) = (plane(&self.toolbox)?, format!("member-{}", self.members.len()));
        let kubeconfig = format!("--kubeconfig={}", member.sandbox.kubeconfig().display());
        self.members.push(member);
        let invitation = self.fitout(&["cluster", "invite", &name, "--namespace=default"])?;
        fs_err::write(self.folder.path().join("invitation"), invitation)?;
        self.fitout(&["agent", "install", "invitation", &kubeconfig])?;
        let as_in_its_pod = [("MALLOC_ARENA_MAX", "2")];
        self.spawn(&["agent", "run", "--listen", "127.0.0.1:0", &kubeconfig], &as_in_its_pod)?;
        self.fitout(&["cluster", "accept", &name, "--namespace=default"]).map(drop)
    }

    fn spawn(&mut self, arguments: &[&str], variables: &[(&str, &str)]) -> Result<()> {
        let log = std::fs::OpenOptions::new().create(true).append(true).open(self.folder.path().join("hub.log"))?;
        let mut run = self.command(&self.binary.path(), arguments)?;
        run.envs(variables.iter().copied());
        self.processes.push(run.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn()?);
        Ok(())
    }

    pub(super) fn fitout(&self, arguments: &[&str]) -> Result<String> {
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

    pub(super) fn until(&self, what: &str, every: Duration, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
        let started = Instant::now();
        while !holds()? {
            ensure!(started.elapsed() < PATIENCE, "never happened: {what}\n{}", self.log()?);
            sleep(every);
        }
        Ok(())
    }

    /// The value of a series without labels.
    pub(super) fn metric(&self, name: &str) -> Result<f64> {
        let address = |line| Some(serde_json::from_str::<Value>(line).ok()?["address"].as_str()?.to_owned());
        let log = self.log()?;
        let url = format!("http://{}/metrics", log.lines().find_map(address).context("the hub logged no address")?);
        let text = self.hub.runtime.block_on(async { self.hub.client.get(url).send().await?.text().await })?;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
        value.with_context(|| format!("the hub has no metric {name}"))
    }

    /// A figure such as `VmHWM`, of the process that was started last. Unknown where there is no `/proc`.
    pub(super) fn megabytes(&self, figure: &str) -> Option<f64> {
        measure::megabytes(self.processes.last()?.id(), figure)
    }

    pub(super) fn log(&self) -> Result<String> {
        Ok(fs_err::read_to_string(self.folder.path().join("hub.log"))?)
    }
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
