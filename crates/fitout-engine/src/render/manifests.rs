//! The sources that take no values: plain manifests and kustomizations.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::manifest;
use fitout_core::sops::Encrypted;
use fitout_core::source::{Content, Manifests};
use fitout_sources::ManifestFile;
use futures::FutureExt;

use super::secrets::{Integrity, Secrets};
use super::workshop::last_error;
use super::{Job, Placed, Program, RenderError, Workshop};

pub(super) async fn read(job: &Job, files: &[ManifestFile], secrets: &mut Secrets<'_>) -> Result<Placed, RenderError> {
    let mut plain: Vec<(String, Arc<[u8]>)> = Vec::new();
    for ManifestFile { name, bytes } in files {
        let bytes = match Encrypted::recognise(name, bytes) {
            Some(file) => secrets.decrypt(&file, Integrity::WholeFile).await?,
            None => bytes.as_slice().into(),
        };
        plain.push((name.clone(), bytes));
    }
    let read_all = move || plain.iter().map(|(name, bytes)| manifest::read(name, bytes)).collect::<Vec<_>>();
    let (mut placed, mut problems) = (Vec::new(), Vec::new());
    for result in secrets.workshop.compute(read_all).await {
        match result {
            Ok(objects) => placed.extend(objects),
            Err(found) => problems.extend(found.into_iter().map(|problem| in_source(job, problem))),
        }
    }
    if problems.is_empty() { Ok(placed) } else { Err(RenderError::Invalid(problems)) }
}

/// Inline manifests have no file of their own, so their problems point into the Addon.
fn in_source(job: &Job, problem: Diagnostic) -> Diagnostic {
    let declared = &job.input.declared;
    if !matches!(declared.addon.spec.source.content, Content::Manifests(Manifests::Inline { .. })) {
        return problem;
    }
    let line = problem.place.as_ref().and_then(|place| place.line).unwrap_or(1);
    let message = format!("line {line} of the inline manifests: {}", problem.message);
    Diagnostic { message, ..problem }.at(declared.place("spec.source.manifests.inline"))
}

pub(super) async fn kustomize(job: &Job, folder: &Path, secrets: &mut Secrets<'_>) -> Result<Placed, RenderError> {
    let (workshop, declared) = (secrets.workshop, &job.input.declared);
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    let render = || build(workshop, job, &folder).boxed();
    let built = match job.whole_kustomization().filter(|_| job.is_shareable(workshop)) {
        Some(whole) => workshop.share(Digest::of(&(whole, declared.addon.name())), false, render).await?,
        None => render().await?,
    };
    let mut objects = Vec::new();
    for (object, at) in built {
        match Encrypted::recognise(&format!("{} in {}", object.id(), shown(job, &folder)), object.json().as_bytes()) {
            Some(file) => {
                let plain = secrets.decrypt(&file, Integrity::Values).await?;
                objects.extend(manifest::read("", &plain).map_err(|problems| in_kustomization(job, problems))?);
            }
            None => objects.push((object, at)),
        }
    }
    let place = declared.place("spec.source.kustomize");
    Ok(objects.into_iter().map(|(object, _)| (object, place.clone())).collect())
}

pub(super) async fn build_command(workshop: &Workshop, folder: &Path) -> Result<tokio::process::Command, RenderError> {
    let mut command = workshop.command(Program::Kustomize).await?;
    command.args([OsStr::new("build"), folder.as_os_str()]).env("GIT_TERMINAL_PROMPT", "0");
    Ok(command)
}

async fn build(workshop: &Workshop, job: &Job, folder: &Path) -> Result<Placed, RenderError> {
    let command = build_command(workshop, folder).await?;
    let output = workshop.run_for(job, command, "").await?.map_err(|stderr| {
        let shown = shown(job, folder);
        let error = last_error(&stderr).replace(&*folder.to_string_lossy(), &shown);
        let problem = Diagnostic::new(format!("kustomize failed: {error}"));
        in_kustomization(job, vec![problem.hint(format!("`kustomize build {shown}` shows the same"))])
    })?;
    workshop.compute(move || manifest::read("", &output)).await.map_err(|problems| in_kustomization(job, problems))
}

/// Where a hub keeps the folder means nothing to its tenant.
fn shown(job: &Job, folder: &Path) -> String {
    let written = job.input.declared.addon.spec.source.path().filter(|_| job.input.sealed.is_some());
    written.map_or(folder, |path| path).display().to_string()
}

/// Lines of the output would mean nothing to the user.
fn in_kustomization(job: &Job, problems: Vec<Diagnostic>) -> RenderError {
    let place = job.input.declared.place("spec.source.kustomize");
    RenderError::Invalid(problems.into_iter().map(|problem| problem.at(place.clone())).collect())
}
