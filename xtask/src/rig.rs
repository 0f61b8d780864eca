//! A fresh sandbox and a scratch folder, with programs that can see nothing else.

use std::env;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use fitout_sandbox::{AuditEvent, Options, Silent, Tool, Toolbox};
use serde_json::Value;
use tempfile::TempDir;

use crate::binary::Binary;
use crate::measure::{self, Finished};
use crate::plane::Plane;

/// Stands first on `PATH`, notes each run of Helm, and becomes the real one beside it.
const HELM_WRAPPER: &str = "#!/bin/sh\necho \"$1\" >>\"$0.log\"\nexec \"$0.real\" \"$@\"\n";

pub(crate) struct Rig {
    pub plane: Plane,
    folder: TempDir,
    toolbox: Toolbox,
}

/// What one command did.
pub(crate) struct Observed {
    pub process: Finished,
    /// Dry runs and refused requests count too.
    pub writes: Vec<AuditEvent>,
    pub helm_runs: usize,
}

impl Observed {
    pub(crate) fn seconds(&self) -> f64 {
        self.process.time.as_secs_f64()
    }
}

impl Rig {
    pub(crate) fn start() -> Result<Self> {
        let toolbox = Toolbox::from_env()?;
        let rig = Self { plane: Plane::start(&toolbox, Options::default())?, folder: tempfile::tempdir()?, toolbox };
        fs_err::create_dir(rig.path("bin"))?;
        fs_err::os::unix::fs::symlink(rig.tool(Tool::Helm)?, rig.path("bin/helm.real"))?;
        fs_err::write(rig.path("bin/helm.log"), "")?;
        fs_err::write(rig.path("bin/helm"), HELM_WRAPPER)?;
        fs_err::set_permissions(rig.path("bin/helm"), Permissions::from_mode(0o755))?;
        Ok(rig)
    }

    /// A path in the folder where the programs run.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn fitout(&self, binary: &Binary, arguments: &[&str]) -> Result<Observed> {
        self.observe(&binary.path(), arguments)
    }

    pub(crate) fn helmfile(&self, arguments: &[&str]) -> Result<Observed> {
        self.observe(&self.tool(Tool::Helmfile)?, arguments)
    }

    pub(crate) fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.run(&self.tool(Tool::Kubectl)?, arguments)?.stdout)
    }

    /// The objects of these comma-separated kinds, in every namespace.
    pub(crate) fn list(&self, kinds: &str) -> Result<Vec<Value>> {
        let mut list: Value =
            serde_json::from_str(&self.kubectl(&["get", kinds, "--all-namespaces", "-o", "json"])?)?;
        serde_json::from_value(list["items"].take()).context("kubectl printed no list")
    }

    fn tool(&self, tool: Tool) -> Result<PathBuf> {
        Ok(self.plane.runtime.block_on(self.toolbox.locate(tool, &Silent))?)
    }

    fn observe(&self, program: &Path, arguments: &[&str]) -> Result<Observed> {
        let (events, helm_runs) = (self.plane.sandbox.audit_events()?.len(), self.helm_runs()?);
        let process = self.run(program, arguments)?;
        let writes =
            self.plane.sandbox.audit_events()?.into_iter().skip(events).filter(|event| event.is_write).collect();
        Ok(Observed { process, writes, helm_runs: self.helm_runs()? - helm_runs })
    }

    fn helm_runs(&self) -> Result<usize> {
        Ok(fs_err::read_to_string(self.path("bin/helm.log"))?.lines().count())
    }

    fn run(&self, program: &Path, arguments: &[&str]) -> Result<Finished> {
        measure::run(&mut self.command(program, arguments)?)
    }

    /// A home of its own means no login and no warm cache.
    pub(crate) fn command(&self, program: &Path, arguments: &[&str]) -> Result<Command> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([self.path("bin")].into_iter().chain(env::split_paths(&inherited)))?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.folder.path()).env_clear();
        command.env("PATH", path).env("HOME", self.path("home")).env("TMPDIR", env::temp_dir());
        command.env("KUBECONFIG", self.plane.sandbox.kubeconfig());
        Ok(command)
    }
}

/// The first few of some requests, for an error message.
pub(crate) fn describe<'a>(requests: impl IntoIterator<Item = &'a AuditEvent>) -> String {
    requests.into_iter().take(20).map(|event| format!("\n  {} {} ({})", event.verb, event.uri, event.code)).collect()
}
