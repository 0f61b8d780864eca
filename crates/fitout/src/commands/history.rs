use std::time::Duration;

use clap::Args;
use fitout_core::addon::AddonName;
use fitout_core::survey::Past;
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Output};
use crate::output::status::or_dash;
use crate::output::{print, print_json, seconds, table, titles};

#[derive(Args)]
pub(crate) struct History {
    /// The add-on whose revisions to list
    name: AddonName,
    #[command(flatten)]
    output: Output,
}

impl History {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let revisions = fitout_engine::history(&*app.session().await?, &self.name).await?;
        let revisions: Vec<_> = revisions.iter().map(Past::from).collect();
        if self.output.output == Format::Json {
            print_json(&json!({"name": self.name, "revisions": revisions}))?;
            return Ok(Exit::Done);
        }
        let mut rows = vec![titles(["REVISION", "VERSION", "OPERATION", "OUTCOME", "STARTED", "TOOK"])];
        rows.extend(revisions.iter().map(|past| {
            vec![
                past.revision.to_string(),
                or_dash(past.version.as_ref()),
                past.what(),
                format!("{:?}", past.outcome),
                past.started_at.to_string(),
                or_dash(past.took_millis.map(|millis| seconds(Duration::from_millis(millis)))),
            ]
        }));
        print(&table(&rows))?;
        Ok(Exit::Done)
    }
}
