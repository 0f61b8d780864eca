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
        let objects = order.flat_map(|name| set.objects(name).map(move |object| (name, object)));
        let objects =
            objects.filter(|(_, object)| !object.id().kind.is_namespace() || namespaces.insert(object.name()));
        match self.output {
            Format::Yaml => {
                for (addon, object) in objects {
                    print(&format!("---\n# Add-on: {addon}\n{}", yaml::to_string(&object.body())))?;
                }
            }
            Format::Json => {
                let items: Vec<_> = objects.map(|(_, object)| object.json()).collect();
                print(&format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}\n]}}\n", items.join(",\n")))?;
            }
        }
        Ok(Exit::Done)
    }
}
