//! A chart's own schemas, each of which judges the values that its chart's templates would see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::coalesce::{Helm, NotAMap, Role};
use super::path::{Path, Step};
use super::violation::{self, Violation};
use super::{Flaw, Schema};
use crate::diagnostic::{Diagnostic, Place};
use crate::values;
use crate::yaml::{Node, Stream};

/// Aliases within aliases multiply.
const ROLES: usize = 2000;

/// The files of a chart that bear on its values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chart {
    /// What to call its folder in messages.
    pub folder: String,
    pub name: String,
    pub version: String,
    pub values: Vec<u8>,
    pub schema: Option<Vec<u8>>,
    pub dependencies: Vec<Dependency>,
    pub subcharts: Vec<Chart>,
}

/// An entry of `dependencies` in `Chart.yaml`.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub struct Dependency {
    pub(super) name: String,
    pub(super) version: Option<String>,
    pub(super) alias: Option<String>,
    pub(super) condition: Option<String>,
    pub(super) tags: Option<Vec<String>>,
    pub(super) import_values: Option<Vec<Import>>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
#[serde(untagged)]
pub(super) enum Import {
    Export(String),
    Table {
        child: String,
        parent: String,
    },
    /// Helm passes over it.
    Other(Value),
}

/// Checks values against a chart. A subchart's schema is read only once that subchart is enabled.
pub struct ChartSchemas<'a> {
    top: Role<'a>,
    helm: Helm,
    /// By the chart's folder.
    compiled: BTreeMap<&'a str, (&'a Chart, Schema)>,
}

impl Chart {
    /// Its own `values.schema.json`.
    pub fn parsed_schema(&self) -> Result<Option<Value>, Diagnostic> {
        self.schema.as_deref().map(serde_json::from_slice).transpose().map_err(|error| {
            let number = |count: usize| u32::try_from(count.max(1)).unwrap_or(u32::MAX);
            let reason = error.to_string();
            let reason = reason.split(" at line ").next().unwrap_or_default();
            Diagnostic::new(format!("{} is not JSON: {reason}", self.schema_name()))
                .at(Place::at(self.schema_file(), number(error.line()), number(error.column())))
                .hint("correct the file; JSON has no comments and no trailing commas")
        })
    }

    fn schema_name(&self) -> String {
        format!("the schema of the chart {}", self.name.escape_debug())
    }

    fn schema_file(&self) -> Arc<str> {
        format!("{}/values.schema.json", self.folder).into()
    }

    fn place(&self, path: &Path) -> Place {
        let file = self.schema_file();
        let top = Stream::new(&file, self.schema.as_deref().unwrap_or_default()).flatten().next();
        let Some(top) = top else { return Place::file(file) };
        let (mut node, mut at): (&Node, _) = (&top, top.at);
        for step in path.steps() {
            let next = match step {
                Step::Key(key) => node.entry(key).map(|entry| (&entry.value, entry.at)),
                Step::Index(index) => node.items().and_then(|items| items.get(*index)).map(|item| (item, item.at)),
            };
            let Some(next) = next else { break };
            (node, at) = next;
        }
        at.in_file(&file)
    }

    fn flawed(&self, flaw: &Flaw) -> Diagnostic {
        flaw.diagnostic(&self.schema_name(), self.place(&flaw.path))
    }

    fn most_roles(&self) -> usize {
        let uses = |subchart: &Self| self.dependencies.iter().filter(|it| it.name == subchart.name).count().max(1);
        self.subcharts.iter().map(|it| it.most_roles().saturating_mul(uses(it))).fold(1, usize::saturating_add)
    }

    fn role(&self) -> Result<Role<'_>, Diagnostic> {
        Ok(Role {
            name: &self.name,
            chart: self,
            defaults: values::read(&format!("{}/values.yaml", self.folder), &self.values)?,
            subcharts: self.subcharts.iter().map(Self::role).collect::<Result<_, _>>()?,
        })
    }
}

impl<'a> ChartSchemas<'a> {
    pub fn new(chart: &'a Chart, helm: Helm) -> Result<Self, Diagnostic> {
        if chart.most_roles() > ROLES {
            return Err(Diagnostic::new(format!("with its aliases, the chart has more than {ROLES} subcharts"))
                .at(Place::file(format!("{}/Chart.yaml", chart.folder)))
                .hint("install its parts as add-ons of their own"));
        }
        Ok(Self { top: chart.role()?, helm, compiled: BTreeMap::new() })
    }

    /// Every violation that Helm would find if it were given these values. Paths start at the top chart.
    pub fn check(&mut self, given: &Map<String, Value>) -> Result<BTreeSet<Violation>, Diagnostic> {
        let mut top = self.top.clone();
        let values = match top.resolve(given, self.helm) {
            Ok(values) => Value::Object(values),
            Err(NotAMap(path, value)) => return Ok([violation::not_a_map(path, &value)].into()),
        };
        let (mut found, mut next) = (BTreeSet::new(), vec![(&top, &values, Path::default())]);
        while let Some((role, values, prefix)) = next.pop() {
            next.extend(role.subcharts.iter().map(|it| (it, &values[it.name], prefix.key(it.name))));
            let Some(schema) = self.schema(role.chart)? else { continue };
            for violation in schema.check(values).map_err(|flaw| role.chart.flawed(&flaw))? {
                found.insert(Violation { path: prefix.join(&violation.path), ..violation });
            }
        }
        Ok(found)
    }

    /// Those of `globals` that break no schema, once `combine` has put them among the other values.
    pub fn allowed(
        &mut self,
        globals: Map<String, Value>,
        combine: impl Fn(&Map<String, Value>) -> Map<String, Value>,
    ) -> Result<Map<String, Value>, Diagnostic> {
        let mut allowed = Map::new();
        if globals.is_empty() {
            return Ok(allowed);
        }
        let before = self.check(&combine(&allowed))?;
        for (key, value) in globals {
            allowed.insert(key.clone(), value);
            if !self.check(&combine(&allowed))?.is_subset(&before) {
                allowed.remove(&key);
            }
        }
        Ok(allowed)
    }

    /// One for each schema so far that refers to other documents.
    pub fn notes(&self) -> Vec<String> {
        let note = |(chart, schema): &(&Chart, Schema)| {
            let more = if schema.unchecked.len() > 1 {
                format!(" and {} more", schema.unchecked.len() - 1)
            } else {
                String::new()
            };
            let place = chart.place(schema.unchecked.first()?);
            Some(format!("has values that go unchecked, since a schema's files and URLs are never read: {place}{more}"))
        };
        self.compiled.values().filter_map(note).collect()
    }

    fn schema(&mut self, chart: &'a Chart) -> Result<Option<&Schema>, Diagnostic> {
        if !self.compiled.contains_key(chart.folder.as_str()) {
            let Some(schema) = chart.parsed_schema()? else { return Ok(None) };
            let schema = Schema::of_chart(schema).map_err(|flaw| chart.flawed(&flaw))?;
            self.compiled.insert(&chart.folder, (chart, schema));
        }
        Ok(self.compiled.get(chart.folder.as_str()).map(|(_, schema)| schema))
    }
}
