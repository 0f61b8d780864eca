//! Sets of fields, as `managedFields` writes them, and paths to single fields.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::json::{Lenient, parse_deep};
use crate::marks::FIELD_MANAGER;

/// A `fieldsV1` tree. Keys are `f:<field>`, `k:<item's keys>`, `v:<item>`, or `.` for the node itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldSet(BTreeMap<String, FieldSet>);

/// A `FieldSet` as JSON, for keeping: the tree takes far more memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PackedFields(Option<Arc<RawValue>>);

/// The keys that lead to one node of a `FieldSet`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FieldPath(Vec<String>);

/// One entry of an object's `managedFields`.
#[derive(Clone, Debug)]
pub struct Manager {
    pub name: String,
    pub is_apply: bool,
    pub subresource: String,
    pub fields: FieldSet,
}

impl Manager {
    pub(crate) fn all_of(live: &Value) -> Vec<Self> {
        live["metadata"]["managedFields"].items().iter().map(Self::from_entry).collect()
    }

    pub(crate) fn from_entry(entry: &Value) -> Self {
        Self {
            name: entry["manager"].text().to_owned(),
            is_apply: entry["operation"] == "Apply",
            subresource: entry["subresource"].text().to_owned(),
            fields: FieldSet::deserialize(&entry["fieldsV1"]).unwrap_or_default(),
        }
    }

    pub fn is_ours(&self) -> bool {
        self.name == FIELD_MANAGER && self.is_apply
    }
}

impl PackedFields {
    pub fn new(fields: &FieldSet) -> Self {
        Self(to_raw_value(fields).ok().filter(|_| !fields.is_empty()).map(Arc::from))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn unpack(&self) -> FieldSet {
        self.json().and_then(|json| parse_deep(json.as_bytes()).ok()).unwrap_or_default()
    }

    fn json(&self) -> Option<&str> {
        self.0.as_deref().map(RawValue::get)
    }
}

impl PartialEq for PackedFields {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl FieldSet {
    /// The fields that Fitout has applied to `live` and still owns.
    pub fn ours(live: &Value) -> Self {
        Manager::all_of(live).into_iter().find(Manager::is_ours).map(|manager| manager.fields).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The paths of the fields that have no owned fields beneath them.
    pub fn leaves(&self) -> Vec<FieldPath> {
        let mut leaves = Vec::new();
        self.collect_leaves(&mut Vec::new(), &mut leaves);
        leaves
    }

    fn collect_leaves(&self, path: &mut Vec<String>, leaves: &mut Vec<FieldPath>) {
        for (key, child) in self.0.iter().filter(|(key, _)| *key != ".") {
            path.push(key.clone());
            if child.is_empty() {
                leaves.push(FieldPath(path.clone()));
            }
            child.collect_leaves(path, leaves);
            path.pop();
        }
    }

    /// Whether the set has the field at `path`, or anything beneath it.
    pub(crate) fn touches(&self, path: &FieldPath) -> bool {
        self.at(path).is_some()
    }

    pub(crate) fn has_fields_beneath(&self, path: &FieldPath) -> bool {
        self.at(path).is_some_and(|node| !node.is_empty())
    }

    fn at(&self, path: &FieldPath) -> Option<&Self> {
        path.0.iter().try_fold(self, |node, key| node.0.get(key))
    }

    pub fn merge(&mut self, other: Self) {
        for (key, child) in other.0 {
            self.0.entry(key).or_default().merge(child);
        }
    }

    pub fn insert(&mut self, path: &FieldPath) {
        path.0.iter().fold(self, |node, key| node.0.entry(key.clone()).or_default());
    }

    /// Gives up the node at `path` itself, and keeps what is beneath it.
    pub fn disown(&mut self, path: &FieldPath) {
        if path.field().is_some() {
            self.remove_keys(&[&path.0[..], &[".".to_owned()]].concat());
        }
    }

    /// Removes `path`, and the nodes that were there only to lead to it.
    pub fn remove(&mut self, path: &FieldPath) {
        self.remove_keys(&path.0);
    }

    fn remove_keys(&mut self, keys: &[String]) {
        let Some((key, rest)) = keys.split_first() else { return };
        let Some(child) = self.0.get_mut(key) else { return };
        let was_leaf = child.is_empty();
        child.remove_keys(rest);
        if rest.is_empty() || (child.is_empty() && !was_leaf) {
            self.0.remove(key);
        }
    }
}

/// One key of a path, decoded.
pub enum Segment<'a> {
    Field(&'a str),
    /// The list item that has these fields.
    Keys(Map<String, Value>),
    /// The list item that is this value.
    Item(Value),
}

impl<'a> Segment<'a> {
    fn decode(key: &'a str) -> Self {
        match key.split_at_checked(2) {
            Some(("k:", json)) => Self::Keys(serde_json::from_str(json).unwrap_or_default()),
            Some(("v:", json)) => Self::Item(serde_json::from_str(json).unwrap_or_default()),
            Some(("f:", name)) => Self::Field(name),
            _ => Self::Field(key),
        }
    }

    /// A manifest may leave out a key that has a default, as it does a port's protocol.
    fn index_in(&self, list: &Value) -> Option<usize> {
        let items = list.items();
        match self {
            Self::Field(_) => None,
            Self::Item(value) => items.iter().position(|item| item == value),
            Self::Keys(keys) => {
                let has_all = |item: &Value| keys.iter().all(|(key, value)| item[key] == *value);
                let has_given = |item: &Value| {
                    keys.keys().any(|key| !item[key].is_null())
                        && keys
                            .iter()
                            .all(|(key, value)| item[key] == *value || (item[key].is_null() && is_default(key, value)))
                };
                items.iter().position(has_all).or_else(|| items.iter().position(has_given))
            }
        }
    }
}

fn is_default(key: &str, value: &Value) -> bool {
    key != "protocol" || value == "TCP"
}

impl FieldPath {
    pub(crate) fn of_fields(fields: &[&str]) -> Self {
        Self(fields.iter().map(|field| format!("f:{field}")).collect())
    }

    pub fn segments(&self) -> impl DoubleEndedIterator<Item = Segment<'_>> {
        self.0.iter().map(|key| Segment::decode(key))
    }

    /// The name of the field that the path ends in.
    pub fn field(&self) -> Option<&str> {
        self.0.last()?.strip_prefix("f:")
    }

    /// Whether the field is one that identifies its list item.
    pub(crate) fn is_key(&self) -> bool {
        let mut segments = self.segments().rev();
        matches!((segments.next(), segments.next()), (Some(Segment::Field(name)), Some(Segment::Keys(keys))) if keys.contains_key(name))
    }

    /// The path and every shorter one, shortest first.
    pub fn prefixes(&self) -> impl Iterator<Item = Self> {
        (1..=self.0.len()).map(|length| Self(self.0[..length].to_vec()))
    }

    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.segments().try_fold(object, |value, segment| match segment {
            Segment::Field(name) => value.get(name),
            item => value.get(item.index_in(value)?),
        })
    }

    /// Sets or removes the field, if what holds it is there.
    pub fn put(&self, object: &mut Value, new: Option<Value>) {
        let mut segments = self.segments();
        let Some(last) = segments.next_back() else { return };
        let holder = segments.try_fold(object, |value, segment| match segment {
            Segment::Field(name) => value.get_mut(name),
            item => value.get_mut(item.index_in(value)?),
        });
        let Some(holder) = holder else { return };
        match (last.index_in(holder), last, holder, new) {
            (_, Segment::Field(name), Value::Object(map), Some(new)) => drop(map.insert(name.to_owned(), new)),
            (_, Segment::Field(name), Value::Object(map), None) => drop(map.remove(name)),
            (Some(index), _, Value::Array(items), Some(new)) => items[index] = new,
            (Some(index), _, Value::Array(items), None) => drop(items.remove(index)),
            (None, Segment::Keys(_) | Segment::Item(_), Value::Array(items), Some(new)) => items.push(new),
            _ => {}
        }
    }
}

/// Writes a map key as a path segment: `.name`, or `["a.b"]` where a dot would be ambiguous.
pub(crate) fn write_field(out: &mut impl fmt::Write, name: &str) -> fmt::Result {
    match !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
        true => write!(out, ".{name}"),
        false => write!(out, "[{}]", Value::from(name)),
    }
}

/// `.spec.containers[name="web"].image`
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments().try_for_each(|segment| match segment {
            Segment::Field(name) => write_field(f, name),
            Segment::Item(value) => write!(f, "[={value}]"),
            Segment::Keys(keys) => {
                let pairs: Vec<_> = keys.iter().map(|(key, value)| format!("{key}={value}")).collect();
                write!(f, "[{}]", pairs.join(","))
            }
        })
    }
}
