use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use fitout_core::report::Report;
use fitout_engine::load::{Documents, Loaded};
use fitout_engine::{ApplyOptions, Fit, ResolveOptions, Session};
use fitout_web::{Problem, Run};

use crate::Exit;
use crate::app::{App, Connection};
use crate::dashboard::{self, ReportFile};
use crate::options::{Change, Files, Output, dns_label};
use crate::output::summary;

/// How long the report waits for a cluster that the run may have lost.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Args)]
pub(crate) struct Apply {
    #[command(flatten)]
    request: Request,
    /// Repeating the command with this token and the same input returns the first result
    #[arg(long, value_name = "TOKEN", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    request_token: Option<String>,
    /// Write an HTML report, even when the run fails
    #[arg(long, value_name = "FILE", value_parser = not_stdout)]
    report: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// What `apply` and `plan` are both told.
#[derive(Args)]
pub(super) struct Request {
    #[command(flatten)]
    pub files: Files,
    /// Rehearse on a throwaway cluster: a real control plane with simulated nodes
    #[arg(long)]
    sandbox: bool,
    /// The name of the set that these files are
    #[arg(long, value_name = "NAME", value_parser = dns_label)]
    stack: Option<String>,
    /// Remove the stack's add-ons that have left the files
    #[arg(long, requires = "stack", conflicts_with = "only")]
    prune: bool,
    /// Take over the Helm releases and EKS add-ons of the add-ons' names
    #[arg(long)]
    adopt: bool,
    /// Render again even where no input has changed; random values change
    #[arg(long)]
    refresh: bool,
    #[command(flatten)]
    change: Change,
}

impl Request {
    pub(super) async fn connect(&self, app: &App) -> anyhow::Result<(Loaded, Connection)> {
        let documents = app.load(&self.files).await?;
        let connection = app.connect(&self.files, &documents, self.sandbox).await?;
        Ok((self.resolve(app, &documents, &connection.session).await?, connection))
    }

    async fn resolve(&self, app: &App, documents: &Documents, session: &Session) -> anyhow::Result<Loaded> {
        let pruned_stack = self.stack.clone().filter(|_| self.prune);
        let options = ResolveOptions { pruned_stack, ..self.files.resolve_options() };
        app.resolve(documents, &options, Fit::Live(session)).await
    }

    pub(super) fn options(&self) -> ApplyOptions {
        let &Self { prune, adopt, refresh, .. } = self;
        ApplyOptions {
            only: self.files.only.clone(),
            stack: self.stack.clone(),
            prune,
            adopt,
            refresh,
            ..self.change.options()
        }
    }
}

impl Apply {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let (file, mut connection) = (self.report.as_deref().map(ReportFile::open).transpose()?, None);
        let result = self.apply(app, &mut connection).await;
        let session = connection.as_ref().map(|connection| &*connection.session);
        let exit = result
            .as_ref()
            .ok()
            .zip(session)
            .map(|(it, session)| summary::conclude(app, session, it, self.output.output));
        let written = match file {
            Some(file) => write_report(app, file, session, &result).await,
            None => Ok(()),
        };
        result?;
        written?;
        exit.unwrap_or(Ok(Exit::Failed))
    }

    /// Leaves the `connection` for the report, however it ends.
    async fn apply(&self, app: &App, connection: &mut Option<Connection>) -> anyhow::Result<Report> {
        let Request { files, sandbox, .. } = &self.request;
        let documents = app.load(files).await?;
        let session = &connection.insert(app.connect(files, &documents, *sandbox).await?).session;
        let loaded = self.request.resolve(app, &documents, session).await?;
        let (options, token) = (self.request.options(), self.request_token.as_deref());
        Ok(fitout_engine::apply(session, &app.workshop, &loaded, &options, token).await?)
    }
}

async fn write_report(
    app: &App,
    file: ReportFile,
    session: Option<&Session>,
    result: &anyhow::Result<Report>,
) -> std::io::Result<()> {
    app.display.finish();
    let mut run =
        result.as_ref().map_or_else(|error| Run::Stopped(dashboard::problems(error)), |it| Run::Ended(it.clone()));
    run.mask(|text| app.events.mask_for_others(text));
    let Some(session) = session else {
        let problem = Problem { message: "The run did not reach a cluster.".to_owned(), hint: None };
        return file.write("no cluster", &Err(problem), Some(&run));
    };
    let look = async {
        session.look_again().await?;
        fitout_engine::status(session).await
    };
    let survey = match tokio::time::timeout(PATIENCE, look).await {
        Ok(Ok(statuses)) => Ok(fitout_engine::survey(&statuses)),
        Ok(Err(error)) => Err(dashboard::first_problem(&error.into())),
        Err(_) => Err(Problem::new("The cluster does not answer.", "`fitout report` shows it once it does")),
    };
    file.write(&dashboard::title(session), &survey, Some(&run))
}

fn not_stdout(text: &str) -> Result<PathBuf, &'static str> {
    if text == "-" { Err("standard output has the run's result; name a file") } else { Ok(text.into()) }
}
