//! A way to a control plane over loopback, which a test can cut.

use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::support::place::{Plane, RUNTIME};

pub(crate) struct Link {
    /// For a kubeconfig's `server`. It passes TLS through, so the cluster's own authority holds.
    pub url: String,
    is_cut: watch::Sender<bool>,
    _server: AbortOnDropHandle<()>,
}

impl Link {
    pub(crate) fn to(plane: &Plane) -> Self {
        let upstream: Arc<str> = plane.sandbox.server_url().trim_start_matches("https://").into();
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, (is_cut, state)) = (format!("https://{}", listener.local_addr().unwrap()), watch::channel(false));
        let server = RUNTIME.spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(carry(near, upstream.clone(), state.clone()));
            }
        });
        Self { url, is_cut, _server: AbortOnDropHandle::new(server) }
    }

    /// Breaks the open connections, and each new one.
    pub(crate) fn cut(&self) {
        self.is_cut.send_replace(true);
    }

    pub(crate) fn mend(&self) {
        self.is_cut.send_replace(false);
    }
}

async fn carry(mut near: TcpStream, upstream: Arc<str>, mut is_cut: watch::Receiver<bool>) {
    let copy = async {
        let mut far = TcpStream::connect(&*upstream).await?;
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        tokio::io::copy_bidirectional(&mut near, &mut far).await
    };
    tokio::select! {
        biased;
        _ = is_cut.wait_for(|is_cut| *is_cut) => {}
        _ = copy => {}
    }
}
