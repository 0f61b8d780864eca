//! A Fitout document that an importer writes.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Field;
use crate::addon::API_VERSION;
use crate::diagnostic::{Diagnostic, Place};
use crate::document::{self, Counts, Kind};
use crate::selector::Labels;
use crate::yaml;

/// What a reader looks for first comes first. Other fields follow by name.
const FIRST: [&str; 8] = ["enabled", "source", "name", "namespace", "version", "adopt", "provides", "requires"];
/// These are long, and stand in the order in which they apply.
const LAST: [&str; 5] = ["valuesFiles", "valuesFrom", "values", "patches", "clusters"];

#[derive(Clone)]
pub struct Document {
    pub kind: Kind,
    pub name: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub spec: Map<String, Value>,
    /// What it was made from.
    pub origin: Place,
    /// The same for single fields, by a path such as `spec.source`.
    origins: BTreeMap<String, Place>,
}

impl Document {
    pub fn new(kind: Kind, name: impl Into<String>, origin: Place) -> Self {
        let (labels, annotations, spec, origins) = Default::default();
        Self { kind, name: name.into(), labels, annotations, spec, origin, origins }
    }

    /// Sets the field of the spec at a path such as `source.chart.name`. `None`, `[]` and `{}` set nothing.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        let value = value.into();
        if value.is_null() || value == json!([]) || value == json!({}) {
            return;
        }
        let mut steps = path.split('.');
        let mut slot = self.spec.entry(steps.next().unwrap_or(path)).or_insert(Value::Null);
        for step in steps {
            if !slot.is_object() {
                *slot = json!({});
            }
            slot = &mut slot[step];
        }
        *slot = value;
    }

    /// As [`set`](Self::set), and a value that Fitout refuses is reported at `from`.
    pub(crate) fn set_from(&mut self, path: &str, value: impl Into<Value>, from: &Field) {
        self.origins.insert(format!("spec.{path}"), from.place());
        self.set(path, value);
    }

    /// Takes the string in `from`, if there is one.
    pub fn copy(&mut self, path: &str, from: Option<Field>) {
        if let Some(from) = from {
            self.set_from(path, from.text().filter(|text| !text.is_empty()), &from);
        }
    }

    /// With `$${` wherever an Addon's text would be taken for a variable.
    #[must_use]
    pub fn escaped(mut self) -> Self {
        if self.kind == Kind::Addon {
            self.spec.iter_mut().for_each(|(key, value)| *value = document::escaped(value, &mut vec!["spec", key]));
        }
        self
    }

    /// No two documents have the same, since an add-on's name has no dot.
    pub fn file_name(&self) -> String {
        match self.kind {
            Kind::Addon => format!("{}.yaml", self.name),
            kind => format!("{}.{}.yaml", self.name, kind.name().to_lowercase()),
        }
    }

    fn metadata(&self) -> Vec<(&str, Value)> {
        let maps = [("labels", &self.labels), ("annotations", &self.annotations)];
        let maps = maps.into_iter().filter(|(_, map)| !map.is_empty()).map(|(key, map)| (key, json!(map)));
        [("name", json!(self.name))].into_iter().chain(maps).collect()
    }

    pub fn to_value(&self) -> Value {
        let metadata: Value = self.metadata().into_iter().collect();
        json!({"apiVersion": API_VERSION, "kind": self.kind.name(), "metadata": metadata, "spec": self.spec})
    }

    pub fn to_yaml(&self) -> String {
        let mut spec: Vec<_> = self.spec.iter().map(|(key, value)| (key.as_str(), value.clone())).collect();
        spec.sort_by_key(|(key, _)| {
            let rank = |keys: &[&str]| keys.iter().position(|it| it == key);
            (rank(&LAST), rank(&FIRST).unwrap_or(FIRST.len()))
        });
        let (metadata, spec) = (section("metadata", self.metadata()), section("spec", spec));
        format!("apiVersion: {API_VERSION}\nkind: {}\n{metadata}{spec}", self.kind.name())
    }

    /// What Fitout's reader says of it, placed where the cause was written.
    pub(super) fn check(&self) -> Result<Counts, Vec<Diagnostic>> {
        let contents = document::read("", self.to_yaml().as_bytes());
        let moved = |problem: Diagnostic| {
            let origin = self.origins.iter().rfind(|(path, _)| problem.message.contains(&format!("`{path}")));
            Diagnostic {
                place: Some(origin.map_or(&self.origin, |(_, place)| place).clone()),
                message: format!("as the {} `{}`, {}", self.kind.name(), self.name, problem.message),
                ..problem
            }
        };
        if contents.problems.is_empty() {
            return Ok(contents.counts);
        }
        Err(contents.problems.into_iter().map(moved).collect())
    }
}

/// A map whose keys keep their order.
fn section(name: &str, fields: Vec<(&str, Value)>) -> String {
    let head = if fields.is_empty() { String::new() } else { format!("{name}:\n") };
    fields
        .into_iter()
        .fold(head.clone(), |text, (key, value)| text + &yaml::to_string(&json!({name: {key: value}}))[head.len()..])
}
