use clap::Args;
use fitout_core::addon::AddonName;
use fitout_core::catalog::{Addition, Request};
use fitout_core::component::Component;
use fitout_core::diagnostic::{Diagnostic, did_you_mean};
use fitout_core::document::{self, Kind};
use fitout_engine::{Error, Fit, ResolveOptions, load};
use fitout_sources::Content;
use serde_json::Value;

use super::eks_catalog::EksCatalog;
use crate::Exit;
use crate::app::App;
use crate::options::{Lookup, Output, lock_file_of};
use crate::output::{print_json, say};

#[derive(Args)]
pub(crate) struct Schema {
    /// An add-on in the files or in the catalog, a component, or a kind such as Addon; without it, all kinds in one schema
    name: Option<String>,
    #[command(flatten)]
    lookup: Lookup,
    /// This version in the catalog, whatever the files say
    #[arg(long, value_name = "VERSION", requires = "name")]
    version: Option<Request>,
    /// A schema is JSON either way.
    #[command(flatten)]
    _output: Output,
}

impl Schema {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let Some(name) = &self.name else { return Ok(print_json(&document::json_schema()).map(|()| Exit::Done)?) };
        let schema = match (Kind::ALL.into_iter().find(|kind| kind.name() == name), name.parse()) {
            (Some(kind), _) => kind.json_schema(),
            (None, Ok(name)) => self.of_values(app, name).await?,
            (None, Err(rule)) => {
                let hint = did_you_mean(name, Kind::ALL.map(Kind::name)).unwrap_or_else(|| rule.to_string());
                return Err(Error::from(
                    Diagnostic::new(format!("`{name}` is neither a kind nor an add-on")).hint(hint),
                )
                .into());
            }
        };
        print_json(&schema)?;
        Ok(Exit::Done)
    }

    async fn of_values(&self, app: &App, name: AddonName) -> anyhow::Result<Value> {
        let (Lookup { cluster, catalogs, described, .. }, paths) = (&self.lookup, self.lookup.paths());
        let mut documents = app.read(load::read, &paths, catalogs).await?;
        if let Some(eks) = EksCatalog::open(app, &documents, &self.lookup, Some(&name)).await? {
            return Ok(or_any(&name, eks.schema(self.version.as_ref()).await?));
        }
        let mut options =
            ResolveOptions { cluster: cluster.clone(), lock_file: lock_file_of(&paths), ..ResolveOptions::default() };
        let is_declared = documents.templates().any(|template| template.name == name);
        if let (false, None, Ok(component)) = (is_declared, &self.version, name.as_str().parse::<Component>()) {
            return Ok(component.schema());
        }
        if self.version.is_some() || !is_declared {
            documents.replace_addons(&Addition::asked(name.clone(), self.version.clone()).text());
            options.lock_file = None;
        }
        options.pins_nothing = true;
        let loaded = app.resolve(&documents, &options, Fit::Described(&described.platform())).await?;
        let Some(input) = loaded.inputs.iter().find(|input| *input.declared.addon.name() == name) else {
            let absent = Diagnostic::new(format!("{name} is not enabled here"))
                .hint("name a version in the catalog with --version");
            let unplaced =
                |it: Diagnostic| Diagnostic { place: it.place.filter(|at| !at.file.starts_with("<command")), ..it };
            let problems: Vec<_> = loaded.problems.into_iter().map(unplaced).collect();
            return Err(Error::Invalid(if problems.is_empty() { vec![absent] } else { problems }).into());
        };
        if let Some(schema) = &input.schema {
            return Ok(schema.values.clone().into());
        }
        let schema = match input.fetch(&app.workshop).await?.content {
            Content::Chart(chart) => chart.schema().map_err(Error::from)?,
            Content::Component(component) => Some(component.schema()),
            _ => None,
        };
        Ok(or_any(&name, schema))
    }
}

fn or_any(name: &AddonName, schema: Option<Value>) -> Value {
    schema.unwrap_or_else(|| {
        say(&format!("{name} has no schema for its values, so any are taken."));
        serde_json::json!({"type": "object"})
    })
}
