use std::collections::BTreeMap;

use clap::Args;
use fitout_core::addon::AddonName;
use serde::Serialize;
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Offline, Output};
use crate::output::{counted, print, print_json, say, table, titles};

#[derive(Args)]
pub(crate) struct Images {
    #[command(flatten)]
    input: Offline,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Row<'a> {
    /// As the source names it.
    image: String,
    /// As the cluster pulls it.
    effective: String,
    matched: bool,
    addons: Vec<&'a AddonName>,
}

impl Images {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let (set, only) = (app.prepare(&self.input).await?, &self.input.files.only);
        let mut users: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for name in set.profiles().map(|profile| &profile.name).filter(|name| only.is_empty() || only.contains(name)) {
            let redactor = set.redactor(name).unwrap_or_default();
            for (mut image, mut moved) in set.images(name) {
                moved.iter_mut().chain([&mut image]).for_each(|text| redactor.mask(text));
                users.entry((image, moved)).or_default().push(name);
            }
        }
        let row = |((image, moved), addons): ((String, Option<String>), _)| Row {
            matched: moved.is_some(),
            effective: moved.unwrap_or_else(|| image.clone()),
            image,
            addons,
        };
        let rows: Vec<_> = users.into_iter().map(row).collect();
        if self.output.output == Format::Json {
            print_json(&json!({"images": rows}))?;
            return Ok(Exit::Done);
        }
        let header = titles(["IMAGE", "BECOMES", "ADD-ONS"]);
        print(&table(&[header].into_iter().chain(rows.iter().map(Row::cells)).collect::<Vec<_>>()))?;
        let unmatched = rows.iter().filter(|row| !row.matched).count();
        say(&format!("{}, {unmatched} matched by no rule.", counted(rows.len(), "image")));
        Ok(Exit::Done)
    }
}

impl Row<'_> {
    fn cells(&self) -> Vec<String> {
        let addons: Vec<_> = self.addons.iter().map(|name| name.as_str()).collect();
        let becomes = if self.matched { &self.effective } else { "(no rule)" };
        vec![self.image.clone(), becomes.to_owned(), addons.join(", ")]
    }
}
