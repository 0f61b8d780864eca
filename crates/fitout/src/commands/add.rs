use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::Args;
use fitout_core::addon::AddonName;
use fitout_core::catalog::{Addition, Location, Request};
use fitout_core::diagnostic::Diagnostic;
use fitout_engine::{Error, load, open_catalog};

use crate::Exit;
use crate::app::App;
use crate::folder::Folder;
use crate::options::{Catalogs, Described};
use crate::output::say;

#[derive(Args)]
pub(crate) struct Add {
    /// Add-ons in the catalog; a version is exact, a range or `latest`
    #[arg(required = true, value_name = "NAME[@VERSION]", value_parser = wanted)]
    wanted: Vec<(AddonName, Option<Request>)>,
    /// The folder to write to
    #[arg(long, default_value = ".", value_name = "FOLDER")]
    dir: PathBuf,
    #[command(flatten)]
    catalogs: Catalogs,
    #[command(flatten)]
    described: Described,
}

fn wanted(text: &str) -> anyhow::Result<(AddonName, Option<Request>)> {
    let (name, version) = text.split_once('@').map_or((text, None), |(name, version)| (name, Some(version)));
    Ok((name.parse()?, version.map(str::parse).transpose()?))
}

impl Add {
    pub(super) async fn run(mut self, app: &App) -> anyhow::Result<Exit> {
        let mut folder = Folder::new(&self.dir);
        let paths = Vec::from_iter(self.dir.exists().then(|| self.dir.clone()));
        let documents = app.read(load::read, &paths, &self.catalogs).await?;
        let names: Vec<_> = self.wanted.iter().map(|(name, _)| name.clone()).collect();
        let catalog = open_catalog(&app.workshop, &documents, &names).await?;
        let platform = self.described.platform();
        let present: Vec<_> = documents.templates().collect();
        let last: BTreeMap<_, _> = self.wanted.iter().cloned().collect();
        if let Some((name, _)) = self.wanted.iter().find(|(name, request)| last[name] != *request) {
            return Err(
                Error::from(Diagnostic::new(format!("{name} is named with two versions")).hint("keep one")).into()
            );
        }
        let mut seen = BTreeSet::new();
        self.wanted.retain(|(name, _)| seen.insert(name.clone()));
        let asked = self.wanted.iter().map(|(name, request)| Addition::asked(name.clone(), request.clone())).collect();
        let additions = catalog.additions(asked, &present, &platform).map_err(Error::Invalid)?;

        let named: Vec<_> = documents.catalogs.iter().filter(|it| it.place.is_some()).collect();
        let mut locations = self.catalogs.locations.clone();
        // Add-ons that came from the starter catalog by default must go on finding it.
        let relied_on_starter = named.is_empty() && !documents.has_entries() && documents.uses_catalog();
        locations.extend(
            (relied_on_starter && !locations.is_empty() && !locations.contains(&Location::Starter))
                .then_some(Location::Starter),
        );
        let catalogs = folder.catalog_documents(&locations, &named)?;
        if !catalogs.is_empty() {
            folder.plan(&folder.free_name("catalogs"), catalogs)?;
        }
        let mut lines = Vec::new();
        for addition in &additions {
            let Addition { name, required_by, entry, .. } = addition;
            if let Some(existing) = present.iter().find(|it| it.name == *name) {
                lines.push(format!("{name} is there already, at {}, and stays as it is.", existing.written.place("")));
                continue;
            }
            folder.plan(&format!("{name}.yaml"), addition.text())?;
            let version = entry.map(|entry| format!(" {}", entry.version)).unwrap_or_default();
            let reason = required_by.as_ref().map(|asker| format!(", which {asker} requires")).unwrap_or_default();
            lines.push(format!("Added {name}{version}{reason}."));
        }
        folder.write()?;
        say(&lines.join("\n"));
        say(&format!(
            "The first apply pins the versions that fit its cluster. To rehearse: fitout apply {} --sandbox",
            folder.quoted()
        ));
        Ok(Exit::Done)
    }
}
