use std::net::SocketAddr;
use std::sync::Arc;

use clap::Args;
use fitout_core::diagnostic::Diagnostic;
use fitout_engine::Error;
use fitout_web::{Source, Token};
use tokio::net::TcpListener;

use crate::Exit;
use crate::app::App;
use crate::dashboard::{ClusterSource, HubSource};
use crate::options::OnHub;
use crate::output::{print, printable, say};

const TOKEN: &str = "FITOUT_UI_TOKEN";

#[derive(Args)]
#[command(after_help = "The link holds a new token each time, unless $FITOUT_UI_TOKEN gives one.")]
pub(crate) struct Ui {
    /// A port, or a loopback address with one; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0", value_parser = loopback)]
    listen: SocketAddr,
    #[command(flatten)]
    on_hub: OnHub,
}

impl Ui {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        match app.stoppable(self.serve(app)).await {
            Err(error) if !matches!(error.downcast_ref(), Some(Error::Interrupted)) => Err(error),
            _ => Ok(Exit::Done),
        }
    }

    async fn serve(&self, app: &App) -> anyhow::Result<()> {
        let given =
            std::env::var(TOKEN).ok().filter(|text| !text.is_empty()).map(|text| text.trim().parse()).transpose();
        let invalid =
            |error| Error::from(Diagnostic::new(format!("${TOKEN}: {error}")).hint("unset it to get a random one"));
        let token = given.map_err(invalid)?.unwrap_or_else(Token::random);
        let (access, options) = app.means()?;
        let source: Arc<dyn Source> = match self.on_hub.is_given() {
            true => Arc::new(HubSource::new(app.hub(&self.on_hub.namespace).await?, access, options).await?),
            false => Arc::new(ClusterSource::new(access, options).await?),
        };
        let listener = TcpListener::bind(self.listen).await.map_err(|error| {
            let problem = Diagnostic::new(format!("cannot listen on {}: {error}", self.listen));
            Error::Unavailable(vec![problem.hint("pick another port with --listen, or leave that out")])
        })?;
        say(&printable(&format!("The dashboard of {} is at this link, until Ctrl-C:", source.title())));
        print(&format!("http://{}/{token}/\n", listener.local_addr()?))?;
        Ok(fitout_web::serve(listener, token, source).await?)
    }
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_start_matches("localhost").trim_start_matches(':').parse::<u16>();
    let address = port.map(|port| ([127, 0, 0, 1], port).into()).or_else(|_| text.parse::<SocketAddr>());
    match address {
        Ok(address) if address.ip().is_loopback() => Ok(address),
        Ok(_) => Err("the dashboard listens on loopback only; reach it by `ssh -L`, or share a `fitout report`"),
        Err(_) => Err("write it like 8080 or 127.0.0.1:8080"),
    }
}
