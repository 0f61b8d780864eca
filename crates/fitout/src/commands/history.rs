use std::time::Duration;

use clap::Args;
use fitout_core::addon::AddonName;
use fitout_core::record::Revision;
use fitout_core::steps::Operation;
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Output};
use crate::output::{print, print_json, printable, seconds, table};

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
        if self.output.output == Format::Json {
            let entry = |revision: &Revision| {
                json!({
                    "revision": revision.number,
                    "version": revision.version,
                    "operation": operation(revision),
                    "restores": revision.restores,
                    "outcome": revision.outcome,
                    "startedAt": revision.started_at,
                    "waitedMillis": revision.waited_millis,
                    "tookMillis": revision.took_millis,
                })
            };
            print_json(&json!({"name": self.name, "revisions": revisions.iter().map(entry).collect::<Vec<_>>()}))?;
            return Ok(Exit::Done);
        }
        let mut rows =
            vec![["REVISION", "VERSION", "OPERATION", "OUTCOME", "STARTED", "TOOK"].map(str::to_owned).to_vec()];
        rows.extend(revisions.iter().map(|revision| {
            vec![
                revision.number.to_string(),
                revision.version.as_ref().map_or_else(|| "-".to_owned(), |version| printable(&version.to_string())),
                format!(
                    "{}{}",
                    operation(revision),
                    revision.restores.map(|number| format!(" to {number}")).unwrap_or_default()
                ),
                format!("{:?}", revision.outcome),
                revision.started_at.to_string(),
                revision.took_millis.map_or_else(|| "-".to_owned(), |millis| seconds(Duration::from_millis(millis))),
            ]
        }));
        print(&table(&rows))?;
        Ok(Exit::Done)
    }
}

fn operation(revision: &Revision) -> &'static str {
    match revision.operation {
        _ if revision.is_from_helm => "Helm",
        _ if revision.restores.is_some() => "Rollback",
        Operation::Install => "Install",
        Operation::Upgrade | Operation::Rollback | Operation::Repair => "Upgrade",
    }
}
