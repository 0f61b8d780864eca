use std::{path::PathBuf, process::Command};

use fitout_sandbox::{Error, Options, Silent, Tool, Toolbox, kept};
use tempfile::TempDir;

use crate::support::{Cluster, SUBPROCESS, eventually, processes_in, subprocess, write_script};

#[tokio::test]
#[ignore = "run as a subprocess by the tests beside it"]
async fn daemon() {
    if std::env::var_os(SUBPROCESS).is_some() {
        kept::serve(&Toolbox::from_env().unwrap(), Options::default()).await.unwrap();
    }
}

/// An empty cache, and the real programs. Dropping it removes the cache, which stops any daemon.
struct Fixture {
    toolbox: Toolbox,
    programs: PathBuf,
    folder: TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let programs = folder.path().join("bin");
        std::fs::create_dir(&programs).unwrap();
        for tool in Tool::CONTROL_PLANE {
            let real = Toolbox::from_env().unwrap().locate(tool, &Silent).await.unwrap();
            std::os::unix::fs::symlink(real, programs.join(tool.program())).unwrap();
        }
        let toolbox = Toolbox::new(folder.path().join("cache")).with_search_path([programs.clone()]);
        Self { toolbox, programs, folder }
    }

    fn replace_etcd(&self, script: &str) {
        std::fs::remove_file(self.programs.join("etcd")).unwrap();
        write_script(&self.programs.join("etcd"), script);
    }

    async fn up(&self) -> Result<kept::Up, Error> {
        let mut daemon = subprocess("kept::daemon");
        daemon.env("KUBEBUILDER_ASSETS", &self.programs).current_dir(self.folder.path());
        kept::up(daemon, &self.toolbox, &Silent).await
    }

    fn is_quiet(&self) -> bool {
        processes_in(self.folder.path()).is_empty()
    }
}

#[tokio::test]
async fn up_is_idempotent_and_down_leaves_nothing() {
    let fixture = Fixture::new().await;
    let toolbox = &fixture.toolbox;
    assert_eq!(kept::find(toolbox).unwrap(), None);
    assert!(!kept::down(toolbox).await.unwrap());

    let (first, second) = tokio::try_join!(fixture.up(), fixture.up()).unwrap();
    assert_ne!(first.was_running, second.was_running);
    assert_eq!(first.kubeconfig, second.kubeconfig);
    assert_eq!(kept::find(toolbox).unwrap().unwrap().kubeconfig, first.kubeconfig);
    Cluster::at(&first.kubeconfig).await.deploy("default", "kept").await;

    assert!(kept::down(toolbox).await.unwrap());
    assert_eq!(kept::find(toolbox).unwrap(), None);
    assert_eq!(processes_in(toolbox.cache_dir()), [] as [PathBuf; 0]);
    assert!(!toolbox.cache_dir().join("sandbox/state").exists());
    eventually("the daemon has ended", || fixture.is_quiet()).await;
}

#[tokio::test]
async fn a_dead_daemons_files_are_not_trusted_and_a_new_ones_error_is_relayed() {
    let fixture = Fixture::new().await;
    let folder = fixture.toolbox.cache_dir().join("sandbox");
    std::fs::create_dir_all(&folder).unwrap();
    for file in ["kubeconfig", "daemon.lock"] {
        std::fs::write(folder.join(file), "").unwrap();
    }
    assert_eq!(kept::find(&fixture.toolbox).unwrap(), None);

    fixture.replace_etcd("echo 'no space left'; exit 1");
    assert_eq!(
        fixture.up().await.unwrap_err().to_string(),
        "the kept sandbox did not start: etcd stopped (exit status: 1); its log ends with:\nno space left"
    );
}

#[tokio::test]
async fn a_daemon_that_dies_before_serving_is_reported_with_its_output() {
    let fixture = Fixture::new().await;
    let mut daemon = Command::new("/bin/sh");
    daemon.args(["-c", "echo 'unknown subcommand' >&2; exit 2"]);
    let message = kept::up(daemon, &fixture.toolbox, &Silent).await.unwrap_err().to_string();
    assert!(message.ends_with("(exit status: 2)\nunknown subcommand"), "{message}");
}

#[tokio::test]
async fn an_interrupted_up_takes_its_daemon_with_it() {
    let fixture = Fixture::new().await;
    fixture.replace_etcd("exec sleep 600");
    tokio::select! {
        outcome = fixture.up() => panic!("{outcome:?}"),
        () = eventually("etcd runs", || !processes_in(fixture.toolbox.cache_dir()).is_empty()) => {}
    }
    eventually("the daemon and etcd have ended", || fixture.is_quiet()).await;
}
