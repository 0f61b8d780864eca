//! The namespaces that keep a kubelet and its pods away from the machine.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::cluster::{API_ADDRESS, BRIDGE, NODE_ADDRESS, run};

/// Where containerd, the kubelet and the CNI plugins write, whatever they are told.
const SYSTEM_FOLDERS: [&str; 3] = ["/run", "/var/lib", "/var/log"];
/// The kubelet sets these for the whole machine, unless it finds them so already.
const KERNEL_SETTINGS: [(&str, &str); 6] = [
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
];

/// A command that runs its arguments in new namespaces, with `bin` first on the `PATH` and no other variable.
pub(super) fn enter(bin: &Path) -> Command {
    let mut path = OsString::from(bin);
    path.push(":");
    path.push(env::var_os("PATH").unwrap_or_default());
    let mut command = Command::new("unshare");
    command.args(["--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc"]);
    command.env_clear().env("PATH", path);
    command
}

/// Hides the machine's folders and settings, and lays out the network.
pub(super) fn complete(folder: &Path) -> Result<()> {
    // A new network namespace has no address, not even on loopback.
    let links: Vec<Value> = serde_json::from_str(&run("ip", &["-json", "address"])?)?;
    let is_new = links.iter().all(|link| link["addr_info"].as_array().is_none_or(Vec::is_empty));
    ensure!(std::process::id() == 1 && is_new, "--inside is only for the namespaces that this task makes");

    for path in SYSTEM_FOLDERS {
        run("mount", &["-n", "-t", "tmpfs", "tmpfs", path])?;
    }
    for (index, (setting, value)) in KERNEL_SETTINGS.into_iter().enumerate() {
        let (real, stand_in) = (format!("/proc/sys/{setting}"), folder.join(format!("setting-{index}")));
        if Path::new(&real).exists() {
            fs_err::write(&stand_in, value)?;
            run("mount", &["-n", "--bind", &stand_in.to_string_lossy(), &real])?;
        }
    }
    // With no kube-proxy, the API server listens on its Service's address itself.
    for step in [
        "link set lo up".to_owned(),
        format!("address add {API_ADDRESS}/32 dev lo"),
        format!("link add {BRIDGE} address 02:00:00:00:00:01 type bridge"),
        format!("address add {NODE_ADDRESS}/24 dev {BRIDGE}"),
        format!("link set {BRIDGE} up"),
    ] {
        run("ip", &Vec::from_iter(step.split(' ')))?;
    }
    Ok(())
}
