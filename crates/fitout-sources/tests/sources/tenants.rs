//! What a hub's tenant can fetch, and with which login.

use std::collections::BTreeMap;

use fitout_core::source::Source;
use fitout_sources::{Content, FetchError, Fetched, is_exact, is_link_local};
use serde_json::json;

use crate::git::{commit, host, manifests};
use crate::servers::{Detour, Guard, PASSWORD, Server, USER, auth, ca_bundle, client_identity, package, sha256};
use crate::user::{User, assert_error, local_chart, remote_chart, source};

const LOGIN: &[(&str, &str)] = &[("username", USER), ("password", PASSWORD)];

/// Fetches with an empty cache, on the machine of `hub`, for a tenant whose files are in its folder `sent`.
async fn fetch(hub: &User, source: &Source, secret: &[(&str, &str)]) -> Result<Fetched, FetchError> {
    let _ = std::fs::remove_dir_all(hub.path("tenant"));
    let mut fetcher = hub.tenant_fetcher();
    if !secret.is_empty() {
        let secret: BTreeMap<_, _> = secret.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
        fetcher = fetcher.with_secret(source, &secret)?;
    }
    fetcher.fetch_within(source, &hub.path("sent"), &hub.path("sent")).await
}

#[test]
fn link_local_addresses_are_known_however_they_are_written() {
    for host in [
        "169.254.0.1",
        "169.254.1.1.",
        "0xa9fe0101",
        "2851995905",
        "0251.0376.1.1",
        "169.254.257",
        "[fe80::1]",
        "[fe80::1%25eth0]",
        "febf::1",
        "[::ffff:169.254.1.1]",
        "[64:ff9b::a9fe:101]",
        "[fd00:ec2::1]",
    ] {
        assert!(is_link_local(host), "{host}");
    }
    for host in ["169.253.1.1", "10.0.0.1", "127.0.0.1", "[::1]", "[fd00::1]", "169.254.example.com", ""] {
        assert!(!is_link_local(host), "{host}");
    }
}

#[test]
fn only_what_cannot_move_is_exact() {
    let (url, commit) = ("https://example.com/a", "a".repeat(40));
    assert!(is_exact(&remote_chart(url, "web", "1.2.3")) && is_exact(&manifests(url, Some(&commit), "a")));
    for floating in [remote_chart(url, "web", "1.2"), manifests(url, Some("main"), "a"), local_chart("web")] {
        assert!(!is_exact(&floating), "{floating:?}");
    }
}

#[tokio::test]
async fn the_secret_is_the_only_login() {
    let hub = User::new();
    commit(&hub, "text");
    let server = host(&hub);
    let chart = package("web", "1.0.0", &[]);
    server.add_chart("web", "1.0.0", &chart);
    server.push_chart("web", "1.0.0", &chart);
    server.put("/a.yaml", "text");
    let registries = json!({"auths": {server.host(): {"auth": auth()}}}).to_string();
    hub.add_repository(&server, json!({}));
    hub.write(".docker/config.json", &registries);
    hub.write(".netrc", format!("default login {USER} password {PASSWORD}\n"));
    for source in [
        remote_chart(&server.repository(), "web", "1.0.0"),
        remote_chart(&server.registry(), "web", "1.0.0"),
        manifests(&server.url("/git/app"), None, "deploy"),
        source(json!({"manifests": {"url": server.url("/a.yaml"), "sha256": sha256("text")}})),
    ] {
        assert_error(&fetch(&hub, &source, &[]).await.unwrap_err(), false, "`source.secretRef`");
        assert!(server.take_requests().iter().all(|seen| !seen.had_credentials), "{source:?}");
        let wrong = fetch(&hub, &source, &[("username", USER), ("password", "s3cret-wrong")]).await;
        assert_error(&wrong.unwrap_err(), false, "refused access");
        fetch(&hub, &source, LOGIN).await.unwrap();
        fetch(&hub, &source, &[(".dockerconfigjson", &registries)]).await.unwrap();
        server.take_requests();
    }
    fetch(&hub, &remote_chart(&server.registry(), "web", "1.0.0"), &[("token", "s3cret-bearer\n")]).await.unwrap();
}

#[tokio::test]
async fn a_server_is_found_by_name() {
    let (hub, server) = (User::new(), Server::without_tls(Guard::Login));
    commit(&hub, "text");
    server.serve_git(&hub.path("repos"));
    server.add_chart("web", "1.0.0", &package("web", "1.0.0", &[]));
    let url = |path| server.url(path).replace("127.0.0.1", "localhost");
    for source in [remote_chart(&url("/charts"), "web", "1.0.0"), manifests(&url("/git/app"), None, "deploy")] {
        fetch(&hub, &source, LOGIN).await.unwrap();
    }
}

#[tokio::test]
async fn a_client_certificate_and_an_authority_come_from_the_secret() {
    let (hub, server, (certificate, key)) = (User::new(), Server::start(Guard::ClientCertificate), client_identity());
    commit(&hub, "text");
    server.serve_git(&hub.path("repos"));
    server.add_chart("web", "1.0.0", &package("web", "1.0.0", &[]));
    for source in
        [remote_chart(&server.repository(), "web", "1.0.0"), manifests(&server.url("/git/app"), None, "deploy")]
    {
        let source = Source { ca_bundle: None, ..source };
        fetch(&hub, &source, &[("tls.crt", &certificate), ("tls.key", &key), ("ca.crt", &ca_bundle())]).await.unwrap();
    }
}

#[tokio::test]
async fn a_login_stays_with_the_sources_own_server() {
    let (hub, own, other) = (User::new(), Server::start(Guard::Login), Server::start(Guard::Open));
    other.add_chart("part", "1.0.0", &package("part", "1.0.0", &[]));
    let needs = format!("dependencies: [{{name: part, version: 1.0.0, repository: '{}'}}]", other.repository());
    let metadata = format!("apiVersion: v2\nname: web\nversion: 1.0.0\n{needs}");
    own.add_chart("web", "1.0.0", &package("web", "1.0.0", &[("Chart.yaml", metadata.as_bytes())]));
    fetch(&hub, &remote_chart(&own.repository(), "web", "1.0.0"), LOGIN).await.unwrap();
    let seen = other.take_requests();
    assert!(!seen.is_empty() && seen.iter().all(|seen| !seen.had_credentials));

    own.detour("/git/app/info/refs", [Detour::Redirect(other.url("/git/app/info/refs?service=git-upload-pack"))]);
    let redirected = fetch(&hub, &manifests(&own.url("/git/app"), None, "deploy"), LOGIN).await;
    assert_error(&redirected.unwrap_err(), true, "redirect");
    assert!(other.take_requests().is_empty());
}

#[tokio::test]
async fn a_secret_that_holds_no_login_says_what_it_lacks_and_runs_no_helper() {
    let (hub, server) = (User::new(), Server::start(Guard::Login));
    server.push_chart("web", "1.0.0", &package("web", "1.0.0", &[]));
    hub.install("docker-credential-hub", &format!("touch {}", hub.path("ran").display()));
    for (secret, words) in [
        (("user", "s3cret"), "it needs `username` and `password`"),
        (("password", "s3cret"), "only one of `username` and `password`"),
        (("identity", "s3cret"), "only one of `identity` and `known_hosts`"),
        (("token", "s3cret\nX-Other: 1"), "not one word"),
        ((".dockerconfigjson", "s3cret"), "is not valid"),
        ((".dockerconfigjson", r#"{"credsStore": "hub"}"#), "refused access"),
    ] {
        let fetched = fetch(&hub, &remote_chart(&server.registry(), "web", "1.0.0"), &[secret]).await;
        assert_error(&fetched.unwrap_err(), false, words);
    }
    assert!(!hub.path("ran").exists());
}

#[tokio::test]
async fn ssh_has_the_secrets_key_and_nothing_of_the_machines() {
    let mut hub = User::new();
    commit(&hub, "text");
    hub.set("SSH_AUTH_SOCK", hub.path("agent").display());
    hub.set("GIT_SSH_COMMAND", "false");
    let seen = hub.path("seen").display().to_string();
    hub.install(
        "ssh",
        &format!(
            "{{ echo \"$@\"; env; cat ../identity ../known_hosts; }} >{seen}\nfor last; do :; done\neval \"$last\""
        ),
    );
    let source = manifests(&format!("git@127.0.0.1:{}", hub.path("repos/app").display()), None, "deploy");
    assert_error(&fetch(&hub, &source, LOGIN).await.unwrap_err(), false, "`identity` and `known_hosts`");
    fetch(&hub, &source, &[("identity", "the key"), ("known_hosts", "the host")]).await.unwrap();
    let seen = std::fs::read_to_string(seen).unwrap();
    for expected in ["-F /dev/null", "IdentityAgent=none", "StrictHostKeyChecking=yes", "the key\nthe host\n"] {
        assert!(seen.contains(expected), "no {expected} in {seen}");
    }
    assert!(!seen.contains("SSH_AUTH_SOCK") && !seen.contains("XDG_CONFIG_HOME"), "{seen}");
}

#[tokio::test]
async fn nothing_on_the_hubs_disk_is_read() {
    let hub = User::new();
    commit(&hub, "text");
    hub.write_chart("other", "1.0.0", "");
    hub.write_chart(
        "sent/web",
        "1.0.0",
        "dependencies: [{name: other, version: 1.0.0, repository: 'file://../../other'}]",
    );
    let (outside, repository) = (hub.path("other").display().to_string(), hub.path("repos/app").display().to_string());
    for (source, words) in [
        (local_chart("../other"), "leads out of the files that were sent"),
        (local_chart(&outside), "leads out of the files that were sent"),
        (local_chart("web"), "leads out of the files that were sent"),
        (manifests(&repository, None, "deploy"), "is on this machine"),
        (manifests(&format!("file://{repository}"), None, "deploy"), "is on this machine"),
        (manifests("git://127.0.0.1/app", None, "deploy"), "that a hub fetches"),
        (manifests("https://127.0.0.1\\@localhost/app", None, "deploy"), "that a hub fetches"),
        (manifests("ssh://127.0.0.%31/app", None, "deploy"), "that a hub fetches"),
    ] {
        assert_error(&fetch(&hub, &source, &[]).await.unwrap_err(), true, words);
    }

    hub.write_chart("sent/plain", "1.0.0", "");
    let Content::Chart(chart) = fetch(&hub, &local_chart("plain"), &[]).await.unwrap().content else { panic!() };
    assert!(chart.path.is_file() && chart.path.starts_with(hub.path("tenant")), "Helm is given a copy: {chart:?}");
}

#[tokio::test]
async fn a_kustomization_downloads_nothing_and_stays_in_its_root() {
    let (hub, server) = (User::new(), Server::without_tls(Guard::Open));
    let url = server.url("/a.yaml");
    let plugin = json!({"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "a"}, "path": url});
    hub.write("base/kustomization.yaml", "{}");
    hub.write("sent/app/built/kustomization.yaml", "{}");
    hub.write("sent/app/list.yaml", json!({"apiVersion": "v1", "kind": "List", "items": [plugin]}).to_string());
    for (kustomization, words) in [
        (json!({"resources": [url]}), "which a hub does not allow"),
        (json!({"patches": [{"path": url}]}), "which a hub does not allow"),
        (json!({"transformers": [plugin.to_string()]}), "which a hub does not allow"),
        (json!({"transformers": ["list.yaml"]}), "which a hub does not allow"),
        (json!({"transformers": ["built"]}), "name files only"),
        (json!({"resources": ["../../base"]}), "leads out of"),
        (
            json!({"secretGenerator": [{"name": "a", "files": [format!("a={}", hub.path("base").display())]}]}),
            "leads out",
        ),
    ] {
        hub.write("sent/app/kustomization.yaml", kustomization.to_string());
        assert_error(&fetch(&hub, &source(json!({"kustomize": {"path": "app"}})), &[]).await.unwrap_err(), true, words);
    }
    assert!(server.take_requests().is_empty());
}

#[tokio::test]
async fn a_chart_that_may_make_up_values_is_known() {
    let hub = User::new();
    hub.write_chart("web", "1.0.0", "");
    for (template, may_generate) in [
        ("a: {{ .Values.random | quote }} # now", false),
        ("a: {{ randAlphaNum 8 }}", true),
        ("a: {{ (genCA \"a\" 1).Key }}", true),
        ("a: {{ tpl .Values.a . }}", true),
    ] {
        hub.write("web/templates/a.yaml", template);
        assert_eq!(hub.chart(&local_chart("web")).await.may_generate, may_generate, "{template}");
    }
}
