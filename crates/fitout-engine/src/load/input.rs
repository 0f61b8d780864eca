//! An add-on together with the values and patch files that it names.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use fitout_core::catalog::Shelf;
use fitout_core::config::Config;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::digest::Digest;
use fitout_core::document::{Bound, Declared, Values};
use fitout_core::patch::{self, Body, Edit, Patch};
use fitout_core::sops::Encrypted;
use fitout_core::source::{Content, Source};
use fitout_core::values::{self, Layer};
use fitout_core::version::Version;
use fitout_sources::Fetched;
use serde::Serialize;
use serde_json::Map;

use super::disk::{ACCESS_HINT, label, read_file, real, similar};
use super::fetch::Sealed;
use super::search::File;

/// An enabled add-on, ready to render.
#[derive(Clone, Debug)]
pub struct Input {
    pub declared: Declared,
    /// The name of the Cluster that it is for. No revision holds it, so that clusters can share one.
    pub cluster: Option<String>,
    /// The folder that its source's path is relative to.
    pub base: PathBuf,
    /// In the order in which they are merged.
    pub values: Vec<ValuesLayer>,
    /// One for each of `spec.patches`.
    pub patches: Vec<Stored<Vec<Edit>>>,
    /// All its DeploymentConfigs, merged.
    pub config: Config,
    /// Its catalog entry's `configurationSchema`.
    pub schema: Option<Layer>,
    /// Its catalog entry's digest, and where the entry is from.
    pub(crate) entry: Option<(Digest, Arc<Shelf>)>,
    /// A newer version in its catalog that fits the cluster.
    pub(crate) newer_version: Option<Version>,
    pub(crate) pinned_digest: Option<String>,
    /// Its pin is to move, so what the cache has of its version will not do unasked.
    pub(crate) is_updated: bool,
    /// Its source, if pinning has fetched that already.
    pub(crate) fetched: Option<Fetched>,
    /// Set for every add-on on a hub.
    pub sealed: Option<Sealed>,
}

#[derive(Clone, Debug, Serialize)]
pub enum ValuesLayer {
    /// The defaults of its catalog entry.
    Entry(Layer),
    User(Stored<Layer>),
    /// All of `valuesFrom`.
    FromCluster,
}

impl Input {
    /// The values that are written in files, to be searched.
    pub(crate) fn values_text(&self) -> String {
        serde_json::to_string(&self.values).unwrap_or_default()
    }

    /// Whether some are encrypted, or in the cluster.
    pub(crate) fn has_unread_values(&self) -> bool {
        let is_encrypted = |layer: &ValuesLayer| matches!(layer, ValuesLayer::User(Stored::Encrypted(_)));
        !self.declared.addon.spec.values_from.is_empty() || self.values.iter().any(is_encrypted)
    }

    /// Covers the values that are written in files. How they are spread over plain ones makes no difference.
    pub(crate) fn values_digest(&self) -> Digest {
        let (mut merged, mut rest) = (Map::new(), Vec::new());
        for layer in &self.values {
            match layer {
                ValuesLayer::FromCluster if self.declared.addon.spec.values_from.is_empty() => {}
                ValuesLayer::Entry(plain) | ValuesLayer::User(Stored::Plain(plain)) if rest.is_empty() => {
                    values::merge(&mut merged, plain.values.clone());
                }
                layer => rest.push(layer),
            }
        }
        Digest::of(&(merged, rest))
    }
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

pub(super) type ValuesFiles = HashMap<PathBuf, Result<Stored<Layer>, Diagnostic>>;

/// Checks and reads the files that an add-on names.
pub(super) fn prepare(bound: Bound, file: &File, cache: &mut ValuesFiles) -> Result<Input, Vec<Diagnostic>> {
    let Bound { declared, config, values } = bound;
    let spec = &declared.addon.spec;
    let mut problems = Vec::from_iter(check_source(&spec.source, &declared, file).err());
    let values = values.into_iter().map(|layer| match layer {
        Values::File(written, place) => {
            let path = locate(file, &written, place)?;
            cache.entry(real(&path)).or_insert_with(|| Stored::read(&path, Layer::read)).clone().map(ValuesLayer::User)
        }
        Values::FromCluster => Ok(ValuesLayer::FromCluster),
        Values::Inline(layer) => Ok(ValuesLayer::User(Stored::Plain(layer))),
    });
    let values = values.filter_map(|read| read.map_err(|problem| problems.push(problem)).ok()).collect();
    let patches = spec.patches.iter().enumerate();
    let patches =
        patches.map(|(index, it)| read_patch(it, file, declared.place(&format!("spec.patches.{index}.path"))));
    let patches = patches.filter_map(|read| read.map_err(|problem| problems.push(problem)).ok()).collect();
    if problems.is_empty() {
        let (schema, entry, newer_version, pinned_digest, fetched, sealed) = Default::default();
        let base = file.base.clone();
        Ok(Input {
            declared,
            cluster: None,
            base,
            values,
            patches,
            config,
            schema,
            entry,
            newer_version,
            pinned_digest,
            is_updated: false,
            fetched,
            sealed,
        })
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
    let Some(written) = source.local_path() else { return Ok(()) };
    let place = declared.place(match source.content {
        Content::Chart(_) => "spec.source.chart.path",
        Content::Kustomize { .. } => "spec.source.kustomize.path",
        Content::Manifests(_) | Content::Catalog { .. } | Content::Component(_) | Content::Eks(_) => {
            "spec.source.manifests.path"
        }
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
    let is_plain = || written.components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir));
    if file.is_on_hub && !(is_plain() && joined.exists()) {
        return Err(Diagnostic::new(format!(
            "`{}` was not sent with the Addon, and the hub's disk is not read",
            written.display()
        ))
        .at(place)
        .hint("send local files with `fitout push`"));
    }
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
