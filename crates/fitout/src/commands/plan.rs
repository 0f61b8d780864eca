use clap::{Args, ValueEnum};

use super::apply::Request;
use crate::Exit;
use crate::app::App;
use crate::output::{self, print, print_json};

#[derive(Args)]
pub(crate) struct Plan {
    #[command(flatten)]
    request: Request,
    /// Exit with 3 if anything would change
    #[arg(long)]
    exit_code: bool,
    /// List the objects without their fields
    #[arg(long)]
    summary: bool,
    /// How to print the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// For a pull request
    Markdown,
}

impl Plan {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let (loaded, connection) = self.request.connect(app).await?;
        let session = &connection.session;
        let mut plan =
            app.stoppable(fitout_engine::plan(session, &app.workshop, &loaded, &self.request.options())).await?;
        app.display.finish();
        if self.summary {
            plan.addons.iter_mut().flat_map(|addon| &mut addon.steps).for_each(|step| step.changes.clear());
        }
        match self.output {
            Format::Text => print(&output::plan::text(&plan, session.context()))?,
            Format::Markdown => print(&output::plan::markdown(&plan, session.context()))?,
            Format::Json => print_json(&output::plan::json(&plan))?,
        }
        Ok(if self.exit_code && plan.has_changes() { Exit::Changes } else { Exit::Done })
    }
}
