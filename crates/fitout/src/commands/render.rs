use clap::{Args, ValueEnum};
use fitout_core::yaml;

use crate::Exit;
use crate::app::App;
use crate::options::Offline;
use crate::output::{print, tree};

#[derive(Args)]
pub(crate) struct Render {
    #[command(flatten)]
    input: Offline,
    /// How to print the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    /// Print values that came from encrypted files, in place of `(hidden)`
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Yaml,
    /// A `v1` `List`
    Json,
}

impl Render {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let set = app.prepare(&self.input).await?;
        let only = &self.input.files.only;
        let order = tree::in_start_order(set.graph()).into_iter().filter(|name| only.is_empty() || only.contains(name));
        let mut namespaces = std::collections::BTreeSet::new();
        let objects = order.flat_map(|name| {
            let redactor = set.redactor(name).filter(|_| !self.show_secrets);
            set.objects(name).map(move |object| {
                (name, object, redactor.as_ref().map_or_else(|| object.body(), |redactor| redactor.masked(object)))
            })
        });
        let objects =
            objects.filter(|(_, object, _)| !object.id().kind.is_namespace() || namespaces.insert(object.name()));
        match self.output {
            Format::Yaml => {
                for (addon, _, body) in objects {
                    print(&format!("---\n# Add-on: {addon}\n{}", yaml::to_string(&body)))?;
                }
            }
            Format::Json => {
                let items: Vec<_> = objects.map(|(.., body)| body.to_string()).collect();
                print(&format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}\n]}}\n", items.join(",\n")))?;
            }
        }
        Ok(Exit::Done)
    }
}
