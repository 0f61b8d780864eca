//! What is asked for once, and what is kept.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use fitout_core::source::Source;
use futures::future::try_join_all;
use serde_json::json;
use walkdir::WalkDir;

use crate::servers::{Guard, Server, package, sha256};
use crate::user::{User, remote_chart, source};

/// A source of each kind that never changes.
fn pinned_sources(server: &Server) -> [Source; 3] {
    server.add_chart("web", "1.0.0", &package("web", "1.0.0", &[]));
    server.push_chart("db", "1.0.0", &package("db", "1.0.0", &[]));
    server.put("/a.yaml", "a: 1");
    [
        remote_chart(&server.repository(), "web", "1.0.0"),
        remote_chart(&server.registry(), "db", "1.0.0"),
        source(json!({"manifests": {"url": server.url("/a.yaml"), "sha256": sha256("a: 1")}})),
    ]
}

fn paths(server: &Server) -> Vec<String> {
    server.take_requests().into_iter().map(|seen| seen.path).collect()
}

#[tokio::test]
async fn a_second_run_asks_for_nothing_unless_an_entry_is_damaged() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    for source in pinned_sources(&server) {
        let first = user.fetch(&source).await.unwrap();
        server.take_requests();
        assert_eq!(user.fetch(&source).await.unwrap(), first);
        assert_eq!(paths(&server), [""; 0]);

        for damaged in ["cache/files", "cache/pins"] {
            for entry in user.path(damaged).read_dir().unwrap() {
                std::fs::write(entry.unwrap().path(), "damaged").unwrap();
            }
            assert_eq!(user.fetch(&source).await.unwrap(), first);
        }
        assert!(!paths(&server).is_empty());
    }
}

#[tokio::test]
async fn a_range_asks_for_the_index_again_but_not_for_the_archive() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    let source = remote_chart(&server.repository(), "web", "1.0");
    for version in ["1.0.0", "1.0.1"] {
        server.add_chart("web", version, &package("web", version, &[]));
        assert_eq!(user.chart(&source).await.version, version);
    }
    server.take_requests();
    user.chart(&source).await;
    assert_eq!(paths(&server), ["/charts/index.yaml"]);
}

#[tokio::test]
async fn what_is_no_chart_is_not_kept() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    let source = remote_chart(&server.repository(), "web", "1.0.0");
    server.list_chart("web", "1.0.0", "web.tgz", "");
    server.put("/charts/web.tgz", "<html>Sign in</html>");
    user.assert_invalid(&source, "cannot unpack it").await;
    server.put("/charts/web.tgz", package("web", "1.0.0", &[]));
    assert_eq!(user.chart(&source).await.name, "web");
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_calls_share_the_index_and_each_download() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    let fetcher = Arc::new(user.fetcher());
    for name in ["db", "web"] {
        server.add_chart(name, "1.0.0", &package(name, "1.0.0", &[]));
    }
    let calls = ["db", "web"].repeat(10).into_iter().map(|name| {
        let (fetcher, base, source) = (fetcher.clone(), user.path(""), remote_chart(&server.repository(), name, "^1"));
        tokio::spawn(async move { fetcher.fetch(&source, &base).await.unwrap() })
    });
    try_join_all(calls).await.unwrap();
    let mut asked = paths(&server);
    asked.sort();
    assert_eq!(asked, ["/charts/db-1.0.0.tgz", "/charts/index.yaml", "/charts/web-1.0.0.tgz"]);
}

#[tokio::test]
async fn concurrent_runs_fill_one_private_cache() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    for source in pinned_sources(&server) {
        let all = try_join_all((0..4).map(|_| user.fetch(&source))).await.unwrap();
        assert!(all.iter().all(|fetched| *fetched == all[0]));
    }
    assert_eq!(user.path("cache/tmp").read_dir().unwrap().count(), 0);
    for entry in WalkDir::new(user.path("cache")).into_iter().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
}
