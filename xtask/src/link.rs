//! A way to a control plane over loopback that can be slow, or be cut. It passes TLS through.

use std::time::Duration;

use anyhow::Result;
use fitout_sandbox::Sandbox;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

pub(crate) struct Link {
    /// The sandbox's own, with this link's address.
    pub kubeconfig: String,
    is_cut: watch::Sender<bool>,
    _runtime: Runtime,
}

impl Link {
    pub(crate) fn to(sandbox: &Sandbox, round_trip: Duration) -> Result<Self> {
        let (runtime, is_cut) = (Runtime::new()?, watch::Sender::new(false));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let (upstream, own) = (sandbox.server_url().trim_start_matches("https://").to_owned(), listener.local_addr()?);
        let kubeconfig = fs_err::read_to_string(sandbox.kubeconfig())?.replace(&upstream, &own.to_string());
        let state = is_cut.subscribe();
        runtime.spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let (upstream, mut state) = (upstream.clone(), state.clone());
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = state.wait_for(|is_cut| *is_cut) => {}
                        _ = carry(near, &upstream, round_trip) => {}
                    }
                });
            }
        });
        Ok(Self { kubeconfig, is_cut, _runtime: runtime })
    }

    /// While it is cut, it breaks the open connections and each new one.
    pub(crate) fn set_cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}

async fn carry(near: TcpStream, upstream: &str, round_trip: Duration) -> std::io::Result<()> {
    // For TCP's own handshake.
    sleep(round_trip).await;
    let far = TcpStream::connect(upstream).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
    tokio::try_join!(delay(from_near, to_far, round_trip / 2), delay(from_far, to_near, round_trip / 2)).map(drop)
}

async fn delay(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, by: Duration) -> std::io::Result<()> {
    let (sender, mut under_way) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 32 << 10];
        while let count @ 1.. = from.read(&mut buffer).await? {
            let _ = sender.send((Instant::now() + by, buffer[..count].to_vec()));
        }
        Ok(())
    };
    let write = async {
        while let Some((due, bytes)) = under_way.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}
