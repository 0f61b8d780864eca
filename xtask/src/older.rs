//! `cargo xtask older-tools`: Kubernetes 1.33 and Helm 3.19 in one folder, for `KUBEBUILDER_ASSETS`.

use anyhow::Result;
use fitout_sandbox::{Package, Silent, Tool, Toolbox};

pub(crate) fn run() -> Result<()> {
    let (toolbox, runtime) = (Toolbox::from_env()?.with_search_path([]), tokio::runtime::Runtime::new()?);
    let folder = toolbox.cache_dir().join("older-tools");
    fs_err::create_dir_all(&folder)?;
    let servers = [Tool::KubeApiserver, Tool::KubeControllerManager];
    let toolbox = servers.into_iter().fold(toolbox, |it, tool| it.with_package(tool, Package::previous_server()));
    for tool in servers.into_iter().chain([Tool::Helm3]) {
        let (program, link) = (runtime.block_on(toolbox.locate(tool, &Silent))?, folder.join(tool.program()));
        let _ = fs_err::remove_file(&link);
        fs_err::os::unix::fs::symlink(program, link)?;
    }
    println!("{}", folder.display());
    Ok(())
}
