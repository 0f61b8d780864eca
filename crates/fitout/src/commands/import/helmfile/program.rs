//! Running the real Helmfile, with a `helm` that gives it stand-ins for encrypted values.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fitout_core::import::helmfile::Variant;
use fitout_sandbox::Tool;
use tempfile::TempDir;
use tokio::process::Command;

use crate::app::App;
use crate::commands::import::program::run;

const HELM: &str = include_str!("helm.sh");
/// Helmfile looks for the plugin before it calls `helm secrets`.
const PLUGIN: &str = "{name: secrets, version: 4.0.0}\n";
const IN_ORDER: &str = "--sequential-helmfiles";
const SAW_SECRETS: &str = "saw-secrets";

pub(super) struct Program {
    helmfile: PathBuf,
    helm: PathBuf,
    kustomize: PathBuf,
    /// Without links, as Helmfile prints it.
    folder: PathBuf,
    /// Environment variables for the second evaluation.
    pub(super) stand_ins: Vec<(String, String)>,
    _temporary: TempDir,
}

impl Program {
    pub(super) async fn new(app: &App) -> anyhow::Result<Self> {
        let (helmfile, helm, kustomize) =
            (app.tool(Tool::Helmfile).await?, app.tool(Tool::Helm).await?, app.tool(Tool::Kustomize).await?);
        let temporary = tempfile::Builder::new().prefix("fitout-").tempdir()?;
        let folder = fs_err::canonicalize(temporary.path())?;
        for (file, text) in [("bin/helm", HELM), ("plugins/secrets/plugin.yaml", PLUGIN)] {
            let path = folder.join(file);
            fs_err::create_dir_all(path.parent().unwrap_or(&folder))?;
            fs_err::write(&path, text)?;
            fs_err::set_permissions(&path, std::fs::Permissions::from_mode(0o700))?;
        }
        Ok(Self { helmfile, helm, kustomize, folder, stand_ins: Vec::new(), _temporary: temporary })
    }

    pub(super) fn scratch(&self, variant: Variant, name: &str) -> PathBuf {
        self.folder.join(format!("{name}-{}", variant as u8))
    }

    pub(super) fn saw_secrets(&self) -> bool {
        self.folder.join(SAW_SECRETS).exists()
    }

    pub(super) async fn build(
        &self,
        entry: &Path,
        flags: &[String],
        variant: Variant,
    ) -> anyhow::Result<Result<Vec<u8>, String>> {
        let build = async |order: Option<&str>| {
            let mut command = self.command(entry.parent().unwrap_or(entry), variant)?;
            command.arg("--file").arg(Path::new(".").join(entry.file_name().unwrap_or_default()));
            command.args(order).args(flags).arg("build");
            run(command, "").await
        };
        // In parallel, it reports the wrong folder for some files. Versions without the flag always go in order.
        match build(Some(IN_ORDER)).await? {
            Err(error) if error.contains(&format!("unknown flag: {IN_ORDER}")) => build(None).await,
            result => Ok(result),
        }
    }

    /// Builds a helmfile of our own, as if it were in `folder`.
    pub(super) async fn render(
        &self,
        folder: &Path,
        helmfile: &str,
        variant: Variant,
    ) -> anyhow::Result<Result<Vec<u8>, String>> {
        let mut command = self.command(folder, variant)?;
        command.args(["--file", "-", "--environment", "default", "build"]).env("HELMFILE_RENDER_YAML", "true");
        let own_part = |error: String| error.split_once("error calling tpl: ").map_or(&*error, |it| it.1).to_owned();
        Ok(run(command, helmfile).await?.map_err(own_part))
    }

    fn command(&self, folder: &Path, variant: Variant) -> anyhow::Result<Command> {
        // The text is valid base64, for templates that decode it.
        let [text, number, boolean] = match variant {
            Variant::First => ["c2VhbGVkLTE=", "1", "true"],
            Variant::Second => ["U0VBTEVELTI=", "2", "false"],
        };
        let (bin, path) = (self.folder.join("bin"), std::env::var_os("PATH").unwrap_or_default());
        let mut command = Command::new(&self.helmfile);
        if variant == Variant::Second {
            command.envs(self.stand_ins.iter().cloned());
        }
        command.current_dir(folder).env("PWD", folder).args(["--quiet", "--no-color"]);
        command.arg("--helm-binary").arg(bin.join("helm")).arg("--kustomize-binary").arg(&self.kustomize);
        // For the first part of a file, Helmfile takes the `helm` on the PATH whatever it is told.
        command.env("PATH", std::env::join_paths(std::iter::once(bin).chain(std::env::split_paths(&path)))?);
        command.env("HELM_PLUGINS", self.folder.join("plugins")).env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true");
        // Our empty charts must stay out of the user's cache.
        command.env("HELMFILE_CACHE_HOME", self.folder.join("cache")).env("TMPDIR", &self.folder);
        command.env("FITOUT_HELM", &self.helm).env("FITOUT_SAW_SECRETS", self.folder.join(SAW_SECRETS));
        command.envs([("FITOUT_TEXT", text), ("FITOUT_NUMBER", number), ("FITOUT_BOOLEAN", boolean)]);
        Ok(command)
    }
}
