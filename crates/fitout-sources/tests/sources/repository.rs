//! HTTP chart repositories, and Helm's logins for them.

use std::io::Write;

use fitout_core::source::Source;
use serde_json::json;

use crate::servers::{Detour, Guard, Server, ca_bundle, client_identity, package, sha256};
use crate::user::{User, remote_chart};

/// A repository with `web` 1.0.0, and a source for that.
fn serving(guard: Guard) -> (Server, Source) {
    let server = Server::start(guard);
    server.add_chart("web", "1.0.0", &package("web", "1.0.0", &[]));
    let source = remote_chart(&server.repository(), "web", "1.0.0");
    (server, source)
}

#[tokio::test]
async fn versions_are_chosen_as_helm_chooses() {
    let (user, (server, _)) = (User::new(), serving(Guard::Open));
    for version in ["1.10.0", "1.2.0", "1.2.5", "v2.0.0", "3.0.0-rc.1"] {
        server.add_chart("web", version, &package("web", version, &[]));
    }
    for (asked, chosen) in [
        ("1.2.0", "1.2.0"),
        ("1.2", "1.2.5"),
        ("^1", "1.10.0"),
        ("2.0.0", "v2.0.0"),
        ("*", "v2.0.0"),
        (">2-0", "3.0.0-rc.1"),
    ] {
        assert_eq!(user.chart(&remote_chart(&server.url("/charts/"), "web", asked)).await.version, chosen, "{asked}");
    }
}

#[tokio::test]
async fn a_miss_names_what_is_near() {
    let (user, (server, _)) = (User::new(), serving(Guard::Open));
    for minor in 1..=12 {
        server.list_chart("traefik", &format!("1.{minor}.0"), "unused.tgz", "");
    }
    let repo = server.repository();
    user.assert_invalid(&remote_chart(&repo, "treafik", "1.0.0"), "did you mean `traefik`?").await;
    user.assert_invalid(&remote_chart(&repo, "traefik", "1.5.1"), "are 1.7.0, 1.6.0, 1.5.0, 1.4.0, 1.3.0").await;
    user.assert_invalid(&remote_chart(&repo, "traefik", "newest"), "not a version or a range").await;
    user.assert_invalid(&remote_chart(&server.url(""), "web", "1.0.0"), "it has no index.yaml").await;
    server.put("/charts/index.yaml", "<html>Sign in</html>");
    user.assert_invalid(&remote_chart(&repo, "web", "1.0.0"), "index.yaml is not valid").await;
}

#[tokio::test]
async fn a_large_compressed_index_with_broken_entries_is_read() {
    let (user, (server, source)) = (User::new(), serving(Guard::Open));
    let filler =
        "  - {version: 1.0.0, urls: [a], keywords: [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o]}\n".repeat(15_000);
    let web = "  - null\n  - version: 2.0.0\n  - {version: 1.0.0, urls: [web-1.0.0.tgz], appVersion: 1234e5678}\n";
    let mut index = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    index.write_all(format!("entries:\n  none:\n  filler:\n{filler}  web:\n{web}").as_bytes()).unwrap();
    server.put("/charts/index.yaml", index.finish().unwrap());
    assert_eq!(user.chart(&source).await.version, "1.0.0");
}

#[tokio::test]
async fn an_archive_must_match_its_digest() {
    let (user, (server, source)) = (User::new(), serving(Guard::Open));
    server.put("/charts/web-1.0.0.tgz", package("web", "6.6.6", &[]));
    user.assert_invalid(&source, "checksum").await;
}

#[tokio::test]
async fn the_query_of_a_repository_goes_with_every_request() {
    let (user, (server, _)) = (User::new(), serving(Guard::Open));
    let repo = server.url("/charts?sig=s3cret");
    user.chart(&remote_chart(&repo, "web", "1.0.0")).await;
    assert_eq!(server.take_requests().iter().map(|seen| &*seen.query).collect::<Vec<_>>(), ["sig=s3cret"; 2]);
    user.assert_invalid(&remote_chart(&repo, "other", "1.0.0"), "has no chart `other`").await;
}

#[tokio::test]
async fn helms_login_is_used() {
    let (user, (server, source)) = (User::new(), serving(Guard::Login));
    user.assert_trouble(&source, "log in with `helm repo add").await;
    user.add_repository(&server, json!({"password": "s3cret-old"}));
    user.assert_trouble(&source, "may have expired").await;
    user.add_repository(&server, json!({"pass_credentials_all": "s3cret"}));
    user.assert_trouble(&source, "line 3 is not valid").await;
    user.add_repository(&server, json!({"url": server.url("/charts/")}));
    assert_eq!(user.chart(&source).await.name, "web");
}

#[tokio::test]
async fn helms_variables_say_where_the_login_is() {
    let (server, source) = serving(Guard::Login);
    for (variable, value) in [("HELM_CONFIG_HOME", "moved"), ("HELM_REPOSITORY_CONFIG", "moved/repositories.yaml")] {
        let mut user = User::new();
        user.add_repository(&server, json!({}));
        std::fs::rename(user.path(".config/helm"), user.path("moved")).unwrap();
        user.set(variable, user.path(value).display());
        assert_eq!(user.chart(&source).await.name, "web");
    }
}

#[tokio::test]
async fn helms_tls_settings_are_used() {
    let (server, source) = serving(Guard::ClientCertificate);
    let source = Source { ca_bundle: None, ..source };
    let (certificate, key) = client_identity();
    for skip_verify in [false, true] {
        let user = User::new();
        let mut settings = match skip_verify {
            true => json!({"insecure_skip_tls_verify": true}),
            false => json!({"caFile": user.write("ca.pem", ca_bundle())}),
        };
        settings["certFile"] = json!(user.write("me.crt", &certificate));
        settings["keyFile"] = json!(user.path("me.key"));
        user.add_repository(&server, settings);
        user.assert_trouble(&source, "me.key, which Helm's repositories.yaml names").await;
        user.write("me.key", &key);
        assert_eq!(user.chart(&source).await.name, "web");
    }
}

#[tokio::test]
async fn a_redirect_carries_the_login_only_within_its_origin() {
    let (user, (server, source), (mirror, _)) = (User::new(), serving(Guard::Login), serving(Guard::Open));
    user.add_repository(&server, json!({"pass_credentials_all": true}));
    server.detour("/charts/index.yaml", [Detour::Redirect("index.yaml?again".to_owned())]);
    server.detour("/charts/web-1.0.0.tgz", [Detour::Redirect(mirror.url("/charts/web-1.0.0.tgz"))]);
    user.chart(&source).await;
    assert_eq!(mirror.take_requests().iter().map(|seen| seen.had_credentials).collect::<Vec<_>>(), [false]);
}

#[tokio::test]
async fn another_host_gets_the_login_only_with_pass_credentials_all() {
    let (user, server, (storage, _)) = (User::new(), Server::start(Guard::Login), serving(Guard::Login));
    server.list_chart("web", "1.0.0", &storage.url("/charts/web-1.0.0.tgz"), &sha256(package("web", "1.0.0", &[])));
    let source = remote_chart(&server.repository(), "web", "1.0.0");
    user.add_repository(&server, json!({}));
    user.assert_trouble(&source, "--pass-credentials").await;
    assert!(!storage.take_requests()[0].had_credentials);
    user.add_repository(&server, json!({"pass_credentials_all": true}));
    assert_eq!(user.chart(&source).await.name, "web");
}

#[tokio::test]
async fn an_index_may_point_into_a_registry() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    server.push_chart("web", "1.0.0", &package("web", "1.0.0", &[]));
    server.list_chart("web", "1.0.0", &format!("{}/web:1.0.0", server.registry()), "");
    assert_eq!(user.chart(&remote_chart(&server.repository(), "web", "1.x")).await.version, "1.0.0");
}
