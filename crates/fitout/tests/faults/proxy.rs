//! A loopback proxy in front of a scene's API server, which does to each request what the test says.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, State};
use axum::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

use crate::support::tls::{AUTHORITY, ClientCertificate, TlsListener};
use crate::support::{Ran, Running, Scene, eventually};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    None,
    /// Answers with this code in the server's place.
    Refuse(u16),
    /// Answers 429, with this many seconds in `Retry-After`.
    Throttle(u64),
    /// Answers 200 with this body in the server's place.
    Say(String),
    /// The request takes effect, and then the connection breaks.
    LoseReply,
    /// The request takes effect, and is never answered.
    HoldReply,
    /// The request goes nowhere, and is never answered.
    Swallow,
    /// The connection breaks this long into the answer.
    BreakAfter(Duration),
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub method: Method,
    pub uri: String,
    pub body: Bytes,
    /// The client's certificate, or else its token.
    pub credential: Vec<u8>,
    pub at: Instant,
}

impl Request {
    pub(crate) fn has(&self, text: &str) -> bool {
        self.uri.contains(text)
    }

    pub(crate) fn is_watch(&self) -> bool {
        self.has("watch=true")
    }

    pub(crate) fn is_write(&self) -> bool {
        self.method != Method::GET && !self.has("dryRun=")
    }

    /// A write other than the lock's renewal, of which a slower run has more.
    pub(crate) fn is_step(&self) -> bool {
        self.is_write() && !(self.method == Method::PUT && self.has("/leases/"))
    }

    /// What a repetition has in common with it.
    pub(crate) fn key(&self) -> (Method, String, Bytes) {
        (self.method.clone(), self.uri.clone(), self.body.clone())
    }
}

/// The API server itself, as its administrator.
pub(crate) struct Upstream {
    client: reqwest::Client,
    url: String,
    token: String,
}

impl Upstream {
    pub(crate) fn of(scene: &Scene) -> Self {
        let cluster = scene.cluster();
        let authority = reqwest::Certificate::from_pem(cluster.ca_pem().as_bytes()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([authority]).build().unwrap();
        Self { client, url: cluster.server_url().to_owned(), token: cluster.admin_token().to_owned() }
    }

    fn request(&self, method: Method, uri: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{uri}", self.url)).bearer_auth(&self.token)
    }

    /// Far cheaper than kubectl, which counts where a hundred scenes are looked at.
    pub(crate) fn list(&self, uri: &str) -> Vec<Value> {
        let list = async { self.request(Method::GET, uri).send().await?.error_for_status()?.json::<Value>().await };
        RUNTIME.block_on(list).unwrap()["items"].as_array().unwrap().clone()
    }
}

type Rule = Box<dyn FnMut(&Request) -> Fault + Send>;

struct Shared {
    upstream: Upstream,
    rule: Mutex<Rule>,
    log: Mutex<Vec<(Request, Fault)>>,
    is_holding: AtomicBool,
}

pub(crate) struct Proxy<'a> {
    scene: &'a Scene,
    shared: Arc<Shared>,
    port: u16,
    _server: AbortOnDropHandle<()>,
}

impl<'a> Proxy<'a> {
    pub(crate) fn start(scene: &'a Scene, rule: impl FnMut(&Request) -> Fault + Send + 'static) -> Self {
        let (upstream, rule) = (Upstream::of(scene), Mutex::new(Box::new(rule) as Rule));
        let shared = Arc::new(Shared { upstream, rule, log: Mutex::default(), is_holding: AtomicBool::new(false) });
        let tcp = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = tcp.local_addr().unwrap().port();
        let router = axum::Router::new().fallback(handle).with_state(shared.clone());
        let service = router.into_make_service_with_connect_info::<ClientCertificate>();
        let server = RUNTIME.spawn(async { axum::serve(TlsListener::new(tcp), service).await.unwrap() });
        let proxy = Self { scene, shared, port, _server: AbortOnDropHandle::new(server) };
        proxy.log_in_as(&json!({"token": "any"}));
        proxy
    }

    /// Sets the `user` of the kubeconfig that leads here.
    pub(crate) fn log_in_as(&self, user: &Value) {
        let kubeconfig = json!({
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": {
                "server": format!("https://127.0.0.1:{}", self.port),
                "certificate-authority-data": BASE64_STANDARD.encode(AUTHORITY.pem()),
            }}],
            "users": [{"name": "proxy", "user": user}],
        });
        self.scene.write(&format!(".proxy/{}", self.port), &kubeconfig.to_string());
    }

    pub(crate) fn spawn(&self, arguments: &str) -> Running {
        self.scene.spawn(&format!("--kubeconfig .proxy/{} {arguments}", self.port))
    }

    pub(crate) fn fitout(&self, arguments: &str) -> Ran {
        self.spawn(arguments).finish()
    }

    pub(crate) fn log(&self) -> Vec<(Request, Fault)> {
        self.shared.log.lock().unwrap().clone()
    }

    pub(crate) fn count(&self, matches: impl Fn(&Request, &Fault) -> bool) -> usize {
        self.shared.log.lock().unwrap().iter().filter(|(request, fault)| matches(request, fault)).count()
    }

    pub(crate) fn faults(&self) -> usize {
        self.count(|_, fault| *fault != Fault::None)
    }

    /// Waits until a request with `Fault::HoldReply` has taken effect, or the run has ended without one.
    pub(crate) fn await_held_reply(&self, run: &mut Running) {
        eventually("a reply is held", || self.shared.is_holding.load(Ordering::SeqCst) || !run.is_running());
    }
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(ClientCertificate(certificate)): ConnectInfo<ClientCertificate>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let token = || headers.get(AUTHORIZATION)?.as_bytes().strip_prefix(b"Bearer ").map(<[u8]>::to_vec);
    let credential = certificate.or_else(token).unwrap_or_default();
    let request = Request { method, uri: uri.to_string(), body, credential, at: Instant::now() };
    let fault = shared.rule.lock().unwrap()(&request);
    shared.log.lock().unwrap().push((request.clone(), fault.clone()));

    let reply = |code: u16| Response::builder().status(code).header(CONTENT_TYPE, "application/json");
    let status = |code: u16| Body::from(json!({"kind": "Status", "code": code, "message": "staged"}).to_string());
    match fault {
        Fault::Refuse(code) => return reply(code).body(status(code)).unwrap(),
        Fault::Throttle(seconds) => return reply(429).header(RETRY_AFTER, seconds).body(status(429)).unwrap(),
        Fault::Say(body) => return reply(200).body(body.into()).unwrap(),
        Fault::Swallow => return std::future::pending().await,
        Fault::None | Fault::LoseReply | Fault::HoldReply | Fault::BreakAfter(_) => {}
    }

    let kept = [ACCEPT, CONTENT_TYPE, USER_AGENT].map(|name| Some((name.clone(), headers.get(name)?.clone())));
    let onward = shared.upstream.request(request.method, &request.uri).headers(kept.into_iter().flatten().collect());
    let Ok(answer) = onward.body(request.body).send().await else { return reply(502).body(status(502)).unwrap() };
    let (reply, chunks) = (reply(answer.status().as_u16()), answer.bytes_stream());
    let chunks = chunks.map(|chunk| chunk.map_err(std::io::Error::other));
    let breakage = futures::stream::iter([Err::<Bytes, _>(std::io::Error::other("staged"))]);
    let body = match fault {
        Fault::HoldReply => {
            shared.is_holding.store(true, Ordering::SeqCst);
            std::future::pending().await
        }
        Fault::LoseReply => Body::from_stream(breakage),
        Fault::BreakAfter(delay) => Body::from_stream(chunks.take_until(tokio::time::sleep(delay)).chain(breakage)),
        _ => Body::from_stream(chunks),
    };
    reply.body(body).unwrap()
}
