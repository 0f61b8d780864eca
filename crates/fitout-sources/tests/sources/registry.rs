//! OCI registries, and Helm's and Docker's logins for them.

use fitout_core::source::Source;
use serde_json::json;

use crate::servers::{Detour, Guard, IDENTITY_TOKEN, PASSWORD, Server, USER, auth, package, sha256};
use crate::user::{User, remote_chart};

/// A registry with `web` 1.0.0, and a source for that.
fn serving(guard: Guard) -> (Server, Source) {
    let server = Server::start(guard);
    server.push_chart("web", "1.0.0", &package("web", "1.0.0", &[]));
    let source = remote_chart(&server.registry(), "web", "1.0.0");
    (server, source)
}

fn blob_path() -> String {
    format!("/v2/charts/web/blobs/sha256:{}", sha256(package("web", "1.0.0", &[])))
}

#[tokio::test]
async fn versions_are_found_among_pages_of_tags() {
    let (user, (server, _)) = (User::new(), serving(Guard::Open));
    for version in ["1.1.0", "1.2.0", "1.3.0+build.7", "latest", "v2.0.0"] {
        server.push_chart("web", version, &package("web", version, &[]));
    }
    let registry = server.registry();
    for (asked, chosen) in [("1.3.0+build.7", "1.3.0+build.7"), ("^1", "1.3.0+build.7"), ("2.0.0", "v2.0.0")] {
        assert_eq!(user.chart(&remote_chart(&registry, "web", asked)).await.version, chosen);
    }
    user.assert_invalid(&remote_chart(&registry, "web", "1.1.1"), "1.2.0, 1.1.0, 1.0.0").await;
    user.assert_invalid(&remote_chart(&registry, "other", "1.0.0"), "has no chart `other`").await;
    user.assert_invalid(&remote_chart(&registry, "../web", "1.0.0"), "is not the name of a chart").await;
}

#[tokio::test]
async fn the_layer_must_be_a_chart_that_matches_its_digest() {
    let (user, (server, source)) = (User::new(), serving(Guard::Open));
    server.put(&blob_path(), package("web", "6.6.6", &[]));
    user.assert_invalid(&source, "checksum").await;
    let image = json!({"layers": [{"mediaType": "application/vnd.oci.image.layer.v1.tar+gzip", "digest": "sha256:0"}]});
    server.put("/v2/charts/web/manifests/1.0.0", image.to_string());
    user.assert_invalid(&source, "it is an image").await;
}

#[tokio::test]
async fn logins_are_found_where_helm_and_docker_keep_them() {
    for guard in [Guard::Login, Guard::BasicOnly] {
        let (server, source) = serving(guard);
        User::new().assert_trouble(&source, &format!("helm registry login {}", server.host())).await;
        for (file, variable, key) in [
            (".config/helm/registry/config.json", None, server.host()),
            (".docker/config.json", None, server.url("/v1/")),
            ("mine.json", Some(("HELM_REGISTRY_CONFIG", "mine.json")), server.host()),
            ("mine/config.json", Some(("DOCKER_CONFIG", "mine")), server.host()),
        ] {
            let mut user = User::new();
            user.write(file, json!({"auths": {key: {"auth": auth()}}}).to_string());
            if let Some((name, value)) = variable {
                user.set(name, user.path(value).display());
            }
            assert_eq!(user.chart(&source).await.name, "web", "{file}");
        }
    }
}

#[tokio::test]
async fn helms_login_comes_before_dockers() {
    let (user, (server, source)) = (User::new(), serving(Guard::Login));
    let config = |password| json!({"auths": {server.host(): {"username": USER, "password": password}}}).to_string();
    user.write(".docker/config.json", config(PASSWORD));
    user.write(".config/helm/registry/config.json", config("s3cret-old"));
    user.assert_trouble(&source, "401").await;
    user.write(".config/helm/registry/config.json", "{}");
    assert_eq!(user.chart(&source).await.name, "web");
}

#[tokio::test]
async fn credential_helpers_give_passwords_and_identity_tokens() {
    let (server, source) = serving(Guard::Login);
    for (config, name, secret) in [
        (json!({"credsStore": "vault"}), USER, PASSWORD),
        (json!({"credsStore": "absent", "credHelpers": {server.host(): "vault"}}), "<token>", IDENTITY_TOKEN),
    ] {
        let user = User::new();
        user.write(".docker/config.json", config.to_string());
        let answer = json!({"Username": name, "Secret": secret});
        user.install(
            "docker-credential-vault",
            &format!(r#"[ "$1 $(cat)" = "get {}" ] && echo '{answer}'"#, server.host()),
        );
        assert_eq!(user.chart(&source).await.name, "web");
    }
}

#[tokio::test]
async fn a_broken_helper_matters_only_for_a_private_chart() {
    let (user, (_private, private), (_public, public)) = (User::new(), serving(Guard::Login), serving(Guard::Open));
    user.write(".docker/config.json", r#"{"credsStore": "vault"}"#);
    user.install("docker-credential-vault", "echo s3cret; exit 3");
    user.assert_trouble(&private, "cannot use `docker-credential-vault`").await;
    assert_eq!(user.chart(&public).await.name, "web");
    user.install("docker-credential-vault", "echo credentials not found in native keychain; exit 1");
    user.assert_trouble(&private, "helm registry login").await;
}

#[tokio::test]
async fn the_token_does_not_follow_a_blob_to_its_storage() {
    let (user, (server, source), storage) = (User::new(), serving(Guard::Open), Server::start(Guard::Open));
    storage.put("/blob", package("web", "1.0.0", &[]));
    server.detour(&blob_path(), [Detour::Redirect(storage.url("/blob"))]);
    user.chart(&source).await;
    assert_eq!(storage.take_requests().iter().map(|seen| seen.had_credentials).collect::<Vec<_>>(), [false]);
}

#[tokio::test]
async fn a_registry_without_tls_must_be_named_so_and_gets_a_login_only_on_this_machine() {
    let (mut user, server) = (User::new(), Server::without_tls(Guard::BasicOnly));
    server.push_chart("web", "1.0.0", &package("web", "1.0.0", &[]));
    let logins = json!({"auths": {server.host(): {"auth": auth()}, "registry.invalid": {"auth": auth()}}});
    user.write(".docker/config.json", logins.to_string());
    user.assert_trouble(&remote_chart(&server.registry().replace("+http", ""), "web", "^1"), "cannot download").await;
    assert_eq!(user.chart(&remote_chart(&server.registry(), "web", "^1")).await.version, "1.0.0");

    // As the proxy, the server stands in for a registry elsewhere.
    user.set("HTTP_PROXY", server.url(""));
    server.take_requests();
    user.assert_trouble(&remote_chart("oci+http://registry.invalid/charts", "web", "^1"), "without TLS").await;
    let requests = server.take_requests();
    assert!(!requests.is_empty() && requests.iter().all(|seen| !seen.had_credentials));
}
