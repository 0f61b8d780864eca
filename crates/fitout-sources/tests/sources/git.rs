//! Sources inside git repositories.

use fitout_core::source::Source;
use fitout_sources::Content;
use futures::future::try_join_all;
use serde_json::json;

use crate::servers::{Detour, Guard, PASSWORD, Server, USER, git};
use crate::user::{User, source};

pub(crate) fn manifests(url: &str, reference: Option<&str>, path: &str) -> Source {
    source(json!({"git": {"url": url, "ref": reference}, "manifests": {"path": path}}))
}

/// Commits all that is in `repos/app`, with `text` in `deploy/a.yaml`.
pub(crate) fn commit(user: &User, text: &str) -> String {
    user.write("repos/app/deploy/a.yaml", text);
    let run = |arguments: &[&str]| git(&user.path("repos/app"), arguments);
    for arguments in [&["init"][..], &["add", "."], &["commit", "--message", text], &["update-server-info"]] {
        run(arguments);
    }
    run(&["rev-parse", "HEAD"])
}

/// A server for the user's repositories, whose login a credential helper knows.
pub(crate) fn host(user: &User) -> Server {
    let server = Server::start(Guard::Login);
    server.serve_git(&user.path("repos"));
    user.write(".gitconfig", "[credential]\nhelper = store\n");
    user.write(".git-credentials", format!("https://{USER}:{PASSWORD}@{}\n", server.host()));
    server
}

#[tokio::test]
async fn branches_tags_and_commits_are_found_by_every_transport() {
    let user = User::new();
    let first = commit(&user, "first");
    commit(&user, "tagged");
    git(&user.path("repos/app"), &["tag", "--annotate", "--message=v1", "v1"]);
    commit(&user, "branched");
    git(&user.path("repos/app"), &["branch", "release/1"]);
    commit(&user, "last");
    let server = host(&user);
    for url in [&server.url("/git/app"), &server.url("/dumb/app/.git"), "repos/app"] {
        for (reference, text) in [
            (None, "last"),
            (Some("release/1"), "branched"),
            (Some("v1"), "tagged"),
            (Some("refs/tags/v1"), "tagged"),
            (Some(&*first), "first"),
            (Some(&first[..8]), "first"),
        ] {
            assert_eq!(user.text(&manifests(url, reference, "deploy")).await, text, "{url} {reference:?}");
        }
        user.assert_invalid(&manifests(url, Some("mian"), "deploy"), "did you mean `main`?").await;
        user.assert_invalid(&manifests(url, Some(&"1".repeat(40)), "deploy"), "has no branch, tag or commit").await;
        user.assert_invalid(&manifests(url, None, "depoly"), "@HEAD/depoly does not exist").await;
    }
}

#[tokio::test]
async fn every_ref_gives_its_full_commit_whether_cached_or_not() {
    let user = User::new();
    let first = commit(&user, "first");
    git(&user.path("repos/app"), &["tag", "--annotate", "--message=v1", "v1"]);
    let last = commit(&user, "last");
    let upper = first.to_uppercase();
    for (reference, expected) in [(&first[..8], &first), ("v1", &first), (&upper, &first), ("main", &last)].repeat(2) {
        let fetched = user.fetch(&manifests("repos/app", Some(reference), "deploy")).await.unwrap();
        assert_eq!(fetched.commit.as_ref(), Some(expected), "{reference}");
    }
}

#[tokio::test]
async fn ssh_goes_through_the_users_command() {
    let user = User::new();
    commit(&user, "over ssh");
    // Stands in for ssh, and runs the remote command here.
    user.install("my-ssh", r#"for last; do :; done; cd "$HOME" && eval "git ${last#git-}""#);
    user.write(".gitconfig", "[core]\nsshCommand = my-ssh\n[ssh]\nvariant = ssh\n");
    assert_eq!(user.text(&manifests("git@127.0.0.1:repos/app", None, "deploy")).await, "over ssh");
}

#[tokio::test]
async fn a_commit_is_fetched_once_and_a_branch_is_followed() {
    let user = User::new();
    let (first, server) = (commit(&user, "first"), host(&user));
    let url = server.url("/git/app");
    let (pinned, branch) = (manifests(&url, Some(&first), "deploy"), manifests(&url, Some("main"), "deploy"));
    assert_eq!(user.text(&branch).await, "first");
    commit(&user, "second");
    server.take_requests();
    assert_eq!(user.text(&pinned).await, "first");
    assert!(server.take_requests().is_empty());

    let tree =
        user.path("cache/trees").read_dir().unwrap().map(|entry| entry.unwrap().path()).find(|path| path.is_dir());
    std::fs::write(tree.unwrap().join("deploy/a.yaml"), "damaged").unwrap();
    let (one, other) = tokio::join!(user.text(&pinned), user.text(&pinned));
    assert_eq!([one, other], ["first"; 2]);
    assert_eq!(user.text(&branch).await, "second");
}

#[tokio::test]
async fn one_run_resolves_a_ref_once() {
    let user = User::new();
    commit(&user, "first");
    let (server, base) = (host(&user), user.path(""));
    let source = manifests(&server.url("/git/app"), Some("main"), "deploy");
    user.text(&source).await;
    server.take_requests();
    user.text(&source).await;
    let alone = server.take_requests().len();

    let fetcher = user.fetcher();
    try_join_all((0..5).map(|_| fetcher.fetch(&source, &base))).await.unwrap();
    assert_eq!(server.take_requests().len(), alone);
}

#[tokio::test]
async fn failures_say_which_they_are_and_passing_ones_are_retried() {
    let user = User::new();
    commit(&user, "first");
    let server = host(&user);
    let at = |url: &str| manifests(url, None, "deploy");
    let source = at(&server.url("/git/app"));
    user.assert_invalid(&at(&server.url("/git/other")), "was not found").await;
    user.assert_trouble(&Source { ca_bundle: None, ..source.clone() }, "set `caBundle`").await;
    server.detour("/git/app/info/refs", [Detour::Status(502)]);
    assert_eq!(user.text(&source).await, "first");

    user.write(".gitconfig", "");
    for login in ["", "s3cret-token@", "robot:s3cret-old@"] {
        user.assert_trouble(&at(&format!("https://{login}{}/git/app", server.host())), "refused access").await;
    }
}

#[tokio::test]
async fn a_url_or_ref_is_never_an_option_or_a_program() {
    let user = User::new();
    commit(&user, "first");
    for url in ["--upload-pack=true", "ext::true", "ssh://-V/app", "other://127.0.0.1/app", ""] {
        user.assert_invalid(&manifests(url, None, "deploy"), "is not a git repository").await;
    }
    for reference in ["--upload-pack=true", "main:other", "main~1", "*", ""] {
        user.assert_invalid(&manifests("repos/app", Some(reference), "deploy"), "is not a branch, tag or commit").await;
    }
}

#[tokio::test]
async fn nothing_may_lead_out_of_the_repository() {
    let user = User::new();
    let outside = user.write("outside/a.yaml", "private").display().to_string();
    user.write("repos/app/linked/kustomization.yaml", "");
    user.link("repos/app/linked/a.yaml", &outside);
    user.link("repos/app/inside", "deploy");
    user.write_chart("repos/app/web", "1.0.0", "dependencies: [{name: db, repository: 'file://../../db'}]");
    commit(&user, "first");

    assert_eq!(user.text(&manifests("repos/app", None, "inside")).await, "first");
    for (kind, path) in [
        ("manifests", ".."),
        ("manifests", &outside),
        ("manifests", "linked"),
        ("manifests", "linked/a.yaml"),
        ("kustomize", "linked"),
        ("chart", "web"),
    ] {
        let source = source(json!({"git": {"url": "repos/app"}, kind: {"path": path}}));
        user.assert_invalid(&source, "leads out of the git repository").await;
    }
}

#[tokio::test]
async fn charts_and_kustomizations_keep_their_neighbours() {
    let user = User::new();
    user.write_chart("repos/app/web", "1.0.0", "dependencies: [{name: db, repository: 'file://../db'}]");
    user.write_chart("repos/app/db", "1.0.0", "");
    user.write("repos/app/overlay/kustomization.yaml", "resources: [../deploy]");
    commit(&user, "first");
    let from_git = |kind: &str, path| source(json!({"git": {"url": "repos/app"}, kind: {"path": path}}));

    let local = user.fetch(&source(json!({"chart": {"path": "repos/app/web"}}))).await.unwrap();
    let fetched = user.fetch(&from_git("chart", "web")).await.unwrap();
    assert_eq!((fetched.digest, fetched.content, local.commit), (local.digest, local.content, None));
    let Content::Kustomize { folder } = user.fetch(&from_git("kustomize", "overlay")).await.unwrap().content else {
        panic!()
    };
    assert!(folder.join("../deploy/a.yaml").is_file());
}

#[tokio::test]
async fn the_users_hooks_line_endings_and_repository_play_no_part() {
    let mut user = User::new();
    commit(&user, "a: 1\n");
    user.install("post-checkout", r#"touch "$HOME/hook-ran""#);
    user.write(".gitconfig", "[core]\nautocrlf = true\nhooksPath = ~/bin\n");
    user.set("GIT_DIR", user.path("their-repository").display());
    user.set("GIT_INDEX_FILE", user.path("their-index").display());
    assert_eq!(user.text(&manifests("repos/app", None, "deploy")).await, "a: 1\n");
    assert!(["hook-ran", "their-repository", "their-index"].iter().all(|name| !user.path(name).exists()));
}
