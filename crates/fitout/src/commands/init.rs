use std::path::PathBuf;

use clap::Args;
use fitout_core::addon::API_VERSION;
use fitout_core::catalog::Location;
use fitout_engine::{load, open_catalog};

use crate::Exit;
use crate::app::App;
use crate::folder::{self, Folder};
use crate::options::Catalogs;
use crate::output::say;

#[derive(Args)]
pub(crate) struct Init {
    /// The folder to start, which is created if it is missing
    #[arg(default_value = ".", value_name = "FOLDER")]
    path: PathBuf,
    #[command(flatten)]
    catalogs: Catalogs,
}

impl Init {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        open_catalog(&app.workshop, &app.read(load::read, &[], &self.catalogs).await?, &[]).await?;
        let mut folder = Folder::new(&self.path);
        let locations =
            if self.catalogs.locations.is_empty() { &[Location::Starter][..] } else { &self.catalogs.locations };
        let catalogs = folder.catalog_documents(locations, &[])?;
        folder.plan(
            folder::MAIN_FILE,
            format!("# Where `source.catalog` looks: the first Catalog that has a name wins.\n{catalogs}"),
        )?;
        folder.plan("example.yaml", example())?;
        folder.write_with_editor_schema()?;
        let dir = if self.path.as_os_str() == "." { String::new() } else { format!(" --dir {}", folder.quoted()) };
        say(&format!(
            "Next:\n  fitout versions{}\n  fitout add NAME{dir}\n  fitout apply {} --sandbox",
            dir,
            folder.quoted()
        ));
        Ok(Exit::Done)
    }
}

fn example() -> String {
    format!(
        "# An add-on that is in no catalog. Enable it to try it, or delete this file.
apiVersion: {API_VERSION}
kind: Addon
metadata:
  name: example
spec:
  enabled: false
  source:
    # Or a chart: `chart: {{repo: URL, name: NAME, version: VERSION}}`, or `chart: {{path: FOLDER}}`.
    manifests:
      inline: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {{name: greeting}}
        data: {{text: hello}}
  requires:
    - cluster: {{version: \">=1.30\"}}
"
    )
}
