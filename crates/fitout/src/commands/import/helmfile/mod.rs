mod copy;
mod program;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::import::helmfile::{self, State, Template, Variant, defused};
use fitout_core::import::release::{Disk, Repository};
use fitout_core::import::{Import, Imported, Tool};
use fitout_engine::Error;
use futures::{StreamExt, TryStreamExt, stream};

use self::program::Program;
use super::disk::{Local, check_paths, checkout_of};
use super::files::Paths;
use super::secrets::Secrets;
use crate::app::App;

const USUAL_NAMES: [&str; 3] = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"];
const TEMPLATES_AT_ONCE: usize = 4;

#[derive(Args)]
pub(super) struct Helmfile {
    /// A helmfile, a helmfile.d, or the folder that has one
    #[arg(value_name = "PATH")]
    path: PathBuf,
    /// The environment to evaluate it for
    #[arg(short, long, value_name = "NAME", env = "HELMFILE_ENVIRONMENT", default_value = "default")]
    environment: String,
    /// Only the releases with these labels, as for Helmfile; can be repeated
    #[arg(short = 'l', long = "selector", value_name = "LABELS")]
    selectors: Vec<String>,
    /// The repository or folder that NAME stands for in `chart: NAME/...`; can be repeated
    #[arg(long = "repo", value_name = "NAME=LOCATION", value_parser = named)]
    repositories: Vec<Repository>,
    #[command(flatten)]
    secrets: Secrets,
    /// Further flags for Helmfile, such as --state-values-set
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
}

fn named(text: &str) -> anyhow::Result<Repository> {
    let repository: Repository = text.parse()?;
    anyhow::ensure!(repository.name.is_some(), "write it like stable=https://charts.example.com");
    Ok(repository)
}

/// Those of `variables` that a template names. The others may be the logins of the programs that Helmfile runs.
fn named_in(
    mut variables: Vec<(String, String)>,
    mut templates: impl Iterator<Item = String>,
) -> Vec<(String, String)> {
    let mut named = Vec::new();
    while !variables.is_empty()
        && let Some(text) = templates.next()
    {
        named.extend(variables.extract_if(.., |(name, _)| helmfile::names_variable(&text, name)));
    }
    named
}

impl Helmfile {
    pub(super) async fn import(self, app: &App, out: Option<&Path>) -> anyhow::Result<Imported> {
        check_paths(&self.repositories)?;
        let entry = self.entry()?;
        let (mut program, mut disk) = (Program::new(app).await?, Local::new(out)?);
        let folder = entry.parent().unwrap_or(&entry);
        let root = checkout_of(folder).unwrap_or(folder);
        let fetches = copy::templates(root).any(|text| helmfile::fetches_secrets(&text));
        let mut entry_for = |variant| {
            if !fetches {
                return anyhow::Ok(entry.clone());
            }
            let copy = program.scratch(variant, "files");
            copy::defused(root, &copy, variant)?;
            disk.copies.push((copy.clone(), root.to_owned()));
            Ok(copy.join(entry.strip_prefix(root)?))
        };
        let (first, second) = (entry_for(Variant::First)?, entry_for(Variant::Second)?);
        let states = self.evaluate(&program, &first, Variant::First, &disk).await?;

        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let variables: Vec<_> = std::env::vars_os().filter_map(text).collect();
        let evaluated = self.evaluated(&entry, &states, &disk);
        let mut notes: Vec<_> = evaluated.iter().flat_map(|(file, text)| helmfile::note_commands(file, text)).collect();
        program.stand_ins =
            named_in(helmfile::stand_ins(&variables), evaluated.into_values().chain(copy::templates(root)));
        let mut twins = None;
        if !program.stand_ins.is_empty() {
            twins = self.evaluate(&program, &second, Variant::Second, &disk).await.ok();
            // A command may need the real one to log in.
            let refused = if twins.is_none() { std::mem::take(&mut program.stand_ins) } else { Vec::new() };
            notes.extend(refused.iter().map(|(name, _)| {
                Diagnostic::new(format!(
                    "the files do not evaluate with stand-ins, so what is made from {name} may be written"
                ))
                .at(Place::file(disk.shown(&entry)))
                .hint("read the add-ons' `values` before you commit them")
            }));
        }
        if twins.is_none() && (fetches || program.saw_secrets()) {
            twins = Some(self.evaluate(&program, &second, Variant::Second, &disk).await?);
        }
        let options = helmfile::Options { repositories: &self.repositories, disk: &disk, variables: &variables };
        let mut imported = self.secrets.settle(app, helmfile::import(&states, twins.as_deref(), &options)).await?;
        imported.notes.extend(notes);
        imported.notes.sort();
        Ok(imported)
    }

    /// The text of the files behind `states`, by what messages call them.
    fn evaluated(&self, entry: &Path, states: &[State], disk: &Local) -> BTreeMap<String, String> {
        let paths = states.iter().flat_map(|state| state.evaluated_files(&self.environment)).chain([entry.to_owned()]);
        let read = |path: PathBuf| Some((disk.shown(&path), String::from_utf8(disk.read(&path)?.ok()?).ok()?));
        paths.filter_map(read).collect()
    }

    /// What Helmfile is given, with no link above it.
    fn entry(&self) -> anyhow::Result<PathBuf> {
        let (path, read) = (&self.path, || Paths { paths: vec![self.path.clone()] }.read());
        let refuse = |message, hint| Diagnostic::new(message).at(Place::file(path.display().to_string())).hint(hint);
        if path == Path::new("-") {
            return Err(Error::from(refuse("a helmfile names files beside it", "give its path")).into());
        }
        if !path.is_dir() {
            helmfile::mistaken(&read()?).map_or(Ok(()), |problems| Err(Error::Invalid(problems)))?;
            return Ok(fs_err::canonicalize(path)?);
        }
        let folder = fs_err::canonicalize(path)?;
        let own = folder.extension().is_some_and(|it| it == "d").then(|| folder.clone());
        if let Some(entry) = USUAL_NAMES.iter().map(|name| folder.join(name)).find(|it| it.exists()).or(own) {
            return Ok(entry);
        }
        Import::new(Tool::Helmfile).read(&read()?).map_err(Error::Invalid)?;
        Err(Error::from(refuse("the folder has no helmfile.yaml, helmfile.yaml.gotmpl or helmfile.d", "name the file"))
            .into())
    }

    async fn evaluate(
        &self,
        program: &Program,
        entry: &Path,
        variant: Variant,
        disk: &Local,
    ) -> anyhow::Result<Vec<State>> {
        let selectors = self.selectors.iter().map(|selector| format!("--selector={selector}"));
        let flags: Vec<_> =
            selectors.chain([format!("--environment={}", self.environment)]).chain(self.flags.clone()).collect();
        let failed = |path: &Path, error: String| {
            let hint = match error.contains("no releases found") {
                true => "check --environment and --selector",
                false if program.saw_secrets() || !disk.copies.is_empty() => {
                    "if `helmfile build` has no such error, a template cannot work with the stand-in for a secret"
                }
                false => "correct it: `helmfile build` shows the same",
            };
            Error::from(
                Diagnostic::new(format!("helmfile failed: {error}")).at(Place::file(disk.shown(path))).hint(hint),
            )
        };
        let output = program.build(entry, &flags, variant).await?.map_err(|error| failed(entry, error))?;
        let mut states = State::all_in(&output).map_err(Error::from)?;
        if states.is_empty() {
            return Err(failed(entry, "no releases found".to_owned()).into());
        }
        let render = async |(index, template): (usize, Template)| {
            // The importer knows what a missing file means.
            let Some(Ok(text)) = disk.read(&template.path) else { return anyhow::Ok(None) };
            let text = defused(&String::from_utf8_lossy(&text), variant);
            let renderer = states[index].renderer(&template, &text, &self.environment);
            match program.render(template.path.parent().unwrap_or(entry), &renderer, variant).await? {
                Ok(output) => Ok(Some((index, template, output))),
                Err(_) if !template.is_wanted => Ok(None),
                Err(error) => Err(failed(&template.path, error).into()),
            }
        };
        let templates =
            states.iter().enumerate().flat_map(|(index, it)| it.templates().into_iter().map(move |it| (index, it)));
        let rendered: Vec<_> = stream::iter(templates).map(render).buffered(TEMPLATES_AT_ONCE).try_collect().await?;
        for (index, template, output) in rendered.into_iter().flatten() {
            states[index].keep_rendered(template, &output).map_err(Error::from)?;
        }
        Ok(states)
    }
}
