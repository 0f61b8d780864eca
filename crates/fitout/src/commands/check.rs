use clap::Args;
use fitout_engine::Error;
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Offline, Output};
use crate::output::{counted, print, print_json};

#[derive(Args)]
pub(crate) struct Check {
    #[command(flatten)]
    input: Offline,
    #[command(flatten)]
    output: Output,
}

impl Check {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let is_json = self.output.output == Format::Json;
        let set = match app.prepare(&self.input).await {
            Ok(set) => set,
            Err(error) => {
                if let Some(Error::Invalid(problems) | Error::Unavailable(problems)) =
                    error.downcast_ref().filter(|_| is_json)
                {
                    let errors = problems.iter().map(|problem| {
                        let place = problem.place.as_ref();
                        json!({
                            "file": place.map(|place| &place.file),
                            "line": place.and_then(|place| place.line),
                            "column": place.and_then(|place| place.column),
                            "message": problem.message,
                            "hint": problem.hint,
                        })
                    });
                    print_json(&json!({"addons": [], "errors": errors.collect::<Vec<_>>()}))?;
                }
                return Err(error);
            }
        };
        let counts: Vec<_> = set.profiles().map(|profile| (profile, set.objects(&profile.name).count())).collect();
        if is_json {
            let addons = counts.iter().map(
                |(profile, objects)| json!({"name": profile.name, "version": profile.version, "objects": objects}),
            );
            print_json(&json!({"addons": addons.collect::<Vec<_>>(), "errors": []}))?;
        } else {
            let objects = counts.iter().map(|(_, objects)| objects).sum();
            print(&format!(
                "No problems in {} with {}.\n",
                counted(counts.len(), "add-on"),
                counted(objects, "object")
            ))?;
        }
        Ok(Exit::Done)
    }
}
