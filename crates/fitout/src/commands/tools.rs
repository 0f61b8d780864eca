use clap::Subcommand;
use fitout_sandbox::Tool;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Output};
use crate::output::{print, print_json, table};

#[derive(Subcommand)]
pub(crate) enum Tools {
    /// Download the programs that are missing, and print where each one is
    Fetch(Output),
}

impl Tools {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let Self::Fetch(Output { output }) = self;
        let mut rows = Vec::new();
        for tool in Tool::CONTROL_PLANE.into_iter().chain([Tool::Helm, Tool::Kustomize, Tool::Sops, Tool::Kubectl]) {
            let path = app.toolbox.locate(tool, &app.display.downloads()).await?;
            rows.push(vec![tool.program().to_owned(), path.display().to_string()]);
        }
        match output {
            Format::Text => print(&table(&rows))?,
            Format::Json => {
                let tools: Vec<_> =
                    rows.iter().map(|row| serde_json::json!({"name": row[0], "path": row[1]})).collect();
                print_json(&serde_json::json!({"tools": tools}))?;
            }
        }
        Ok(Exit::Done)
    }
}
