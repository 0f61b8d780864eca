//! `import`: one file a tool, and here what becomes of the result.

mod disk;
mod files;
mod flux;
mod helm;
mod helmfile;
mod konvoy;
mod program;
mod secrets;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use fitout_core::document::Kind;
use fitout_core::import::{Document, Imported, ack, ocm};
use fitout_engine::Error;
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::folder::Folder;
use crate::output::{counted, errors, print, print_json, say};

#[derive(Args)]
pub(crate) struct Import {
    #[command(subcommand)]
    tool: Tool,
    /// Write one file a document into this folder, over none that is there
    #[arg(long, global = true, value_name = "FOLDER", conflicts_with = "output")]
    out: Option<PathBuf>,
    /// How to print the documents
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

#[derive(Subcommand)]
enum Tool {
    /// Konvoy's Addon and ClusterAddon records, and its cluster.yaml
    Konvoy(konvoy::Konvoy),
    /// The EKS Addon objects of AWS Controllers for Kubernetes
    Ack(files::Paths),
    /// Open Cluster Management's clusters, add-ons, templates, configs and placements
    Ocm(files::Paths),
    /// A helmfile's releases, as the real Helmfile evaluates them
    Helmfile(helmfile::Helmfile),
    /// Flux's HelmReleases and Kustomizations, with their sources
    Flux(flux::Flux),
    /// The Helm releases on a cluster, with their values
    Helm(helm::Helm),
}

impl Tool {
    /// `out` is the folder that the documents' paths will be relative to, if it is not the current one.
    async fn import(self, app: &App, out: Option<&Path>) -> anyhow::Result<Imported> {
        match self {
            Self::Konvoy(command) => Ok(command.import()?),
            Self::Ack(paths) => Ok(ack::import(&paths.read()?).map_err(Error::Invalid)?),
            Self::Ocm(paths) => Ok(ocm::import(&paths.read()?).map_err(Error::Invalid)?),
            Self::Helmfile(command) => command.import(app, out).await,
            Self::Flux(command) => command.import(app, out).await,
            Self::Helm(command) => command.import(app, out).await,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Yaml,
    /// A `v1` `List`
    Json,
}

impl Import {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let Imported { documents, notes } = self.tool.import(app, self.out.as_deref()).await?;
        match (&self.out, self.output) {
            (Some(path), _) => write(path, &documents)?,
            (None, Format::Yaml) => print(&documents.iter().map(Document::to_yaml).collect::<Vec<_>>().join("---\n"))?,
            (None, Format::Json) => {
                let items: Vec<_> = documents.iter().map(Document::to_value).collect();
                print_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))?;
            }
        }
        notes.iter().for_each(errors::note);
        say(&format!("Imported {}, with {}.", counted(documents.len(), "document"), counted(notes.len(), "note")));
        if let Some(cluster) = documents.iter().find(|document| document.kind == Kind::Cluster) {
            say(&format!(
                "They are for named clusters, so `fitout check` needs one, like `--cluster {}`.",
                cluster.name
            ));
        }
        Ok(Exit::Done)
    }
}

fn write(path: &Path, documents: &[Document]) -> anyhow::Result<()> {
    let mut folder = Folder::new(path);
    documents.iter().try_for_each(|document| folder.plan(&document.file_name(), document.to_yaml()))?;
    Ok(folder.write()?)
}
