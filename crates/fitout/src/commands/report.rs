use std::path::PathBuf;

use clap::Args;
use fitout_core::survey::Survey;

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
            // A job that keeps the file must not keep an earlier one.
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
            return Ok((format!("hub namespace {}", hub.namespace), survey));
        }
        let session = app.session().await?;
        Ok((session.context().to_owned(), fitout_engine::survey(&fitout_engine::status(&session).await?)))
    }
}
