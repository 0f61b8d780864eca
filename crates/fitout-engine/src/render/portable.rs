//! Copies of local sources and files that need nothing of this machine: no base, no dependency and no key.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::sops::Encrypted;
use fitout_core::source::Source;
use fitout_core::{manifest, yaml};
use fitout_sources::{Content, ManifestFile};

use super::secrets::{Integrity, Secrets};
use super::workshop::last_error;
use super::{RenderError, Workshop};
use crate::error::Error;
use crate::load::{label, read_file};

#[derive(Clone, PartialEq, Eq)]
pub enum Tree {
    File(Vec<u8>),
    /// By path, with `/` between its parts.
    Folder(BTreeMap<String, Vec<u8>>),
}

/// Makes one copy.
pub struct Copier<'a> {
    secrets: Secrets<'a>,
    /// Whether encrypted files are opened. Otherwise they are copied as they are.
    decrypts: bool,
    encrypted: Option<Place>,
}

pub struct Copied {
    pub tree: Tree,
    /// The values that were decrypted.
    pub secrets: BTreeSet<String>,
    /// The first file in it that was encrypted.
    pub encrypted: Option<Place>,
}

impl<'a> Copier<'a> {
    pub fn new(workshop: &'a Workshop, decrypts: bool) -> Self {
        Self {
            secrets: Secrets { workshop, values: BTreeSet::new(), borrowed: BTreeSet::new() },
            decrypts,
            encrypted: None,
        }
    }

    /// A values or patch file.
    pub async fn file(mut self, path: &Path) -> Result<Copied, Error> {
        let name = label(path);
        let bytes = self.open(&name, read_file(path)?, Integrity::WholeFile).await?;
        yaml::read(&name, &bytes).try_for_each(|document| document.map(drop))?;
        Ok(self.finish(Tree::File(bytes)))
    }

    /// A chart comes to a packaged one, and a kustomization to manifests. Nothing outside `root` is read.
    pub async fn source(
        mut self,
        source: &Source,
        base: &Path,
        root: Option<&Path>,
        (subject, place): (&str, &Place),
    ) -> Result<Copied, Error> {
        let (workshop, failed) = (self.secrets.workshop, |error| Error::of_fetch(&error, subject, Some(place.clone())));
        let fetched = match root {
            Some(root) => workshop.fetcher.fetch_within(source, base, root).await,
            None => workshop.fetcher.fetch(source, base).await,
        };
        let tree = match fetched.map_err(failed)?.content {
            Content::Chart(chart) => Tree::File(workshop.compute(move || chart.archive()).await.map_err(failed)?),
            Content::Kustomize { folder } => Tree::File(self.build(&folder, place).await?),
            Content::Manifests(files) => {
                self.manifests(files, source.path().is_some_and(|path| base.join(path).is_dir())).await?
            }
            // It names no file.
            Content::Component(_) => Tree::Folder(BTreeMap::new()),
        };
        Ok(self.finish(tree))
    }

    async fn manifests(&mut self, files: Vec<ManifestFile>, is_folder: bool) -> Result<Tree, Error> {
        // Their names start with the way to the folder, which is another on each machine.
        let first = files.first().map(|file| file.name.clone()).unwrap_or_default();
        let mut ways = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
        let way = ways.find(|way| files.iter().all(|file| file.name.starts_with(way))).unwrap_or_default();
        let mut copies = BTreeMap::new();
        for ManifestFile { name, bytes } in files {
            let (bytes, inside) = (self.open(&name, bytes, Integrity::WholeFile).await?, name[way.len()..].to_owned());
            let check = move || manifest::read(&name, &bytes).map(|_| bytes);
            copies.insert(inside, self.secrets.workshop.compute(check).await.map_err(Error::Invalid)?);
        }
        Ok(if is_folder { Tree::Folder(copies) } else { Tree::File(copies.into_values().flatten().collect()) })
    }

    async fn build(&mut self, folder: &Path, place: &Place) -> Result<Vec<u8>, Error> {
        let workshop = self.secrets.workshop;
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
        let command = super::manifests::build_command(workshop, &folder).await.map_err(settled)?;
        let output = workshop.run(command, "").await.map_err(settled)?.map_err(|stderr| {
            let hint = format!("`kustomize build {}` shows the same", folder.display());
            Diagnostic::new(format!("kustomize failed: {}", last_error(&stderr))).at(place.clone()).hint(hint)
        })?;
        let relocate =
            |problems: Vec<Diagnostic>| Error::Invalid(problems.into_iter().map(|it| it.at(place.clone())).collect());
        let mut text = Vec::new();
        for (object, _) in workshop.compute(move || manifest::read("", &output)).await.map_err(relocate)? {
            let name = format!("{} in {}", object.id(), folder.display());
            let json = self.open(&name, object.json().as_bytes().to_vec(), Integrity::Values).await?;
            // Each object is written anew, as a stream that starts with `{` would be read as JSON.
            for document in yaml::read(&name, &json) {
                text.extend(format!("---\n{}", yaml::to_string(&document?.value)).into_bytes());
            }
        }
        Ok(text)
    }

    async fn open(&mut self, name: &str, bytes: Vec<u8>, integrity: Integrity) -> Result<Vec<u8>, Error> {
        let Some(file) = Encrypted::recognise(name, &bytes) else { return Ok(bytes) };
        self.encrypted.get_or_insert_with(|| Place::file(name));
        match self.decrypts {
            true => Ok(self.secrets.decrypt(&file, integrity).await.map_err(settled)?.to_vec()),
            false => Ok(bytes),
        }
    }

    fn finish(self, tree: Tree) -> Copied {
        Copied { tree, secrets: self.secrets.values, encrypted: self.encrypted }
    }
}

/// No requirement is going to mend what fails here.
fn settled(error: RenderError) -> Error {
    match error {
        RenderError::Invalid(problems) => Error::Invalid(problems),
        RenderError::Premature(problem) => problem.into(),
        RenderError::Unavailable(problem) => Error::Unavailable(vec![problem]),
        RenderError::Cluster(error) => error.into(),
    }
}
