//! `cargo xtask pods`: the hub and an agent as real pods, on a node with a real kubelet.
//!
//! The task starts itself again inside new namespaces. The network there has no way out, and every
//! process ends with the task.

mod agent;
mod cluster;
mod image;
mod isolation;
mod story;
mod webhook;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use fitout_sandbox::{Silent, Tool, Toolbox};

use self::cluster::Cluster;
use self::image::Image;
use crate::binary::{Binary, Profile};

const TOOLS: [Tool; 7] = [
    // First, since it brings the next two along.
    Tool::KubeScheduler,
    Tool::KubeApiserver,
    Tool::KubeControllerManager,
    Tool::Kubelet,
    Tool::Etcd,
    Tool::Kubectl,
    Tool::Helm,
];

#[derive(Args)]
pub(crate) struct Pods {
    /// This fitout binary, in place of a new debug build
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// The part that runs inside the namespaces, in this folder
    #[arg(long, hide = true)]
    inside: Option<PathBuf>,
    /// The part that runs in the webhook's pod, with the key and certificate in this folder
    #[arg(long, hide = true)]
    webhook: Option<PathBuf>,
}

impl Pods {
    pub(crate) fn run(self) -> Result<()> {
        match (self.inside, self.webhook) {
            (Some(folder), _) => inside(&folder),
            (None, Some(folder)) => webhook::serve(&folder),
            (None, None) => outside(self.binary.as_deref()),
        }
    }
}

fn outside(binary: Option<&Path>) -> Result<()> {
    ensure!(rustix::process::geteuid().is_root(), "real pods need root");
    let needs = "install Debian's containerd, runc, containernetworking-plugins, busybox-static and iproute2";
    for program in ["containerd", "ctr", "runc", "busybox", "ip", "unshare"] {
        Command::new(program).arg("--help").output().with_context(|| format!("no {program}: {needs}"))?;
    }
    ensure!(Path::new(cluster::CNI_PLUGINS).join("bridge").exists(), "no CNI plugins: {needs}");

    let folder = tempfile::Builder::new().prefix("fitout-pods-").tempdir()?;
    let bin = folder.path().join("bin");
    fs_err::create_dir(&bin)?;
    // Before the build, which may replace this program's file.
    fs_err::copy(std::env::current_exe()?, bin.join("xtask"))?;
    fs_err::copy(Binary::obtain(binary, Profile::Debug)?.path(), bin.join("fitout"))?;
    // A cache of its own: unpacking the scheduler replaces a folder that running sandboxes use.
    let toolbox = Toolbox::new(Toolbox::from_env()?.cache_dir().join("pods")).with_search_path([]);
    let runtime = tokio::runtime::Runtime::new()?;
    for tool in TOOLS {
        let path = runtime.block_on(toolbox.locate(tool, &Silent))?;
        fs_err::os::unix::fs::symlink(std::path::absolute(path)?, bin.join(tool.program()))?;
    }
    let status = isolation::enter(&bin).args(["xtask", "pods", "--inside"]).arg(folder.path()).status()?;
    ensure!(status.success(), "the run with real pods failed");
    Ok(())
}

fn inside(folder: &Path) -> Result<()> {
    isolation::complete(folder)?;
    let images = [
        Image { name: cluster::PAUSE_IMAGE, programs: &["busybox"], entrypoint: &["busybox", "sleep", "86400"] },
        Image { name: story::HUB_IMAGE, programs: &["fitout", "helm"], entrypoint: &["fitout"] },
        Image { name: story::WEBHOOK_IMAGE, programs: &["xtask"], entrypoint: &["xtask", "pods", "--webhook=/tls"] },
    ];
    let mut cluster = Cluster::new(folder);
    let outcome = cluster.start(&images).and_then(|()| story::play(&cluster));
    if outcome.is_err() {
        eprintln!("{}", cluster.report());
    }
    outcome
}
