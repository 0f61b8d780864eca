use clap::Subcommand;
use clap::builder::PossibleValuesParser;
use fitout_sandbox::Tool;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Output};
use crate::output::{print, print_json, table};

const USED: [Tool; 7] = [
    Tool::Etcd,
    Tool::KubeApiserver,
    Tool::KubeControllerManager,
    Tool::Helm,
    Tool::Kustomize,
    Tool::Sops,
    Tool::Kubectl,
];

#[derive(Subcommand)]
pub(crate) enum Tools {
    /// Download the programs that are missing, and print where each one is
    Fetch {
        /// Only these
        #[arg(value_name = "PROGRAM", value_parser = PossibleValuesParser::new(USED.map(Tool::program)))]
        programs: Vec<String>,
        #[command(flatten)]
        output: Output,
    },
}

impl Tools {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let Self::Fetch { programs, output: Output { output } } = self;
        let mut rows = Vec::new();
        let is_wanted = |tool: &Tool| programs.is_empty() || programs.iter().any(|name| name == tool.program());
        for tool in USED.into_iter().filter(is_wanted) {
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
