//! TLS for the tests' own servers. Like an API server, it asks for a client certificate and does not insist.

use std::sync::{Arc, LazyLock};

use axum::extract::connect_info::Connected;
use axum::serve::{IncomingStream, Listener};
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

pub(crate) static AUTHORITY: LazyLock<CertifiedIssuer<'static, KeyPair>> = LazyLock::new(|| {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "test authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
});

/// A new certificate, good for a client or a loopback server.
pub(crate) fn issue() -> (Certificate, KeyPair) {
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    (params.signed_by(&key, &AUTHORITY).unwrap(), key)
}

pub(crate) fn acceptor() -> TlsAcceptor {
    let mut roots = RootCertStore::empty();
    roots.add(AUTHORITY.der().clone()).unwrap();
    #[allow(deprecated, reason = "ring is the one provider that we build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider.clone());
    let (certificate, key) = issue();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.allow_unauthenticated().build().unwrap())
        .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    Arc::new(config.unwrap()).into()
}

pub(crate) struct TlsListener(TcpListener, TlsAcceptor);

impl TlsListener {
    pub(crate) fn new(tcp: TcpListener) -> Self {
        Self(tcp, acceptor())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ClientCertificate(pub Option<Vec<u8>>);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = ClientCertificate;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            let (tcp, _) = Listener::accept(&mut self.0).await;
            let _ = tcp.set_nodelay(true);
            if let Ok(stream) = self.1.accept(tcp).await {
                let certificate = stream.get_ref().1.peer_certificates().map(|chain| chain[0].to_vec());
                return (stream, ClientCertificate(certificate));
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        Ok(ClientCertificate(None))
    }
}

impl Connected<IncomingStream<'_, TlsListener>> for ClientCertificate {
    fn connect_info(stream: IncomingStream<'_, TlsListener>) -> Self {
        stream.remote_addr().clone()
    }
}
