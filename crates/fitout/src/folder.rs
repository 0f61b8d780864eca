//! Writing new files into a user's folder, over none of theirs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fitout_core::addon::API_VERSION;
use fitout_core::catalog::Location;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::{document, yaml};
use fitout_engine::Error;
use fitout_engine::load::{NamedCatalog, tidy};
use serde_json::json;

use crate::output::say;

/// What `init` writes, and by which commands that take no path know a folder of ours.
pub(crate) const MAIN_FILE: &str = "fitout.yaml";
/// Hidden, so that it is not read as a document.
const EDITOR_SCHEMA: &str = ".fitout.schema.json";

pub(crate) struct Folder<'a> {
    path: &'a Path,
    planned: Vec<(PathBuf, String)>,
}

impl<'a> Folder<'a> {
    pub(crate) fn new(path: &'a Path) -> Self {
        Self { path, planned: Vec::new() }
    }

    /// For a command that is to be pasted.
    pub(crate) fn quoted(&self) -> String {
        let text = self.path.to_string_lossy();
        shlex::try_quote(&text).unwrap_or(text.clone()).into_owned()
    }

    pub(crate) fn free_name(&self, stem: &str) -> String {
        let mut names =
            std::iter::once(format!("{stem}.yaml")).chain((2..).map(|number| format!("{stem}-{number}.yaml")));
        names.find(|name| !self.path.join(name).exists()).unwrap_or_default()
    }

    /// Nothing is written until every file is known to be new.
    pub(crate) fn plan(&mut self, name: &str, text: String) -> Result<(), Error> {
        let path = self.path.join(name);
        if path.symlink_metadata().is_ok() {
            let problem = Diagnostic::new("the file exists already").at(Place::file(path.display().to_string()));
            return Err(problem.hint("move it away, or use another folder").into());
        }
        self.planned.push((path, text));
        Ok(())
    }

    pub(crate) fn write_with_editor_schema(&self) -> io::Result<()> {
        fs_err::create_dir_all(self.path)?;
        fs_err::write(self.path.join(EDITOR_SCHEMA), format!("{:#}\n", document::json_schema()))?;
        self.write()
    }

    pub(crate) fn write(&self) -> io::Result<()> {
        fs_err::create_dir_all(self.path)?;
        let has_schema = self.path.join(EDITOR_SCHEMA).exists();
        let head =
            if has_schema { format!("# yaml-language-server: $schema={EDITOR_SCHEMA}\n") } else { String::new() };
        for (path, text) in &self.planned {
            fs_err::File::create_new(path)?.write_all(format!("{head}{text}").as_bytes())?;
            say(&format!("Wrote {}", tidy(path).display()));
        }
        Ok(())
    }

    /// A `Catalog` document for each of `locations` that is not `known` to the folder.
    pub(crate) fn catalog_documents(&self, locations: &[Location], known: &[&NamedCatalog]) -> anyhow::Result<String> {
        if let Some(location) = locations.iter().find(|location| location.has_login()) {
            let problem =
                Diagnostic::new(format!("the URL of {location} has a login, which would be written to a file"));
            return Err(Error::from(problem.hint("leave it out, and log in with Git's or Helm's own means")).into());
        }
        let mut names: Vec<_> = known.iter().map(|it| it.name.clone()).collect();
        let known =
            known.iter().map(|it| self.seen_from_here(&it.location, &it.base)).collect::<io::Result<Vec<_>>>()?;
        let mut documents = Vec::new();
        for location in locations {
            let location = self.seen_from_here(location, Path::new("."))?;
            let stem = if location == Location::Starter { "starter" } else { "main" };
            let mut candidates = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}-{number}")));
            if let Some(name) = candidates.find(|name| !names.contains(name)).filter(|_| !known.contains(&location)) {
                let document =
                    json!({"apiVersion": API_VERSION, "kind": "Catalog", "metadata": {"name": name}, "spec": location});
                documents.push(yaml::to_string(&document));
                names.push(name);
            }
        }
        Ok(documents.join("---\n"))
    }

    fn seen_from_here(&self, location: &Location, base: &Path) -> io::Result<Location> {
        let Location::Folder(path) = location else { return Ok(location.clone()) };
        fs_err::create_dir_all(self.path)?;
        let (target, here) = (fs_err::canonicalize(base.join(path))?, fs_err::canonicalize(self.path)?);
        let relative = if target == here { Some(".".into()) } else { pathdiff::diff_paths(&target, here) };
        Ok(Location::Folder(relative.unwrap_or(target)))
    }
}
