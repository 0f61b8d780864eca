//! Nothing is left when a sandbox's owner ends without dropping it.

use std::{
    io::{BufRead, BufReader, Read},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Stdio},
};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::{SHARED, SUBPROCESS, eventually, processes_in, subprocess};

#[test]
#[ignore = "run as a subprocess by the tests beside it"]
fn owner() {
    if std::env::var_os(SUBPROCESS).is_some() {
        println!("\nstate={}", SHARED.kubeconfig().parent().unwrap().display());
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        panic!("a test fails while its sandbox is in a static");
    }
}

async fn nothing_is_left_after(end: impl FnOnce(&mut Child)) {
    let mut command = subprocess("lifetime::owner");
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut owner = command.spawn().unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines();
    let state = lines.find_map(|line| line.unwrap().strip_prefix("state=").map(PathBuf::from)).unwrap();
    // Three programs, each with its watcher.
    assert_eq!(processes_in(&state).len(), 6);

    end(&mut owner);
    assert!(!owner.wait().unwrap().success());
    eventually("the state folder is gone", || !state.exists()).await;
    assert_eq!(processes_in(&state), [] as [PathBuf; 0]);
}

#[tokio::test]
async fn after_sigkill() {
    nothing_is_left_after(|owner| owner.kill().unwrap()).await;
}

#[tokio::test]
async fn after_ctrl_c() {
    nothing_is_left_after(|owner| kill_process_group(Pid::from_child(owner), Signal::INT).unwrap()).await;
}

#[tokio::test]
async fn after_a_failed_test() {
    nothing_is_left_after(|owner| drop(owner.stdin.take())).await;
}
