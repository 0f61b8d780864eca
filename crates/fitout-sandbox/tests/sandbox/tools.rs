use std::{
    io::Cursor,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{Router, http::StatusCode, routing::get};
use fitout_sandbox::{Error, Package, Progress, Silent, Tool, Toolbox};
use rattler_conda_types::compression_level::CompressionLevel;
use rattler_package_streaming::write::{write_conda_package, write_tar_bz2_package};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::write_script;

/// A channel on loopback with one package, and an empty cache.
struct Channel {
    toolbox: Toolbox,
    package: Package,
    size: u64,
    requests: Arc<AtomicUsize>,
    _cache: TempDir,
}

impl Channel {
    /// Each program's content is its name. The first `outages` requests fail.
    async fn serve(file: &str, tools: &[Tool], outages: usize) -> Self {
        let bytes = archive(file, tools);
        let package = Package { file: file.into(), sha256: hex::encode(Sha256::digest(&bytes)) };
        let size = bytes.len() as u64;
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        let respond = move || async move {
            if counter.fetch_add(1, Ordering::SeqCst) < outages { Err(StatusCode::BAD_GATEWAY) } else { Ok(bytes) }
        };
        let router = Router::new().route(&format!("/mirror/linux-64/{file}"), get(respond));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mirror", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(axum::serve(listener, router).into_future());

        let cache = tempfile::tempdir().unwrap();
        let toolbox = Toolbox::new(cache.path()).with_search_path([]).with_channel(url);
        let toolbox = tools.iter().fold(toolbox, |toolbox, &tool| toolbox.with_package(tool, package.clone()));
        Self { toolbox, package, size, requests, _cache: cache }
    }

    fn cached(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.toolbox.cache_dir().join("tools")).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| !name.ends_with(".lock")).collect()
    }
}

fn archive(file: &str, tools: &[Tool]) -> Vec<u8> {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("bin")).unwrap();
    let paths: Vec<_> = tools.iter().map(|tool| root.path().join("bin").join(tool.program())).collect();
    for (path, tool) in paths.iter().zip(tools) {
        std::fs::write(path, tool.program()).unwrap();
    }
    let (mut bytes, level) = (Cursor::new(Vec::new()), CompressionLevel::Lowest);
    match file.strip_suffix(".conda") {
        Some(stem) => write_conda_package(&mut bytes, root.path(), &paths, level, Some(1), stem, None, None).unwrap(),
        None => write_tar_bz2_package(&mut bytes, root.path(), &paths, level, None, None).unwrap(),
    }
    bytes.into_inner()
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[derive(Debug, Default, PartialEq)]
struct Heard {
    started: Vec<(String, Option<u64>)>,
    bytes: u64,
    finished: usize,
}

#[derive(Default)]
struct Recorder(Mutex<Heard>);

impl Progress for Recorder {
    fn start(&self, package: &str, total_bytes: Option<u64>) {
        self.0.lock().unwrap().started.push((package.into(), total_bytes));
    }

    fn advance(&self, bytes: u64) {
        self.0.lock().unwrap().bytes += bytes;
    }

    fn finish(&self) {
        self.0.lock().unwrap().finished += 1;
    }
}

#[tokio::test]
async fn one_download_serves_every_tool_in_the_package_and_reports_progress() {
    let tools = [Tool::KubeApiserver, Tool::KubeControllerManager];
    let channel = Channel::serve("server-1.0-0.conda", &tools, 0).await;
    assert_eq!(channel.toolbox.installed(Tool::KubeApiserver), None);
    let recorder = Recorder::default();
    for tool in tools {
        let path = channel.toolbox.locate(tool, &recorder).await.unwrap();
        assert_eq!(read(&path), tool.program());
        assert_eq!(channel.toolbox.installed(tool), Some(path));
    }
    let expected =
        Heard { started: vec![("server-1.0-0".into(), Some(channel.size))], bytes: channel.size, finished: 1 };
    assert_eq!(recorder.0.into_inner().unwrap(), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_callers_share_one_download_and_clear_what_a_killed_one_left() {
    let channel = Channel::serve("etcd-1.0-0.tar.bz2", &[Tool::Etcd], 0).await;
    std::fs::create_dir_all(channel.toolbox.cache_dir().join("tools/etcd-1.0-0.partial/bin")).unwrap();
    // Each opens the lock file for itself, so they contend just as processes do.
    let callers = (0..8).map(|_| {
        let toolbox = channel.toolbox.clone();
        tokio::spawn(async move { read(&toolbox.locate(Tool::Etcd, &Silent).await.unwrap()) })
    });
    assert_eq!(futures::future::try_join_all(callers).await.unwrap(), ["etcd"; 8]);
    assert_eq!(channel.requests.load(Ordering::SeqCst), 1);
    assert_eq!(channel.cached(), ["etcd-1.0-0"]);
}

#[tokio::test]
async fn a_wrong_checksum_leaves_nothing_in_the_cache() {
    let channel = Channel::serve("helm-1.0-0.conda", &[Tool::Helm], 0).await;
    let pinned = Package { sha256: "0".repeat(64), ..channel.package.clone() };
    let error = channel.toolbox.clone().with_package(Tool::Helm, pinned).locate(Tool::Helm, &Silent).await.unwrap_err();
    assert!(matches!(&error, Error::Checksum { actual, .. } if *actual == channel.package.sha256), "{error:?}");
    assert_eq!(channel.cached(), [] as [&str; 0]);
}

#[tokio::test]
async fn a_package_that_lacks_the_program_is_not_installed() {
    let channel = Channel::serve("helm-1.0-0.conda", &[Tool::Helm], 0).await;
    let toolbox = channel.toolbox.clone().with_package(Tool::Sops, channel.package.clone());
    let error = toolbox.locate(Tool::Sops, &Silent).await.unwrap_err();
    assert!(matches!(&error, Error::Unpack { source, .. } if source.to_string() == "it has no bin/sops"), "{error:?}");
    assert_eq!(channel.cached(), [] as [&str; 0]);
}

#[tokio::test]
async fn a_brief_outage_is_ridden_out_and_a_missing_package_is_named() {
    let channel = Channel::serve("helm-1.0-0.conda", &[Tool::Helm], 1).await;
    assert_eq!(read(&channel.toolbox.locate(Tool::Helm, &Silent).await.unwrap()), "helm");
    let message = channel.toolbox.locate(Tool::Kustomize, &Silent).await.unwrap_err().to_string();
    assert!(
        message.starts_with("cannot download kustomize-") && message.ends_with("put kustomize on PATH"),
        "{message}"
    );
}

#[tokio::test]
async fn the_search_path_comes_first_except_for_helm_3() {
    let channel = Channel::serve("helm-3.0-0.conda", &[Tool::Helm3], 0).await;
    let (first, second) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    std::fs::write(first.path().join("helm"), "not executable").unwrap();
    write_script(&second.path().join("helm"), "");
    let toolbox = channel.toolbox.clone().with_search_path([first.path().into(), second.path().into()]);

    assert_eq!(toolbox.locate(Tool::Helm, &Silent).await.unwrap(), second.path().join("helm"));
    let pinned = toolbox.cache_dir().join("tools/helm-3.0-0/helm");
    assert_eq!(toolbox.locate(Tool::Helm3, &Silent).await.unwrap(), pinned);
}
