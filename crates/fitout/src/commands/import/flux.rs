use std::path::{Path, PathBuf};

use clap::Args;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::import::Imported;
use fitout_core::import::flux::{Build, Built, Layout, Tree};
use fitout_core::import::release::Disk;
use fitout_core::json::Lenient;
use fitout_core::source::KUSTOMIZATION_FILES;
use fitout_engine::Error;
use fitout_engine::load::tidy;
use fitout_sandbox::Tool;
use serde_json::{Map, Value, json};
use tokio::process::Command;
use walkdir::WalkDir;

use super::disk::{Local, checkout_of};
use super::files::Paths;
use super::program::run;
use super::secrets::Secrets;
use crate::app::App;

/// The GitRepository that `flux bootstrap` makes for the repository that it is in.
const BOOTSTRAPPED: &str = "flux-system";

#[derive(Args)]
pub(super) struct Flux {
    #[command(flatten)]
    paths: Paths,
    /// Where the GitRepository NAME is checked out, if not around PATH; can be repeated
    #[arg(long = "checkout", value_name = "NAME=FOLDER", value_parser = checkout)]
    checkouts: Vec<(String, PathBuf)>,
    #[command(flatten)]
    secrets: Secrets,
}

fn checkout(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, folder) = text.split_once('=').ok_or("write it like platform=../platform")?;
    let folder = Path::new(folder).canonicalize().ok().filter(|it| it.is_dir()).ok_or("there is no such folder")?;
    Ok((name.to_owned(), folder))
}

impl Flux {
    pub(super) async fn import(self, app: &App, out: Option<&Path>) -> anyhow::Result<Imported> {
        let disk = Local::new(out)?;
        let given =
            self.paths.paths.iter().flat_map(|path| if path.is_dir() { resources(path) } else { vec![path.clone()] });
        let (folders, paths): (Vec<_>, Vec<_>) = given.partition(|path| path.is_dir());
        let files = Paths { paths }.read()?;
        let mut built = Vec::new();
        for folder in folders {
            let result = kustomize(app, &fs_err::canonicalize(&folder)?, Map::new()).await?;
            built.push(result.map_err(|error| {
                let problem =
                    Diagnostic::new(format!("kustomize failed: {error}")).at(Place::file(disk.shown(&folder)));
                Error::from(
                    problem.hint("correct it, or import the folder of one cluster, whose Kustomizations are followed"),
                )
            })?);
        }
        let mut tree = Tree::new(&files, &built, &disk).map_err(Error::Invalid)?;
        while let Some(build) = tree.next_build() {
            let Some(folder) = self.folder_of(&build) else { continue };
            match kustomize(app, &folder, build.settings.clone()).await? {
                Ok(built) => tree.add_built(build, built, &disk),
                Err(error) => tree.failed(&build, &error),
            }
        }
        self.secrets.settle(app, tree.convert(&disk)).await
    }

    /// Where a Kustomization's folder is on this disk, if there is reason to take it for the same.
    fn folder_of(&self, Build { repository, url, path, .. }: &Build) -> Option<PathBuf> {
        let inside = |root: &Path| root.join(path).canonicalize().ok().filter(|it| it.is_dir() && it.starts_with(root));
        if let Some((_, root)) = self.checkouts.iter().rfind(|(name, _)| name == repository) {
            return inside(root);
        }
        // Any folder would pass for a repository's root.
        let is_telling = path != Path::new("");
        let is_own = repository == BOOTSTRAPPED || (url.is_none() && is_telling);
        self.paths.paths.iter().filter_map(|given| given.canonicalize().ok()).find_map(|given| {
            match checkout_of(&given) {
                Some(root) => inside(root).filter(|_| is_own || url.as_ref().is_some_and(|url| is_clone_of(root, url))),
                None => given.ancestors().find_map(inside).filter(|_| is_own && is_telling),
            }
        })
    }
}

fn is_clone_of(root: &Path, url: &str) -> bool {
    // The owner and the name, which are the same over HTTPS and SSH.
    let identity = |url: &str| -> Vec<_> {
        url.trim()
            .trim_end_matches('/')
            .trim_end_matches(".git")
            .rsplit(['/', ':'])
            .take(2)
            .map(str::to_lowercase)
            .collect()
    };
    let config = std::fs::read_to_string(root.join(".git/config")).unwrap_or_default();
    config.lines().filter_map(|line| line.trim().strip_prefix("url = ")).any(|remote| identity(remote) == identity(url))
}

fn is_kustomization(folder: &Path) -> bool {
    KUSTOMIZATION_FILES.iter().any(|name| folder.join(name).is_file())
}

/// What Flux applies of a folder: its manifests and kustomizations, which may be the folder itself.
fn resources(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut entries) = (Vec::new(), WalkDir::new(folder).sort_by_file_name().into_iter());
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
        let is_skipped = entry.depth() > 0
            && (entry.file_name().as_encoded_bytes().starts_with(b".") || path.join("Chart.yaml").is_file());
        let is_manifest = path.is_file() && fitout_core::paths::is_yaml_or_json(path);
        let is_wanted = !is_skipped && (is_manifest || is_kustomization(path));
        found.extend(is_wanted.then(|| tidy(path)));
        if is_folder && (is_skipped || is_wanted) {
            entries.skip_current_dir();
        }
    }
    found
}

/// Builds a folder as Flux does, through a kustomization of our own that has `settings`.
async fn kustomize(
    app: &App,
    folder: &Path,
    mut settings: Map<String, Value>,
) -> anyhow::Result<Result<Built, String>> {
    let temporary = tempfile::tempdir()?;
    let base = fs_err::canonicalize(temporary.path())?;
    // Kustomize takes no absolute path for a folder.
    let relative = |path: &Path| json!(pathdiff::diff_paths(path, &base).as_deref().unwrap_or(path).to_string_lossy());
    let mut resources = resources(folder);
    resources.retain(|path| path.is_dir() || path.extension().is_none_or(|it| it != "json"));
    let layout = match resources.iter().any(|path| path.is_dir()) {
        true if is_kustomization(folder) => Layout::Kustomization,
        true => Layout::Mixed,
        false => Layout::Manifests,
    };
    if let Some(components) = settings.get_mut("components") {
        *components = components.items().iter().map(|name| relative(&folder.join(name.text()))).collect();
    }
    settings.insert("resources".to_owned(), resources.iter().map(|path| relative(path)).collect());
    settings.insert("buildMetadata".to_owned(), json!(["originAnnotations"]));
    fs_err::write(base.join("kustomization.yaml"), fitout_core::yaml::to_string(&settings.into()))?;
    let mut command = Command::new(app.tool(Tool::Kustomize).await?);
    command.args(["build", "--load-restrictor", "LoadRestrictionsNone"]).arg(&base).env("GIT_TERMINAL_PROMPT", "0");
    Ok(match run(command, "").await? {
        Ok(text) => Ok(Built { folder: folder.to_owned(), layout, text: String::from_utf8_lossy(&text).into(), base }),
        // Each kustomization on the way adds its own complaint, ahead of the cause.
        Err(error) => Err(error.rsplit("accumulating resources: ").next().unwrap_or_default().lines().collect()),
    })
}
