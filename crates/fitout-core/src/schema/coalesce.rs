//! The values that a chart's templates see, worked out by Helm's rules: the user's over each chart's
//! defaults, with globals handed down and disabled subcharts left out.

use serde_json::{Map, Value};

use super::chart::{Chart, Dependency, Import};
use super::path::Path;
use crate::version::{Range, Version};

type Values = Map<String, Value>;

const GLOBAL: &str = "global";

/// The major version of the Helm that renders. They differ in what becomes of a null.
#[derive(Clone, Copy, PartialEq)]
pub enum Helm {
    Three,
    Four,
}

/// A chart in one of its roles: under several aliases, it has several.
#[derive(Clone)]
pub(super) struct Role<'a> {
    pub(super) name: &'a str,
    pub(super) chart: &'a Chart,
    pub(super) defaults: Values,
    pub(super) subcharts: Vec<Role<'a>>,
}

/// How nulls are treated.
#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    /// They are kept for a later pass.
    Keep,
    Remove(Helm),
}

/// The values for a subchart are not a map.
pub(super) struct NotAMap(pub(super) Path, pub(super) Value);

impl<'a> Role<'a> {
    /// Settles which subcharts take part, and returns all the values.
    pub(super) fn resolve(&mut self, given: &Values, helm: Helm) -> Result<Values, NotAMap> {
        self.choose_subcharts(given, "", helm)?;
        self.import_values()?;
        self.coalesced(given.clone(), Nulls::Remove(helm))
    }

    fn choose_subcharts(&mut self, given: &Values, prefix: &str, helm: Helm) -> Result<(), NotAMap> {
        let dependencies = &self.chart.dependencies;
        if dependencies.is_empty() {
            return Ok(());
        }
        let (declared, others): (Vec<_>, _) = std::mem::take(&mut self.subcharts)
            .into_iter()
            .partition(|subchart| dependencies.iter().any(|dependency| dependency.is_met_by(subchart.chart)));
        self.subcharts = others;
        for dependency in dependencies {
            let subchart = declared.iter().find(|subchart| dependency.is_met_by(subchart.chart));
            self.subcharts.extend(subchart.map(|subchart| Role { name: dependency.key(), ..subchart.clone() }));
        }
        // Helm looks up every level's conditions in the top chart's values.
        let values = self.coalesced(given.clone(), Nulls::Remove(helm))?;
        let is_disabled = |name| dependencies.iter().any(|it| it.key() == name && !it.is_enabled(&values, prefix));
        self.subcharts.retain(|subchart| !is_disabled(subchart.name));
        self.subcharts
            .iter_mut()
            .try_for_each(|it| it.choose_subcharts(&values, &format!("{prefix}{}.", it.name), helm))
    }

    /// A chart that has dependencies takes their defaults, and what it imports, into its own.
    fn import_values(&mut self) -> Result<(), NotAMap> {
        self.subcharts.iter_mut().try_for_each(Self::import_values)?;
        let takes_part =
            |it: &&Dependency| self.subcharts.iter().any(|sub| sub.name == it.key() || sub.name == it.name);
        let dependencies: Vec<_> = self.chart.dependencies.iter().filter(takes_part).collect();
        if dependencies.is_empty() {
            return Ok(());
        }
        let (mut values, mut imported) = (self.coalesced(Values::new(), Nulls::Keep)?, Values::new());
        for dependency in dependencies {
            for import in dependency.import_values.iter().flatten() {
                let (child, parent) = match import {
                    Import::Export(name) => (format!("exports.{name}"), "."),
                    Import::Table { child, parent } => (child.clone(), parent.as_str()),
                    Import::Other(_) => continue,
                };
                if let Some(Value::Object(table)) = at(&values, &format!("{}.{child}", dependency.key())) {
                    let keys = parent.rsplit('.').filter(|_| parent != ".");
                    let table = keys.fold(table.clone(), |inner, key| Values::from_iter([(key.into(), inner.into())]));
                    fill(&mut imported, &table, Nulls::Keep);
                }
            }
        }
        fill(&mut values, &imported, Nulls::Keep);
        self.defaults = values;
        Ok(())
    }

    fn coalesced(&self, mut values: Values, nulls: Nulls) -> Result<Values, NotAMap> {
        self.add_defaults(&mut values, nulls);
        for subchart in &self.subcharts {
            let here = || Path::default().key(subchart.name);
            let mut own = match values.remove(subchart.name) {
                None => Values::new(),
                Some(Value::Object(own)) => own,
                Some(other) => return Err(NotAMap(here(), other)),
            };
            hand_down_globals(&mut own, &values);
            let own =
                subchart.coalesced(own, nulls).map_err(|NotAMap(path, value)| NotAMap(here().join(&path), value))?;
            values.insert(subchart.name.to_owned(), own.into());
        }
        Ok(values)
    }

    fn add_defaults(&self, values: &mut Values, nulls: Nulls) {
        let drops_null_defaults = nulls == Nulls::Remove(Helm::Four);
        for (key, default) in &self.defaults {
            let is_subchart = self.subcharts.iter().any(|subchart| subchart.name == key);
            let cleaned = || if drops_null_defaults { without_nulls(default) } else { default.clone() };
            match values.get_mut(key) {
                None if default.is_null() && drops_null_defaults => {}
                None => _ = values.insert(key.clone(), cleaned()),
                Some(Value::Null) if nulls != Nulls::Keep => _ = values.remove(key),
                Some(Value::Object(map)) if is_subchart => {
                    default.as_object().map_or((), |it| fill(map, it, Nulls::Keep))
                }
                Some(Value::Object(map)) => cleaned().as_object().map_or((), |it| fill(map, it, nulls)),
                Some(_) => {}
            }
        }
    }
}

impl Dependency {
    /// The key of its values.
    fn key(&self) -> &str {
        self.alias.as_deref().filter(|alias| !alias.is_empty()).unwrap_or(&self.name)
    }

    fn is_met_by(&self, chart: &Chart) -> bool {
        let range = self.version.as_deref().filter(|range| !range.is_empty()).and_then(|it| it.parse::<Range>().ok());
        chart.name == self.name
            && range.zip(chart.version.parse::<Version>().ok()).is_some_and(|(it, version)| it.contains(&version))
    }

    /// The first condition that is a boolean decides, and failing that the tags, of which one suffices.
    fn is_enabled(&self, values: &Values, prefix: &str) -> bool {
        let mut conditions = self.condition.iter().flat_map(|all| all.trim().split(',')).filter(|it| !it.is_empty());
        let tags = self.tags.iter().flatten().filter_map(|tag| values.get("tags")?.get(tag)?.as_bool());
        let condition = conditions.find_map(|path| at(values, &format!("{prefix}{path}"))?.as_bool());
        condition.or(tags.max()).unwrap_or(true)
    }
}

/// Adds what `values` lacks. A null in it may strike out a default.
fn fill(values: &mut Values, defaults: &Values, nulls: Nulls) {
    for (key, default) in defaults {
        let strikes = match nulls {
            Nulls::Keep => false,
            Nulls::Remove(Helm::Three) => true,
            Nulls::Remove(Helm::Four) => !default.is_null(),
        };
        match (values.get_mut(key), default) {
            (None, _) => _ = values.insert(key.clone(), default.clone()),
            (Some(Value::Null), _) if strikes => _ = values.remove(key),
            (Some(Value::Object(values)), Value::Object(defaults)) => fill(values, defaults, nulls),
            _ => {}
        }
    }
}

/// The parent's globals win, unless one side has a map where the other has none.
fn hand_down_globals(values: &mut Values, parent: &Values) {
    let empty = Value::Object(Values::new());
    let Value::Object(handed) = parent.get(GLOBAL).unwrap_or(&empty) else { return };
    let Value::Object(globals) = values.entry(GLOBAL).or_insert_with(|| empty.clone()) else { return };
    for (key, value) in handed {
        let mut value = value.clone();
        match (&mut value, globals.get(key)) {
            (Value::Object(value), Some(Value::Object(own))) => fill(value, own, Nulls::Keep),
            (Value::Object(_), Some(_)) | (_, Some(Value::Object(_))) => continue,
            _ => {}
        }
        globals.insert(key.clone(), value);
    }
}

fn without_nulls(value: &Value) -> Value {
    let Value::Object(map) = value else { return value.clone() };
    let kept = map.iter().filter(|(_, member)| !member.is_null());
    kept.map(|(key, member)| (key.clone(), without_nulls(member))).collect::<Values>().into()
}

fn at<'a>(values: &'a Values, path: &str) -> Option<&'a Value> {
    let mut keys = path.split('.');
    let first = values.get(keys.next()?)?;
    keys.try_fold(first, |value, key| value.get(key))
}
