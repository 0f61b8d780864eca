//! The add-ons that a corpus folder lists, and their Addon documents.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use fitout_core::apis::Resource;
use fitout_core::object::Object;
use fitout_core::{manifest, values};
use serde_json::{Map, Value, json};

use super::mends;
use crate::{documents, tsv};

pub(crate) struct Entry {
    pub name: String,
    pub namespace: String,
    pub objects: Vec<Object>,
    source: Source,
}

enum Source {
    Manifests(String),
    Chart { folder: PathBuf, values: Map<String, Value> },
}

impl Entry {
    pub(crate) fn uses_crd_of(&self, other: &Self) -> bool {
        let defined =
            |entry: &Self| BTreeSet::from_iter(entry.objects.iter().flat_map(Resource::defined_by).map(|it| it.kind));
        let foreign = &defined(other) - &defined(self);
        self.objects.iter().any(|object| foreign.contains(&object.id().kind))
    }

    /// Writes the manifests into `folder`. The document states no requirement, since the order is under test.
    pub(crate) fn document_in(&self, folder: &Path) -> Result<Value> {
        let mut spec = match &self.source {
            Source::Manifests(text) => {
                let file = folder.join(format!("{}.yaml", self.name));
                fs_err::create_dir_all(folder)?;
                fs_err::write(&file, text)?;
                json!({"source": {"manifests": {"path": file.to_string_lossy()}}})
            }
            Source::Chart { folder, values } => {
                json!({"source": {"chart": {"path": folder.to_string_lossy()}}, "values": values})
            }
        };
        spec["namespace"] = self.namespace.as_str().into();
        Ok(documents::addon(&self.name, spec))
    }
}

/// With `charts`, only the rows of type `helm`, each from the chart folder of its name.
pub(crate) fn read(folder: &Path, charts: Option<&Path>) -> Result<Vec<Entry>> {
    let folder = path::absolute(folder)?;
    let entries = tsv::read(&folder.join("corpus.tsv"), |row| {
        let name = row.text("name")?;
        let file = folder.join("manifests").join(format!("{name}.yaml"));
        let mut text = fs_err::read_to_string(&file)?;
        let source = match charts {
            None => {
                text = mends::manifests(name, text);
                Source::Manifests(text.clone())
            }
            Some(_) if row.text("type")? != "helm" => return Ok(None),
            Some(charts) => {
                let values = chart_values(name, &row.list("set_flags", ' ')?)?;
                Source::Chart { folder: path::absolute(charts.join(name))?, values }
            }
        };
        let namespace = row.list("namespace", ',')?.first().map_or("default", |first| first).to_owned();
        Ok(Some(Entry { name: name.to_owned(), namespace, objects: objects(&file, &text)?, source }))
    })?;
    Ok(entries.into_iter().flatten().collect())
}

fn objects(file: &Path, text: &str) -> Result<Vec<Object>> {
    let found = manifest::read(&file.to_string_lossy(), text.as_bytes())
        .map_err(|problems| anyhow!(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")))?;
    Ok(found.into_iter().map(|(object, _)| object).collect())
}

fn chart_values(name: &str, flags: &[&str]) -> Result<Map<String, Value>> {
    let mut merged = Map::new();
    for flag in flags.chunks(2) {
        let ["--set", assignment] = flag else { bail!("`{}` is not `--set KEY=VALUE`", flag.join(" ")) };
        values::merge(&mut merged, nested(assignment)?);
    }
    for assignment in mends::values(name) {
        values::merge(&mut merged, nested(assignment)?);
    }
    Ok(merged)
}

/// `a.b=true` becomes `{a: {b: true}}`, typed as Helm's `--set` types it.
fn nested(assignment: &str) -> Result<Map<String, Value>> {
    let (path, text) = assignment
        .split_once('=')
        .filter(|_| !assignment.contains([',', '[', '{', '\\']))
        .with_context(|| format!("`{assignment}` is not a plain KEY=VALUE"))?;
    let leaf = match serde_json::from_str::<Value>(text) {
        Ok(value) if value.is_boolean() || value.is_null() || value.is_i64() => value,
        _ => text.into(),
    };
    Ok(serde_json::from_value(path.rsplit('.').fold(leaf, |inner, key| json!({key: inner})))?)
}

#[cfg(test)]
impl Entry {
    pub(super) fn of(name: &str, bodies: &[Value]) -> Self {
        let objects = bodies.iter().map(|body| Object::new(body).unwrap()).collect();
        Self { name: name.into(), namespace: name.into(), objects, source: Source::Manifests(String::new()) }
    }
}
