//! Runs without a network, from what an earlier run left in the cache.

use std::process::Command;

use fitout_core::source::Source;
use fitout_sources::{Content, Fetched};
use serde_json::json;

use crate::catalogs::{files, in_git, in_registry};
use crate::dependencies::depending_on;
use crate::git::{commit, host, manifests};
use crate::servers::{Guard, Layer, Server, git, package, sha256};
use crate::user::{User, assert_error, local_chart, remote_chart, source};

/// Another user, with no logins, who is handed these folders.
fn moved(user: &User, folders: &[&str]) -> User {
    let other = User::new();
    for folder in folders {
        assert!(Command::new("cp").arg("-R").arg(user.path(folder)).arg(other.path("")).status().unwrap().success());
        std::fs::remove_dir_all(user.path(folder)).unwrap();
    }
    other
}

async fn offline(user: &User, source: &Source) -> Fetched {
    user.fetcher().offline().fetch(source, &user.path("")).await.unwrap()
}

#[tokio::test]
async fn a_copied_cache_serves_all_that_was_pulled_and_nothing_else() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    let (first, forge) = (commit(&user, "first"), host(&user));
    git(&user.path("repos/app"), &["tag", "v1"]);
    commit(&user, "second");
    for name in ["web", "db", "queue"] {
        server.add_chart(name, "1.0.0", &package(name, "1.0.0", &[]));
        server.push_chart(name, "1.0.0", &package(name, "1.0.0", &[]));
    }
    server.put("/a.yaml", "a: 1");
    server.push_artifact("addons", "latest", &[Layer::oras_file("a.yaml", "1")]);
    user.add_repository(&server, json!({}));
    user.write_chart("app", "1.0.0", &depending_on(&[("db", "^1", &server.registry()), ("queue", "1.x", "@private")]));
    let url = forge.url("/git/app");
    let mut sources = vec![
        remote_chart(&server.repository(), "web", "^1"),
        remote_chart(&server.repository(), "db", "1.0.0"),
        remote_chart(&server.registry(), "web", "1.x"),
        source(json!({"manifests": {"url": server.url("/a.yaml"), "sha256": sha256("a: 1")}})),
        local_chart("app"),
    ];
    sources.extend([None, Some("main"), Some("v1"), Some(&first[..8])].map(|it| manifests(&url, it, "deploy")));
    let catalogs = [in_git(&url, "deploy"), in_registry(&server, "addons")];

    let (stranger, base) = (User::new().fetcher().offline(), user.path(""));
    for source in &sources {
        assert_error(&stranger.fetch(source, &base).await.unwrap_err(), false, "`fitout pull`");
    }
    for catalog in &catalogs {
        assert_error(&stranger.catalog(catalog, &base, None).await.unwrap_err(), false, "`fitout pull`");
    }
    assert!(server.take_requests().is_empty() && forge.take_requests().is_empty());

    let (online, mut pulled, mut listed) = (user.fetcher(), Vec::new(), Vec::new());
    for source in &sources {
        pulled.push(online.fetch(source, &base).await.unwrap());
    }
    for catalog in &catalogs {
        let folder = online.catalog(catalog, &base, None).await.unwrap();
        listed.push((files(&folder), folder.revision));
    }
    let _ = (server.take_requests(), forge.take_requests());

    let other = moved(&user, &["cache", "app"]);
    for (source, pulled) in sources.iter().zip(pulled) {
        let served = offline(&other, source).await;
        assert_eq!((served.digest, served.commit), (pulled.digest, pulled.commit), "{source:?}");
    }
    for (catalog, (listed, revision)) in catalogs.iter().zip(listed) {
        for wanted in [None, Some(&*revision)] {
            let served = other.fetcher().offline().catalog(catalog, &base, wanted).await.unwrap();
            assert_eq!((&files(&served), &served.revision), (&listed, &revision));
        }
    }
    // What a lock file makes of a ref and a range.
    offline(&other, &manifests(&url, Some(&first), "deploy")).await;
    offline(&other, &remote_chart(&server.registry(), "web", "1.0.0")).await;
    assert!(server.take_requests().is_empty() && forge.take_requests().is_empty());
}

#[tokio::test]
async fn what_floats_is_what_the_last_online_run_found() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    let forge = host(&user);
    let (range, branch) =
        (remote_chart(&server.repository(), "web", "^1"), manifests(&forge.url("/git/app"), Some("main"), "deploy"));
    for version in ["1.0.0", "1.1.0"] {
        server.add_chart("web", &format!("v{version}"), &package("web", version, &[]));
        let head = commit(&user, version);
        assert_eq!(user.chart(&range).await.version, version);
        user.text(&branch).await;
        for source in [&range, &remote_chart(&server.repository(), "web", version)] {
            assert!(matches!(offline(&user, source).await.content, Content::Chart(chart) if chart.version == version));
        }
        assert_eq!(offline(&user, &branch).await.commit, Some(head));
    }
}

#[tokio::test]
async fn a_repository_on_the_disk_needs_no_network_and_gets_none() {
    let user = User::new();
    let (head, forge, source) = (commit(&user, "first"), host(&user), manifests("repos/app", None, "deploy"));
    assert_eq!(offline(&user, &source).await.commit, Some(head));
    user.write(
        ".gitconfig",
        format!("[url \"{}\"]\ninsteadOf = {}\n", forge.url("/git"), user.path("repos").display()),
    );
    user.fetcher().offline().fetch(&source, &user.path("")).await.unwrap_err();
    assert!(forge.take_requests().is_empty());
}

#[tokio::test]
async fn a_kustomization_that_downloads_is_refused() {
    let user = User::new();
    user.write("overlay/kustomization.yaml", "resources: [../base]");
    user.write("base/plugin.yaml", "{kind: PatchTransformer, path: 'https://127.0.0.1/patch.yaml'}");
    let source = source(json!({"kustomize": {"path": "overlay"}}));
    for (base, address) in [
        ("resources: ['https://robot:s3cret@127.0.0.1/app//base?ref=v1']", "https://127.0.0.1/app//base"),
        ("components: ['git@127.0.0.1:app.git']", "127.0.0.1:app.git"),
        ("configMapGenerator: [{files: ['key=http://127.0.0.1/a']}]", "http://127.0.0.1/a"),
        ("transformers: [plugin.yaml]", "https://127.0.0.1/patch.yaml"),
    ] {
        user.write("base/kustomization.yaml", base);
        assert_eq!(user.fetch(&source).await.unwrap().remote_bases, [address]);
        let error = user.fetcher().offline().fetch(&source, &user.path("")).await.unwrap_err();
        assert_error(&error, true, "`kustomize localize`");
    }
    user.write("base/kustomization.yaml", "{resources: [../overlay], commonAnnotations: {path: 'https://127.0.0.1'}}");
    assert_eq!(offline(&user, &source).await.remote_bases, [""; 0]);
}
