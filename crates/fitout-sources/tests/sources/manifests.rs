//! Manifests and kustomizations, and the HTTP behaviour that all downloads share.

use fitout_core::source::Source;
use fitout_sources::Content;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::servers::{Detour, Guard, PASSWORD, Server, USER, sha256};
use crate::user::{User, source};

const TEXT: &str = "kind: Namespace\n";

fn at_path(path: &str) -> Source {
    source(json!({"manifests": {"path": path}}))
}

fn at_url(url: &str) -> Source {
    source(json!({"manifests": {"url": url, "sha256": sha256(TEXT)}}))
}

fn serving(guard: Guard) -> Server {
    let server = Server::start(guard);
    server.put("/a.yaml", TEXT);
    server
}

#[tokio::test]
async fn a_folder_is_read_in_order_without_hidden_or_other_files() {
    let user = User::new();
    for file in ["z.json", "a.yaml", "m/b.yml", ".git/c.yaml", ".d.yaml", "README.md"] {
        user.write(&format!("all/{file}"), file);
    }
    user.link("all/.#a.yaml", "nowhere");
    user.link("all/n", "m");
    let Content::Manifests(files) = user.fetch(&at_path("all")).await.unwrap().content else { panic!() };
    let expected =
        ["a.yaml", "m/b.yml", "n/b.yml", "z.json"].map(|name| user.path("all").join(name).display().to_string());
    assert_eq!(files.iter().map(|file| &*file.name).collect::<Vec<_>>(), expected);
    assert_eq!(user.text(&at_path("all/README.md")).await, "README.md");
    assert_eq!(user.text(&source(json!({"manifests": {"inline": TEXT}}))).await, TEXT);
}

#[tokio::test]
async fn the_digest_of_a_folder_ignores_where_it_is() {
    let user = User::new();
    for (kind, file) in [("manifests", "a.yaml"), ("kustomize", "kustomization.yaml")] {
        let digest = async |path| user.fetch(&source(json!({kind: {"path": path}}))).await.unwrap().digest;
        user.write(&format!("one/{file}"), "a: 1");
        user.write(&format!("two/{file}"), "a: 1");
        assert_eq!(digest("one").await, digest("two").await);
        user.write(&format!("two/{file}"), "a: 2");
        assert_ne!(digest("one").await, digest("two").await);
        user.write(&format!("two/{file}"), "a: 1");
    }
}

#[tokio::test]
async fn bad_paths_are_refused() {
    let user = User::new();
    user.write("empty/notes.txt", "");
    user.assert_invalid(&at_path("absent.yaml"), "does not exist").await;
    user.assert_invalid(&at_path("empty"), "holds no manifests").await;
    user.assert_invalid(&source(json!({"kustomize": {"path": "empty"}})), "kustomization.yaml").await;
    user.link("empty/again", ".");
    user.assert_invalid(&at_path("empty"), "loop").await;
    std::fs::File::create(user.path("huge.yaml")).unwrap().set_len((64 << 20) + 1).unwrap();
    user.assert_invalid(&at_path("huge.yaml"), "limit of 64 MiB").await;
}

#[tokio::test]
async fn a_login_in_the_url_is_used_and_never_shown() {
    let (user, server) = (User::new(), serving(Guard::Login));
    let url = |password, path| format!("https://{USER}:{password}@{}{path}?token=s3cret", server.host());
    user.assert_trouble(&at_url(&url("s3cret-wrong", "/a.yaml")), "401 Unauthorized").await;
    user.assert_invalid(&at_url(&url(PASSWORD, "/b.yaml")), "/b.yaml was not found").await;
    user.assert_invalid(&at_url(&url("s3cret/with#marks", "/a.yaml")), "is not an http:// or https:// URL").await;
    let fetched = user.fetch(&at_url(&url("s3cret%2Dpassword", "/a.yaml"))).await.unwrap();
    let Content::Manifests(files) = fetched.content else { panic!() };
    assert_eq!((&files[0].name, &*files[0].bytes), (&server.url("/a.yaml"), TEXT.as_bytes()));
}

#[tokio::test]
async fn a_wrong_checksum_or_size_is_refused() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    server.put("/a.yaml", "other");
    user.assert_invalid(&at_url(&server.url("/a.yaml")), &format!("checksum {}", sha256("other"))).await;
    server.put("/a.yaml", vec![0; (64 << 20) + 1]);
    user.assert_invalid(&at_url(&server.url("/a.yaml")), "limit of 64 MiB").await;
}

#[tokio::test]
async fn an_unknown_authority_is_refused() {
    let (user, server) = (User::new(), serving(Guard::Open));
    let with = |ca_bundle| Source { ca_bundle, ..at_url(&server.url("/a.yaml")) };
    let other = rcgen::generate_simple_self_signed(["other".to_owned()]).unwrap().cert.pem();
    user.assert_trouble(&with(Some(other)), "set `caBundle`").await;
    user.assert_invalid(&with(Some("ca.pem".to_owned())), "no valid PEM certificate").await;
}

#[tokio::test]
async fn passing_failures_are_retried_a_few_times() {
    let (user, server) = (User::new(), serving(Guard::Open));
    let source = at_url(&server.url("/a.yaml"));
    server.detour("/a.yaml", vec![Detour::Status(503); 4]);
    user.assert_trouble(&source, "503").await;
    assert_eq!(server.take_requests().len(), 4);
    server.detour("/a.yaml", [Detour::Status(429), Detour::Cut]);
    assert_eq!(user.text(&source).await, TEXT);
}

#[tokio::test]
async fn redirects_may_not_loop_or_leave_https() {
    let (user, server) = (User::new(), serving(Guard::Open));
    let source = at_url(&server.url("/a.yaml"));
    server.detour("/a.yaml", [Detour::Redirect(format!("http://{}/a.yaml?key=s3cret", server.host()))]);
    user.assert_trouble(&source, "away from HTTPS").await;
    server.detour("/a.yaml", vec![Detour::Redirect("/a.yaml".to_owned()); 11]);
    user.assert_trouble(&source, "more than 10 redirects").await;
}

#[tokio::test]
async fn the_proxy_of_the_environment_is_used_unless_the_host_is_exempt() {
    let server = serving(Guard::Open);
    let source = at_url(&server.url("/a.yaml"));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("http://{}", listener.local_addr().unwrap());
    let (tunnelled, mut tunnels) = tokio::sync::mpsc::unbounded_channel();
    let host = server.host();
    tokio::spawn(async move {
        let (mut client, _) = listener.accept().await.unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(client.read_u8().await.unwrap());
        }
        tunnelled.send(String::from_utf8(head).unwrap()).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let _ = tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(host).await.unwrap()).await;
    });

    for (no_proxy, through_proxy) in [("127.0.0.1", false), ("example.com", true)] {
        let mut user = User::new();
        user.set("https_proxy", &proxy);
        user.set("NO_PROXY", no_proxy);
        assert_eq!(user.text(&source).await, TEXT);
        let connect = format!("CONNECT {}", server.host());
        assert_eq!(tunnels.try_recv().is_ok_and(|head| head.starts_with(&connect)), through_proxy);
    }
}
