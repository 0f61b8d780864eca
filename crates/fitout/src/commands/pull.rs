use clap::Args;
use fitout_engine::Pulled;
use serde_json::json;

use super::lock::fetch_everything;
use crate::Exit;
use crate::app::App;
use crate::options::{Format, Offline, Output};
use crate::output::{counted, print_json, say};

#[derive(Args)]
pub(crate) struct Pull {
    #[command(flatten)]
    input: Offline,
    #[command(flatten)]
    output: Output,
}

impl Pull {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let (loaded, pulled) = fetch_everything(app, &self.input).await?;
        app.stoppable(app.workshop.fetch_programs(pulled.iter().flat_map(|it| it.programs.clone()))).await?;
        app.display.finish();
        if let Some(change) = &loaded.lock_change
            && change.add()?
        {
            say(&format!("Wrote {}.", change.file.display()));
        }
        let cache = app.toolbox.cache_dir();
        if self.output.output == Format::Json {
            let addons = pulled.iter().map(
                |Pulled { name, version, digest, .. }| json!({"name": name, "version": version, "digest": digest}),
            );
            print_json(&json!({"cache": cache, "addons": addons.collect::<Vec<_>>()}))?;
        }
        say(&format!(
            "The sources of {} are in {}, for use with --offline.",
            counted(pulled.len(), "add-on"),
            cache.display()
        ));
        Ok(Exit::Done)
    }
}
