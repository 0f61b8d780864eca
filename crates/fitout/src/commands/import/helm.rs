use std::path::Path;

use clap::Args;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::import::release::Repository;
use fitout_core::import::{Imported, helm};
use fitout_engine::{Error, helm_releases, load, open_catalog};

use super::disk::{Local, check_paths};
use super::secrets::Secrets;
use crate::app::App;
use crate::options::{Catalogs, dns_label};

#[derive(Args)]
pub(super) struct Helm {
    /// The releases to import; by default all
    #[arg(value_name = "RELEASE", value_parser = release_name)]
    names: Vec<String>,
    /// Only the releases in this namespace; can be repeated
    #[arg(short, long = "namespace", value_name = "NAME", value_parser = dns_label)]
    namespaces: Vec<String>,
    /// The repository or folder of the chart or release NAME, or without NAME of all others; can be repeated
    #[arg(long = "repo", value_name = "[NAME=]LOCATION")]
    repositories: Vec<Repository>,
    #[command(flatten)]
    catalogs: Catalogs,
    #[command(flatten)]
    secrets: Secrets,
}

fn release_name(text: &str) -> Result<String, &'static str> {
    let is_path = text.contains('/') || text.starts_with('.') || text.ends_with(".yaml");
    if is_path { Err("`import helm` reads a cluster, and takes the names of releases") } else { Ok(text.to_owned()) }
}

impl Helm {
    pub(super) async fn import(self, app: &App, out: Option<&Path>) -> anyhow::Result<Imported> {
        check_paths(&self.repositories)?;
        let documents = app.read(load::read, &[], &self.catalogs).await?;
        let catalog = open_catalog(&app.workshop, &documents, &[]).await?;
        let session = app.session().await?;
        let releases = helm_releases(&session, &self.namespaces, &self.names).await?;
        let absent = self.names.iter().find(|name| releases.iter().all(|release| release.name != **name));
        if absent.is_some() || releases.is_empty() {
            let name = absent.map(|name| format!(" `{name}`")).unwrap_or_default();
            let within = if self.namespaces.is_empty() {
                String::new()
            } else {
                format!(" in {}", self.namespaces.join(" or "))
            };
            let problem = Diagnostic::new(format!("{} has no Helm release{name}{within}", session.context()));
            let hint = "check --context against `helm list -A`; only releases that Helm keeps in Secrets are found";
            return Err(Error::from(problem.hint(hint)).into());
        }
        let options = helm::Options {
            repositories: &self.repositories,
            catalog: &catalog,
            disk: &Local::new(out)?,
            creates_secrets: self.secrets.create_secrets,
        };
        self.secrets.settle(app, helm::import(releases, &options)).await
    }
}
