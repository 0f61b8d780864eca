//! A real API server that takes EKS's tokens: this checks each, and puts the administrator's in its place.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use fitout_sandbox::Sandbox;
use regex::bytes::{Captures, Regex};
use ring::hmac;
use rustls::{ClientConfig, RootCertStore};
use sha2::{Digest, Sha256};
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tokio_util::task::AbortOnDropHandle;

use crate::fake::SECRET;
use crate::support::place::RUNTIME;
use crate::support::tls;
use crate::world::CLUSTER;

pub(crate) struct Front {
    pub url: String,
    /// Its own CA and the API server's, as EKS gives them.
    pub authority: String,
    relay: Arc<Relay>,
    _server: AbortOnDropHandle<()>,
}

struct Relay {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    upstream: String,
    token: String,
    admitted: Mutex<BTreeSet<String>>,
    refuses_next: AtomicBool,
}

impl Front {
    pub(crate) fn before(sandbox: &Sandbox) -> Self {
        #[allow(deprecated, reason = "ring is the one provider that we build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let client = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(pem::parse(sandbox.ca_pem()).unwrap().into_contents().into()).unwrap();
        let relay = Arc::new(Relay {
            acceptor: tls::acceptor(),
            connector: Arc::new(client.with_root_certificates(roots).with_no_client_auth()).into(),
            upstream: sandbox.server_url().trim_start_matches("https://").to_owned(),
            token: sandbox.admin_token().to_owned(),
            admitted: Mutex::default(),
            refuses_next: AtomicBool::new(false),
        });
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, serving) = (format!("https://{}", listener.local_addr().unwrap()), relay.clone());
        let server = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(client));
            }
        });
        let authority = BASE64_STANDARD.encode(tls::AUTHORITY.pem() + sandbox.ca_pem());
        Self { url, authority, relay, _server: AbortOnDropHandle::new(server) }
    }

    /// As if the next request's token had expired.
    pub(crate) fn refuse_next(&self) {
        self.relay.refuses_next.store(true, Ordering::Relaxed);
    }

    /// The IDs of the keys whose tokens it has taken.
    pub(crate) fn admitted(&self) -> Vec<String> {
        self.relay.admitted.lock().unwrap().iter().cloned().collect()
    }
}

impl Relay {
    async fn serve(self: Arc<Self>, client: TcpStream) -> io::Result<()> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"k8s-aws-v1\.([A-Za-z0-9_-]+)").unwrap());
        let server = TcpStream::connect(&self.upstream).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let (mut from_client, mut to_client) = io::split(self.acceptor.accept(client).await?);
        let (mut from_server, mut to_server) =
            io::split(self.connector.connect("127.0.0.1".try_into().unwrap(), server).await?);
        let exchange =
            |found: &Captures| match signer(&found[1]).filter(|_| !self.refuses_next.swap(false, Ordering::Relaxed)) {
                Some(key) => {
                    self.admitted.lock().unwrap().insert(key);
                    self.token.clone()
                }
                None => "refused".to_owned(),
            };
        // A request's head starts a TLS record, and fits in it.
        let requests = async {
            let mut buffer = vec![0; 1 << 16];
            while let length @ 1.. = from_client.read(&mut buffer).await? {
                let request = TOKEN.replace_all(&buffer[..length], exchange).into_owned();
                to_server.write_all(&request).await?;
                to_server.flush().await?;
            }
            Ok(())
        };
        tokio::select! {
            ended = requests => ended,
            ended = io::copy(&mut from_server, &mut to_client) => ended.map(drop),
        }
    }
}

/// The key that signed a token for this cluster, by Signature Version 4 as STS would check it.
fn signer(token: &[u8]) -> Option<String> {
    let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let host = "sts.eu-west-1.amazonaws.com";
    let query = url.strip_prefix(&format!("https://{host}/?"))?;
    let mut query: BTreeMap<_, _> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let signature = query.remove("X-Amz-Signature")?;
    let credential = query.get("X-Amz-Credential")?.replace("%2F", "/");
    let (key, scope) = credential.split_once('/')?;
    let pairs: Vec<_> = query.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let hash = |text: &str| hex::encode(Sha256::digest(text));
    let headers = format!("host:{host}\nx-k8s-aws-id:{CLUSTER}\n\nhost;x-k8s-aws-id");
    let canonical = format!("GET\n/\n{}\n{headers}\n{}", pairs.join("&"), hash(""));
    let signed = format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", query.get("X-Amz-Date")?, hash(&canonical));
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let expected = scope.split('/').chain([signed.as_str()]).fold(format!("AWS4{SECRET}").into_bytes(), sign);
    let is_for_sts =
        query.get("Action") == Some(&"GetCallerIdentity") && scope.ends_with("/eu-west-1/sts/aws4_request");
    (is_for_sts && hex::encode(expected) == signature).then(|| key.to_owned())
}
