use std::path::PathBuf;

use clap::Args;
use fitout_core::addon::Timeout;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::fleet::HUB_NAMESPACE;
use fitout_core::record::Owner;
use fitout_engine::load::{self, Loaded};
use fitout_engine::{ApplyOptions, Error};
use fitout_hub::Error as HubError;
use fitout_hub::agent::Enrolment;
use fitout_hub::mail::Invitation;
use futures::TryFutureExt;
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Output};
use crate::output::{print, print_json, printable, summary};

#[derive(Args)]
pub(crate) struct Install {
    /// What `fitout cluster invite` printed, or - for standard input
    #[arg(value_name = "FILE")]
    invitation: PathBuf,
    /// How long its pod may take to reach the hub [default: 5m]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Timeout>,
    /// Replace an agent that is another Cluster's, or another hub's
    #[arg(long)]
    take_over: bool,
    #[command(flatten)]
    output: Output,
}

impl Install {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        if app.state_namespace() != HUB_NAMESPACE {
            let problem = Diagnostic::new(format!("an agent keeps its records in {HUB_NAMESPACE}"));
            return Err(Error::from(problem.hint("leave out --state-namespace")).into());
        }
        let read = tokio::task::spawn_blocking(move || load::read_argument(&self.invitation));
        let (file, bytes) = app.stoppable(read).await?.map_err(Error::from)?;
        let invitation = Invitation::read(&file, &bytes).map_err(Error::from)?;
        let (session, access, empty) = (app.session().await?, app.access(), tempfile::tempdir()?);
        let enrolment = app
            .stoppable(
                Enrolment::of(&access, app.state_namespace(), &invitation, self.take_over).map_err(HubError::on_member),
            )
            .await?;
        let Invitation { cluster, namespace, agent, .. } = invitation;
        let loaded = Loaded::of(vec![agent.open(&cluster, empty.path().to_owned(), None).map_err(Error::Invalid)?]);
        // It is the hub's from the start, so the agent has nothing to take over.
        let options = ApplyOptions {
            owner: Owner::Hub(namespace.clone()),
            take_over: true,
            timeout: self.timeout.map(|given| given.0),
            ..ApplyOptions::default()
        };
        // Whatever is wrong with the add-on is found before an agent that runs there loses its identity.
        fitout_engine::plan(&session, &app.workshop, &loaded, &options).await?;
        let fingerprint = app.stoppable(enrolment.save().map_err(HubError::on_member)).await?;
        let report = fitout_engine::apply(&session, &app.workshop, &loaded, &options, None).await?;
        if self.output.output == Format::Json {
            app.display.finish();
            print_json(&json!({"cluster": cluster, "fingerprint": fingerprint, "addons": report.addons}))?;
            return Ok(if report.is_success() { Exit::Done } else { Exit::Failed });
        }
        let exit = summary::conclude(app, &session, &report, Format::Text)?;
        if exit == Exit::Done {
            print(&format!(
                "\nTo let it join, run this against the hub:\n  {}\n",
                acceptance(&cluster, &namespace, &fingerprint)
            ))?;
        }
        Ok(exit)
    }
}

fn acceptance(cluster: &str, namespace: &str, fingerprint: &Digest) -> String {
    printable(&format!("fitout cluster accept {cluster} -n {namespace} --fingerprint {}", fingerprint.as_str()))
}
