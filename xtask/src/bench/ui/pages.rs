//! A `fitout ui` with open pages, each of which fetches its first view after every event, as its script would.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use reqwest::Client;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::binary::Binary;
use crate::measure;
use crate::rig::Rig;

const PATIENCE: Duration = Duration::from_secs(300);

pub(super) struct Dashboard {
    process: Child,
    link: String,
    client: Client,
    pages: Vec<watch::Receiver<String>>,
    runtime: Runtime,
}

impl Dashboard {
    pub(super) fn open(rig: &Rig, binary: &Binary, flags: &[&str], pages: usize) -> Result<Self> {
        let mut command = rig.command(&binary.path(), &["ui"])?;
        let mut process = command.args(flags).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let line = process.stdout.as_mut().and_then(|stdout| BufReader::new(stdout).lines().next());
        let (link, client) =
            (line.context("`fitout ui` printed no link")??, Client::builder().no_proxy().tls_certs_only([]).build()?);
        let runtime = Runtime::new()?;
        let open = |_| {
            let (shown, page) = watch::channel(String::new());
            runtime.spawn(follow(client.clone(), link.clone(), shown));
            page
        };
        Ok(Self { pages: (0..pages).map(open).collect(), process, link, client, runtime })
    }

    /// Returns once every page has this in its markup.
    pub(super) fn until(&self, text: &str) -> Result<()> {
        let shows = async |mut page: watch::Receiver<String>| page.wait_for(|html| html.contains(text)).await.map(drop);
        let all = async { tokio::time::timeout(PATIENCE, try_join_all(self.pages.iter().cloned().map(shows))).await };
        self.runtime.block_on(all).with_context(|| format!("a page never showed `{text}`"))??;
        Ok(())
    }

    pub(super) fn get(&self, view: &str) -> Result<String> {
        Ok(self.runtime.block_on(fetch(&self.client, format!("{}{view}", self.link)))?)
    }

    pub(super) fn peak_megabytes(&self) -> Option<f64> {
        measure::megabytes(self.process.id(), "VmHWM")
    }
}

async fn fetch(client: &Client, address: String) -> reqwest::Result<String> {
    client.get(address).send().await?.error_for_status()?.text().await
}

async fn follow(client: Client, link: String, shown: watch::Sender<String>) -> reqwest::Result<()> {
    let mut events = client.get(format!("{link}events")).send().await?;
    while events.chunk().await?.is_some() {
        shown.send_replace(fetch(&client, link.clone()).await?);
    }
    Ok(())
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
