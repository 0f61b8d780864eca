//! A release's `values`, `secrets` and `set`, merged as Helmfile has Helm merge them.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::State;
use crate::diagnostic::Diagnostic;
use crate::import::release::{Disk, is_large_number};
use crate::json::Lenient;
use crate::sops::Encrypted;
use crate::source::shown;
use crate::values_from::Layer;
use crate::yaml::{Meaning, Node, Scalar, Shape, Stream};
use crate::{values, yaml};

/// Takes the place of a value that only Helmfile could decrypt. It reads as a reference, and so is withheld.
const SEALED: &str = "ref+sealed://";

pub(super) struct Layers<'a> {
    state: &'a State,
    index: usize,
    disk: &'a dyn Disk,
    /// Beneath `values`, as in an Addon.
    pub files: Vec<PathBuf>,
    /// How many of those, from the first, are plain, and what they hold together.
    leading: usize,
    beneath: Map<String, Value>,
    pub values: Map<String, Value>,
    pub patches: Vec<Value>,
    /// The plain text of the files that were read.
    pub written: String,
    /// None has a place, since all are about the release.
    pub notes: Vec<Diagnostic>,
    pub errors: Vec<Diagnostic>,
}

/// Whether `text` has a reference for Helmfile's `vals` to resolve.
pub(super) fn has_reference(text: &str) -> bool {
    text.split("ref+").skip(1).filter_map(|rest| rest.split_once("://")).any(|(provider, _)| {
        !provider.is_empty() && provider.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+')
    })
}

impl<'a> Layers<'a> {
    pub(super) fn of(state: &'a State, index: usize, disk: &'a dyn Disk) -> Self {
        let (files, leading, beneath, values, patches, written, notes, errors) = Default::default();
        let mut layers = Self { state, index, disk, files, leading, beneath, values, patches, written, notes, errors };
        let release = &state.releases()[index];
        let sets = || [("set", true), ("setString", false)].map(|(key, is_typed)| (release[key].items(), is_typed));
        // To change one item of a list, the whole list has to be in `values`.
        let refers = !sets().iter().flat_map(|(sets, _)| *sets).any(|set| set["name"].text().contains('['));
        release["values"].items().iter().for_each(|entry| layers.add_values(entry, refers));
        release["secrets"].items().iter().for_each(|entry| layers.add_secrets(entry, refers));
        for (sets, is_typed) in sets() {
            sets.iter().for_each(|set| layers.set(set, is_typed));
        }
        release["strategicMergePatches"].items().iter().for_each(|entry| layers.add_patches(entry, false));
        release["jsonPatches"].items().iter().for_each(|entry| layers.add_patches(entry, true));
        layers
    }

    /// The file as Helm would get it.
    fn content(&mut self, name: &str) -> Option<Vec<u8>> {
        if name.contains("://") || name.contains(['*', '?']) {
            let message = format!("{} is remote or a pattern, and is not carried over", shown(name));
            self.notes.push(Diagnostic::new(message).hint("name a local file in the helmfile, and import again"));
            return None;
        }
        let path = self.state.path(self.index, name);
        let Some(read) = self.disk.read(&path) else {
            let handlers = [&self.state.releases()[self.index], &self.state.body].map(|it| &it["missingFileHandler"]);
            if handlers.into_iter().find_map(Value::as_str).is_none_or(|handler| handler == "Error") {
                let problem = Diagnostic::new(format!("there is no file {}", self.disk.shown(&path)));
                self.errors.push(problem.hint("create it, or set `missingFileHandler: Warn`"));
            }
            return None;
        };
        let bytes = read.map_err(|problem| self.errors.push(problem)).ok()?;
        self.written.push_str(&String::from_utf8_lossy(&bytes));
        self.written.push('\n');
        Some(self.state.rendered.get(&(self.index, name.to_owned())).cloned().unwrap_or(bytes))
    }

    fn is_unrendered(&mut self, name: &str) -> bool {
        let is_unrendered = name.ends_with(".gotmpl") && !self.state.rendered.contains_key(&(self.index, name.into()));
        if is_unrendered {
            let problem = Diagnostic::new(format!("{name} does not render in this environment"));
            self.errors.push(problem.hint("import an environment that has the release"));
        }
        is_unrendered
    }

    fn parse(&mut self, name: &str, bytes: &[u8]) -> Option<Map<String, Value>> {
        let mut file = self.disk.shown(&self.state.path(self.index, name));
        file.extend(name.ends_with(".gotmpl").then_some(" (rendered)"));
        values::read(&file, bytes).map_err(|problem| self.errors.push(problem)).ok()
    }

    fn add_values(&mut self, entry: &Value, refers: bool) {
        let Some(name) = entry.as_str() else {
            return self.merge(entry.as_object().cloned().unwrap_or_default());
        };
        let Some(bytes) = self.content(name).filter(|_| !self.is_unrendered(name)) else { return };
        let Some(mut more) = self.parse(name, &bytes) else { return };
        let is_rewritten = String::from_utf8_lossy(&bytes).contains("ref+");
        if is_rewritten {
            let first = Stream::new(&name.into(), &bytes).flatten().next();
            more = first.and_then(|node| as_rewritten(&node).as_object().cloned()).unwrap_or_default();
        }
        let is_plain = !name.ends_with(".gotmpl") && !is_rewritten;
        match refers && is_plain && self.values.is_empty() {
            true => {
                self.files.push(self.disk.written(&self.state.path(self.index, name)));
                self.leading += 1;
                values::merge(&mut self.beneath, more);
            }
            false => self.merge(more),
        }
    }

    fn merge(&mut self, layer: Map<String, Value>) {
        self.make_way_for(&layer);
        values::merge(&mut self.values, layer);
    }

    /// `values` is one layer, so it cannot both drop a file's map and start another in its place.
    fn make_way_for(&mut self, layer: &Map<String, Value>) {
        if replaces_a_map(&self.beneath, layer) {
            self.files.drain(..std::mem::take(&mut self.leading));
            let above = std::mem::replace(&mut self.values, std::mem::take(&mut self.beneath));
            values::merge(&mut self.values, above);
        }
    }

    /// An encrypted file shows its keys, which is enough to tell what it overrides.
    fn add_secrets(&mut self, entry: &Value, refers: bool) {
        let mut shape = entry.as_object().cloned();
        let mut file = None;
        if let Some(name) = entry.as_str()
            && let Some(bytes) = self.content(name)
        {
            shape = self.parse(name, &bytes);
            let is_usable = refers && !name.ends_with(".gotmpl") && Encrypted::recognise(name, &bytes).is_some();
            file = is_usable.then(|| self.disk.written(&self.state.path(self.index, name)));
        }
        let Some(mut shape) = shape else { return };
        shape.remove("sops");
        match file {
            Some(file) => {
                remove_overridden(&mut self.values, &shape);
                remove_overridden(&mut self.beneath, &shape);
                self.files.push(file);
            }
            None => {
                shape.values_mut().for_each(seal);
                self.merge(shape);
            }
        }
    }

    fn set(&mut self, set: &Value, is_typed: bool) {
        let name = set["name"].text();
        let scalar =
            |text: &Value| if is_typed { typed(unescaped(text.text())) } else { unescaped(text.text()).into() };
        // Helmfile passes over an empty value.
        let value = match (&set["value"], set["file"].as_str().filter(|_| is_typed), set["values"].items()) {
            (value, ..) if !value.text().is_empty() => scalar(value),
            (_, Some(file), _) => match self.disk.read(&self.state.folder().join(file)) {
                Some(Ok(bytes)) => String::from_utf8_lossy(&bytes).into(),
                Some(Err(problem)) => return self.errors.push(problem),
                None => return self.errors.push(Diagnostic::new(format!("there is no file {file}")).hint("create it")),
            },
            (.., []) => return,
            (.., items) => items.iter().map(scalar).collect(),
        };
        if is_large_number(&value) {
            let message = format!("`{name}` is a large number, which from a values file Helm may print like 1e+06");
            self.notes.push(Diagnostic::new(message).hint("if the plan shows that, put it in quotes"));
        }
        match name.parse() {
            Ok(path) => {
                let (layer, mut alone) = (Layer::Set(path, value), Map::new());
                layer.clone().add_to(&mut alone);
                self.make_way_for(&alone);
                layer.add_to(&mut self.values);
            }
            Err(rule) => {
                self.errors.push(Diagnostic::new(format!("`set` cannot set `{name}`")).hint(format!("{rule}")))
            }
        }
    }

    fn add_patches(&mut self, entry: &Value, has_target: bool) {
        let mut documents = vec![entry.clone()];
        if let Some(name) = entry.as_str() {
            let Some(bytes) = self.content(name).filter(|_| !self.is_unrendered(name)) else { return };
            let file = self.disk.shown(&self.state.path(self.index, name));
            let read = yaml::read(&file, &bytes).map(|document| document.map(|it| it.value)).collect::<Result<_, _>>();
            documents = read.map_err(|problem| self.errors.push(problem)).unwrap_or_default();
        }
        let patch = |document| if has_target { document } else { serde_json::json!({"patch": document}) };
        self.patches.extend(documents.into_iter().map(patch));
    }
}

/// Helmfile rewrites a file that mentions `ref+`, and reads it as YAML 1.2: there `no` and `on` are text.
fn as_rewritten(node: &Node) -> Value {
    let is_word = |it: &Scalar| {
        matches!(it.meaning, Meaning::Bool(_))
            && !["true", "false"].iter().any(|word| it.text.eq_ignore_ascii_case(word))
    };
    match &node.shape {
        Shape::Scalar(scalar) if is_word(scalar) => (*scalar.text).into(),
        Shape::Scalar(_) => node.to_value(),
        Shape::List(items) => items.iter().map(as_rewritten).collect(),
        Shape::Map(entries) => entries.iter().map(|it| (&*it.key.text, as_rewritten(&it.value))).collect(),
    }
}

fn replaces_a_map(values: &Map<String, Value>, above: &Map<String, Value>) -> bool {
    above.iter().any(|(key, new)| match (values.get(key), new) {
        (Some(Value::Object(old)), Value::Object(new)) => replaces_a_map(old, new),
        (Some(Value::Object(old)), _) => !old.is_empty(),
        _ => false,
    })
}

fn remove_overridden(values: &mut Map<String, Value>, above: &Map<String, Value>) {
    values.retain(|key, value| match (value, above.get(key)) {
        (Value::Object(map), Some(Value::Object(above))) => {
            remove_overridden(map, above);
            !map.is_empty()
        }
        (_, other) => other.is_none(),
    });
}

fn seal(value: &mut Value) {
    match value {
        Value::Object(map) => map.values_mut().for_each(seal),
        other => *other = SEALED.into(),
    }
}

/// `--set` takes a backslash for an escape.
fn unescaped(text: &str) -> String {
    let mut chars = text.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })).collect()
}

/// As `--set` types a value. With a leading zero, digits are text.
fn typed(text: String) -> Value {
    match text.to_ascii_lowercase().as_str() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        digits if digits == "0" || !digits.starts_with('0') => digits.parse::<i64>().map_or(text.into(), Value::from),
        _ => text.into(),
    }
}
