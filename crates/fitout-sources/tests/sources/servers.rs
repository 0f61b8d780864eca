//! A TLS server on loopback that is a chart repository, an OCI registry, a git host and a file
//! server, all behind one login. It runs on its own thread, so blocking tests can use it too.
//!
//! This file stands alone, so that other crates' tests can include it with `#[path]`. It needs axum,
//! base64, flate2, futures, hex, rcgen, serde_json, sha2, tar, tokio and tokio-rustls.

#![allow(dead_code, reason = "each test target uses a part")]

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use axum::body::{Body, Bytes};
use axum::extract::{Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::{TlsAcceptor, rustls};

pub(crate) const USER: &str = "robot";
pub(crate) const PASSWORD: &str = "s3cret-password";
/// The registry's token service takes this in place of the password.
pub(crate) const IDENTITY_TOKEN: &str = "s3cret-identity";
const BEARER_TOKEN: &str = "s3cret-bearer";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const TAGS_PER_PAGE: usize = 2;

static AUTHORITY: LazyLock<CertifiedIssuer<'static, KeyPair>> = LazyLock::new(|| {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "Fitout test authority");
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
});

/// The authority that signs every server's certificate, as PEM.
pub(crate) fn ca_bundle() -> String {
    AUTHORITY.pem()
}

/// A certificate and key, as PEM, that [`Guard::ClientCertificate`] accepts.
pub(crate) fn client_identity() -> (String, String) {
    let (certificate, key) = issue();
    (certificate.pem(), key.serialize_pem())
}

/// The value of `auth` in a Helm or Docker `config.json`.
pub(crate) fn auth() -> String {
    BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"))
}

pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A packaged chart with these files, and with a `Chart.yaml` unless they include one.
pub(crate) fn package(name: &str, version: &str, files: &[(&str, &[u8])]) -> Vec<u8> {
    let metadata = format!("apiVersion: v2\nname: {name}\nversion: {version}\n");
    let files: BTreeMap<_, _> = [("Chart.yaml", metadata.as_bytes())].iter().chain(files).copied().collect();
    tgz(files.into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)))
}

pub(crate) fn tgz(files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.as_ref().len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, bytes.as_ref()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// Runs git in `folder` without the user's configuration, and returns what it printed.
pub(crate) fn git(folder: &Path, arguments: &[&str]) -> String {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"];
    let output = isolated_git().current_dir(folder).args(identity).args(arguments).output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A part of an OCI artifact.
pub(crate) struct Layer {
    media_type: &'static str,
    annotations: BTreeMap<&'static str, String>,
    bytes: Vec<u8>,
}

impl Layer {
    pub(crate) fn new(media_type: &'static str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { media_type, annotations: BTreeMap::new(), bytes: bytes.into() }
    }

    /// As `flux push artifact` makes of a folder.
    pub(crate) fn flux(archive: Vec<u8>) -> Self {
        Self::new("application/vnd.cncf.flux.content.v1.tar+gzip", archive)
    }

    /// As `oras push` makes of a file. Despite its type, it is no archive.
    pub(crate) fn oras_file(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let annotations = [("org.opencontainers.image.title", name.to_owned())].into();
        Self { annotations, ..Self::new("application/vnd.oci.image.layer.v1.tar", bytes) }
    }

    /// As `oras push` makes of a folder, with whose name the archive's paths start.
    pub(crate) fn oras_folder(name: &str, archive: Vec<u8>) -> Self {
        let mut layer = Self::oras_file(name, archive);
        layer.annotations.insert("io.deis.oras.content.unpack", "true".to_owned());
        Self { media_type: "application/vnd.oci.image.layer.v1.tar+gzip", ..layer }
    }
}

/// What a server asks of its clients.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Guard {
    /// Basic authentication; the registry exchanges it for a token.
    Login,
    /// Basic authentication for the registry too.
    BasicOnly,
    ClientCertificate,
    /// Nothing, though the registry still wants an anonymous token, as public ones do.
    Open,
}

/// An answer to give once, ahead of the usual one.
#[derive(Clone)]
pub(crate) enum Detour {
    Status(u16),
    Redirect(String),
    /// The connection ends in the middle of the body.
    Cut,
}

#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) path: String,
    pub(crate) query: String,
    pub(crate) had_credentials: bool,
}

/// Stops when dropped.
pub(crate) struct Server {
    site: Arc<Site>,
    _stop: oneshot::Sender<()>,
}

struct Site {
    scheme: &'static str,
    address: SocketAddr,
    guard: Guard,
    content: Mutex<Content>,
}

#[derive(Default)]
struct Content {
    files: HashMap<String, Vec<u8>>,
    index: BTreeMap<String, Vec<Value>>,
    tags: HashMap<String, Vec<String>>,
    git_root: PathBuf,
    detours: HashMap<String, VecDeque<Detour>>,
    seen: Vec<Seen>,
}

impl Server {
    pub(crate) fn start(guard: Guard) -> Self {
        Self::listen(guard, "https")
    }

    pub(crate) fn without_tls(guard: Guard) -> Self {
        Self::listen(guard, "http")
    }

    fn listen(guard: Guard, scheme: &'static str) -> Self {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let site = Arc::new(Site { scheme, address: socket.local_addr().unwrap(), guard, content: Mutex::default() });
        let router = axum::Router::new().fallback(handle).with_state(site.clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = TcpListener::from_std(socket).unwrap();
                match scheme {
                    "http" => tokio::spawn(axum::serve(listener, router).into_future()),
                    _ => tokio::spawn(axum::serve(TlsListener(listener, acceptor(guard)), router).into_future()),
                };
                let _ = stopped.await;
            });
        });
        Self { site, _stop: stop }
    }

    /// With the port, as logins are filed.
    pub(crate) fn host(&self) -> String {
        self.site.address.to_string()
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.site.scheme, self.host())
    }

    /// The `repo` of charts given to [`Self::add_chart`].
    pub(crate) fn repository(&self) -> String {
        self.url("/charts")
    }

    /// The `repo` of charts given to [`Self::push_chart`].
    pub(crate) fn registry(&self) -> String {
        format!("{}/charts", self.oci())
    }

    /// The registry's address, before a repository's path.
    pub(crate) fn oci(&self) -> String {
        format!("oci{}://{}", if self.site.scheme == "http" { "+http" } else { "" }, self.host())
    }

    pub(crate) fn put(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.site.content().files.insert(path.to_owned(), bytes.into());
    }

    pub(crate) fn add_chart(&self, name: &str, version: &str, archive: &[u8]) {
        let file = format!("{name}-{version}.tgz");
        self.put(&format!("/charts/{file}"), archive);
        self.list_chart(name, version, &file, &sha256(archive));
    }

    /// Adds only the entry in the index.
    pub(crate) fn list_chart(&self, name: &str, version: &str, url: &str, digest: &str) {
        let mut content = self.site.content();
        let entry = json!({"apiVersion": "v2", "name": name, "version": version, "urls": [url], "digest": digest});
        let listed = content.index.entry(name.to_owned()).or_default();
        listed.retain(|other| other["version"] != version);
        listed.push(entry);
        let entries: String = content.index.iter().map(|(name, all)| format!("  {name}: {}\n", json!(all))).collect();
        content.files.insert("/charts/index.yaml".to_owned(), format!("apiVersion: v1\nentries:\n{entries}").into());
    }

    pub(crate) fn push_chart(&self, name: &str, version: &str, archive: &[u8]) {
        let config = json!({"apiVersion": "v2", "name": name, "version": version}).to_string();
        let config = Layer::new("application/vnd.cncf.helm.config.v1+json", config);
        let chart = Layer::new("application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive);
        self.push(&format!("charts/{name}"), &version.replace('+', "_"), &config, &[chart]);
    }

    /// Serves `oci://<host>/<repository>:<tag>`, and returns its manifest's digest.
    pub(crate) fn push_artifact(&self, repository: &str, tag: &str, layers: &[Layer]) -> String {
        self.push(repository, tag, &Layer::new("application/vnd.oci.empty.v1+json", "{}"), layers)
    }

    fn push(&self, repository: &str, tag: &str, config: &Layer, layers: &[Layer]) -> String {
        let base = format!("/v2/{repository}");
        let blob = |Layer { media_type, annotations, bytes }: &Layer| {
            let digest = format!("sha256:{}", sha256(bytes));
            self.put(&format!("{base}/blobs/{digest}"), bytes.as_slice());
            json!({"mediaType": media_type, "digest": digest, "size": bytes.len(), "annotations": annotations})
        };
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": blob(config),
            "layers": layers.iter().map(blob).collect::<Vec<_>>(),
        })
        .to_string();
        let digest = format!("sha256:{}", sha256(&manifest));
        self.put(&format!("{base}/manifests/{digest}"), manifest.clone());
        self.put(&format!("{base}/manifests/{tag}"), manifest);
        self.site.content().tags.entry(format!("{base}/tags/list")).or_default().push(tag.to_owned());
        digest
    }

    /// Serves the repositories in `folder` at `/git/<name>`, and by the dumb protocol at `/dumb/<name>/.git`.
    pub(crate) fn serve_git(&self, folder: &Path) {
        self.site.content().git_root = folder.to_owned();
    }

    pub(crate) fn detour(&self, path: &str, detours: impl IntoIterator<Item = Detour>) {
        self.site.content().detours.entry(path.to_owned()).or_default().extend(detours);
    }

    /// The requests since the last call.
    pub(crate) fn take_requests(&self) -> Vec<Seen> {
        std::mem::take(&mut self.site.content().seen)
    }
}

async fn handle(State(site): State<Arc<Site>>, request: Parts, body: Bytes) -> Response {
    let (path, query) = (request.uri.path(), request.uri.query().unwrap_or_default());
    let authorization = header(&request, "authorization");
    let mut content = site.content();
    content.seen.push(Seen {
        path: path.to_owned(),
        query: query.to_owned(),
        had_credentials: !authorization.is_empty(),
    });

    let logged_in =
        matches!(site.guard, Guard::Open | Guard::ClientCertificate) || authorization == format!("Basic {}", auth());
    if path == "/token" {
        let refreshed = String::from_utf8_lossy(&body).contains(&format!("refresh_token={IDENTITY_TOKEN}"));
        return match (refreshed, logged_in) {
            (true, _) => json!({"access_token": BEARER_TOKEN}).to_string().into_response(),
            (_, true) => json!({"token": BEARER_TOKEN}).to_string().into_response(),
            _ => StatusCode::UNAUTHORIZED.into_response(),
        };
    }
    if path.starts_with("/v2/") && site.guard != Guard::BasicOnly {
        if authorization != format!("Bearer {BEARER_TOKEN}") {
            return challenge(&format!(
                r#"Bearer realm="{}://{}/token",service="test registry""#,
                site.scheme, site.address
            ));
        }
    } else if !logged_in {
        return challenge(r#"Basic realm="test""#);
    }

    match content.detours.get_mut(path).and_then(VecDeque::pop_front) {
        Some(Detour::Status(code)) => StatusCode::from_u16(code).unwrap().into_response(),
        Some(Detour::Redirect(url)) => (StatusCode::FOUND, [("location", url)]).into_response(),
        Some(Detour::Cut) => {
            Body::from_stream(futures::stream::iter([Ok("the start"), Err(io::Error::other("cut"))])).into_response()
        }
        None => content.serve(&request, &body),
    }
}

impl Site {
    fn content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().unwrap()
    }
}

impl Content {
    fn serve(&self, request: &Parts, body: &[u8]) -> Response {
        let path = request.uri.path();
        if let Some(inside) = path.strip_prefix("/git/") {
            return self.git_backend(inside, request, body);
        }
        if let Some(tags) = self.tags.get(path) {
            return page_of_tags(tags, request);
        }
        let bytes = match path.strip_prefix("/dumb/") {
            Some(inside) => std::fs::read(self.git_root.join(inside)).ok(),
            None if path == "/v2/" => Some(b"{}".to_vec()),
            None => self.files.get(path).cloned(),
        };
        match bytes {
            Some(bytes) if path.contains("/manifests/") => {
                let digest = format!("sha256:{}", sha256(&bytes));
                ([("content-type", MANIFEST_TYPE), ("docker-content-digest", &digest)], bytes).into_response()
            }
            Some(bytes) => bytes.into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        }
    }

    fn git_backend(&self, path: &str, request: &Parts, body: &[u8]) -> Response {
        let mut backend = isolated_git()
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", &self.git_root)
            .env("GIT_HTTP_EXPORT_ALL", "1")
            .env("GIT_PROTOCOL", header(request, "git-protocol"))
            .env("PATH_INFO", format!("/{path}"))
            .env("REQUEST_METHOD", request.method.as_str())
            .env("QUERY_STRING", request.uri.query().unwrap_or_default())
            .env("CONTENT_TYPE", header(request, "content-type"))
            .env("HTTP_CONTENT_ENCODING", header(request, "content-encoding"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        backend.stdin.take().unwrap().write_all(body).unwrap();
        let output = backend.wait_with_output().unwrap().stdout;
        let end = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
        let mut response = output[end + 4..].to_vec().into_response();
        for (name, value) in str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": ")) {
            match name {
                "Status" => *response.status_mut() = value[..3].parse().unwrap(),
                _ => _ = response.headers_mut().insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap()),
            }
        }
        response
    }
}

fn page_of_tags(tags: &[String], request: &Parts) -> Response {
    let Query(query) = Query::<HashMap<String, String>>::try_from_uri(&request.uri).unwrap();
    let mut rest: Vec<_> = tags.iter().filter(|tag| Some(*tag) > query.get("last")).collect();
    rest.sort();
    let page = &rest[..rest.len().min(TAGS_PER_PAGE)];
    let last = page.last().filter(|_| page.len() < rest.len());
    let link = last.map(|last| [("link", format!(r#"<{}?last={last}>; rel="next""#, request.uri.path()))]);
    (link, json!({"tags": page}).to_string()).into_response()
}

fn challenge(value: &str) -> Response {
    (StatusCode::UNAUTHORIZED, [("www-authenticate", value)]).into_response()
}

fn header<'a>(request: &'a Parts, name: &str) -> &'a str {
    request.headers.get(name).map_or("", |value| value.to_str().unwrap())
}

fn isolated_git() -> Command {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

fn issue() -> (rcgen::Certificate, KeyPair) {
    let key = KeyPair::generate().unwrap();
    (CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &AUTHORITY).unwrap(), key)
}

fn acceptor(guard: Guard) -> TlsAcceptor {
    // Not installed as the default: the code under test must manage without one.
    #[allow(deprecated, reason = "ring is the one provider that we build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let clients = if guard == Guard::ClientCertificate {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(AUTHORITY.der().clone()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    } else {
        WebPkiClientVerifier::no_client_auth()
    };
    let (certificate, key) = issue();
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients)
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap())
        .unwrap();
    TlsAcceptor::from(Arc::new(config))
}

struct TlsListener(TcpListener, TlsAcceptor);

impl axum::serve::Listener for TlsListener {
    type Io = tokio_rustls::server::TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = self.0.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
