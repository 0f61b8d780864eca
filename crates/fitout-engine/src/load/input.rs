//! An add-on together with the values and patch files that it names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::document::Declared;
use fitout_core::patch::{self, Body, Edit, Patch};
use fitout_core::sops::Encrypted;
use fitout_core::source::{Content, Source};
use fitout_core::values;
use serde::Serialize;
use serde_json::{Map, Value};

use super::disk::{ACCESS_HINT, label, read_file, real, similar};
use super::search::File;

/// An enabled add-on, ready to render.
#[derive(Clone, Debug)]
pub struct Input {
    pub declared: Declared,
    /// The folder that its paths are relative to.
    pub base: PathBuf,
    /// One for each of `spec.valuesFiles`.
    pub values_files: Vec<Stored<Map<String, Value>>>,
    /// One for each of `spec.patches`.
    pub patches: Vec<Stored<Vec<Edit>>>,
}

/// A file's content. An encrypted one stays so until it has to be rendered.
#[derive(Clone, Debug, Serialize)]
pub enum Stored<T> {
    Plain(T),
    Encrypted(Encrypted),
}

impl<T> Stored<T> {
    fn read(path: &Path, parse: impl FnOnce(&str, &[u8]) -> Result<T, Diagnostic>) -> Result<Self, Diagnostic> {
        let (file, bytes) = (label(path), read_file(path)?);
        match Encrypted::recognise(&file, &bytes) {
            Some(encrypted) => Ok(Self::Encrypted(encrypted)),
            None => parse(&file, &bytes).map(Self::Plain),
        }
    }
}

pub(super) type ValuesFiles = HashMap<PathBuf, Result<Stored<Map<String, Value>>, Diagnostic>>;

/// Checks and reads the files that an add-on names.
pub(super) fn prepare(declared: Declared, file: &File, cache: &mut ValuesFiles) -> Result<Input, Vec<Diagnostic>> {
    let spec = &declared.addon.spec;
    let mut problems = Vec::from_iter(check_source(&spec.source, &declared, file).err());
    let values_files = spec.values_files.iter().enumerate().map(|(index, written)| {
        let path = locate(file, written, declared.place(&format!("spec.valuesFiles.{index}")))?;
        cache.entry(real(&path)).or_insert_with(|| Stored::read(&path, values::read)).clone()
    });
    let values_files = values_files.filter_map(|read| read.map_err(|problem| problems.push(problem)).ok()).collect();
    let patches = spec.patches.iter().enumerate();
    let patches =
        patches.map(|(index, it)| read_patch(it, file, declared.place(&format!("spec.patches.{index}.path"))));
    let patches = patches.filter_map(|read| read.map_err(|problem| problems.push(problem)).ok()).collect();
    if problems.is_empty() {
        Ok(Input { declared, base: file.base.clone(), values_files, patches })
    } else {
        Err(problems)
    }
}

fn read_patch(written: &Patch, file: &File, place: Place) -> Result<Stored<Vec<Edit>>, Diagnostic> {
    let target = written.target.as_ref();
    match &written.body {
        Body::Patch(inline) => patch::read_inline(inline, target).map(Stored::Plain).map_err(|it| it.at(place)),
        Body::Path(path) => Stored::read(&locate(file, path, place)?, |file, bytes| patch::read(file, bytes, target)),
    }
}

fn check_source(source: &Source, declared: &Declared, file: &File) -> Result<(), Diagnostic> {
    let Some(written) = source.path().filter(|_| source.git.is_none()) else { return Ok(()) };
    let place = declared.place(match source.content {
        Content::Chart(_) => "spec.source.chart.path",
        Content::Kustomize { .. } => "spec.source.kustomize.path",
        Content::Manifests(_) => "spec.source.manifests.path",
    });
    let path = locate(file, written, place.clone())?;
    if matches!(source.content, Content::Manifests(_)) && file.real.starts_with(real(&path)) {
        return Err(Diagnostic::new("the manifests include this Addon's own file")
            .at(place)
            .hint("move the manifests to a file or folder of their own"));
    }
    Ok(())
}

/// The path that `file` means by `written`, if there is something there.
fn locate(file: &File, written: &Path, place: Place) -> Result<PathBuf, Diagnostic> {
    let joined = file.base.join(written);
    let path: PathBuf = joined.strip_prefix(".").unwrap_or(&joined).components().collect();
    match fs::metadata(&joined) {
        Ok(_) if path.as_os_str().is_empty() => Ok(joined),
        Ok(_) => Ok(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let hint = similar(&path).unwrap_or_else(|| "a path is relative to the file that holds it".to_owned());
            Err(Diagnostic::new(format!("`{}` does not exist", path.display())).at(place).hint(hint))
        }
        Err(error) => {
            Err(Diagnostic::new(format!("cannot read `{}`: {error}", path.display())).at(place).hint(ACCESS_HINT))
        }
    }
}
