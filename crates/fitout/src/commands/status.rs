use std::collections::BTreeMap;

use clap::Args;
use fitout_core::addon::AddonName;
use fitout_core::removal::not_installed;
use fitout_engine::{AddonStatus, Error};
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Output};
use crate::output::{self, print, print_json};

#[derive(Args)]
pub(crate) struct Status {
    /// Only these add-ons
    #[arg(value_name = "NAME")]
    names: Vec<AddonName>,
    #[command(flatten)]
    output: Output,
}

impl Status {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let session = app.session().await?;
        let all = fitout_engine::status(&session).await?;
        self.names.iter().try_for_each(|name| find(&all, name).map(drop))?;
        let shown: Vec<_> =
            all.values().filter(|it| self.names.is_empty() || self.names.contains(it.state.name())).collect();
        match self.output.output {
            Format::Json => {
                print_json(&json!({"addons": shown.into_iter().map(output::status::json).collect::<Vec<_>>()}))?
            }
            Format::Text if shown.is_empty() => {
                output::say(&format!("No add-ons are installed on {}.", session.context()))
            }
            Format::Text => print(&output::status::text(&shown))?,
        }
        Ok(Exit::Done)
    }
}

pub(super) fn find<'a>(all: &'a BTreeMap<AddonName, AddonStatus>, name: &AddonName) -> Result<&'a AddonStatus, Error> {
    all.get(name).ok_or_else(|| not_installed(name, all.keys()).into())
}
