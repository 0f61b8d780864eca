use clap::Args;
use fitout_engine::load::Loaded;
use fitout_engine::{ApplyOptions, Fit, ResolveOptions};

use crate::Exit;
use crate::app::{App, Connection};
use crate::options::{Change, Files, Output, dns_label};
use crate::output::summary;

#[derive(Args)]
pub(crate) struct Apply {
    #[command(flatten)]
    request: Request,
    /// Repeating the command with this token and the same input returns the first result
    #[arg(long, value_name = "TOKEN", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    request_token: Option<String>,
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
        let pruned_stack = self.stack.clone().filter(|_| self.prune);
        let options = ResolveOptions { pruned_stack, ..self.files.resolve_options() };
        Ok((app.resolve(&documents, &options, Fit::Live(&connection.session)).await?, connection))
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
        let (loaded, connection) = self.request.connect(app).await?;
        let (options, token) = (self.request.options(), self.request_token.as_deref());
        let report = fitout_engine::apply(&connection.session, &app.workshop, &loaded, &options, token).await?;
        summary::conclude(app, &connection.session, &report, self.output.output)
    }
}
