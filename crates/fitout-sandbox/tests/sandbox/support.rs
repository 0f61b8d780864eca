use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    time::Duration,
};

use fitout_sandbox::{Options, Sandbox, Silent, Toolbox};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};

/// Only ends a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// Never dropped, and started on a thread and runtime that end at once.
pub(crate) static SHARED: LazyLock<Sandbox> = LazyLock::new(|| {
    let start = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(start(Options { audit: true, ..Options::default() }))
    };
    std::thread::spawn(start).join().unwrap()
});

pub(crate) async fn start(options: Options) -> Sandbox {
    Sandbox::start(&Toolbox::from_env().unwrap(), options, &Silent).await.unwrap()
}

/// Raw JSON requests as the admin.
pub(crate) struct Cluster(pub(crate) Client);

impl Cluster {
    pub(crate) async fn shared() -> Self {
        Self::at(SHARED.kubeconfig()).await
    }

    pub(crate) async fn at(kubeconfig: &Path) -> Self {
        let options = KubeConfigOptions { context: Some("fitout-sandbox".into()), ..Default::default() };
        let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.unwrap();
        config.proxy_url = None;
        config.default_retry = false;
        Self(Client::try_from(config).unwrap())
    }

    pub(crate) async fn send(&self, method: &str, path: &str, body: Value) -> kube::Result<Value> {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path);
        let request = request.header("content-type", content_type).header("user-agent", "sandbox-tests");
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        self.0.request(request.body(body).unwrap()).await
    }

    /// `Null` if there is no such object.
    pub(crate) async fn get(&self, path: &str) -> Value {
        match self.send("GET", path, Value::Null).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Value::Null,
            outcome => outcome.unwrap(),
        }
    }

    /// Returns the new object's path.
    pub(crate) async fn create(&self, collection: &str, object: Value) -> String {
        let created = self.send("POST", collection, object).await.unwrap();
        format!("{collection}/{}", created["metadata"]["name"].as_str().unwrap())
    }

    pub(crate) async fn delete(&self, path: &str, propagation: &str) {
        self.send("DELETE", path, json!({"propagationPolicy": propagation})).await.unwrap();
    }

    pub(crate) async fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut last = Value::Null;
        let wait = async {
            last = self.get(path).await;
            while !holds(&last) {
                tokio::time::sleep(Duration::from_millis(50)).await;
                last = self.get(path).await;
            }
        };
        let outcome = tokio::time::timeout(PATIENCE, wait).await;
        assert!(outcome.is_ok(), "{path} stayed at {last:#}");
        last
    }

    pub(crate) async fn until_gone(&self, path: &str) {
        self.until(path, Value::is_null).await;
    }

    /// Creates a Deployment of two pods, waits until both are ready, and returns its path.
    pub(crate) async fn deploy(&self, namespace: &str, name: &str) -> String {
        let mut deployment = workload(name);
        deployment["spec"]["replicas"] = json!(2);
        let path = self.create(&format!("/apis/apps/v1/namespaces/{namespace}/deployments"), deployment).await;
        self.until(&path, |deployment| deployment["status"]["availableReplicas"] == 2).await;
        path
    }
}

pub(crate) fn pod(name: &str, annotations: Value) -> Value {
    json!({
        "metadata": {"name": name, "labels": {"app": name}, "annotations": annotations},
        "spec": {"containers": [{"name": "main", "image": "app:1"}]},
    })
}

pub(crate) fn workload(name: &str) -> Value {
    json!({
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": pod(name, json!({}))},
    })
}

pub(crate) async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    assert!(tokio::time::timeout(PATIENCE, wait).await.is_ok(), "it never came true that {what}");
}

/// This test program again, running only the named ignored test.
pub(crate) fn subprocess(test: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "--nocapture", test]).env(SUBPROCESS, "1");
    command
}

/// Set in a [`subprocess`], so that `--include-ignored` does not run its role by accident.
pub(crate) const SUBPROCESS: &str = "FITOUT_TEST_SUBPROCESS";

/// The `/proc` entries of the processes that work in this folder, even once it is deleted.
pub(crate) fn processes_in(folder: &Path) -> Vec<PathBuf> {
    let works_there = |process: &PathBuf| {
        std::fs::read_link(process.join("cwd"))
            .is_ok_and(|cwd| cwd.to_string_lossy().starts_with(folder.to_str().unwrap()))
    };
    std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(works_there).collect()
}

pub(crate) fn write_script(path: &Path, body: &str) {
    // A child writes it: a descriptor open here could leak into another test's fork, and make the file busy.
    let script = r#"printf '#!/bin/sh\n%s\n' "$2" > "$1" && chmod +x "$1""#;
    assert!(Command::new("/bin/sh").args(["-c", script, "sh"]).arg(path).arg(body).status().unwrap().success());
}
