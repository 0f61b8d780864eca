use std::path::PathBuf;

use clap::Args;
use fitout_core::survey::Survey;
use fitout_engine::Link;

use crate::Exit;
use crate::app::App;
use crate::dashboard::{self, ReportFile};
use crate::options::OnHub;

#[derive(Args)]
pub(crate) struct Report {
    /// The HTML file to write, or - for standard output
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    on_hub: OnHub,
    /// Only this Cluster of the hub; it implies --hub
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
}

impl Report {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let file = ReportFile::open(&self.out)?;
        match self.survey(app).await {
            Ok((title, survey)) => file.write(&title, &Ok(survey), None)?,
            Err(error) => {
                file.write("no cluster", &Err(dashboard::first_problem(&error)), None)?;
                return Err(error);
            }
        }
        Ok(Exit::Done)
    }

    async fn survey(&self, app: &App) -> anyhow::Result<(String, Survey)> {
        if self.on_hub.is_given() || self.cluster.is_some() {
            let hub = app.hub(&self.on_hub.namespace).await?;
            let survey = hub.survey(self.cluster.as_deref(), &[]).await?;
            return Ok((dashboard::hub_title(&*Link::new(&app.access()).await?, &hub), survey));
        }
        let session = app.session().await?;
        Ok((dashboard::title(&session), fitout_engine::survey(&fitout_engine::status(&session).await?)))
    }
}
